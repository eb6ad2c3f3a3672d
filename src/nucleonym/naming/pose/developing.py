"""Starts for one stage of a developing body, which is whole and keeps its proportions."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from nucleonym.atlas import Atlas
from nucleonym.naming.pose import compact
from nucleonym.naming.pose.compact import core, principal_axes
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform

misshapen = compact.misshapen

_FEWEST = 6
_ROLLS = 12
_TURN = 0.2  # radians
_DISTINCT_AXIS = 1.2  # ratio of spreads above which the longest axis can be trusted
_STEADY = 30  # nuclei, from which their spreads say as much as the atlas's proportions


def fewest_nuclei(atlas: Atlas, alone: bool) -> float:
    """Return how few nuclei can be named: those of the first stage, if they can fix a pose."""
    return max(_FEWEST, atlas.census.fewest / 2 if atlas.census else 0)


def starts(target: Target) -> Iterator[list[Transform]]:
    """Yield the maps that lay the atlas's long axis on the nuclei's, in every roll."""
    points = target.landmarks * target.nuclei.voxel_size
    centre, axes, spreads = principal_axes(core(points))
    own_centre, own_axes, own_spreads = principal_axes(target.atlas.mean, target.atlas.presence)
    scale, trust = np.linalg.norm(spreads) / np.linalg.norm(own_spreads), len(points) / _STEADY
    rolls = Rotation.from_rotvec(np.outer(np.arange(_ROLLS) * 2 * np.pi / _ROLLS, [0, 0, 1]))
    distinct, affines = spreads[2] > _DISTINCT_AXIS * spreads[1], []
    for shift, end, side in product(range(1 if distinct else 2), (1, -1), (1, -1)):
        turns = (rolls.as_matrix() * [side, 1, end])[:, [0, 1 + shift, 2 - shift]]
        turned = scale * np.sqrt(np.square(turns) @ np.square(own_spreads))
        stretches = (spreads / turned) ** (trust / (1 + trust))
        maps = np.tile(np.eye(4), (_ROLLS, 1, 1))
        maps[:, :3, :3] = scale * axes @ (stretches[..., None] * turns) @ own_axes.T
        maps[:, :3, 3] = centre - maps[:, :3, :3] @ own_centre
        affines += list(np.diag([*1 / target.nuclei.voxel_size, 1]) @ maps)
    yield list(map(Transform, affines))


def variations(transform: Transform, atlas: Atlas) -> list[Transform]:
    """Return the transform with the cells turned a little about each axis, inside their shell."""
    spreads, moves = atlas.mean.std(axis=0), np.tile(np.eye(4), (6, 1, 1))
    turns = Rotation.from_rotvec(_TURN * np.vstack([np.eye(3), -np.eye(3)])).as_matrix()
    moves[:, :3, :3] = spreads[:, None] * turns / spreads
    return list(map(transform.after, moves))
