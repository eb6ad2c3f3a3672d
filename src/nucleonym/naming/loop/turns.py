"""Active graph matching: the best matching for the model, then the best model for the matching."""

from typing import TypeVar, cast

import numpy as np

from nucleonym.matching import Problem, solve
from nucleonym.naming.loop.costs import build_problem
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.paper_fit import PaperFit
from nucleonym.naming.stage_atlas import StageAtlas
from nucleonym.progress import Iteration, Listener, Progress, ignore

Fit = TypeVar("Fit", bound=FieldFit | PaperFit)
History = tuple[Iteration, ...]


def run_loop(fit: Fit, turns: int, listener: Listener = ignore) -> tuple[Fit, History]:
    """Match and refit in turn. Return the last model, and the energy of every turn."""
    history: History = ()
    for turn in range(turns):
        solution = solve(problem_of(fit), start=fit.matches, effort=fit.effort)
        matches, constant = solution.matches.astype(np.int64), fit.costs.constant
        positions = np.where(matches[:, None] >= 0, fit.target.nuclei.centres[matches], np.nan)
        if isinstance(atlas := fit.target.atlas, StageAtlas):  # Listeners know only the whole one.
            positions = atlas.in_whole(positions, np.nan)
        history += (Iteration(solution.energy + constant, solution.bound + constant, positions),)
        fit = cast(Fit, fit.refitted(matches))
        listener(Progress("Matching the atlas", (turn + 1) / turns, history[-1]))
    return fit, history


def problem_of(fit: FieldFit | PaperFit) -> Problem:
    """Return the matching problem of the next turn."""
    return build_problem(fit.costs, fit.target, fit.matches)
