"""Benchmarks that time nnlogit beside its peers. Run `python -m benchmarks.speed --help`."""
