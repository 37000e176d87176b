"""`[bench.NAME]`: running a training command on both sides."""
