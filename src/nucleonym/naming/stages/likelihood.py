"""How likely one naming of the nuclei is at each stage, against nuclei that lie at random."""

import numpy as np
from scipy.special import betaln, gammaln, logsumexp

from nucleonym.atlas.alignment import fit_stiffly, transform
from nucleonym.atlas.development.model import Development
from nucleonym.naming.loop.stage_fit import StageFit
from nucleonym.naming.parameters import LOOP, STAGING
from nucleonym.naming.target import Target

_REACH = 10  # stages to either side, over which one stage's covariance serves
_FEWEST_NAMED = 4
_SCATTERS = np.linspace(-2, 2, 9)  # a specimen's possible log variances, in standard deviations
_STRAIN_FREEDOM = 6
_UNTIMELY = 1e-3


def log_odds_by_stage(fit: StageFit) -> np.ndarray:
    """Return the (stages,) log odds of a fit's matches; -inf far from the fit's own stage."""
    atlas, target, named = fit.atlas, fit.target, fit.matches >= 0
    course, rows, count = atlas.course, fit.matches[named], named.sum()
    log_odds = np.full(len(course.times), -np.inf)
    if count < _FEWEST_NAMED:
        return log_odds
    stages = np.flatnonzero(abs(np.arange(len(log_odds)) - atlas.stage) <= _REACH)
    points = target.nuclei.physical[rows] * [-1 if fit.transform.mirrored else 1, 1, 1]
    affine = fit_stiffly(atlas.mean[named], points, np.ones(count))
    stretches = np.log(np.linalg.svd(affine[:3, :3], compute_uv=False) + 1e-300)
    strain = 3 * stretches.var() / STAGING.strain**2
    displacements = (
        transform(np.linalg.pinv(affine), points) - course.centres[stages][:, atlas.cells[named]]
    )
    squares, log_peak = atlas.field.innovations(named, displacements)

    # Some specimens are tidier than others, and single nuclei stray as in the loop.
    log_variances = STAGING.scatter * _SCATTERS
    scaled = squares[..., None] / np.exp(log_variances)
    energies = np.minimum(scaled, LOOP.tail) + LOOP.tail * np.log(np.maximum(scaled / LOOP.tail, 1))
    by_scatter = -(energies.sum(axis=1) + 3 * count * log_variances + _SCATTERS**2) / 2
    log_odds[stages] = logsumexp(by_scatter, axis=1) + log_peak
    log_odds[stages] += _timing(course, atlas.in_whole(named, False), stages)
    log_odds += (count - 1) * (_log_volume(target) - stretches.sum())
    log_odds -= (5 + _STRAIN_FREEDOM) / 2 * np.log1p(strain / _STRAIN_FREEDOM)

    # The spare nuclei may come anywhere in the order of all, and lie anywhere in the body.
    nuclei, spare = len(target.landmarks), max(len(target.landmarks) - count, 0)
    log_odds += _log_chance(spare, count, STAGING.false) + gammaln(spare + count + 1)
    log_odds -= gammaln(count + 1) + gammaln(nuclei + 1)
    if target.probabilities is not None:
        real = target.probabilities[rows].clip(1e-4, 0.5)
        log_odds += LOOP.image_weight * np.log(real / (1 - real)).sum()
    return log_odds


def stage_prior(target: Target) -> np.ndarray:
    """Return the (stages,) log probability of each stage, by the count of nuclei and any pins."""
    course = target.atlas.development
    assert course is not None
    alive, count = course.alive(course.times), len(target.landmarks)
    variances = (alive * (1 - alive)).sum(axis=1) / 3 + (STAGING.miscount * count) ** 2 + 0.3
    of_pins = np.log(alive[:, target.pins >= 0] + _UNTIMELY).sum(axis=1)
    surprises = np.square(count - course.counts) / variances
    return of_pins - np.log(variances) / 2 - 2.5 * np.log1p(surprises / 4)


def _timing(course: Development, named: np.ndarray, stages: np.ndarray) -> np.ndarray:
    """Return the log probability, at each of the stages, that just these (n,) cells are found."""
    ended = course.passed(course.times[stages])[..., 1].clip(_UNTIMELY, 1 - _UNTIMELY)
    divided = course.divided(named)
    timing = np.log(ended[:, divided]).sum(axis=1) + np.log1p(-ended[:, named]).sum(axis=1)
    lacking = np.count_nonzero(
        course.living(course.times[stages[len(stages) // 2]], named) & ~named
    )
    return timing + _log_chance(lacking, named.sum(), STAGING.missing)


def _log_chance(faults: float | np.integer, sound: int, prior: tuple[float, float]) -> float:
    """Return the log probability of one sequence of faults, whose rate has a beta `prior`."""
    return float(betaln(faults + prior[0], sound + prior[1]) - betaln(*prior))


def _log_volume(target: Target) -> float:
    """Return the log volume of the ellipsoid that the nuclei fill. Few nuclei seem too flat."""
    points = target.landmarks * target.nuclei.voxel_size
    variances = np.linalg.eigvalsh(np.cov(points.T))
    variances += variances.mean() / len(points)
    return float(np.log(4 / 3 * np.pi) + np.log(5 * variances).sum() / 2)
