"""Benchmarks of covey against peer libraries. Run `python -m benchmarks --help` in the repository root."""
