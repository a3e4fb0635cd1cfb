"""Measures Sandgate beside its peers. `bench/run` is the command, and docs/benchmarks.md gives the method."""
