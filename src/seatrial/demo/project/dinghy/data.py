"""Something to learn."""

import math
import random

from dinghy.matrix import Matrix


def spirals(points: int, seed: int = 0) -> tuple[Matrix, list[int]]:
    """Points on three arms that wind around each other, and the arm of each."""
    rng = random.Random(seed)
    labels = [index % 3 for index in range(points)]
    coordinates = []
    for label in labels:
        radius = rng.uniform(0.3, 2)
        angle = label * math.tau / 3 + 2 * radius + rng.gauss(0, 0.15)
        coordinates += [radius * math.cos(angle), radius * math.sin(angle)]
    return Matrix(points, 2, coordinates), labels
