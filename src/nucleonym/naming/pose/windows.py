"""First transforms around one midline: which part of the body is seen and how it rolls.

Specimen and atlas are each straightened, and each cross-section is whitened, which takes out
taper and flattening. The specimen's nuclei are then scored under the atlas's density.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import fit_affine, spacing
from nucleonym.naming.transform import Transform
from nucleonym.posture import Posture, fit_midline

# These lengths are in body radii.
_SECTION_BLUR, _SLAB, _OUTSIDE = 4.0, 3.0, 2.6
# These constants are in whitened cross-sections.
_RINGS, _RING_WIDTH, _ANGLES, _DENSITY_BLUR = 16, 0.2, 24, 0.3
# These costs are in log likelihood.
_TWIST_COST = 1.2  # per squared step of the roll between slabs
_CUT_COST = 2.0
_WINDOW_LEAD, _START_LEAD = 30.0, 22.0  # the lags behind the best at which each is dropped
_STARTS = 8  # the most starts of each handedness
_MOST_WINDOWS = 4000  # the most windows that are scored along the body
_SPARSEST = 6  # every so many nuclei, at least, score a window there
_MOST_LOOKUPS = 14_000  # windows × nuclei that are scored in three dimensions


@dataclass(frozen=True, eq=False)
class _Tube:
    """Nuclei straightened along their own midline, in order along it."""

    posture: Posture
    straight: np.ndarray

    @classmethod
    def around(cls, posture: Posture, points: np.ndarray) -> "_Tube":
        straight = posture.from_input(points)
        off_axis = np.hypot(straight[:, 0], straight[:, 1])
        inside = off_axis <= _OUTSIDE * np.median(off_axis)
        inside &= np.abs(straight[:, 2] / posture.length - 0.5) < 0.53
        inside |= inside.sum() < 4
        return cls(posture, straight[inside][np.argsort(straight[inside, 2])])

    @cached_property
    def radius(self) -> float:
        return float(np.median(np.hypot(*self.straight[:, :2].T)))

    @cached_property
    def shares(self) -> np.ndarray:
        """(n,) the share of the length at which each nucleus lies."""
        return (self.straight[:, 2] - self.straight[0, 2]) / np.ptp(self.straight[:, 2])

    @cached_property
    def roots(self) -> np.ndarray:
        """(n, 2, 2) the square root of the covariance of the cross-section around each."""
        across, along = self.straight[:, :2], self.straight[:, 2] / self.radius
        bins = (along - along[0]).astype(int).clip(0, 10_000)
        sums = np.zeros((bins[-1] + 1, 5))
        products = (across[:, :, None] * across[:, None]).reshape(-1, 4)
        np.add.at(sums, bins, np.column_stack([products, np.ones(len(bins))]))
        sums = ndimage.gaussian_filter1d(sums, _SECTION_BLUR, axis=0, mode="constant")[bins]
        covariances = (sums[:, :4] / sums[:, 4:]).reshape(-1, 2, 2)
        covariances += (0.05 * self.radius) ** 2 * np.eye(2)
        areas = np.sqrt(np.linalg.det(covariances))[:, None, None]
        traces = np.einsum("naa->n", covariances)[:, None, None]
        return (covariances + areas * np.eye(2)) / np.sqrt(2 * areas + traces)

    @cached_property
    def whitened(self) -> np.ndarray:
        """(n,) the place in the cross-section, as z + iy."""
        return np.linalg.solve(self.roots, self.straight[:, :2, None])[..., 0] @ [1, 1j]


class _AtlasDensity:
    """The atlas's nuclei per bin along its midline, and per ring and angle within that."""

    def __init__(self, atlas: Atlas) -> None:
        ends = np.outer([atlas.mean[:, 2].min(), atlas.mean[:, 2].max()], [0, 0, 1])
        posture = fit_midline(atlas.mean, Posture.along(ends), body_radius(atlas, atlas.mean))
        self.tube = tube = _Tube.around(posture, atlas.mean)
        self.count = atlas.presence.sum()
        self.step = max(0.75 * atlas.spacing, posture.length / 800)
        self.margin = max(round(0.07 * posture.length / self.step), 4)
        self.bins = round(posture.length / self.step) + 2 * self.margin + 1
        blur = 1.5 * np.sqrt(np.median(atlas.position_covariances[:, 2, 2])) / self.step

        half = _RINGS * _RING_WIDTH
        across = np.column_stack([tube.whitened.real, tube.whitened.imag]).clip(-half, half)
        along = (tube.straight[:, 2] / self.step + self.margin).clip(0, self.bins - 1)
        cells = np.column_stack([along, across / _RING_WIDTH + _RINGS]).round().astype(int)
        counts = np.zeros((self.bins, 2 * _RINGS + 1, 2 * _RINGS + 1), np.float32)
        np.add.at(counts, tuple(cells.T), self.count / len(cells))
        counts = ndimage.gaussian_filter(counts, [blur, *[_DENSITY_BLUR / _RING_WIDTH] * 2])
        self.profile = counts.sum(axis=(1, 2)) + 0.003 * self.count / self.bins
        polar = np.outer(np.arange(_RINGS), np.exp(2j * np.pi * np.arange(_ANGLES) / _ANGLES))
        grid = [polar.real + _RINGS, polar.imag + _RINGS]
        sections = np.array([ndimage.map_coordinates(plane, grid, order=1) for plane in counts])
        sections = np.log(sections / self.profile[:, None, None] + 2e-4)
        # [bin, ring, angle] holds the log density for each further roll.
        self.rolled = sliding_window_view(np.tile(sections, 2), _ANGLES, axis=2)

    def places(self, bins: np.ndarray, whitened: np.ndarray) -> np.ndarray:
        """Return the (n, 3) places in the atlas's frame of these bins and whitened sections."""
        along = (bins - self.margin) * self.step
        nearest = np.searchsorted(self.tube.straight[:-1, 2], along)
        across = self.tube.roots[nearest] @ np.stack([whitened.real, whitened.imag], 1)[..., None]
        return self.tube.posture.to_input(np.column_stack([across[..., 0], along]))


_density_of = lru_cache(4)(_AtlasDensity)


def starts_around(
    points: np.ndarray,
    midline: Posture,
    atlas: Atlas,
    mirrored: bool | None,
    direction: float | None,
) -> list[Transform]:
    """Return distinct transforms of nuclei around this midline, the likeliest first.

    Args:
        points: (n, 3) in the input's coordinates.
        midline: a posture around them, in any roll.
        atlas: the atlas of a slender body.
        mirrored: the handedness, if it is known.
        direction: the sign of the atlas's x along the midline, if it is known.
    """
    tube, density = _Tube.around(midline, points), _density_of(atlas)
    if tube.radius < 1e-9 * midline.length or not np.ptp(tube.straight[:, 2]):
        return []
    windows, priors = _windows(tube, density, direction)
    bins = windows[:, :1] + tube.shares * np.diff(windows)
    starts = []
    scored = []
    for mirror in (False, True) if mirrored is None else (mirrored,):
        flipped = (windows[:, 0] > windows[:, 1]) != mirror
        sections = np.where(flipped[:, None], tube.whitened.conj(), tube.whitened)
        rolls, scores = _best_rolls(tube, density, bins, sections)
        scored.append((flipped, sections, rolls, scores + priors))
    floor = max(scores.max() for *_, scores in scored) - _START_LEAD
    for flipped, sections, rolls, scores in scored:
        for k in _unlike_better_ones(windows, rolls, scores, min(floor, scores.max()))[:_STARTS]:
            model = density.places(bins[k], sections[k] * np.exp(1j * rolls[k]))
            turns = -rolls[k] if flipped[k] else rolls[k]
            starts.append(_transform(tube.posture, tube.straight, model, turns))
    return starts


def body_radius(atlas: Atlas, points: np.ndarray) -> float:
    """Return the median distance of physical points from their midline, going by their spacing."""
    return float(np.median(np.hypot(*atlas.mean[:, :2].T))) * spacing(points) / atlas.spacing


def _windows(
    tube: _Tube, density: _AtlasDensity, direction: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return (windows, 2) the bins of the atlas where the specimen may begin and end; and scores.

    These rest on the density along the body, the number of nuclei and the ratio of length to width.
    """
    count, edges = len(tube.shares), np.arange(0, density.bins, 2)
    first, last = (grid.ravel() for grid in np.meshgrid(edges, edges))
    cumulative = np.cumsum(density.profile)
    covered = np.abs(cumulative[last] - cumulative[first]) + 1e-9
    surplus = np.log(min(count, density.count) / covered)
    possible = (np.abs(surplus) < 0.2) | ((covered > 0.95 * density.count) & (surplus > -0.55))
    possible |= np.abs(surplus) <= np.sort(np.abs(surplus))[min(200, len(surplus) - 1)]
    possible &= (last - first) * (direction or np.sign(last - first)) > 0
    first, last, covered, surplus = (v[possible] for v in (first, last, covered, surplus))

    spans = np.abs(last - first)
    aspect = np.ptp(tube.straight[:, 2]) / tube.radius * density.tube.radius / density.step
    scores = -3 * np.log1p((surplus / 0.1) ** 2) - 3 * np.log1p((np.log(aspect / spans) / 0.3) ** 2)
    for end in (first, last):
        scores -= _CUT_COST * (np.abs(cumulative[end] / cumulative[-1] - 0.5) < 0.49)
    kept = np.argsort(-scores)[:_MOST_WINDOWS]
    first, last, covered, spans, scores = (v[kept] for v in (first, last, covered, spans, scores))

    sampled = tube.shares[:: min(-(-count // 100), _SPARSEST)]
    bins = (first[:, None] + 0.5 + np.outer(last - first, sampled)).astype(np.intp)
    scores += count * (np.log(density.profile)[bins].mean(axis=1) + np.log(spans / covered))
    best = np.argsort(-scores)[: max(_MOST_LOOKUPS // count, 4)]
    best = best[scores[best] > scores[best[0]] - _WINDOW_LEAD]
    return np.column_stack([first, last])[best], scores[best]


def _best_rolls(
    tube: _Tube, density: _AtlasDensity, bins: np.ndarray, sections: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return for each window the best (n,) rolls, by the Viterbi algorithm, and their score."""
    rings = (np.abs(sections) / _RING_WIDTH).round().astype(int).clip(0, _RINGS - 1)
    angles = (np.angle(sections) * _ANGLES / (2 * np.pi)).round().astype(int) % _ANGLES
    along = tube.straight[:, 2] / (_SLAB * tube.radius)
    _, firsts, slabs = np.unique(along.astype(int), return_index=True, return_inverse=True)
    emissions = np.add.reduceat(density.rolled[bins.round().astype(int), rings, angles], firsts, 1)

    steps = np.arange(-2, 3)
    sources = (np.arange(_ANGLES)[:, None] - steps) % _ANGLES
    scores, taken = emissions[:, 0], []
    for emission in emissions.swapaxes(0, 1)[1:]:
        options = scores[:, sources] - _TWIST_COST * steps**2
        taken.append(steps[options.argmax(axis=2)])
        scores = options.max(axis=2) + emission
    path = [scores.argmax(axis=1)]
    for step in reversed(taken):
        path.append(path[-1] - step[np.arange(len(step)), path[-1] % _ANGLES])
    rolls = ndimage.gaussian_filter1d(np.array(path[::-1], float), 1.5, axis=0, mode="nearest")
    middles = np.bincount(slabs, along) / np.bincount(slabs)
    rolls = np.array([np.interp(along, middles, roll) for roll in rolls.T])
    return rolls * 2 * np.pi / _ANGLES, scores.max(axis=1)


def _unlike_better_ones(
    windows: np.ndarray, rolls: np.ndarray, scores: np.ndarray, floor: float
) -> list[int]:
    """Return the windows above a score, less those that would converge on a better one."""
    kept: list[int] = []
    for k in np.argsort(-scores)[: np.count_nonzero(scores >= floor)]:
        apart = np.abs(windows[kept] - windows[k]) @ [0.5, 0.5] > 3 + 0.02 * np.ptp(windows[k])
        if (apart | (np.cos(rolls[kept] - rolls[k]).mean(axis=1) < 0.8)).all():
            kept.append(k)
    return kept


def _transform(
    midline: Posture, straight: np.ndarray, model: np.ndarray, rolls: np.ndarray
) -> Transform:
    """Return the map from the `model` to sorted `straight` points, turned by `rolls`."""
    posture = midline.rolled(np.interp(midline.positions, straight[:, 2], rolls))
    centres, weights = midline.to_input(straight), np.ones(len(model))
    start = Transform(fit_affine(model, posture.from_input(centres), weights), posture)
    return start.refitted(model, start.to_atlas(centres), weights)[0]
