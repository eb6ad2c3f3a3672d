"""Active graph matching: the best matching for the model, then the best model for the matching."""

from collections.abc import Iterator
from typing import TypeVar, cast

import numpy as np

from nucleonym.matching import Problem, solve
from nucleonym.naming.costs import build_problem
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.paper_fit import PaperFit
from nucleonym.progress import Iteration

Fit = FieldFit | PaperFit
AnyFit = TypeVar("AnyFit", bound=Fit)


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
