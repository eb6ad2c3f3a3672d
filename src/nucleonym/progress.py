"""How long jobs report on themselves. A listener cancels the job by raising."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Iteration:
    """One turn of the naming loop."""

    energy: float
    bound: float
    """No matching of this turn's problem has a lower energy."""
    positions: np.ndarray = field(repr=False)
    """(atlas names, 3) centre that each name was given, in the input's coordinates, or NaN."""


Phase = Literal["pose", "matching", "sampling"]


@dataclass(frozen=True, eq=False)
class Step:
    """One step of a naming: of the search for the pose, of the loop, or of the sampling."""

    phase: Phase
    energy: float
    """How badly the names fit after this step, on one scale for all steps of the naming."""
    positions: np.ndarray = field(repr=False)
    """(atlas names, 3) centre that each name was given, in the input's coordinates, or NaN."""
    gap: float | None = None
    """The solver's energy less its lower bound; None unless this is a turn of the loop."""
    bound: float | None = None
    """The solver's lower bound, if `energy` is the solver's own, as with the paper's methods."""

    @classmethod
    def of_turn(cls, turn: Iteration) -> "Step":
        """Return a turn of the loop as a step on the solver's own scale."""
        return cls("matching", turn.energy, turn.positions, turn.energy - turn.bound, turn.bound)


@dataclass(frozen=True)
class Progress:
    """A report from a running job: its current stage, and the fraction done from 0 to 1."""

    stage: str
    fraction: float
    iteration: Iteration | None = None
    descent: tuple[Step, ...] = ()
    """The steps so far of the naming that this report is about."""


Listener = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """Discard a progress report. This is the default listener."""


def portion(listener: Listener, start: float, stop: float) -> Listener:
    """Return a listener that maps a step's progress onto `start` to `stop` of a larger job."""
    return lambda step: listener(replace(step, fraction=start + (stop - start) * step.fraction))


def side_by_side(listener: Listener, titles: Sequence[str]) -> list[Listener]:
    """Return a listener for each of several equal parts of a job, which may run in threads.

    `listener` receives one step at a time, under its part's title, with the fraction of the whole.
    """
    fractions, lock = np.zeros(len(titles)), Lock()

    def report(part: int, step: Progress) -> None:
        with lock:
            fractions[part] = step.fraction
            listener(
                replace(step, stage=titles[part] + step.stage, fraction=fractions.mean().item())
            )

    return [partial(report, part) for part in range(len(titles))]
