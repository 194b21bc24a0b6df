"""The thesis' experiments, run again."""
