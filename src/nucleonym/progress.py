"""How long jobs report on themselves. A listener cancels the job by raising."""

from collections.abc import Callable
from dataclasses import dataclass, field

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
    """Where a job has got to."""

    stage: str
    fraction: float
    iteration: Iteration | None = None


Listener = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """The listener for jobs that nobody watches."""


def portion(listener: Listener, start: float, stop: float) -> Listener:
    """The listener for a step that takes up `start` to `stop` of a larger job."""
    return lambda step: listener(
        Progress(step.stage, start + (stop - start) * step.fraction, step.iteration)
    )
