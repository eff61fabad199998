"""Benchmarks. Run one with `python -m benches.NAME` from the project's root."""
