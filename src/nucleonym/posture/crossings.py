"""Repairing the midlines of two touching bodies that were traced as if they crossed."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from nucleonym.posture.midline import ordered_midline
from nucleonym.posture.model import Posture

# These distances are in body radii. The midlines of bodies that only touch are nearly three apart.
_CROSSING, _JUNCTION = 1.5, 3.0
_SAME_PLACE = 0.15  # a share of the body's length
_ROUNDS = 3


def reconnected(
    points: np.ndarray, lines: Sequence[np.ndarray], radius: float
) -> tuple[list[Posture], np.ndarray]:
    """Return two midlines with their ends exchanged where they cross, and each point's midline.

    The (m, 3) `lines` are physical, evenly sampled, and run the same way. No midlines are returned
    unless they cross at about the same place along both.
    """
    gaps, owners = cdist(*lines), np.zeros(len(points), int)
    shares = np.divide(np.unravel_index(gaps.argmin(), gaps.shape), gaps.shape)
    if gaps.min() > _CROSSING * radius or np.ptp(shares) > _SAME_PLACE:
        return [], owners
    midlines = list(map(Posture.along, lines))
    places = shares * [midline.length for midline in midlines]
    past = [(m.positions - place) / radius for m, place in zip(midlines, places, strict=True)]
    fronts = [m.centres[own < -_JUNCTION] for m, own in zip(midlines, past, strict=True)]
    backs = [m.centres[own > _JUNCTION] for m, own in zip(midlines, past, strict=True)]
    if not all(map(len, fronts + backs)):
        return [], owners
    new = [Posture.along(np.vstack(halves)) for halves in zip(fronts, backs[::-1], strict=True)]
    for _ in range(_ROUNDS):
        owners = np.argmin([midline.distances(points) for midline in new], axis=0)
        if np.bincount(owners, minlength=2).min() < 4:
            return [], owners
        bodies = zip(new, (points[owners == 0], points[owners == 1]), strict=True)
        new = [ordered_midline(own, m.from_input(own)[:, 2], radius) for m, own in bodies]
    return new, owners
