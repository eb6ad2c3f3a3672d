"""The kinds of scene that the network learns from, and how much of each it sees."""

from typing import NamedTuple

from benchmarks.common import IMAGED, worm_tables
from nucleonym.io import read_nuclei
from scripts.fitter.embryos import embryo
from scripts.fitter.examples import Scene, on_grid
from scripts.fitter.larvae import larva
from scripts.fitter.neurons import neurons
from scripts.fitter.painting import between


class Lesson(NamedTuple):
    """Scenes of one kind."""

    scenes: list[Scene]
    shown: int
    """How many of them each pass shows."""
    starts: int
    """How many ellipsoids are followed in each of those."""


def larval_lessons(rng):
    """Return what the larval network learns from."""
    return [Lesson([on_grid(picture, rng) for picture in _larvae(180, rng)], 40, 400)]


def general_lessons(rng):
    """Return what the general network learns from.

    In the last two lessons the radius is far off, as it is while the scale is being chosen.
    """
    too_fine, too_coarse = [], []

    def scenes(pictures, fine=0.0, coarse=0.0):
        made = []
        for picture in pictures:
            made.append(on_grid(picture, rng))
            if rng.random() < fine:
                too_fine.append(on_grid(picture, rng, between(rng, 0.35, 0.7)))
            if rng.random() < coarse:
                too_coarse.append(on_grid(picture, rng, between(rng, 1.4, 2.8)))
        return made

    return [
        Lesson(scenes(_larvae(170, rng), coarse=0.15), 14, 400),
        Lesson(scenes(_larvae(70, rng, uneven=True)), 14, 400),
        Lesson(scenes((embryo(rng) for _ in range(240)), 0.2, 0.15), 30, 120),
        Lesson(scenes((embryo(rng, widefield=True) for _ in range(110)), 0.15, 0.5), 12, 60),
        Lesson(scenes((neurons(rng) for _ in range(130)), coarse=0.15), 16, 260),
        Lesson(too_fine, 6, 80),
        Lesson(too_coarse, 12, 50),
    ]


def _larvae(count, rng, uneven=False):
    worms = [read_nuclei(path) for path in worm_tables("train", without=IMAGED)]
    return (larva(worms[k % len(worms)], rng, uneven) for k in range(count))
