"""Measurements of corisk beside its peers: `python -m benchmarks --help`."""
