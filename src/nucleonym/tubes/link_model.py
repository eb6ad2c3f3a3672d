"""The likelihood ratio of a link, fitted to the stack itself.

A link's gain is the log odds that it joins one tube, against one tube ending at its source and
another starting at its target. Every term is refitted to the links of the last solution.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from nucleonym.tubes.drift import refit_drift
from nucleonym.tubes.features import LinkFeatures
from nucleonym.tubes.graph import Links
from nucleonym.tubes.regression import Differences, StudentRegression, logistic_probabilities
from nucleonym.tubes.segments import Segments

_SAMPLE = 4000  # links or segments that suffice for a fit
# The features repeat some of each other's evidence, so all but the position count for less.
_SIZE, _SHAPE, _DIRECTION, _OVERLAP = 0.7, 0.5, 0.5, 2.0


@dataclass(frozen=True, eq=False)
class LinkModel:
    """The distributions of a stack's links, and the odds that its tubes start, end or skip."""

    features: LinkFeatures
    position: StudentRegression
    size: StudentRegression
    shape: StudentRegression
    null_shape: StudentRegression
    """The distribution of differences in shape between segments of different tubes."""
    direction: StudentRegression
    null_direction: StudentRegression
    starts: np.ndarray
    """(n,) the probability that a tube starts at each segment."""
    ends: np.ndarray
    clutter: np.ndarray
    """(n,) the probability that each segment belongs to no tube."""
    skips: np.ndarray
    """(n,) the probability that the tube is missing from the level beside each segment."""
    outlier_share: float = 0.03
    """The share of links that are unlike the rest, as where one tube slants or swells."""

    @classmethod
    def initial(cls, features: LinkFeatures, links: Links) -> LinkModel:
        """Return a broad first model, scaled by the distances to the nearest candidates."""
        segments, spacing = features.segments, features.neighbours.spacing
        radius = float(np.median(segments.radii)) or spacing / 4
        closest = np.full(len(segments), np.inf)
        np.minimum.at(closest, links.sources, np.abs(features.moves(links)))
        # A few pseudo-observations keep one far pair from setting the scale by itself.
        step = np.median(np.append(closest[closest < np.inf], [0.4 * radius] * 3))
        step = max(step, 0.1 * radius)
        shape = StudentRegression.from_prior(0.02, 0.01, 0.05, 0.02 * radius**2)
        direction = StudentRegression.from_prior(step**2 / 2, step**2 / 2)
        each = np.full(len(segments), 0.1)
        return cls(
            features,
            StudentRegression.from_prior(step**2 / 2, step**2 / 2, 0.01, 0.3, 0.3),
            StudentRegression.from_prior(
                0.005 * radius**2, 0.01, 0.005 * radius**4, 0.005 * radius**2, 0.02 * radius**2
            ),
            shape,
            shape,
            direction,
            direction,
            each,
            each,
            each / 3,
            each / 2,
        )

    def refitted(self, chosen: Links, confident: Links, isolated: np.ndarray) -> LinkModel:
        """Refit the model to the `chosen` links. Trends are read from the `confident` ones.

        Only `isolated` segments, which have no link of positive gain, count as clutter. Were all
        unlinked ones to count, the model would learn to drop ever more of the tubes' small tips.
        """
        features = replace(self.features, confident=confident)
        segments = features.segments
        sample = chosen[:: _stride(len(chosen))]
        differences = {"position": features.position(sample)}
        turns, both_known = features.direction(sample)
        if both_known.sum() >= 10:
            differences["direction"] = turns
            differences["null_direction"] = features.direction(_permuted(sample[both_known]))[0]
        if segments.runs is not None:
            differences["size"] = features.size(sample)
            differences["shape"] = features.shape(sample)
            differences["null_shape"] = features.shape(_permuted(sample))
        fits = {name: getattr(self, name).fitted(values) for name, values in differences.items()}
        starts, ends, clutter, skips = _event_probabilities(features, chosen, isolated)
        model = replace(
            self, features=features, starts=starts, ends=ends, clutter=clutter, skips=skips, **fits
        )
        inlier, outlier = model._fits(sample)
        shares = np.exp(outlier - np.logaddexp(inlier, outlier))
        return replace(model, outlier_share=(shares.sum() + 1) / (len(sample) + 30))

    def with_drift_of(self, chosen: Links) -> LinkModel:
        """Return this model with its drift refitted to the `chosen` links."""
        segments = self.features.segments
        passed = segments.bounds[segments.levels[chosen.targets]]
        direct = chosen[passed == segments.bounds[segments.levels[chosen.sources] + 1]]
        if not len(direct):
            return self
        differences = self.features.position(direct)
        slopes = self.position.slopes
        # The last predictor, the flow of the neighbours, is drift that is yet to be found.
        own = 0 if slopes is None else slopes[:-1] @ differences.predictors[:-1]
        positions = segments.positions[direct.sources]
        drift = refit_drift(
            segments,
            segments.levels[direct.targets] - 1,
            positions,
            segments.positions[direct.targets] - positions - own,
            self.position.variances(differences),
        )
        return replace(self, features=replace(self.features, drift=drift))

    def gains(self, links: Links) -> np.ndarray:
        """Return (links,) the log odds that each link joins two segments of one tube."""
        sources, targets = links.sources, links.targets
        skips = np.sqrt(self.skips[sources] * self.skips[targets])
        skips = np.maximum(skips, _missing_share(self.features.segments, links))
        fit = np.logaddexp(*self._fits(links)) + (links.steps - 1) * np.log(skips)
        return fit + self._leaving[sources] + self._entering[targets]

    def clutter_gains(self) -> np.ndarray:
        """Return (n,) the log odds that each segment is clutter, not a tube of one slice."""
        levels = self.features.segments.levels
        starts = np.where(levels == 0, 1, self.starts)
        ends = np.where(levels == levels[-1], 1, self.ends)
        return np.log(self.clutter / (starts * ends))

    def _fits(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        """Return each link's log odds against chance: as an inlier, and as an outlier."""
        features, segments = self.features, self.features.segments
        positions = features.position(links)
        fit = self.position.log_density(positions) + 2 * np.log(features.neighbours.spacing)
        turns, known = features.direction(links)
        fit[known] += _DIRECTION * _odds(self.direction, self.null_direction, turns)
        overlaps = np.zeros(len(links))
        if segments.runs is not None:
            surprisal = self._size_surprisal[[links.sources, links.targets]].mean(axis=0)
            fit += _SIZE * (self.size.log_density(features.size(links)) + surprisal)
            fit += _SHAPE * _odds(self.shape, self.null_shape, features.shape(links))
            overlaps = features.overlaps(links, self.position.mean(positions))
            fit += _OVERLAP * (overlaps - 0.5)
        # Heavy tails would otherwise join any two objects that face each other across a gap.
        far = self.position.deviations(positions) > 4
        fit[far & (links.steps > 1) & (overlaps == 0)] = -np.inf
        return fit, np.log(30 * self.outlier_share * overlaps**3 + 1e-30)

    @cached_property
    def _leaving(self) -> np.ndarray:
        return np.log1p(-self.ends) / 2 - np.log(self.ends)

    @cached_property
    def _entering(self) -> np.ndarray:
        return np.log1p(-self.starts) / 2 - np.log(self.starts)

    @cached_property
    def _size_surprisal(self) -> np.ndarray:
        """(n,) minus the log density of each segment's radius among all."""
        radii = self.features.segments.radii
        logs = np.log(radii)
        width = max(logs.std(), 0.1) * max(len(logs) ** -0.2, 0.3)
        bins = ((logs - logs.min()) / width * 4).astype(int)
        counts = ndimage.gaussian_filter1d(np.bincount(bins).astype(float), 4, mode="constant")
        return -np.log(counts[bins] * 4 / (width * len(logs) * radii))


def _event_probabilities(
    features: LinkFeatures, chosen: Links, isolated: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return each segment's probabilities of a start, an end, clutter and a skip."""
    segments = features.segments
    count, levels = len(segments), segments.levels
    first = np.bincount(chosen.targets, minlength=count) == 0
    last = np.bincount(chosen.sources, minlength=count) == 0
    sizes = into = onward = np.empty((0, count))
    if segments.runs is not None:
        radii = segments.radii
        size = np.clip(np.log(radii / np.median(radii)) / max(np.log(radii).std(), 0.2), -3, 2)
        sizes = np.array([size, np.minimum(size, 0), segments.cropped])
        into = np.clip(4 * features.growth.before.last / radii, -3, 1)[None]
        onward = np.clip(-4 * features.growth.after.last / radii, -3, 1)[None]
    skipping = np.zeros(count, bool)
    skipping[chosen.sources] = (chosen.steps > 1) & (_missing_share(segments, chosen) < 0.5)
    sample = np.arange(count) % _stride(count // 5) == 0
    after_first, before_last = sample & (levels > 0), sample & (levels < levels[-1])
    return (
        logistic_probabilities(np.vstack([sizes, onward]), first, after_first & ~isolated, 0.1),
        logistic_probabilities(np.vstack([sizes, into]), last, before_last & ~isolated, 0.1),
        logistic_probabilities(sizes, isolated, after_first & before_last, 0.03),
        logistic_probabilities(sizes, skipping, sample & ~last, 0.05),
    )


def _missing_share(segments: Segments, links: Links) -> np.ndarray:
    """Return the share of segments that each link's skipped level lacks: 1 for a lost slice."""
    counts, levels = segments.counts, segments.levels[links.sources]
    around = np.minimum(counts[levels], counts[levels + links.steps])
    return np.where(links.steps > 1, 1 - counts[levels + 1] / around, 0).clip(0) ** 2


def _permuted(links: Links) -> Links:
    """Return the links with their targets shuffled, for the null distributions."""
    return replace(links, targets=np.random.default_rng(0).permutation(links.targets))


def _odds(within: StudentRegression, null: StudentRegression, values: Differences) -> np.ndarray:
    return within.log_density(values) - null.log_density(values)


def _stride(count: int) -> int:
    return count // _SAMPLE + 1
