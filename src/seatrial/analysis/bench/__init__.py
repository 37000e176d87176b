"""From the runs of a benchmark to its findings. docs/benchmarks.md explains the method."""
