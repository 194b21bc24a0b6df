"""Speed, memory and quality measurements. The Makefile runs them; `docs/benchmarks.md` reports."""
