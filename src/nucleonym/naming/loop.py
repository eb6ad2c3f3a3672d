"""Active graph matching: the best matching for the model, then the best model for the matching."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np
from scipy.special import softmax

from nucleonym.matching import Problem, solve
from nucleonym.naming.anatomy import is_slender
from nucleonym.naming.compact import compact_starts
from nucleonym.naming.costs import build_problem
from nucleonym.naming.diagnosis import poor_fit
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.paper_fit import PaperFit
from nucleonym.naming.pose import candidate_transforms
from nucleonym.naming.target import Target
from nucleonym.progress import Iteration
from nucleonym.settings import NamingSettings

Fit = FieldFit | PaperFit
AnyFit = TypeVar("AnyFit", bound=Fit)

_CLEAR_LEAD = 40.0  # in the cost of a soft assignment, by which it beats another beyond doubt
_MOST_TRIALS = 5  # for each midline
_CONVINCING_SHARE, _CONVINCING_MISFIT = 0.96, 0.5  # of nuclei matched
_SAME_ANSWER = 0.8  # share of equal matches
_TEMPERATURE = 10.0  # of the total costs of rival fits; the pseudo-likelihood is overconfident
_CERTAIN = 20.0  # log odds


def first_fit(target: Target, settings: NamingSettings) -> Fit:
    """The method's model, in the pose of the `best_trial`."""
    best = best_trial(target, settings.mirrored)
    if settings.method == "auto":
        return best
    unmatched = np.full(len(best.matches), -1)
    return PaperFit(target, best.transform, unmatched, settings.method == "paper-hungarian", best)


def best_trial(target: Target, mirrored: bool | None) -> FieldFit:
    """The pose that does best in one turn of the default method.

    Further midlines are tried until a trial is convincing. The other trials are kept as rivals.
    """
    if not is_slender(target.atlas):
        return _best_of([next(iterate(fit, 1))[0] for fit in compact_starts(target, mirrored)])
    trials: list[FieldFit] = []
    for candidates in candidate_transforms(target, mirrored):
        candidates.sort(key=lambda candidate: candidate.cost)
        for transform, cost in candidates[:_MOST_TRIALS]:
            if cost <= candidates[0].cost + _CLEAR_LEAD:
                trials.append(next(iterate(FieldFit.from_pose(target, transform), 1))[0])
        trials.sort(key=lambda trial: trial.total_cost)
        if trials and _is_convincing(trials[0]):
            break
    if not trials:
        raise poor_fit("The nuclei do not form a slender body.")
    return _best_of(trials)


def iterate(fit: AnyFit, turns: int) -> Iterator[tuple[AnyFit, Iteration]]:
    """Match and refit in turn, yielding the new model and its energy each time."""
    for turn in range(turns):
        solution = solve(problem_of(fit), start=fit.matches, effort=fit.effort)
        matches = solution.matches.astype(np.int64)
        positions = np.where(matches[:, None] >= 0, fit.target.nuclei.centres[matches], np.nan)
        constant = fit.costs.constant
        fit = cast(AnyFit, fit.refitted(matches, turn))
        yield fit, Iteration(solution.energy + constant, solution.bound + constant, positions)


def problem_of(fit: Fit) -> Problem:
    """The matching problem of the next turn."""
    return build_problem(fit.costs, fit.target, fit.matches)


def _is_convincing(fit: FieldFit) -> bool:
    possible = min(len(fit.target.landmarks), fit.target.atlas.presence.sum())
    share = np.count_nonzero(fit.matches >= 0) / possible
    return bool(share > _CONVINCING_SHARE and fit.misfit < _CONVINCING_MISFIT)


def _best_of(trials: list[FieldFit]) -> FieldFit:
    """The first, with the others as its rivals."""
    straight, mirrored = (
        min([1e300, *(fit.pose_cost for fit in trials if fit.transform.mirrored == hand)])
        for hand in (False, True)
    )
    log_odds = float(np.clip((straight - mirrored) / _TEMPERATURE, -_CERTAIN, _CERTAIN))
    return replace(trials[0], other_poses=_other_poses(trials), mirrored_log_odds=log_odds)


def _other_poses(trials: list[FieldFit]) -> tuple[tuple[float, np.ndarray], ...]:
    """The probability and matches of the trials, best first, that disagree with all before."""
    distinct: list[FieldFit] = []
    for trial in trials:
        named = trial.matches >= 0
        agreements = ((trial.matches == other.matches)[named].sum() for other in distinct)
        if all(agreement < _SAME_ANSWER * named.sum() for agreement in agreements):
            distinct.append(trial)
    costs = np.nan_to_num([trial.pose_cost for trial in distinct], posinf=1e300)
    chances = softmax(-costs / _TEMPERATURE)
    rivals = zip(chances[1:], distinct[1:], strict=True)
    return tuple((float(chance), trial.matches) for chance, trial in rivals if chance > 1e-3)
