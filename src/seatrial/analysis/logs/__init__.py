"""Training logs as series of numbers. Pure: lines go in, samples come out."""
