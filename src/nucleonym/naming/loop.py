"""Active graph matching: the best matching for the model, then the best model for the matching."""

from collections.abc import Iterator
from typing import TypeVar, cast

import numpy as np

from nucleonym.matching import Problem, solve
from nucleonym.naming.costs import build_problem
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.paper_fit import PaperFit
from nucleonym.naming.pose import find_poses
from nucleonym.naming.target import Target
from nucleonym.progress import Iteration
from nucleonym.settings import Method

Fit = FieldFit | PaperFit
AnyFit = TypeVar("AnyFit", bound=Fit)

_CLEAR_LEAD = 0.03  # share of a pose's cost by which it beats another beyond doubt


def first_fit(target: Target, method: Method) -> Fit:
    """The method's model, laid on the target in the best pose, before any matching.

    Poses nearly as cheap as the cheapest, mirror images included, compete in a trial turn.
    """
    poses = find_poses(target.landmarks, target.atlas)
    close = [
        pose for pose in poses if pose.cost - poses[0].cost <= _CLEAR_LEAD * abs(poses[0].cost)
    ]
    fits = [_in_pose(target, pose.to_atlas, method) for pose in close]
    if len(fits) == 1:
        return fits[0]
    return min(fits, key=lambda fit: next(iterate(fit, 1))[1].energy)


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


def _in_pose(target: Target, to_atlas: np.ndarray, method: Method) -> Fit:
    if method == "auto":
        return FieldFit.from_pose(target, to_atlas)
    unmatched = np.full(len(target.atlas.names), -1)
    return PaperFit(target, to_atlas, unmatched, hungarian=method == "paper-hungarian")
