"""Finding how far a channel's nuclei lie beside their masks, as chromatic aberration puts them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nucleonym.compiled import bare_kernel
from nucleonym.measurement.probes import Probes, moved
from nucleonym.measurement.readings import (
    NO_SHIFT,
    Shift,
    Signal,
    overall,
    quantile,
    row_means,
)

# Lengths are in radii.
_REACH, _SPACING = 2.0, 0.5  # the reach and the spacing of the lattice that is searched
_ASIDE = 0.9  # how far a mask is moved to see whether it was centred
_MOST_STEPS = 6  # the most steps of each size, while a shift is refined
_TRIED, _WITNESSES = 3, 32  # the most shifts, and the most nuclei on which each is tried
_DIMMEST = 0.4  # the least level of a witness, as a share of the brighter ones'
_FEWEST_CENTRED, _LEAST_LEAD = 4, 2  # witnesses, in all and over those of any other shift
_RIVAL_FILL = 0.75  # a share of the light in the best shift's witnesses
# These are shares of a witness's level.
_LEAST_FILL = 0.7  # in its darker voxels
_LEAST_DROP = 0.1  # the loss when a witness is moved aside
_LEAST_GAIN = 0.05  # the gain over the nuclei that are best filled without a shift
_LEAST_ENCLOSING = 0.1  # the gain in three quarters of the cells, for a reporter in the cytoplasm
_CROSS = np.vstack([np.zeros(3, int), np.eye(3, dtype=int), -np.eye(3, dtype=int)])


def find_shift(signal: Signal, probes: Probes, noise: float) -> Shift:
    """Return the z, y, x voxels by which the masks must move to lie on the channel's nuclei.

    A shift counts only if it centres most of the brightest nuclei in their masks, which no shift
    does for granules, glow or cytoplasm. `noise` is the standard deviation of a dark nucleus's
    level.
    """
    radius = probes.radius / probes.nuclei.voxel_size
    trials = []
    for start in _likely_shifts(signal, probes, radius):
        shift = _Witnesses(signal, probes, start, noise).climb(start, radius)
        trials.append(_Witnesses(signal, probes, shift, noise).trial(shift, radius))
    best = max(trials, key=lambda trial: trial.centred)
    rivals = [t for t in trials if np.linalg.norm((t.shift - best.shift) / radius) > _ASIDE]
    # Among many blobs of a nucleus's size, some shift centres a few by chance.
    has_other_blobs = any(rival.fill > _RIVAL_FILL * best.fill for rival in rivals)
    fewest = 2 * _FEWEST_CENTRED if has_other_blobs else _FEWEST_CENTRED
    needed = max(fewest, best.witnesses / 2, *(rival.centred + _LEAST_LEAD for rival in rivals))
    if best.centred < needed or not best.shift.any():
        return NO_SHIFT
    # The witnesses were chosen for suiting this shift, so no shift gets to choose its own too.
    unshifted = _Witnesses(signal, probes, np.array(NO_SHIFT), noise).highest_fills[
        : best.witnesses
    ]
    z, y, x = best.shift.tolist()
    return (z, y, x) if unshifted.sum() < (1 - _LEAST_GAIN) * best.fill else NO_SHIFT


def find_cytoplasm_shift(signal: Signal, probes: Probes, levels: np.ndarray) -> Shift:
    """Return the shift that centres the masks in the cytoplasm of their cells.

    `levels` are the (n,) levels of the cytoplasm without a shift, and 0 in cells that are off.
    A single nucleus may lie anywhere in its cell, so the shift must suit most of them.
    """
    rows = np.argsort(-levels)[: min(_WITNESSES, np.count_nonzero(levels > 0))]
    if len(rows) < 2 * _FEWEST_CENTRED:
        return NO_SHIFT

    def enclosed(shifts: np.ndarray) -> np.ndarray:
        """Return the (rows, shifts) light of the darker sides, plus their lead over the mask."""
        shell, inside = (
            row_means(np.moveaxis(signal(moved(voxels[rows], shifts, probes.shape)), -1, 1))
            for voxels in (probes.shell[..., ::3], probes.inside[:, ::4])
        )
        ring = quantile(shell.reshape(inside.size, -1), 0.2).reshape(inside.shape)
        return np.nan_to_num(ring + (ring - inside).clip(0)) / levels[rows, None]

    radius = probes.radius / probes.nuclei.voxel_size
    shift = _climb(lambda shifts: enclosed(shifts).sum(axis=0), np.array(NO_SHIFT), radius)
    gains = np.diff(enclosed(np.array([NO_SHIFT, shift])))
    z, y, x = shift.tolist()
    return (z, y, x) if overall(gains, 0.25) > _LEAST_ENCLOSING else NO_SHIFT


class _Trial(NamedTuple):
    """How well one shift puts the masks on the channel's nuclei."""

    shift: np.ndarray
    witnesses: int
    centred: int
    """How many of the witnesses are filled with light, and dimmer when moved along any axis."""
    fill: float
    """The sum of the levels that fill the witnesses."""


class _Witnesses:
    """The witnesses of a shift: the masks that it fills with the most light above the glow."""

    def __init__(self, signal: Signal, probes: Probes, shift: np.ndarray, noise: float) -> None:
        self.signal, self.shape, self.noise = signal, probes.shape, noise
        floor = quantile(self._read(probes.around[:, ::9], shift[None])[:, 0], 0.75)
        fill = quantile(self._read(probes.inside[:, ::6], shift[None])[:, 0], 0.4)
        fill = np.nan_to_num(fill - floor)
        rows = np.argsort(-fill)[:_WITNESSES]
        self.highest_fills = fill[rows]
        rows = rows[
            self.highest_fills > max(_DIMMEST * self.highest_fills[:_FEWEST_CENTRED][-1], noise)
        ]
        self.voxels, self.floor, self.fill = probes.inside[rows, ::2], floor[rows], fill[rows]

    def climb(self, shift: np.ndarray, radius: np.ndarray) -> np.ndarray:
        """Return the shift near this one at which the witnesses are brightest."""
        return _climb(lambda shifts: 1 / self.fill @ self._levels(shifts), shift, radius)

    def trial(self, shift: np.ndarray, radius: np.ndarray) -> _Trial:
        """Count how many of the witnesses this shift centres."""
        # A nucleus halfway between two slices is as bright one step aside.
        levels = self._levels(shift + _CROSS * _steps(_ASIDE * radius).clip(2))
        at, aside = levels[:, 0], levels[:, 1:].max(axis=1)
        is_centred = at - aside > np.maximum(_LEAST_DROP * at, self.noise / 2)
        is_centred &= self.fill > _LEAST_FILL * at
        return _Trial(shift, len(at), int(is_centred.sum()), float(self.fill.sum()))

    def _levels(self, shifts: np.ndarray) -> np.ndarray:
        return np.nan_to_num(row_means(self._read(self.voxels, shifts)) - self.floor[:, None])

    def _read(self, voxels: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        return self.signal(moved(voxels, shifts, self.shape)).swapaxes(1, 2)


def _likely_shifts(signal: Signal, probes: Probes, radius: np.ndarray) -> np.ndarray:
    """Return the (k, 3) steps at which most nuclei have a blob of their own size beside them."""
    steps = _steps(_SPACING * radius)
    halves = np.ceil(_REACH * radius / steps - 0.25).astype(int) + 1
    lattice = (np.moveaxis(np.indices(2 * halves + 1), 0, -1) - halves) * steps
    centres = np.rint(probes.nuclei.centres).astype(int)
    middles = np.ravel_multi_index(tuple(centres.T), probes.shape, mode="clip")
    patches = signal(moved(middles, lattice.reshape(-1, 3), probes.shape))
    lattice = lattice[1:-1, 1:-1, 1:-1]
    blobs = np.empty((len(centres), *lattice.shape[:3]), np.float32)
    _erode(patches.reshape(len(centres), *2 * halves + 1), blobs)
    blobs = blobs.reshape(len(centres), -1)
    blobs -= quantile(blobs[:, ::11], 0.7)[:, None].astype(np.float32)
    np.fmax(blobs, 0, out=blobs)
    np.minimum(
        blobs, overall(blobs.max(axis=1), 0.9), out=blobs
    )  # A few bright ones must not decide.
    votes, points, best = np.einsum("nk,nk->k", blobs, blobs), lattice.reshape(-1, 3), []
    for _ in range(_TRIED):
        best.append(points[votes.argmax()])
        votes[np.linalg.norm((points - best[-1]) / radius, axis=1) < 1] = 0
    return np.array(best)


def _climb(
    score: Callable[[np.ndarray], np.ndarray], shift: np.ndarray, radius: np.ndarray
) -> np.ndarray:
    """Return the nearby shift with the highest `score`, which maps (k, 3) shifts to (k,) values."""
    for step in _steps(_SPACING / 2 * radius), 1:
        for _ in range(_MOST_STEPS):
            if not (best := score(shift + _CROSS * step).argmax()):
                break
            shift = shift + _CROSS[best] * step
    return shift


def _steps(lengths: np.ndarray) -> np.ndarray:
    return np.maximum(np.rint(lengths), 1).astype(int)


@bare_kernel
def _erode(patches: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the least of each point and its six neighbours, to remove small specks."""
    for n in range(len(out)):
        p = patches[n]
        for z in range(1, p.shape[0] - 1):
            for y in range(1, p.shape[1] - 1):
                for x in range(1, p.shape[2] - 1):
                    low = min(p[z, y, x], p[z, y, x - 1], p[z, y, x + 1])
                    low = min(low, p[z, y - 1, x], p[z, y + 1, x])
                    out[n, z - 1, y - 1, x - 1] = min(low, p[z - 1, y, x], p[z + 1, y, x])
