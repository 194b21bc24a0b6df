"""One module per file format, each with an `open_file(path)` that returns `Contents`."""
