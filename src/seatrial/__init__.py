"""Decides whether a change to a CMake + Python machine-learning project may merge."""
