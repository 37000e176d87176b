"""From the runs of a benchmark to its findings. docs/method.md explains the method."""
