"""Sharing points among names, by Sinkhorn's balancing of Student-t likelihoods."""

from typing import NamedTuple

import numpy as np

from nucleonym.compiled import bare_kernel

FREEDOM = 5
"""The degrees of freedom of the Student-t. In three dimensions it is `PEAK` / (1 + q / 5) ** 4."""
PEAK = 0.0725

_REACH = 40.0  # the squared Mahalanobis distance along x past which a pair is not considered
_ROUNDS = 4
_HIGHEST_PEAK = 1e15  # a pose that has collapsed would overflow single precision


class Shares(NamedTuple):
    """A soft assignment of N names to n points, in each of s poses."""

    unmatched: np.ndarray
    """(s, N) the probability that each name has no point."""
    sums: np.ndarray
    """(s, N, 4) each name's weighted sum of its points, and then the sum of those weights."""
    likeliest: np.ndarray
    """(s, N) the point with the largest share of each name, or -1 if having none is likelier."""
    log_odds: np.ndarray
    """(s,) log odds of all matchings together against the empty one, by Bethe's approximation."""


def balance(
    places: np.ndarray,
    whitening: np.ndarray,
    points: np.ndarray,
    name_odds: np.ndarray,
    pair_odds: np.ndarray,
    unmatched: np.ndarray,
) -> Shares:
    """Share the points among the names, so that each name and each point is used at most once.

    Args:
        places: (s, N, 3) where each name is expected.
        whitening: (N, 3, 3) maps, with orthogonal rows, that standardise the Student-t around them.
        points: (s, n, 3) in the same frame.
        name_odds: (s, N) the odds that a name has a point, over the density of clutter.
        pair_odds: (N, n) a factor for each pair, or an array with no rows.
        unmatched: (s, N) a guess at `Shares.unmatched`, from which the balancing starts.
    """
    order = np.argsort(points[..., 2], axis=1)
    by_axis = np.take_along_axis(points, order[..., None], 1).mT.astype("f4", "C")
    precisions = np.square(whitening).sum(axis=2)
    along = np.square(whitening[..., 2] / precisions).sum(axis=1)  # the variance along x
    reach = np.sqrt(_REACH * along)[:, None] * [-1, 1]
    poses = zip(by_axis[:, 2], places[..., 2:] + reach, strict=True)
    bands = np.array([np.searchsorted(xs, bounds) for xs, bounds in poses])
    whitening = np.ascontiguousarray(whitening / FREEDOM**0.5, "f4")
    peaks = PEAK * np.sqrt(precisions).prod(axis=1) * name_odds
    peaks = peaks.clip(max=_HIGHEST_PEAK).astype("f4")
    sums, likeliest = np.zeros((*peaks.shape, 4), "f4"), np.full(peaks.shape, -1)
    shares = Shares(unmatched.astype("f4"), sums, likeliest, np.zeros(len(peaks)))
    pairs = np.empty((2, np.diff(bands).sum(axis=1).max()), "f4")
    scalings, places = np.empty(points.shape[1], "f4"), places.astype("f4", "C")
    _balance(places, whitening, peaks, pair_odds, by_axis, order, bands, pairs, scalings, shares)
    return shares


@bare_kernel
def _balance(
    places: np.ndarray,
    whitening: np.ndarray,
    peaks: np.ndarray,
    pair_odds: np.ndarray,
    points: np.ndarray,
    order: np.ndarray,
    bands: np.ndarray,
    pairs: np.ndarray,
    scalings: np.ndarray,
    shares: Shares,
) -> None:
    """Fill in `shares`. The (s, 3, n) points are sorted by x, and each name sees one band of them.

    `pairs` is scratch space for the likelihood of each pair, and for its 1 / (1 + q / 5).
    """
    one = np.float32(1)
    for s in range(len(places)):
        own, unmatched, at = points[s], shares.unmatched[s], 0
        for i in range(len(unmatched)):
            first, last = bands[s, i, 0], bands[s, i, 1]
            zs, ys, xs = own[0, first:last], own[1, first:last], own[2, first:last]
            likelihoods, closeness, w = pairs[0, at:], pairs[1, at:], whitening[i]
            z, y, x, peak = places[s, i, 0], places[s, i, 1], places[s, i, 2], peaks[s, i]
            az, ay, ax, bz, by, bx = w[0, 0], w[0, 1], w[0, 2], w[1, 0], w[1, 1], w[1, 2]
            cz, cy, cx = w[2, 0], w[2, 1], w[2, 2]
            for k in range(len(zs)):
                dz, dy, dx = zs[k] - z, ys[k] - y, xs[k] - x
                a, b = az * dz + ay * dy + ax * dx, bz * dz + by * dy + bx * dx
                c = cz * dz + cy * dy + cx * dx
                close = one / (one + a * a + b * b + c * c)
                closeness[k], likelihoods[k] = close, peak * (close * close) * (close * close)
            for k in range(len(zs) if len(pair_odds) else 0):
                likelihoods[k] *= pair_odds[i, order[s, first + k]]
            at += len(zs)

        for _ in range(_ROUNDS):
            for k in range(len(scalings)):
                scalings[k] = one
            at = 0
            for i in range(len(unmatched)):
                band, likelihoods = scalings[bands[s, i, 0] : bands[s, i, 1]], pairs[0, at:]
                free = unmatched[i]
                for k in range(len(band)):
                    band[k] += likelihoods[k] * free
                at += len(band)
            for k in range(len(scalings)):
                scalings[k] = one / scalings[k]
            at = 0
            for i in range(len(unmatched)):
                band, likelihoods = scalings[bands[s, i, 0] : bands[s, i, 1]], pairs[0, at:]
                total = one
                for k in range(len(band)):
                    total += likelihoods[k] * band[k]
                unmatched[i], at = one / total, at + len(band)

        log_odds, at = 0.0, 0
        for k in range(len(scalings)):
            log_odds -= np.log(scalings[k])
        for i in range(len(unmatched)):
            first, last = bands[s, i, 0], bands[s, i, 1]
            zs, ys, xs = own[0, first:last], own[1, first:last], own[2, first:last]
            band, likelihoods, closeness = scalings[first:last], pairs[0, at:], pairs[1, at:]
            free = unmatched[i]
            z = y = x = weights = spread = np.float32(0)
            for k in range(len(band)):
                share = likelihoods[k] * band[k] * free
                likelihoods[k], weight = share, share * closeness[k]
                z, y, x = z + weight * zs[k], y + weight * ys[k], x + weight * xs[k]
                weights += weight
                spread += share * (one - share)  # about -(1 - share) log(1 - share)
            sums = shares.sums[s, i]
            sums[0], sums[1], sums[2], sums[3] = z, y, x, weights
            log_odds -= np.log(free) + spread
            largest = free / 2
            for k in range(len(band)):
                if likelihoods[k] > largest:
                    largest, shares.likeliest[s, i] = likelihoods[k], order[s, first + k]
            at += len(band)
        shares.log_odds[s] = log_odds
