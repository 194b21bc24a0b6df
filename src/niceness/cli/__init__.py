"""Flags in, `api` and `report` out. Heavy imports wait until a command runs."""
