"""Flags in, results and reports out. Heavy imports wait until a command runs."""
