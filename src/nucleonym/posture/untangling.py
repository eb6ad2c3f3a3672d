"""Parting slender bodies that touch, by following each from its most crowded place."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.posture.midline import ordered_midline
from nucleonym.posture.model import Posture
from nucleonym.posture.tube_search import (
    CROWD,
    STEP,
    SURFACE,
    Path,
    Profile,
    best_path,
    crowd_radii,
)

_CORE, _OWN, _CLAIMED = 1.1, 1.85, 2.2  # in widths, as `SURFACE` is
_LEAST_SCORE = 0.2  # per step
_LEAST_OWN = 0.3  # share of a body's nuclei that no surer body may have
_EMBEDDED = 2.3  # twice as wide a tube with this many times the nuclei shows a thicker body
_LARGEST_SCALE = 1.5  # over that of the most crowded place
_APART = 4  # body radii between two places that are tried
_RUN_UP = 9  # steps
_ROUNDS = 3
_MOST_MISSES = 3  # and one more for each body's worth of nuclei


class _Tube(NamedTuple):
    """One body. The radii of its midline are the profile's widths."""

    midline: Posture
    score: float
    start: np.ndarray
    scale: float

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(n,) from the midline, in widths. Past its ends they grow slowly, as a tip may go on."""
        z, y, x = self.midline.from_input(points).T
        beyond = (x - x.clip(0, self.midline.length)) / 3
        widths = np.interp(x, self.midline.positions, self.midline.radii)
        return np.sqrt(z**2 + y**2 + beyond**2) / widths


def untangle(points: np.ndarray, profile: Profile) -> tuple[list[Posture], np.ndarray]:
    """The midlines of the bodies among physical (n, 3) points, and each point's body, or -1.

    Midlines run the way of the profile. A body that lacks its most crowded part is not found.
    """
    if len(points) <= 2 * profile.crowd:
        return [], np.full(len(points), -1)
    scales = crowd_radii(points, profile.crowd) / profile.crowd_radius
    untried, tubes = scales < _LARGEST_SCALE * scales.min(), []
    # Every place of an even crowd looks as promising, so only so many are tried in vain.
    misses = _MOST_MISSES + len(points) * CROWD / profile.crowd
    while untried.any() and misses > 0:
        misses -= 1
        row = int(np.where(untried, scales, np.inf).argmin())
        reach = _APART * profile.radius * scales[row]
        untried &= np.linalg.norm(points - points[row], axis=1) > reach
        if tube := _follow(points, points[row], profile, scales[row]):
            distances = tube.distances(points)
            untried &= distances > _CLAIMED
            if np.sum(distances < 2 * SURFACE) < _EMBEDDED * np.sum(distances < SURFACE):
                tubes.append(tube)
                misses += 1
    # Each is followed again without the others' nuclei, the surest first.
    tubes.sort(key=lambda tube: -tube.score)
    settled = tubes[:1]
    for tube in tubes[1:]:
        settled += _again(tube, settled, points, profile)
    if len(settled) > 1:
        settled[:1] = _again(settled[0], settled[1:], points, profile) or settled[:1]
    for _ in range(_ROUNDS):
        owners = _owners(settled, points)
        settled = [_refitted(t, points[owners == k], profile) for k, t in enumerate(settled)]
    return [tube.midline for tube in settled], _owners(settled, points)


def single_body(points: np.ndarray, starts: np.ndarray, profile: Profile) -> list[np.ndarray]:
    """The rows of the body through the most crowded of the rows `starts`, if one is found."""
    if len(points) <= 2 * profile.crowd or not len(starts):
        return []
    scales = crowd_radii(points, profile.crowd) / profile.crowd_radius
    row = starts[scales[starts].argmin()]
    if (tube := _follow(points, points[row], profile, scales[row])) is None:
        return []
    return [np.flatnonzero(_refitted(tube, points, profile).distances(points) < _OWN)]


def _follow(points: np.ndarray, start: np.ndarray, profile: Profile, scale: float) -> _Tube | None:
    """The body through a crowded place, in whichever direction fits better."""
    unit = profile.radius * scale
    tree = KDTree(points / unit)
    if tree.n <= 2 * profile.crowd:
        return None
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
    near, far = max(
        ((p, back(p, 1, -way)) for p in nears), key=lambda ps: ps[0].score + ps[1].score
    )
    if len(far.nodes) < 2:
        return None
    # The place on the profile is sure only some way along, so the near end is found from there.
    joint = min(_RUN_UP, len(far.nodes) // 2)
    again = back(far, joint, way)
    nodes = np.vstack([far.nodes[:joint:-1], again.nodes])[::way]
    widths = profile.widths_at(np.append(far.places[:joint:-1], again.places)[::way])
    if len(nodes) < 2:
        return None
    return _Tube(
        Posture.along(nodes * unit, radii=widths * scale), near.score + far.score, start, scale
    )


def _again(tube: _Tube, others: list[_Tube], points: np.ndarray, profile: Profile) -> list[_Tube]:
    """The tube as it runs without the others' nuclei; none, if it was one of them."""
    own, theirs = tube.distances(points), np.min([t.distances(points) for t in others], axis=0)
    free = (theirs > SURFACE) | ((theirs > _CORE) & (own < theirs))
    if free[own < SURFACE].sum() <= _LEAST_OWN * np.count_nonzero(own < SURFACE):
        return []
    if free[own < _CLAIMED].all():
        return [tube]
    found = _follow(points[free], tube.start, profile, tube.scale)
    return [found] if found else []


def _owners(tubes: list[_Tube], points: np.ndarray) -> np.ndarray:
    distances = [np.full(len(points), _CLAIMED), *(tube.distances(points) for tube in tubes)]
    return np.argmin(distances, axis=0) - 1


def _refitted(tube: _Tube, own: np.ndarray, profile: Profile) -> _Tube:
    own, old = own[tube.distances(own) < _OWN], tube.midline
    if len(own) < profile.crowd:
        return tube
    new = ordered_midline(own, old.from_input(own)[:, 2], profile.radius * tube.scale)
    widths = np.interp(old.from_input(new.centres)[:, 2], old.positions, old.radii)
    return tube._replace(midline=Posture.along(new.centres, radii=widths))
