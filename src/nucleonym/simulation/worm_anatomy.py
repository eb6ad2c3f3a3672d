"""How the nuclei of each tissue look in a DNA stain. Lengths are in voxels at full size."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import spacing
from nucleonym.atlas.cells import tissue
from nucleonym.nuclei import Nuclei

USUAL_SPACING = 14.6
_ROOM = 4.8, 8.4  # the range of each nucleus's half of the distance to one that it touches


class Look(NamedTuple):
    """What is typical of one class of cells."""

    radii: tuple[float, float, float]
    stain: float
    spread: float
    """Standard deviation of the logarithm of `stain` between nuclei."""
    nucleolus: float
    """Radius of the dark centre, as a share of the nucleus's."""
    disorder: float
    """How randomly nuclei are oriented: 0 along the body and flat to its wall, above 1 any way."""


_COMPACT = Look((8.9, 7.6, 6.4), 188, 0.1, 0.0, 1.0)
_LOOKS = {
    "glia": _COMPACT._replace(radii=(9.9, 7.1, 5.9), disorder=0.3),
    "pharynx": Look((11.0, 7.6, 5.7), 180, 0.2, 0.2, 0.5),
    "body muscle": Look((12.4, 7.2, 5.3), 165, 0.15, 0.3, 0.1),
    "hypodermis": Look((12.8, 8.4, 6.2), 125, 0.25, 0.43, 0.25),
    "intestine": Look((14.6, 12.0, 9.6), 76, 0.16, 0.63, 0.8),
    "gonad": Look((11.5, 9.8, 8.2), 175, 0.1, 0.42, 0.8),
}


def looks_of(nuclei: Nuclei) -> list[Look]:
    """Return the look of each nucleus; unknown names look like neurons."""
    return [_LOOKS.get(tissue(name), _COMPACT) for name in nuclei.names]


def pushed_apart(centres: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return centres moved apart, since a draw from a Gaussian leaves nuclei too little room."""
    centres, room = centres.copy(), rng.uniform(*_ROOM, (len(centres), 1))
    for _ in range(10):
        first, second = KDTree(centres).query_pairs(2 * room.max(), output_type="ndarray").T
        offsets = centres[first] - centres[second]
        needed = (room[first] + room[second]) / np.linalg.norm(offsets, axis=1, keepdims=True)
        pushes = offsets * np.maximum(needed - 1, 0) / 2
        np.add.at(centres, first, pushes)
        np.add.at(centres, second, -pushes)
    return centres


def ellipsoids(nuclei: Nuclei, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return random (n, 3) semi-axes, longest first, and their (n, 3, 3) directions."""
    looks, centres, count = looks_of(nuclei), nuclei.physical, len(nuclei)
    # Shorter worms have smaller nuclei.
    radii = np.array([look.radii for look in looks]) * min(spacing(centres) / USUAL_SPACING, 1.1)
    radii *= rng.lognormal(0, 0.06, (count, 1)) * rng.lognormal(0, 0.08, (count, 3))

    centred = centres - centres.mean(axis=0)
    body = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    outward = centred - np.outer(centred @ body, body)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1
    ideal = np.stack([np.tile(body, (count, 1)), np.cross(body, outward), outward], axis=2)
    disorder = np.array([look.disorder for look in looks])[:, None, None]
    directions = np.linalg.qr(ideal + disorder * rng.normal(size=ideal.shape))[0]
    return -np.sort(-radii), directions.swapaxes(1, 2)
