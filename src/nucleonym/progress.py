"""How long jobs report on themselves. A listener cancels the job by raising."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Lock

import numpy as np


@dataclass(frozen=True, eq=False)
class Iteration:
    """One turn of the naming loop."""

    energy: float
    bound: float
    """No matching of this turn's problem has a lower energy."""
    positions: np.ndarray = field(repr=False)
    """(atlas names, 3) centre that each name was given, in the input's coordinates, or NaN."""


@dataclass(frozen=True)
class Progress:
    """A report from a running job: its current stage, and the fraction done from 0 to 1."""

    stage: str
    fraction: float
    iteration: Iteration | None = None


Listener = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """Discard a progress report. This is the default listener."""


def portion(listener: Listener, start: float, stop: float) -> Listener:
    """Return a listener that maps a step's progress onto `start` to `stop` of a larger job."""
    return lambda step: listener(
        Progress(step.stage, start + (stop - start) * step.fraction, step.iteration)
    )


def side_by_side(listener: Listener, titles: Sequence[str]) -> list[Listener]:
    """Return a listener for each of several equal parts of a job, which may run in threads.

    `listener` receives one step at a time, under its part's title, with the fraction of the whole.
    """
    fractions, lock = np.zeros(len(titles)), Lock()

    def report(part: int, step: Progress) -> None:
        with lock:
            fractions[part] = step.fraction
            listener(Progress(titles[part] + step.stage, float(fractions.mean()), step.iteration))

    return [partial(report, part) for part in range(len(titles))]
