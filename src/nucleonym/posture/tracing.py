"""Tracing slender bodies that may touch, each from its most crowded place."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.posture.model import Posture
from nucleonym.posture.tube_search import STEP, SURFACE, Path, Profile, best_path, crowd_radii

_OWN, _CLAIMED = 1.85, 2.2  # in widths, as `SURFACE` is
_LEAST_SCORE = 0.2  # per step
_EMBEDDED = 2.3  # twice as wide a tube with this many times the nuclei shows a thicker body
_LARGEST_SCALE = 1.5  # the greatest scale of a body, over that of the most crowded place
_APART = 4  # body radii between two places that are tried
_RUN_UP = 9  # steps
_MOST_MISSES, _NEARLY_WHOLE = 4, 0.7  # places in a row that give less than this share of a body


class Trace(NamedTuple):
    """The course of one body among nuclei. The radii of its midline are the profile's widths."""

    midline: Posture
    score: float

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Return (n,) distances from the midline, in widths. They grow slowly past its tips."""
        z, y, x = self.midline.from_input(points).T
        beyond = (x - x.clip(0, self.midline.length)) / 3
        widths = np.interp(x, self.midline.positions, self.midline.radii)
        return np.sqrt(z**2 + y**2 + beyond**2) / widths

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Return (n,) whether each of (n, 3) points lies in the body."""
        return self.distances(points) < _OWN


def trace_bodies(
    points: np.ndarray, profile: Profile, starts: np.ndarray | slice = slice(None)
) -> Iterator[Trace]:
    """Yield the bodies among physical (n, 3) points that pass through any of the rows `starts`.

    Midlines run the way of the profile. Traces may overlap, and some may be no body at all. A body
    that lacks its most crowded part is not found.
    """
    if len(points) <= 2 * profile.crowd:
        return
    scales, misses = np.full(len(points), np.inf), 0
    scales[starts] = crowd_radii(points, profile.crowd)[starts] / profile.crowd_radius
    untried = scales < _LARGEST_SCALE * scales.min()
    # Every place of an even crowd looks as promising, so only so many are tried in vain.
    while untried.any() and misses < _MOST_MISSES:
        row, misses = int(np.where(untried, scales, np.inf).argmin()), misses + 1
        reach = _APART * profile.radius * scales[row]
        untried &= np.linalg.norm(points - points[row], axis=1) > reach
        if trace := _follow(points, points[row], profile, scales[row]):
            distances = trace.distances(points)
            untried &= distances > _CLAIMED
            if np.sum(distances < 2 * SURFACE) < _EMBEDDED * np.sum(distances < SURFACE):
                whole = STEP * len(profile.counts) * profile.radius * scales[row]
                misses *= trace.midline.length < _NEARLY_WHOLE * whole
                yield trace


def _follow(points: np.ndarray, start: np.ndarray, profile: Profile, scale: float) -> Trace | None:
    """Return the body through a crowded place, in whichever direction fits better."""
    unit = profile.radius * scale
    tree = KDTree(points / unit)
    around = tree.data[tree.query(start / unit, 2 * profile.crowd)[1]]
    middle = around[: profile.crowd].mean(axis=0)
    axis = np.linalg.svd(around - around.mean(axis=0), full_matrices=False)[2][0]
    way = 1 if profile.crowded.mean() > len(profile.counts) / 2 else -1

    def back(path: Path, node: int, way: int) -> Path:
        heading = (path.nodes[node - 1] - path.nodes[node]) / STEP
        return best_path(tree, profile, path.nodes[node], heading, path.places[[node]], way)

    nears = [best_path(tree, profile, middle, h, profile.crowded, way) for h in (axis, -axis)]
    nears = [p for p in nears if len(p.nodes) > 2 and p.score > _LEAST_SCORE * len(p.nodes)]
    if not nears:
        return None
    pairs = [(near, back(near, 1, -way)) for near in nears]
    near, far = max(pairs, key=lambda pair: pair[0].score + pair[1].score)
    if len(far.nodes) < 2:
        return None
    # The place on the profile is sure only some way along, so the near end is found from there.
    joint = min(_RUN_UP, len(far.nodes) // 2)
    again = back(far, joint, way)
    nodes = np.vstack([far.nodes[:joint:-1], again.nodes])[::way]
    widths = profile.widths_at(np.append(far.places[:joint:-1], again.places)[::way])
    if len(nodes) < 2:
        return None
    return Trace(Posture.along(nodes * unit, radii=widths * scale), near.score + far.score)
