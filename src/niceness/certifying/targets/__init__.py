"""What a search can be held to. A new target needs a module and a line in `catalog.py`."""
