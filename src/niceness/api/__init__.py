"""The public functions, each a short story told with the other packages."""
