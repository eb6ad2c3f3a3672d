"""Which volumes are empty or blurred, compared with the recording's other volumes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nucleonym.detection import Detector
from nucleonym.nuclei import Nuclei

EMPTY, BLURRED, UNREADABLE = "empty", "blurred", "unreadable"

# Shares of what a typical volume has.
LEAST_POWER = 0.01
_FEWEST_NUCLEI = 0.1
_LEAST_SHARPNESS = 0.5

_LAGS = 1, 2, 6  # in half radii of a nucleus
_DIRECTIONS = np.array([[0, 1], [1, 0], [1, 1], [1, -1]])


class Clarity(NamedTuple):
    """How clearly an image shows things of the size of a nucleus. Noise adds to neither value."""

    power: float
    """The variance that things of the size of a nucleus give the image's grey levels."""
    sharpness: float
    """The share of that power which lies in their edges, along the direction that has least."""


class Seen(NamedTuple):
    """What one volume shows."""

    nuclei: Nuclei
    sharpness: float = np.nan
    """The `Clarity.sharpness` of the image; NaN for masks and tables."""

    @property
    def is_detected(self) -> bool:
        """Whether the nuclei were found in an image, and not given."""
        return not np.isnan(self.sharpness)


def clarity(image: np.ndarray, detector: Detector) -> Clarity:
    """Measure a (z, y, x) image by how its covariance within slices falls with distance."""
    y, x = np.rint(detector.radii[1:] / 2).astype(int).clip(1)
    values = detector.levels_in(image).clipped(image[:, ::y, ::x])
    flat, row = (values - values.mean()).ravel(), values.shape[2]
    steps = (_DIRECTIONS @ [row, 1]).clip(1)
    near, middle, far = (
        np.array([np.einsum("i,i", flat[lag * s :], flat[: -lag * s]) for s in steps], float)
        for lag in _LAGS
    )
    sharpness = (near - middle) / (near - far).clip(1e-30) / np.hypot(*_DIRECTIONS.T)
    return Clarity(float((near - far).mean() / len(flat)), float(sharpness.min()))


def faults_of(volumes: Sequence[Seen | None]) -> list[str]:
    """Return why each volume cannot be used, or "". One that could not be read is None."""
    shown = [seen for seen in volumes if seen and len(seen.nuclei)]
    count, sharpness = np.median([(len(seen.nuclei), seen.sharpness) for seen in shown], axis=0)

    def fault(seen: Seen | None) -> str:
        if seen is None:
            return UNREADABLE
        if seen.sharpness < _LEAST_SHARPNESS * sharpness:
            return BLURRED
        return EMPTY if len(seen.nuclei) < _FEWEST_NUCLEI * count else ""

    return list(map(fault, volumes))


def fault_notes(faults: Sequence[str]) -> tuple[str, ...]:
    """Return the sentence that counts the volumes with each fault, if there are any."""
    counts = [f"{faults.count(kind):,} {kind}" for kind in sorted(set(faults) - {""})]
    return (f"Some volumes were left out: {', '.join(counts)}.",) * bool(counts)
