"""What the network is shown, and what it should answer."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.detection import fitter, prepare
from nucleonym.detection.grid import RADIUS
from nucleonym.detection.hough import hough_ellipsoids
from nucleonym.settings import DetectionSettings
from scripts.fitter.scenes import scene

_ROUNDS = 4
# Volumes are kept as integers, in half the memory.
_LEVELS = 2000
# Distances from a true centre, in radii, up to which a hypothesis is right, and from which wrong.
_RIGHT, _WRONG = 0.4, 0.75
_WITHIN_REACH = 1.3


class Scene(NamedTuple):
    """A simulated image on the working grid, with ellipsoids: true, Hough and at empty places."""

    volume: np.ndarray
    noise: float
    truth: np.ndarray
    seeds: np.ndarray
    gaps: np.ndarray


def specimen(worm, rng):
    image, truth, gaps = scene(worm, rng)
    radius = np.median(np.cbrt(truth.radii.prod(axis=1))) * rng.lognormal(0, 0.08)
    evidence = prepare(image, truth.voxel_size, DetectionSettings(radius=radius))
    seeds = hough_ellipsoids(evidence)
    volume = np.rint(evidence.volume * _LEVELS).astype(np.int16)
    return Scene(volume, evidence.noise, evidence.on_grid(truth), seeds, evidence.on_grid(gaps))


def examples(specimen, layers, count, rng):
    """Inputs, targets and weights, along the paths on which `layers` take `count` ellipsoids."""
    volume, noise, truth, seeds, gaps = specimen
    volume = volume * np.float32(1 / _LEVELS)
    empty = count // 10 if len(gaps) else 0
    shares = (seeds, count // 2), (truth, count // 2 - empty), (gaps, empty)
    starts = np.concatenate([rng.choice(*share) for share in shares])
    spread = np.repeat([0.15, 0.35], count // 2)[:, None] * rng.uniform(0.3, 1.3, (count, 1))
    jolts = spread * rng.normal(size=(count, 9)) * np.repeat([1, 0.45], [3, 6])
    ellipsoids = fitter.corrected(starts, jolts.astype(np.float32))
    tree, gauges = KDTree(truth[:, 0]), np.linalg.inv(truth[:, 1:])
    for _ in range(_ROUNDS):
        ellipsoids = fitter.canonical_frames(volume, ellipsoids)
        inputs = fitter.patch_features(volume, noise, ellipsoids)
        moved = fitter.corrected(ellipsoids, fitter.activations(layers, inputs)[-1])
        rows, reach = _nearest(ellipsoids[:, 0], truth, tree, gauges)
        miss = _nearest(moved[:, 0], truth, tree, gauges)[1]
        right = np.interp(miss, [_RIGHT, _WRONG], [1, 0])
        targets = np.column_stack([_correction(ellipsoids, truth[rows]), right])
        yield inputs, targets.astype(np.float32), reach < _WITHIN_REACH
        # Most have arrived after one round, and have little more to teach.
        ellipsoids = moved[rng.random(len(moved)) < np.where(miss < 0.15, 0.35, 1)]


def _nearest(places, truth, tree, gauges):
    """The row of the nucleus that each place is deepest in, and the distance in its radii."""
    distances, rows = tree.query(places, 4)
    offsets = places[:, None] - truth[rows, 0]
    reach = np.linalg.norm(np.einsum("nki,nkij->nkj", offsets, gauges[rows]), axis=2)
    reach = 0.7 * reach + 0.3 * distances / RADIUS
    return rows[np.arange(len(rows)), reach.argmin(axis=1)], reach.min(axis=1)


def _correction(ellipsoids, truth):
    """(n, 9) the shift and the strain that `fitter.corrected` needs to reach the truth."""
    gauges = np.linalg.inv(ellipsoids[:, 1:])
    shift = (truth[:, :1] - ellipsoids[:, :1]) @ gauges
    frames = truth[:, 1:] @ gauges
    squares, axes = np.linalg.eigh(frames.swapaxes(1, 2) @ frames)
    strain = (axes * np.log(squares)[:, None] / 2) @ axes.swapaxes(1, 2)
    return np.hstack([shift[:, 0], strain[:, *np.triu_indices(3)]])
