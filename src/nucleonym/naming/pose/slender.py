"""Starts for a slender body, such as a larva: its possible midlines, and the windows on each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.left_out import Kind
from nucleonym.naming.parameters import SEARCH
from nucleonym.naming.pose.windows import body_radius, starts_around
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform
from nucleonym.posture import Posture, Profile, build_of, fit_midline, geodesic_midline, untangle

SMALLEST_ALONE, SMALLEST_PART = 0.04, 0.09

_STARTS = 8  # of each handedness, for each midline
_FEWEST = 8  # nuclei that can show a window
_SAME_PLACE = 2.0  # body radii
_SHIFTS = (-3.5, -1.5, 1.5, 3.5)  # spacings
_WIDEST = 2.6  # times the expected radius; a body that touches itself can look nearly so wide
_ROUND = 9.0  # a length over a radius


def starts(target: Target) -> Iterator[list[Transform]]:
    """Yield the starts around each midline in turn. A user's midline is the only one.

    Strangers at an end mislead every window, so a long body's middle then gives starts of its own.
    """
    atlas, size, centres = target.atlas, target.nuclei.voxel_size, target.landmarks
    direction = None if target.midline is None else -atlas.body.anterior[2]
    radius, orders = body_radius(atlas, centres * size), list[np.ndarray]()
    for midline in _midlines(target, centres * size, radius):
        order = midline.from_input(centres * size)[:, 2] / radius
        if any(_same_order(order, other) for other in orders):
            continue
        parts = [centres]
        if not orders and len(centres) > atlas.usual_count / 2:
            shares = (order - order.min()) / np.ptp(order)
            parts.append(centres[np.abs(shares - 0.5) < SEARCH.middle / 2])
        orders.append(order)
        around = replace(midline, voxel_size=size)
        for part in (part for part in parts if len(part) > _FEWEST):
            yield starts_around(part, around, atlas, target.mirrored, direction, _STARTS)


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
    build = build_of(points, radius)
    if build.length < _ROUND * build.radius:
        return "egg or debris", "The nuclei form a clump, such as an egg or debris."
    if build.radius > _WIDEST * radius:
        return "older animal", "The body is too thick: an older animal, or several that overlap."
    return None


@lru_cache(8)
def profile_of(atlas: Atlas, from_tail: bool = False) -> Profile:
    """Return how wide and crowded the atlas's body is, for tracing it from its head or its tail."""
    return Profile.of(atlas.mean, from_tail)


def _midlines(target: Target, points: np.ndarray, radius: float) -> Iterator[Posture]:
    """Yield midlines of physical points. The later ones suit a body that touches itself."""
    for line in (target.midline, target.traced):
        if line is not None:
            yield fit_midline(points, Posture.along(line * target.nuclei.voxel_size), radius)
    if target.midline is not None:
        return
    if np.median((geodesic := geodesic_midline(points, radius)).radii) > 1.5 * _WIDEST * radius:
        return
    yield geodesic
    if target.traced is not None:
        return
    midlines, owners = untangle(points, profile_of(target.atlas))
    if midlines:
        yield midlines[np.bincount(owners[owners >= 0], minlength=1).argmax()]
    yield geodesic_midline(points, radius, sever=True)


def _same_order(one: np.ndarray, other: np.ndarray) -> bool:
    """Return whether nearly all points have the same place along two midlines, either way round."""
    shifts = (one - other, one + other)
    return any(np.mean(np.abs(shift - np.median(shift)) > _SAME_PLACE) < 0.005 for shift in shifts)
