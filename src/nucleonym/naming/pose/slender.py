"""Starts for a slender body, such as a larva: its possible midlines, and the windows on each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from nucleonym import posture
from nucleonym.atlas import Atlas
from nucleonym.left_out import Kind
from nucleonym.naming.parameters import SEARCH
from nucleonym.naming.pose.windows import body_radius, starts_around
from nucleonym.naming.target import FEWEST_NUCLEI, Target
from nucleonym.naming.transform import Transform
from nucleonym.posture import Posture, Profile, fit_midline, geodesic_midline

_SMALLEST_ALONE, _SMALLEST_PART = 0.04, 0.09

_SAME_PLACE = 2.0  # body radii
_SHIFTS = (-3.5, -1.5, 1.5, 3.5)  # spacings
_WIDEST = 2.6  # a multiple of the expected radius; a body that touches itself looks nearly so wide
_ROUND = 9.0  # a length over a radius


def fewest_nuclei(atlas: Atlas, alone: bool) -> float:
    """Return how few nuclei can be placed, or are worth naming beside other animals."""
    return max((_SMALLEST_ALONE if alone else _SMALLEST_PART) * atlas.usual_count, FEWEST_NUCLEI)


def starts(target: Target) -> Iterator[list[Transform]]:
    """Yield the starts around each midline in turn. A user's midline is the only one."""
    atlas, size, centres = target.atlas, target.nuclei.voxel_size, target.landmarks
    direction = None if target.midline is None else -atlas.body.anterior[2]
    radius, orders = body_radius(atlas, centres * size), list[np.ndarray]()
    for midline in _midlines(target, centres * size, radius):
        order = midline.from_input(centres * size)[:, 2] / radius
        if not any(_same_order(order, other) for other in orders):
            orders.append(order)
            around = replace(midline, voxel_size=size)
            yield starts_around(centres, around, atlas, target.mirrored, direction)


def variations(transform: Transform, atlas: Atlas) -> list[Transform]:
    """Return the transform with either end moved along the body, as strays there would shift it."""
    assert transform.warp is not None
    length, unit = transform.warp.length, atlas.spacing * abs(transform.affine[2, 2])
    varied = []
    for fixed, shift in product((0, length), _SHIFTS):
        stretch, move = 1 + np.clip(shift * unit / length, -0.3, 0.3), np.eye(4)
        move[2, 2:] = stretch, fixed * (1 - stretch)
        varied.append(replace(transform, affine=move @ transform.affine))
    return varied


def misshapen(points: np.ndarray, atlas: Atlas, alone: bool) -> tuple[Kind, str] | None:
    """Dismiss a clump or too thick a body. One that is alone is left to `starts`, to save time."""
    if alone:
        return None
    radius = body_radius(atlas, points)
    build = posture.build_of(points, radius)
    if build.length < _ROUND * build.radius:
        return "egg or debris", "The nuclei form a clump, such as an egg or debris."
    if build.radius > _WIDEST * radius:
        return "older animal", "The body is too thick: an older animal, or several that overlap."
    return None


@lru_cache(4)
def profile_of(atlas: Atlas) -> Profile:
    """Return how wide and crowded the atlas's body is along its length, for tracing it."""
    return Profile.of(atlas.mean)


def _midlines(target: Target, points: np.ndarray, radius: float) -> Iterator[Posture]:
    """Yield midlines of physical points. A long body gets more, in case it touches itself."""
    if (line := target.traced if target.midline is None else target.midline) is not None:
        yield fit_midline(points, Posture.along(line * target.nuclei.voxel_size), radius)
        return
    if np.median((geodesic := geodesic_midline(points, radius)).radii) > 1.5 * _WIDEST * radius:
        return
    yield geodesic
    if len(points) > target.atlas.usual_count / 2:
        if trace := next(posture.trace_bodies(points, profile_of(target.atlas)), None):
            yield fit_midline(points[trace.holds(points)], trace.midline, radius)
        if SEARCH.sever:
            yield geodesic_midline(points, radius, sever=True)


def _same_order(one: np.ndarray, other: np.ndarray) -> bool:
    """Return whether nearly all points have the same place along two midlines, either way round."""
    shifts = (one - other, one + other)
    return any(np.mean(np.abs(shift - np.median(shift)) > _SAME_PLACE) < 0.005 for shift in shifts)
