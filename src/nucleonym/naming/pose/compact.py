"""Starts for a compact body, such as a head or an embryo: principal axes laid on each other."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import ELONGATED
from nucleonym.left_out import Kind
from nucleonym.naming.target import FEWEST_NUCLEI, Target
from nucleonym.naming.transform import Transform

_SMALLEST_ALONE, _SMALLEST_PART = 0.22, 0.4

_MOST_STRETCH = 2.5  # the greatest ratio of a body's length to its width, over the atlas's
_ROLLS = 8
_PARTS = (0.5, 0.7)  # shares of the nuclei that may be left of a cropped body
_DISTINCT_AXIS = 1.4  # ratio of spreads above which the longest axis can be trusted
_TURN = 0.3  # radians
_STRETCH, _SLIDE = 0.25, 2.0  # the stretch along the body as a share, and the slide in spacings


def fewest_nuclei(atlas: Atlas, alone: bool) -> float:
    """Return how few nuclei can be placed, or are worth naming beside other animals."""
    return max((_SMALLEST_ALONE if alone else _SMALLEST_PART) * atlas.usual_count, FEWEST_NUCLEI)


def starts(target: Target) -> Iterator[list[Transform]]:
    """Yield the maps that lay the atlas's principal axes on the nuclei's, in every roll.

    The whole atlas is tried with every axis scaled to fit, and with its own ratio of length to
    width. So is the part of it toward either end or either side, since a body may be cropped.
    """
    model, presence = target.atlas.mean, target.atlas.presence
    centre, axes, spreads = principal_axes(core(target.landmarks * target.nuclei.voxel_size))
    whole = principal_axes(model, presence)
    ratios = spreads / whole[2]
    natural = spreads * [1, 1, np.sqrt(ratios[:2].prod()) / ratios[2]]
    layouts = [(whole, spreads, _ROLLS), (whole, natural, _ROLLS)]
    for share, way in product(_PARTS, (1, -1)):
        along = way * model[:, 2]
        part = along <= np.quantile(along, share, weights=presence, method="inverted_cdf")
        layouts.append((principal_axes(model[part], presence[part]), spreads, _ROLLS))
    for angle in np.arange(_ROLLS) * 2 * np.pi / _ROLLS:
        across = model[:, :2] @ [np.cos(angle), np.sin(angle)]
        half = across <= np.median(across)  # it is flat, which leaves only two rolls
        layouts.append((principal_axes(model[half], presence[half]), spreads, 2))

    to_input, affines = np.diag([*1 / target.nuclei.voxel_size, 1]), []
    for (own_centre, own_axes, own_spreads), sizes, count in layouts:
        rolls = Rotation.from_rotvec(np.outer(np.arange(count) * 2 * np.pi / count, [0, 0, 1]))
        distinct = own_spreads[2] > _DISTINCT_AXIS * own_spreads[1]
        for shift, end, side in product(range(1 if distinct else 3), (1, -1), (1, -1)):
            turns = np.roll(rolls.as_matrix() * [side, 1, end], shift, axis=2)
            maps = np.tile(np.eye(4), (count, 1, 1))
            maps[:, :3, :3] = axes * sizes @ turns @ (own_axes / own_spreads).T
            maps[:, :3, 3] = centre - maps[:, :3, :3] @ own_centre
            affines += list(to_input @ maps)
    yield list(map(Transform, affines))


def variations(transform: Transform, atlas: Atlas) -> list[Transform]:
    """Return the transform turned, stretched and slid a little: it can stick one nucleus off."""
    angles = _TURN * np.vstack([np.eye(3), -np.eye(3), [[0, 0, 2], [0, 0, -2]]])
    along = np.kron([[1], [-1]], np.diag([_STRETCH, _SLIDE * atlas.spacing]))
    spreads, moves = atlas.mean.std(axis=0), np.tile(np.eye(4), (len(angles) + len(along), 1, 1))
    turns = Rotation.from_rotvec(angles).as_matrix()
    moves[: len(turns), :3, :3] = spreads[:, None] * turns / spreads
    moves[len(turns) :, 2, 2:] += along
    return list(map(transform.after, moves))


def misshapen(points: np.ndarray, atlas: Atlas, alone: bool) -> tuple[Kind, str] | None:
    """Dismiss a slender body, which a pose that stretches any axis could squeeze into this one."""
    own, usual = (principal_axes(core(each))[2] for each in (points, atlas.mean))
    if own[2] / own[1] > max(ELONGATED, _MOST_STRETCH * usual[2] / usual[1]):
        return "unresolved", "The nuclei form a far longer and thinner body than the atlas's."
    return None


def principal_axes(
    points: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the centre, the axes as columns, the longest last, and the spread along each."""
    centre = np.average(points, axis=0, weights=weights)
    variances, axes = np.linalg.eigh(np.cov(points.T, aweights=weights))
    axes *= np.where((((points - centre) @ axes) ** 3).sum(axis=0) < 0, -1, 1)
    return centre, axes, np.sqrt(np.maximum(variances, 1e-14 * variances[2]))


def core(points: np.ndarray) -> np.ndarray:
    """Return the points without the strays that lie far from the rest."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    kept = points[distances <= 3 * np.quantile(distances, 0.9)]
    for _ in range(3):
        centre, axes, spreads = principal_axes(kept)
        kept = points[np.square((points - centre) @ axes / spreads).sum(axis=1) < 14]
    return kept
