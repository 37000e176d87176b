"""Frozen data that passes between the layers. No I/O."""
