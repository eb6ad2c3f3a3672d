"""Laying a tube through the nuclei of one body, by a beam search.

The search knows how wide and how crowded the body is at each place along it, so that it neither
strays into a neighbour nor runs on past its own end. Lengths are in body radii.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from nucleonym.compiled import kernel

STEP = 1.4
SURFACE = 1.6
"""The body's surface, in widths: root mean square distances of its nuclei from the midline."""
_SOFTNESS, _SHELL = 0.4, 2.4  # in widths
_WINDOW = 1.5
_CROWD = 0.07  # the share of a body's nuclei whose spread measures the crowding, and so the scale
# The advances along the profile that one step in the specimen may make.
_PACES = np.array([1, 0.7, 1.35])
# Losses of a step, whose worth is the root of the number of nuclei that it expects.
_BENDING, _PACE, _SURPLUS, _OFF_CENTRE, _HOLLOW, _IN_SHELL = 4.0, 0.3, 1.0, 1.5, 1.0, 0.2
_USUAL, _CUT = 0.35, 0.5  # shares of the worth: lost on a true path, and lost by ending early
_BEAM, _LEAD = 60, 12.0
_SAME_STATE = np.array([0.5, 0.5, 0.5, 0.4, 0.4, 0.4, 1.5])  # tip, heading and place


@dataclass(frozen=True, eq=False)
class Profile:
    """How wide and how crowded a straight body is along its length, which is x."""

    radius: float
    """The median distance of a nucleus from the axis."""
    counts: np.ndarray
    """(steps,) nuclei in the window around each step."""
    widths: np.ndarray
    """(steps,) the root mean square distance of those nuclei from the axis."""
    crowd: int
    crowd_radius: float
    """The radius of the smallest ball that holds `crowd` nuclei."""
    crowded: np.ndarray
    """The steps at which a specimen may be the most crowded."""

    @classmethod
    def of(cls, points: np.ndarray) -> Profile:
        """Return the profile of (n, 3) typical centres around the x axis."""
        off_axis = np.hypot(points[:, 0], points[:, 1])
        radius = float(np.median(off_axis))
        along = (points[:, 2] - points[:, 2].min()) / (STEP * radius)
        offsets = (np.arange(np.ceil(along.max()) + 1)[:, None] - along) * STEP / _WINDOW
        counts = ndimage.gaussian_filter1d((1 - offsets**2).clip(0).sum(axis=1), 0.7)
        wide = np.exp(-(offsets**2) / 2) + 1e-12
        # Specimens scatter around the typical places, which matters where the body is thin.
        widths = np.sqrt(wide @ off_axis**2 / wide.sum(axis=1) + (0.35 * radius) ** 2)
        crowd = max(round(_CROWD * len(points)), 4)
        radii = crowd_radii(points, crowd)
        crowded = np.unique(along[radii < 1.1 * radii.min()].round())
        return cls(radius, counts, widths, crowd, float(radii.min()), crowded)

    def widths_at(self, places: np.ndarray) -> np.ndarray:
        return np.interp(places, np.arange(len(self.widths)), self.widths)


class Path(NamedTuple):
    """The course of a tube, and how well the nuclei along it suit the profile."""

    nodes: np.ndarray
    """(k, 3) the points of the path, one `STEP` apart."""
    places: np.ndarray
    """(k,) the step of the profile at each node."""
    score: float


def crowd_radii(points: np.ndarray, crowd: int) -> np.ndarray:
    """Return the (n,) radius around each point that holds `crowd` points."""
    return KDTree(points).query(points, [crowd + 1])[0][:, 0]


def best_path(
    tree: KDTree,
    profile: Profile,
    start: np.ndarray,
    heading: np.ndarray,
    places: np.ndarray,
    way: int,
) -> Path:
    """Return the best path from a point at any of these places, up (1) or down (-1) the profile."""
    steps, worth = np.arange(len(profile.counts)), np.cumsum(np.sqrt(profile.counts))
    nodes, headings = np.tile(start, (len(places), 1, 1)), np.tile(heading, (len(places), 1))
    places, turns = places[:, None], _turns()
    losses, best, least = np.zeros(len(nodes)), Path(nodes[0], places[0], 0.0), np.inf
    while len(losses):
        headings, ahead = _turned(headings, turns), places[:, -1:] + way * _PACES
        added = _losses(tree, profile, nodes[:, -1], headings, ahead)
        added += _BENDING * np.arccos(turns[:, :1]) ** 2 + _PACE * (_PACES != 1)
        totals = (losses[:, None, None] + added).ravel()

        rows = np.argpartition(totals, min(10 * _BEAM, len(totals) - 1))[: 10 * _BEAM]
        rows = rows[np.argsort(totals[rows], kind="stable")]
        rows = rows[totals[rows] < min(totals.min(), least) + _LEAD]
        path, turn, pace = np.unravel_index(rows, added.shape)
        ends = nodes[path, -1] + STEP * headings[path, turn]
        states = np.column_stack([ends, headings[path, turn], ahead[path, pace]]) / _SAME_STATE
        keys = states.round().astype(np.int64) @ 509 ** np.arange(7, dtype=np.int64)
        kept = np.sort(np.unique(keys, return_index=True)[1])[:_BEAM]
        path, turn, pace, losses = path[kept], turn[kept], pace[kept], totals[rows[kept]]
        nodes = np.concatenate([nodes[path], ends[kept, None]], axis=1)
        places = np.column_stack([places[path], ahead[path, pace]])

        covered = np.interp(places[:, [0, -1]], steps, worth)
        final = losses + _CUT * np.abs(worth[-1 if way > 0 else 0] - covered[:, 1])
        if len(final) and final.min() < least:
            row, least = final.argmin(), final.min()
            best = Path(nodes[row], places[row], _CUT * np.ptp(covered[row]) - losses[row])
        going = (places[:, -1] > 0) & (places[:, -1] < steps[-1])
        nodes, places, losses = nodes[going], places[going], losses[going]
        headings = headings[path, turn][going]
    return best


def _turns() -> np.ndarray:
    """Return the unit vectors of the turns: straight on, and cones around that."""
    counts = [1, 6, 10, 10]
    tilts = np.repeat([0, 0.13, 0.3, 0.52], counts)
    rolls = np.concatenate([np.arange(count) / count for count in counts]) * 2 * np.pi + 9 * tilts
    sines = np.sin(tilts)
    return np.column_stack([np.cos(tilts), sines * np.cos(rolls), sines * np.sin(rolls)])


def _turned(headings: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Return the (n, turns, 3) turns from (n, 3) unit vectors, by a Householder reflection."""
    signs = np.where(headings[:, :1] < 0, 1.0, -1.0)
    normals = headings - signs * np.eye(3)[0]
    shares = 2 * (normals @ turns.T) / np.square(normals).sum(axis=1, keepdims=True)
    return signs[:, None] * (turns - shares[..., None] * normals[:, None])


def _losses(
    tree: KDTree, profile: Profile, tips: np.ndarray, headings: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """Return (paths, turns, paces) how unlike the body at these places the next nuclei are."""
    expected = np.sqrt(np.interp(places, np.arange(len(profile.counts)), profile.counts))[:, None]
    widths = profile.widths_at(places[:, 0]) / profile.radius
    reach = np.hypot(_SHELL * widths.max(), STEP + _WINDOW) + np.ptp(tips, axis=0).sum()
    near = tree.data[tree.query_ball_point(tips[0], reach)]
    sums = np.zeros((*headings.shape[:2], 6))
    _sum_sections(near, np.ascontiguousarray(tips), headings, widths, sums)
    counts, shell, hollow = np.split(sums[..., :3], 3, axis=2)
    off_centre = np.square(sums[..., 3:] / (counts + 1)).sum(axis=2, keepdims=True)
    roots, shape = np.sqrt(counts), _OFF_CENTRE * off_centre + _HOLLOW * hollow / (counts + 1)
    losses = np.minimum(roots, expected) * shape + (expected - roots).clip(0)
    losses += _SURPLUS * (roots - expected).clip(0) + _IN_SHELL * shell / (expected + 0.5)
    return losses - _USUAL * expected


@kernel
def _sum_sections(
    points: np.ndarray, tips: np.ndarray, headings: np.ndarray, widths: np.ndarray, sums: np.ndarray
) -> None:
    """Fill `sums` for each path and turn, over the nuclei in the window one step on.

    They are the counts in the body and in a shell around it, the squared deviations from the usual
    distance, and the offsets from the axis. These last are in widths.
    """
    for path in range(len(tips)):
        width = widths[path]
        for point in range(len(points)):
            z = points[point, 0] - tips[path, 0]
            y = points[point, 1] - tips[path, 1]
            x = points[point, 2] - tips[path, 2]
            squared = z * z + y * y + x * x
            if squared > (_SHELL * width) ** 2 + (STEP + _WINDOW) ** 2:
                continue
            for turn in range(headings.shape[1]):
                a, b, c = headings[path, turn, 0], headings[path, turn, 1], headings[path, turn, 2]
                along = a * z + b * y + c * x
                weight = 1 - ((along - STEP) / _WINDOW) ** 2
                across = np.sqrt(max(squared - along**2, 0.0)) / width
                if weight <= 0 or across > _SHELL:
                    continue
                inside = weight * min(max(0.5 + (SURFACE - across) / _SOFTNESS, 0.0), 1.0)
                sums[path, turn, 0] += inside
                sums[path, turn, 1] += weight - inside
                sums[path, turn, 2] += inside * (across - 1) ** 2
                sums[path, turn, 3] += inside * (z - along * a) / width
                sums[path, turn, 4] += inside * (y - along * b) / width
                sums[path, turn, 5] += inside * (x - along * c) / width
