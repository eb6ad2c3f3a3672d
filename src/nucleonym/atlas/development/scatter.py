"""How the cells of one stage vary together. Lengths are in spacings.

A handful of series cannot show a covariance. So theirs is kept only between neighbours and
relatives, and is filled out with the ways in which any packed cells move. The weights are those
under which left-out embryos were likeliest.
"""

import numpy as np

from nucleonym.atlas.development.model import Development

_NEARBY_STAGES = np.array([-8, -3, -1, 1, 3, 8])  # whose modes serve as further samples
_GENERATIONS, _KIN_LENGTH = 5, 3.0
_TAPER_LENGTH = 2.0
_LEAST_SCATTER = 0.05
_SURFACE = 1.8  # the distance from the middle, in standard deviations of the body
_SLACK = 0.04  # the shift, turn or strain that the pose may leave, over the body's size


def stage_covariance(
    development: Development, stage: int, cells: np.ndarray, unit: float
) -> np.ndarray:
    """Return the (n, 3, n, 3) covariance of n `cells` whose spacing is `unit`."""
    last, count = len(development.times) - 1, len(cells)
    places = (development.centres[stage, cells] / unit).astype("f4")
    places -= places.mean(axis=0)
    offsets = places[:, None] - places
    squared, size = np.einsum("ija,ija->ij", offsets, offsets), places.var(axis=0).mean() ** 0.5
    own, sisters, cousins, *further = _relatives(development.mothers, cells)
    kin = sum([sisters, cousins, *further]) / _GENERATIONS * np.exp(-(squared**0.5) / _KIN_LENGTH)

    modes = development.all_modes[(stage + _NEARBY_STAGES).clip(0, last)][:, cells] / unit
    modes = modes.transpose(1, 3, 0, 2).reshape(count, 3, -1) / len(_NEARBY_STAGES) ** 0.5
    variance = float(np.square(modes).sum(axis=2).mean()) + _LEAST_SCATTER**2
    taper = 0.04 + 0.08 * own + 0.24 * sisters + 0.2 * kin
    taper += 0.24 * _bell(squared, _TAPER_LENGTH) + 0.1 * _bell(squared, 1.5 * size)
    total = _tapered(modes, taper)

    # A family, or the whole body, is ahead of its time or behind it.
    before, after = development.centres[np.clip([stage - 1, stage + 1], 0, last)][:, cells]
    total += _tapered((after - before)[..., None] / (2 * unit), 0.15 + 0.2 * kin)
    # Cells at the surface slide along it, and sisters swing about their mother's place.
    radial = places / (places.var(axis=0) + 1e-6)
    depth = np.minimum((radial * places).sum(axis=1) / _SURFACE**2, 1)
    total += _tapered(_across(radial, depth), variance * (0.02 * own + 0.13 * kin))
    spindles = np.einsum("ij,ija->ia", sisters, offsets)
    total += _tapered(_across(spindles, np.ones(count)), variance * 0.06 * (2 * own - sisters))

    # Packed cells flow without changing their density.
    isotropic, along = 0.01 * own + 0.04 * (sisters + cousins) + 0.02 * kin, 0 * squared
    for length, weight in (0.6, 0.05), (size / 2, 0.1), (size, 0.4):
        bell = weight * _bell(squared, length)
        isotropic += bell * (1 - squared / (2 * length**2))
        along += bell / (2 * length**2)
    isotropic = variance * isotropic + _SLACK**2 * (places @ places.T + size**2)
    for a in range(3):
        total[:, a] += (variance * along * offsets[..., a])[..., None] * offsets
        total[:, a, :, a] += isotropic
    return total * unit**2


def _relatives(mothers: np.ndarray, cells: np.ndarray) -> list[np.ndarray]:
    """Return (n, n) whether two cells are the same, have one mother, one grandmother, and so on."""
    shared = []
    for _ in range(_GENERATIONS + 1):
        shared.append((cells[:, None] == cells).astype("f4"))
        cells = np.where(mothers[cells] >= 0, mothers[cells], cells)
    return shared


def _tapered(factors: np.ndarray, taper: np.ndarray) -> np.ndarray:
    """Return the covariance that (n, 3, k) factors give, times an (n, n) correlation."""
    rows = factors.reshape(3 * len(factors), -1).astype("f4")
    products = (rows @ rows.T).reshape(len(factors), 3, -1)
    products *= taper.repeat(3, axis=1)[:, None]
    return products.reshape(len(factors), 3, -1, 3)


def _across(directions: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return (n, 3, 3) maps that take off these shares of a move along (n, 3) directions."""
    lengths = np.square(directions).sum(axis=1) + 1e-12
    outer = directions[:, :, None] * directions[:, None]
    return np.eye(3) - (shares / lengths)[:, None, None] * outer


def _bell(squared: np.ndarray, length: float) -> np.ndarray:
    return np.exp(np.maximum(-squared / (2 * length**2), -30))  # tinier numbers are slow
