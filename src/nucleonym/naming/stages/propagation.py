"""Improving and scoring a pose at one stage, by expectation propagation (Minka 2001).

The cells of an embryo fill it evenly, and so a blurred atlas says next to nothing of its pose.
Here each name is instead sought where the other names put it, as widely as they leave it in
doubt. The names share the nuclei by belief propagation, a mother or else her daughters at a time.
"""

from typing import NamedTuple

import numpy as np

from nucleonym.atlas.alignment import fit_affine
from nucleonym.compiled import bare_kernel, inner_products
from nucleonym.naming.parameters import STAGING
from nucleonym.naming.pose.balancing import FREEDOM, PEAK
from nucleonym.naming.stage_atlas import StageAtlas
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform

_DAMPING = 0.7
_ROUNDS = 2  # the rounds of belief propagation in each step
_LEAST_SCATTER = 0.05  # spacings
_LEAST_CURVATURE = 0.03  # a name that is torn between nuclei still holds this much
_PINNED = 1e4  # the odds for a pinned pair


class Guess(NamedTuple):
    """One way in which N names may lie on the nuclei."""

    transform: Transform
    displacements: np.ndarray
    """(N, 3) the displacement of each name from the atlas's mean."""
    log_likelihood: float
    matches: np.ndarray
    """(N,) the row that each name probably has, or -1."""


class Propagator:
    """An optimiser for the poses of one target, which uses a given number of its atlas's modes."""

    def __init__(self, target: Target, modes: int) -> None:
        atlas = target.atlas
        assert isinstance(atlas, StageAtlas)
        self.target, self.atlas, pinned = target, atlas, target.pins >= 0
        self.rows = np.union1d(target.landmark_rows, target.pins[pinned])
        own = atlas.modes[:modes].transpose(1, 2, 0)
        rest = atlas.position_covariances - own @ own.mT
        rest += (_LEAST_SCATTER * atlas.spacing) ** 2 * np.eye(3)
        self.colouring = np.linalg.cholesky(rest)
        self.whitening = np.linalg.inv(self.colouring)
        self.metrics = (self.whitening.mT @ self.whitening).reshape(-1, 9)
        size = np.full(len(own), atlas.mean.std())
        affine = np.kron(np.column_stack([atlas.mean, size]), np.eye(3)).reshape(len(own), 3, -1)
        basis = self.whitening @ np.concatenate([own, STAGING.slack * affine], axis=2)
        self.basis = basis.reshape(atlas.mean.size, -1).astype("f4")

        self.clutter = STAGING.faulty * len(self.rows) / atlas.volume
        odds = np.ones((len(own), len(target.nuclei)))
        odds = odds if target.log_odds is None else np.exp(target.log_odds)
        odds *= np.outer(target.open_names, ~target.nuclei.pinned)
        odds[pinned, target.pins[pinned]] = _PINNED
        peaks = PEAK * np.linalg.det(self.whitening) / self.clutter
        self.odds = (odds[:, self.rows] * peaks[:, None]).astype("f4", "C")
        self._whitened_mean = (self.whitening @ atlas.mean[..., None])[..., 0]
        self._first_doubt = np.square(basis).sum(axis=2).mean(axis=1)

    def improved(self, transform: Transform, steps: int) -> Guess:
        """Return the pose that `steps` steps lead to, from the undeformed atlas.

        In each name's whitened frame, its nuclei amount to a Gaussian with a precision and a pull.
        Without that, the modes put the name at its cavity, with the variance `doubt`.
        """
        atlas, basis, count = self.atlas, self.basis, len(self.odds)
        points = transform.to_atlas(self.target.nuclei.centres[self.rows])
        matching = _Matching(self, points)
        cavities, doubt = np.zeros((count, 3)), self._first_doubt
        precisions, pulls, of_modes = np.zeros(count), np.zeros((count, 3)), 0.0
        for _ in range(steps):
            widths = np.sqrt(1 + doubt)
            slopes, curvatures = matching.share(self._whitened_mean + cavities, widths)
            score = of_modes
            own = 1 / (widths**2 / curvatures - doubt)
            targets = cavities + slopes * (widths / curvatures)[:, None]
            precisions += _DAMPING * (own - precisions)
            pulls += _DAMPING * (own[:, None] * targets - pulls)

            normal = inner_products(precisions.repeat(3).astype("f4")[:, None] * basis, basis)
            root = np.linalg.inv(np.linalg.cholesky(normal + np.eye(len(normal))))
            spread = basis @ root.T.astype("f4")
            weights = pulls.ravel().astype("f4") @ spread
            shifts = (spread @ weights).reshape(-1, 3)
            variances = np.einsum("nk,nk->n", *[spread.reshape(count, -1)] * 2) / 3
            doubt = variances / (1 - variances * precisions).clip(1e-3)
            cavities = doubt[:, None] * (shifts / variances[:, None] - pulls)
            twice = (shifts**2).sum(axis=1) / variances - (cavities**2).sum(axis=1) / doubt
            twice += 3 * np.log(variances / doubt)
            of_modes = np.log(root.diagonal()).sum() + (weights @ weights - twice.sum()) / 2

        score += matching.log_odds
        score += len(self.rows) * np.log(self.clutter / abs(np.linalg.det(transform.affine)))
        places = atlas.mean + (self.colouring @ shifts[..., None])[..., 0]
        move = fit_affine(atlas.mean, places, matching.shares.sum(axis=1) + 1e-3)
        displacements = Transform(move).to_atlas(places) - atlas.mean
        shares, score = matching.shares, float(np.nan_to_num(score, nan=-np.inf))
        points = shares.argmax(axis=1)
        is_mutual = (shares.argmax(axis=0)[points] == range(count)) & (shares.max(axis=1) > 0.5)
        matches = np.maximum(np.where(is_mutual, self.rows[points], -1), self.target.pins)
        return Guess(transform.after(move), displacements, score, matches)


class _Matching:
    """The beliefs about which of N names belongs to which of (n, 3) points."""

    def __init__(self, propagator: Propagator, points: np.ndarray) -> None:
        self.propagator, count = propagator, len(points)
        products = (points[:, :, None] * points[:, None]).reshape(count, 9)
        self.powers = np.column_stack([products, points, np.ones(count)]).T.astype("f4", "C")
        self.claims, self.shares = np.zeros((2, *propagator.odds.shape), "f4")
        self.totals, self._of_families = np.ones(count, "f4"), 0.0

    def share(self, places: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Update the beliefs for names at whitened (N, 3) places, with Student-ts of (N,) widths.

        Return the (N, 3) slope and the (N,) curvature of each name's log likelihood, per width.
        """
        own, atlas = self.propagator, self.propagator.atlas
        linear = -2 * np.einsum("na,nab->nb", places, own.whitening)
        terms = np.column_stack([own.metrics, linear, np.square(places).sum(axis=1)])
        terms /= FREEDOM * widths[:, None] ** 2
        terms[:, -1] += 1
        closeness = np.reciprocal(terms.astype("f4") @ self.powers)
        model = own.odds, (widths**-3).astype("f4"), atlas.families, atlas.presence
        beliefs = self.claims, self.totals, self.shares, np.empty(len(widths))
        for _ in range(_ROUNDS):
            self._of_families = _share(closeness, *model, 1 - STAGING.faulty, *beliefs)

        weights = self.shares * closeness
        sums, gain = weights @ self.powers[9:].T, (FREEDOM + 3) / FREEDOM
        offsets = np.einsum("nab,nb->na", own.whitening, sums[:, :3]) - sums[:, 3:] * places
        slopes = gain * offsets / widths[:, None]
        bends = sums[:, 3] - np.einsum("nk,nk->n", weights, closeness)
        curvatures = gain * (sums[:, 3] - (FREEDOM + 5) * bends / 3) + (slopes**2).sum(axis=1) / 3
        return slopes, curvatures.clip(_LEAST_CURVATURE * sums[:, 3] + 1e-6, 0.999)

    @property
    def log_odds(self) -> float:
        """Bethe's log odds of all matchings together, against the empty one."""
        of_pairs = np.log(1 - self.shares).sum()
        return float(self._of_families + np.log(self.totals).sum() + of_pairs)


@bare_kernel
def _share(
    closeness: np.ndarray,
    odds: np.ndarray,
    peaks: np.ndarray,
    families: np.ndarray,
    presence: np.ndarray,
    found: float,
    claims: np.ndarray,
    totals: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Pass messages once between N names and n points. Return the log odds of the families.

    The likelihood of a pair is its (N, n) `odds` times the name's peak and `closeness` ** 4.
    The (N, n) `claims` of names on points, and their (n,) `totals` from 1, are updated in place.
    `shares` becomes the (N, n) probability of each pair, and `sums` is (N,) scratch space.
    """
    one, least, log_odds = np.float32(1), np.float32(1e-4), 0.0
    for family in families:
        head, split = family[0], 1.0
        for i in family:
            if i >= 0:
                close, own, claim, share = closeness[i], odds[i], claims[i], shares[i]
                peak, total = peaks[i], np.float32(0)
                for k in range(len(totals)):
                    square = close[k] * close[k]
                    totals[k] = max(totals[k] - claim[k], one)
                    claim[k] = peak * own[k] * square * square
                    share[k] = claim[k] / totals[k]
                    total += share[k]
                sums[i] = 1 - found + found * total
                split *= 1.0 if i == head else sums[i]
        whole = presence[head] * sums[head] + (1 - presence[head]) * split
        log_odds += np.log(whole)
        for i in family:
            if i >= 0:
                alive = presence[head] if i == head else (1 - presence[head]) * split / sums[i]
                claim, share, rate = claims[i], shares[i], np.float32(found * alive / whole)
                for k in range(len(totals)):
                    share[k] = min(rate * share[k], one - least)
                    claim[k] *= rate / (one - share[k])
                    totals[k] += claim[k]
    return log_odds
