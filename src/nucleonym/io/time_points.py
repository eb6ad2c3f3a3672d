"""Where one time point lies in a stored recording, and what a user is told of recordings."""

import math
from typing import NamedTuple

import numpy as np

from nucleonym.errors import InputError
from nucleonym.specimen import time_text

RECORDING_ADVICE = (
    'Name one time point with --time, or follow every nucleus through time with "nucleonym track".'
)


class TimePoint(NamedTuple):
    """The part of a stored image that holds one volume with all its channels."""

    shape: tuple[int, ...]
    """The shape of the whole image, as its `ImageMetadata` has it."""
    axis: int | None = None
    """The axis of time; None if the image is one volume."""
    number: int = 0
    """The time point, counted from 0."""

    @property
    def slices(self) -> tuple[slice, ...]:
        """The index that takes this time point from the whole image, and keeps every axis."""
        one = slice(self.number, self.number + 1)
        return tuple(one if axis == self.axis else slice(None) for axis in range(len(self.shape)))

    def pieces(self, count: int) -> list[int]:
        """Return which of `count` equal pieces of the image, such as pages, hold this volume."""
        if self.axis is None:
            return list(range(count))
        outer, times = math.prod(self.shape[: self.axis]), self.shape[self.axis]
        if count % (outer * times):
            raise InputError("Its time points are not stored apart. Save it as a hyperstack.")
        run = count // (outer * times)
        starts = (np.arange(outer) * times + self.number) * run
        return np.add.outer(starts, np.arange(run)).ravel().tolist()


def index_of_time(times: np.ndarray, time: float) -> int:
    """Return the place of `time` among the (T,) rising times of a recording."""
    nearest = int(np.abs(times - time).argmin())
    if math.isclose(times[nearest], time, rel_tol=1e-12, abs_tol=1e-9):
        return nearest
    first, last, near = (time_text(times[place]) for place in (0, -1, nearest))
    have = f"Its times run from {first} to {last}, and the nearest is {near}"
    raise InputError(
        f"It has no time point {time_text(time)}. "
        f"{have if len(times) > 1 else f'Its only time point is {first}'}."
    )
