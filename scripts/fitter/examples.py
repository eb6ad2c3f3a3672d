"""What the network is shown, and what it should answer."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.detection import fitter
from nucleonym.detection.evidence import Resampling
from nucleonym.detection.grid import RADIUS, Orientation
from nucleonym.detection.hough import hough_ellipsoids
from nucleonym.detection.levels import candidate_levels

_ROUNDS = 4
# Volumes are kept as integers, in half the memory.
_LEVELS = 2000
# Distances from a true centre, in radii, up to which a hypothesis is right, and from which wrong.
_RIGHT, _WRONG = 0.4, 0.75
_WITHIN_REACH = 1.3
# The same for the logarithm of its radius: a clump of chromatin, or a whole cell, is no nucleus.
_MISSIZED = 0.35, 0.6


class Scene(NamedTuple):
    """A simulated image on the working grid, with ellipsoids: true, Hough and at empty places."""

    volume: np.ndarray
    noise: float
    truth: np.ndarray
    seeds: np.ndarray
    gaps: np.ndarray


def on_grid(picture, rng, misjudged=1):
    """Return a picture as a scene, at a radius that is `misjudged` times the true one or so."""
    image, truth, gaps, white, stretch = picture
    radius = np.median(np.cbrt(truth.radii.prod(axis=1))) * misjudged * rng.lognormal(0, 0.08)
    radii = radius / truth.voxel_size * stretch ** (np.array([2, -1, -1]) / 3)
    readings = [levels for levels in candidate_levels(image) if not levels.inverted]
    levels = readings[0]
    if white is not None:
        levels = readings[-1].dimmer((white - levels.black) / readings[-1].contrast)
    orientation = Orientation.of(image, levels)
    evidence = Resampling(levels, orientation, truth.voxel_size, radii).evidence(image)
    nuclei = evidence.on_grid(truth)
    _, lengths, axes = np.linalg.svd(nuclei[:, 1:])
    nuclei[:, 1:] = lengths[:, :, None] * axes
    seeds = np.concatenate([hough_ellipsoids(evidence), nuclei[:1]])
    volume = np.rint(evidence.volume.clip(-15, 15) * _LEVELS).astype(np.int16)
    return Scene(volume, evidence.noise, nuclei, seeds, evidence.on_grid(gaps))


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
        reached, miss = _nearest(moved[:, 0], truth, tree, gauges)
        growth = np.abs(np.linalg.det(moved[:, 1:] @ gauges[reached]))
        right = np.interp(miss, [_RIGHT, _WRONG], [1, 0])
        right *= np.interp(np.abs(np.log(growth)) / 3, _MISSIZED, [1, 0])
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
