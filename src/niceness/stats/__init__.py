"""Intervals, bands and bounds from samples. `delta` is always the chance of failure."""
