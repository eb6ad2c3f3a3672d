"""What a link is worth, learned from the stack itself.

A link's gain is the log odds that it joins one tube, against one tube ending at its source and
another starting at its target. Every term is refitted to the links of the last solution.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from nucleonym.tubes.drift import refit_drift
from nucleonym.tubes.graph import Links
from nucleonym.tubes.learning import Changes, Scatter, chances
from nucleonym.tubes.scene import Scene
from nucleonym.tubes.segments import Segments

_SAMPLE = 4000  # links or segments that suffice for a fit
# The traits repeat some of each other's evidence, so all but the place count for less.
_SIZE, _SHAPE, _HEADING, _OVERLAP = 0.7, 0.5, 0.5, 2.0


@dataclass(frozen=True, eq=False)
class LinkModel:
    """The distributions of a stack's links, and the odds that its tubes start, end or skip."""

    scene: Scene
    place: Scatter
    size: Scatter
    shape: Scatter
    other_shape: Scatter
    """Between segments of different tubes."""
    heading: Scatter
    other_heading: Scatter
    starts: np.ndarray
    """(n,) the probability that a tube starts at each segment."""
    ends: np.ndarray
    strays: np.ndarray
    """(n,) the probability that each segment belongs to no tube."""
    skips: np.ndarray
    """(n,) the probability that the tube is missing from the level beside each segment."""
    odd: float = 0.03
    """The share of links that are unlike the rest, as where one tube slants or swells."""

    @classmethod
    def first_guess(cls, scene: Scene, links: Links) -> LinkModel:
        """A broad model, on the scale of the distances to the nearest candidates."""
        segments, spacing = scene.segments, scene.crowding.spacing
        radius = float(np.median(segments.radii)) or spacing / 4
        closest = np.full(len(segments), np.inf)
        np.minimum.at(closest, links.sources, np.abs(scene.moves(links)))
        # A few made-up distances keep one far pair from setting the scale by itself.
        step = np.median(np.append(closest[closest < np.inf], [0.4 * radius] * 3))
        step = max(step, 0.1 * radius)
        shape = Scatter.expecting(0.02, 0.01, 0.05, 0.02 * radius**2)
        heading = Scatter.expecting(step**2 / 2, step**2 / 2)
        each = np.full(len(segments), 0.1)
        return cls(
            scene,
            Scatter.expecting(step**2 / 2, step**2 / 2, 0.01, 0.3, 0.3),
            Scatter.expecting(
                0.005 * radius**2, 0.01, 0.005 * radius**4, 0.005 * radius**2, 0.02 * radius**2
            ),
            shape,
            shape,
            heading,
            heading,
            each,
            each,
            each / 3,
            each / 2,
        )

    def refitted(self, chosen: Links, sure: Links, lonely: np.ndarray) -> LinkModel:
        """The model that fits the `chosen` links. Trends are read from the `sure` ones.

        Only `lonely` segments, which no link would pay for, count as strays. Were all unlinked
        ones to count, the model would learn to drop ever more of the tubes' small tips.
        """
        scene = replace(self.scene, sure=sure)
        segments = scene.segments
        sample = chosen[:: _stride(len(chosen))]
        changes = {"place": scene.place_changes(sample)}
        turns, both_known = scene.heading_changes(sample)
        if both_known.sum() >= 10:
            changes["heading"] = turns
            changes["other_heading"] = scene.heading_changes(_shuffled(sample[both_known]))[0]
        if segments.runs is not None:
            changes["size"] = scene.size_changes(sample)
            changes["shape"] = scene.shape_changes(sample)
            changes["other_shape"] = scene.shape_changes(_shuffled(sample))
        fits = {name: getattr(self, name).fitted(values) for name, values in changes.items()}
        starts, ends, strays, skips = _end_chances(scene, chosen, lonely)
        model = replace(
            self, scene=scene, starts=starts, ends=ends, strays=strays, skips=skips, **fits
        )
        usual, odd = model._fits(sample)
        shares = np.exp(odd - np.logaddexp(usual, odd))
        return replace(model, odd=(shares.sum() + 1) / (len(sample) + 30))

    def with_drift_of(self, chosen: Links) -> LinkModel:
        """The same model on the drift that the `chosen` links show."""
        segments = self.scene.segments
        passed = segments.bounds[segments.levels[chosen.targets]]
        direct = chosen[passed == segments.bounds[segments.levels[chosen.sources] + 1]]
        if not len(direct):
            return self
        changes = self.scene.place_changes(direct)
        slopes = self.place.slopes
        # The last hint is the neighbours' flow, which is just the drift that is yet to be found.
        own = 0 if slopes is None else slopes[:-1] @ changes.hints[:-1]
        places = segments.places[direct.sources]
        drift = refit_drift(
            segments,
            segments.levels[direct.targets] - 1,
            places,
            segments.places[direct.targets] - places - own,
            self.place.variances(changes),
        )
        return replace(self, scene=replace(self.scene, drift=drift))

    def gains(self, links: Links) -> np.ndarray:
        """(links,) the log odds of each."""
        sources, targets = links.sources, links.targets
        skips = np.sqrt(self.skips[sources] * self.skips[targets])
        skipping = (links.steps - 1) * np.log(
            np.maximum(skips, _vacancy(self.scene.segments, links))
        )
        fit = np.logaddexp(*self._fits(links))
        return fit + skipping + self._leaving[sources] + self._entering[targets]

    def stray_gains(self) -> np.ndarray:
        """(n,) the gain of a segment's link to itself: a stray, not a tube that starts and ends."""
        levels = self.scene.segments.levels
        starts = np.where(levels == 0, 1, self.starts)
        ends = np.where(levels == levels[-1], 1, self.ends)
        return np.log(self.strays / (starts * ends))

    def _fits(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        """Log odds against a bystander: as a usual link, and as an odd one that just overlaps."""
        scene, segments = self.scene, self.scene.segments
        places = scene.place_changes(links)
        fit = self.place.log_density(places) + 2 * np.log(scene.crowding.spacing)
        turns, known = scene.heading_changes(links)
        fit[known] += _HEADING * _odds(self.heading, self.other_heading, turns)
        overlaps = np.zeros(len(links))
        if segments.runs is not None:
            rarity = (self._size_rarity[links.sources] + self._size_rarity[links.targets]) / 2
            fit += _SIZE * (self.size.log_density(scene.size_changes(links)) + rarity)
            fit += _SHAPE * _odds(self.shape, self.other_shape, scene.shape_changes(links))
            overlaps = scene.overlaps(links, self.place.mean(places))
            fit += _OVERLAP * (overlaps - 0.5)
        # Heavy tails would otherwise join any two objects that face each other across a gap.
        fit[(links.steps > 1) & (overlaps == 0) & (self.place.deviations(places) > 4)] = -np.inf
        return fit, np.log(30 * self.odd * overlaps**3 + 1e-30)

    @cached_property
    def _leaving(self) -> np.ndarray:
        return np.log1p(-self.ends) / 2 - np.log(self.ends)

    @cached_property
    def _entering(self) -> np.ndarray:
        return np.log1p(-self.starts) / 2 - np.log(self.starts)

    @cached_property
    def _size_rarity(self) -> np.ndarray:
        """(n,) minus the log density of each segment's radius among all."""
        radii = self.scene.segments.radii
        logs = np.log(radii)
        width = max(logs.std(), 0.1) * max(len(logs) ** -0.2, 0.3)
        bins = ((logs - logs.min()) / width * 4).astype(int)
        counts = ndimage.gaussian_filter1d(np.bincount(bins).astype(float), 4, mode="constant")
        return -np.log(counts[bins] * 4 / (width * len(logs) * radii))


def _end_chances(scene: Scene, chosen: Links, lonely: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each segment, the chances of a start, an end, a stray and a skip."""
    segments = scene.segments
    count, levels = len(segments), segments.levels
    first = np.bincount(chosen.targets, minlength=count) == 0
    last = np.bincount(chosen.sources, minlength=count) == 0
    sizes = into = onward = np.empty((0, count))
    if segments.runs is not None:
        radii = segments.radii
        size = np.clip(np.log(radii / np.median(radii)) / max(np.log(radii).std(), 0.2), -3, 2)
        sizes = np.array([size, np.minimum(size, 0), segments.cropped])
        into = np.clip(4 * scene.growth.before.last / radii, -3, 1)[None]
        onward = np.clip(-4 * scene.growth.after.last / radii, -3, 1)[None]
    skipping = np.zeros(count, bool)
    skipping[chosen.sources] = (chosen.steps > 1) & (_vacancy(segments, chosen) < 0.5)
    sample = np.arange(count) % _stride(count // 5) == 0
    after_first, before_last = sample & (levels > 0), sample & (levels < levels[-1])
    return (
        chances(np.vstack([sizes, onward]), first, after_first & ~lonely, 0.1),
        chances(np.vstack([sizes, into]), last, before_last & ~lonely, 0.1),
        chances(sizes, lonely, after_first & before_last, 0.03),
        chances(sizes, skipping, sample & ~last, 0.05),
    )


def _vacancy(segments: Segments, links: Links) -> np.ndarray:
    """The share of segments that the level after each link's source lacks: 1 for a lost slice."""
    counts, levels = segments.counts, segments.levels[links.sources]
    around = np.minimum(counts[levels], counts[levels + links.steps])
    return np.where(links.steps > 1, 1 - counts[levels + 1] / around, 0).clip(0) ** 2


def _shuffled(links: Links) -> Links:
    """Links between strangers."""
    return replace(links, targets=np.random.default_rng(0).permutation(links.targets))


def _odds(within: Scatter, between: Scatter, changes: Changes) -> np.ndarray:
    return within.log_density(changes) - between.log_density(changes)


def _stride(count: int) -> int:
    return count // _SAMPLE + 1
