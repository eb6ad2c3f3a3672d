import numpy as np
import pytest

LENGTH = 40.0


class Tube:
    """Points that fill a tube evenly, whose axis is an arc that turns by `turn` radians."""

    def __init__(self, turn, seed=0, count=500):
        rng = np.random.default_rng(seed)
        self.along = np.sort(rng.uniform(0, LENGTH, count))
        across = 1.4 * np.sqrt(rng.random(count)) * np.exp(2j * np.pi * rng.random(count))
        self.straight = np.column_stack([across.real, across.imag, self.along])
        self.turn = turn
        self.points = self.bend(self.straight)
        self.axis = self.bend(np.outer(np.linspace(0, LENGTH, 400), [0, 0, 1]))

    def bend(self, straight):
        curve = LENGTH / self.turn
        arc = (curve + straight[:, 1]) * np.exp(1j * straight[:, 2] / curve)
        return np.column_stack([straight[:, 0], arc.real, arc.imag])

    def distances(self, points):
        return np.linalg.norm(points[:, None] - self.axis, axis=2).min(axis=1)


@pytest.fixture
def tube():
    return Tube
