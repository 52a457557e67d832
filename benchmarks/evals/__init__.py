"""Benchmarks of evaluation itself. docs/benchmarks/evaluation.md has the methods and the results."""
