"""The size of nuclei, chosen by how well each candidate explains the image.

A first guess from the spectrum follows chromatin and compression if they are sharper than the
outlines of nuclei, and follows whole cells if haze is brighter.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from nucleonym.detection.evidence import OVERSHOOT, Resampling
from nucleonym.detection.trials import Trial, trial
from nucleonym.detection.windows import NO_NUCLEI
from nucleonym.errors import InputError
from nucleonym.progress import Listener, Progress, ignore

_RUNG = 1.5  # the ratio of one candidate radius to the next
# The ladder ends where this many radii span the stack, and at this many rungs from the guess.
_FEWEST_RADII, _MOST_RUNGS = 7, 8
# Smaller radii, which are slow to try, are given up once they explain under this share of the best.
_HOPELESS = 0.5
# A few blobs may be whole cells or embryos. This many count half.
_FEW = 4
_FEWEST_CLEAR = 1.5  # nuclei; even noise shows one at some scale
# Nuclei are round on the grid, and of its size, if within these factors.
_ROUND, _SIZED = 1.2, 1.07
_LYING = 1.7  # the factor for roundness within a slice, where nuclei may lie along a body
_BLURRED = 1.8  # the factor by which small nuclei look longer along z
# Too large a radius flatters the area, so the nuclei's own size needs only this share of the merit.
_GOOD_ENOUGH = 0.7
_ADJUSTMENTS = 3
# Above the first clarity, other shapes are not tried at smaller sizes. The second earns a note.
_CLEAR, _UNCLEAR = 0.7, 0.25
# Bodies are nuclei within cells if they are under this share of the radius, and as many and as
# clear to within this factor.
_WITHIN, _ALIKE = 0.7, 1.25

_trial = partial(trial, may_be_packed=True)


def best_scale(
    stack: np.ndarray, guess: Resampling, on_progress: Listener = ignore
) -> tuple[Resampling, Trial]:
    """Return the resampling whose radii explain the stack best, and what it finds."""
    tried: list[tuple[Resampling, Trial]] = []
    smallest = 0.0
    for shape in _shapes(guess):
        tried += _ladder(
            stack, replace(guess, radii=shape, network="general"), smallest, on_progress
        )
        best, found = _best(tried)
        if found.clarity > _CLEAR:
            smallest = found.radii.prod() / _RUNG**3
    if found.nuclei * found.clarity < _FEWEST_CLEAR:
        return guess, _as_guessed(stack, guess)
    if inner := [each for each in tried if _are_nuclei_of(each[1], found)]:
        best, found = _best(inner)
    for _ in range(_ADJUSTMENTS):
        if (radii := _adjusted(best.radii, found.radii)) is None:
            break
        other = _trial(stack, candidate := replace(best, radii=radii))
        if _merit(candidate, other) < _GOOD_ENOUGH * _merit(best, found):
            break
        best, found = candidate, other
    # Where noise splits nuclei, the pieces bear out too small a radius.
    other = _trial(stack, candidate := replace(best, radii=best.radii * _ROUND))
    clearer = other.clarity > found.clarity and other.area > found.area
    return (candidate, other) if clearer else (best, found)


def unclear_notes(found: Trial) -> tuple[str, ...]:
    """Return what to say if even the best scale explains the image badly."""
    if found.clarity > _UNCLEAR:
        return ()
    return (
        "Few nuclei are clear at any size, so many may be missed, split or false. Check the "
        "masks, and give the radius of a typical nucleus if they are too large or too small.",
    )


def _as_guessed(stack: np.ndarray, guess: Resampling) -> Trial:
    """Return what the guess finds where no scale shows several clear nuclei, or refuse."""
    if not (found := _trial(stack, guess)).nuclei:
        raise InputError(NO_NUCLEI)
    return found._replace(radii=guess.radii)


def _shapes(guess: Resampling) -> list[np.ndarray]:
    """Return the radii as guessed, those of a ball, and of one blurred along z, if they differ."""
    ball = np.median(guess.radii * guess.voxel_size) / guess.voxel_size
    shapes = [guess.radii]
    for radii in (ball, ball * [_BLURRED, 1, 1]):
        if all(np.ptp(np.log(radii / other)) > np.log(_ROUND) for other in shapes):
            shapes.append(radii)
    return shapes


def _best(tried: list[tuple[Resampling, Trial]]) -> tuple[Resampling, Trial]:
    """Return the candidate with the most merit, counting that of others which find its size.

    With a dozen nuclei, one trial alone can do well by chance.
    """
    merits = np.array([_merit(*each) for each in tried])
    sizes = np.log([found.radii for _, found in tried])
    alike = np.exp(-np.square((sizes[:, None] - sizes) / np.log(_ALIKE)).sum(axis=2))
    return tried[int(np.argmax(np.sqrt(merits) * (alike @ merits)))]


def _merit(assumed: Resampling, found: Trial) -> float:
    """Return the area of clear nuclei, less if they are few or not of the size that was assumed."""
    agreement = np.exp(-np.square(np.log(found.radii / assumed.radii)).sum())
    return float(found.area * agreement * found.nuclei**2 / (found.nuclei**2 + _FEW**2))


def _are_nuclei_of(inner: Trial, outer: Trial) -> bool:
    """Return whether one trial seems to have found a clear nucleus in each body of another."""
    smaller = np.cbrt(inner.radii.prod() / outer.radii.prod()) < _WITHIN
    as_many = 1 / _ALIKE < inner.nuclei / outer.nuclei < _ALIKE
    return bool(smaller and as_many and inner.clarity * _ALIKE > outer.clarity)


def _ladder(
    stack: np.ndarray, guess: Resampling, smallest: float, on_progress: Listener
) -> list[tuple[Resampling, Trial]]:
    """Try radii from the largest down to the guess, and on for as long as they do well.

    None is tried whose product over the axes is below `smallest`.
    """
    tried: list[tuple[Resampling, Trial]] = []
    for rung in range(_MOST_RUNGS, -_MOST_RUNGS - 1, -1):
        candidate = replace(guess, radii=guess.radii * _RUNG**rung)
        if candidate.radii.prod() < smallest:
            break
        if rung > 0 and (stack.shape / candidate.radii).max() < _FEWEST_RADII:
            continue
        on_progress(Progress("Trying other sizes of nuclei", 0))
        tried.append((candidate, _trial(stack, candidate)))
        merits = [_merit(*each) for each in tried]
        if rung < 0 and merits[-1] < _HOPELESS * max(merits):
            break
    return tried


def _adjusted(assumed: np.ndarray, seen: np.ndarray) -> np.ndarray | None:
    """Return radii that are nearer those `seen`, or None if the `assumed` ones will do.

    Only one axis may change by a factor of its own, as blur or a wrong step would have it.
    """
    errors = np.log(seen / assumed)
    odd = np.abs(errors - np.median(errors)).argmax()
    others = np.arange(3) != odd
    if abs(errors[odd] - errors[others].mean()) > np.log(_LYING if odd else _ROUND):
        errors[others] = errors[others].mean()
    elif abs(errors.mean()) > np.log(_SIZED):
        errors[:] = errors.mean()
    else:
        return None
    return assumed * np.exp(OVERSHOOT * errors)
