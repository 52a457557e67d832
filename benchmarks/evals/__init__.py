"""Benchmarks of evaluation itself. docs/reference/evaluation.md has the methods and the results."""
