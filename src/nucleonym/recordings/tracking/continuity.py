"""What the volumes before and after say of each nucleus: how it has drifted, and if it is seen."""

import numpy as np
from scipy.ndimage import convolve1d

from nucleonym.recordings.tracking.animal import MOST_PRESENCE, Animal
from nucleonym.recordings.tracking.assignment import Beliefs, Hints
from nucleonym.recordings.tracking.parameters import TRACKING


def hints_from_neighbours(animal: Animal, beliefs: Beliefs) -> Hints:
    """Return the hints that consecutive volumes give each other.

    Their weight is a regression on the recording itself, so volumes in no order give none.
    """
    found, masses = beliefs.found, beliefs.pulls.sum(axis=2)[..., None]
    errors = beliefs.errors
    drifts = _of_neighbours(masses * errors) / (_of_neighbours(masses) + 1)
    seen = _of_neighbours(found - animal.presence)
    presence = animal.presence + _slope(seen, found - animal.presence, 1.0) * seen
    return Hints.none(animal, len(found))._replace(
        drifts=_slope(drifts, errors, masses) * drifts,
        presence=presence.clip(1 - MOST_PRESENCE, MOST_PRESENCE),
    )


def _of_neighbours(values: np.ndarray) -> np.ndarray:
    """Return the sum of the values in the volumes around each, the nearer counting more."""
    steps = np.abs(np.arange(-TRACKING.memory, TRACKING.memory + 1))
    return convolve1d(values, (steps > 0) / steps.clip(1), axis=0, mode="constant")


def _slope(causes: np.ndarray, effects: np.ndarray, weights: np.ndarray | float) -> float:
    return max(np.sum(weights * causes * effects) / (np.sum(weights * causes**2) + 1e-9), 0)
