"""Blastwall beside three durable, ungoverned agents, in one run. See docs/benchmarks/speed.md."""
