"""From the engine's totals to scores and curves, one family a file."""
