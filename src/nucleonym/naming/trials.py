"""Choosing the pose, the hand and the part in view: each candidate gets one turn of the loop."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from nucleonym.naming.anatomy import is_slender, sagittal_reflection
from nucleonym.naming.compact import compact_starts
from nucleonym.naming.confidence import decide
from nucleonym.naming.diagnosis import poor_fit, usual_misfit
from nucleonym.naming.divisions import with_divisions_judged
from nucleonym.naming.field_fit import PATCH, USUAL_COUNT, FieldFit
from nucleonym.naming.loop import Fit, iterate
from nucleonym.naming.paper_fit import PaperFit
from nucleonym.naming.pose import candidate_transforms
from nucleonym.naming.target import Target
from nucleonym.settings import NamingSettings

_CLEAR_LEAD = 40.0  # in the cost of a soft assignment, by which it beats another beyond doubt
_MOST_TRIALS = 5  # for each midline
_MOST_REGROWTHS, _MOST_SAMPLED = 3, 3
_SAME_ANSWER = 0.8  # share of equal matches
_COMPACT_TEMPERATURE = 5.0
_CLOSE, _CERTAIN = 6.0, 20.0  # log odds


class _Standard(NamedTuple):
    share: float
    """Of the nuclei, that are matched."""
    excess: float
    """Of the misfit over the usual one."""
    patch: float
    """Of the worst patch's misfit over that of all."""


_CONVINCING = _Standard(0.97, 0.05, 0.2)  # needs no improving
_FAIR = _Standard(0.96, 0.25, 0.25)  # needs no other midline
_PROMISING = _Standard(0.55, 0.4, np.inf)  # is worth improving


def first_fit(target: Target, settings: NamingSettings) -> Fit:
    """The method's model, in the pose of the `best_trial`."""
    best = best_trial(target, settings.mirrored)
    if settings.method == "auto":
        return best
    unmatched = np.full(len(best.matches), -1)
    return PaperFit(target, best.transform, unmatched, settings.method == "paper-hungarian", best)


def best_trial(target: Target, mirrored: bool | None) -> FieldFit:
    """The pose that does best in one turn of the default method, with the others as its rivals."""
    if not is_slender(target.atlas):
        best = _best_of([_trial(fit) for fit in compact_starts(target, mirrored)])
        return with_divisions_judged(best)
    trials: list[FieldFit] = []
    for candidates in candidate_transforms(target, mirrored):
        candidates.sort(key=lambda candidate: candidate.cost)
        new = [
            _trial(FieldFit.from_pose(target, transform))
            for transform, cost in candidates[:_MOST_TRIALS]
            if cost <= candidates[0].cost + _CLEAR_LEAD
        ]
        trials = _by_cost(trials + _improved(_by_cost(new), mirrored))
        if trials and _fits(trials[0], _FAIR):
            break
    if not trials:
        raise poor_fit("The nuclei do not form a slender body.")
    close = _close(trials)
    if len(close) > 1 and _fits(close[0], _PROMISING):
        trials = _by_cost([*trials, *(decide(fit)[0].fit for fit in close[:_MOST_SAMPLED])])
    return _best_of(trials)


def _close(trials: list[FieldFit]) -> list[FieldFit]:
    """The first, and the others that disagree with it and are not far behind."""
    limit = trials[0].pose_cost + _CLOSE * _temperature(trials[0].target)
    return [fit for fit in _distinct(trials) if fit.pose_cost <= limit]


def _trial(start: FieldFit) -> FieldFit:
    return next(iterate(start, 1))[0]


def _by_cost(trials: list[FieldFit]) -> list[FieldFit]:
    return sorted((fit for fit in trials if fit.pose_cost < np.inf), key=lambda fit: fit.pose_cost)


def _improved(trials: list[FieldFit], mirrored: bool | None) -> list[FieldFit]:
    """With further trials, unless the first is convincing and well ahead.

    A nearly symmetric body fits fairly well in the wrong hand, so both get the same effort.
    """
    if not trials or not _fits(trials[0], _PROMISING):
        return trials
    best, ahead = trials[0], len(_close(trials)) == 1
    if ahead and _fits(best, _CONVINCING):
        return trials
    best = _regrown(best)
    trials = _by_cost([best, *trials])
    for _ in range(2 if mirrored is None else 0):
        reflection = best.transform.affine @ sagittal_reflection(best.target.atlas)
        start = FieldFit.from_pose(best.target, replace(best.transform, affine=reflection))
        others = [fit for fit in trials if fit.transform.mirrored != best.transform.mirrored]
        trials = _by_cost([*trials, *map(_regrown, _by_cost([_trial(start), *others])[:1])])
        if trials[0] is best:
            break
        best = trials[0]
    return trials


def _regrown(fit: FieldFit) -> FieldFit:
    """Grow it anew from its best region, for as long as that helps much."""
    for _ in range(_MOST_REGROWTHS):
        before, start = fit, fit.regrown()
        fit = fit if start is None else _by_cost([fit, _trial(start)])[0]
        if before.pose_cost - fit.pose_cost < 2 * _temperature(fit.target):
            break
    return fit


def _fits(fit: FieldFit, standard: _Standard) -> bool:
    target = fit.target
    possible = min(len(target.landmarks), target.atlas.presence.sum())
    # The worst of more patches is worse by chance, as the maximum of normal variables is.
    chance = np.sqrt(np.log(max(possible, USUAL_COUNT) / PATCH) / np.log(USUAL_COUNT / PATCH))
    return bool(
        np.count_nonzero(fit.matches >= 0) > standard.share * possible
        and fit.misfit < usual_misfit(target.atlas) + standard.excess
        and fit.worst_patch < fit.misfit + chance * standard.patch
    )


def _temperature(target: Target) -> float:
    """Of the costs of rival fits. Their noise grows with the nuclei, and falls with training."""
    if not is_slender(target.atlas):
        return _COMPACT_TEMPERATURE
    specimens = max(target.atlas.info.specimens, 3)
    return float(np.sqrt(len(target.landmarks)) * (0.8 + 2.5 / np.sqrt(specimens)))


def _best_of(trials: list[FieldFit]) -> FieldFit:
    """The first, with the probabilities of those that disagree with it."""
    temperature, distinct = _temperature(trials[0].target), _distinct(trials)
    direct, mirrored = (
        min([1e300, *(fit.pose_cost for fit in trials if fit.transform.mirrored == hand)])
        for hand in (False, True)
    )
    log_odds = float(np.clip((direct - mirrored) / temperature, -_CERTAIN, _CERTAIN))
    costs = np.nan_to_num([trial.pose_cost for trial in distinct], posinf=1e300)
    rivals = zip(softmax(-costs / temperature)[1:], distinct[1:], strict=True)
    others = tuple((float(chance), trial.matches) for chance, trial in rivals if chance > 1e-3)
    return replace(trials[0], other_poses=others, mirrored_log_odds=log_odds)


def _distinct(trials: list[FieldFit]) -> list[FieldFit]:
    """Those that disagree with all before them."""
    distinct: list[FieldFit] = []
    for trial in trials:
        named = trial.matches >= 0
        agreements = ((trial.matches == other.matches)[named].sum() for other in distinct)
        if all(agreement < _SAME_ANSWER * named.sum() for agreement in agreements):
            distinct.append(trial)
    return distinct
