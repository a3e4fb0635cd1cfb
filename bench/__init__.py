"""Measures Sandgate beside its peers. `bench/run` is the command, and docs/performance.md gives the method."""
