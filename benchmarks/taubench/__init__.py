"""tau-bench's airline, with its written rules as a policy. docs/benchmarks/airline.md has the method."""
