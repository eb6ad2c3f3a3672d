"""Active graph matching: the best matching for the model, then the best model for the matching."""

from typing import TypeVar, cast

import numpy as np

from nucleonym.matching import Problem, solve
from nucleonym.naming.loop.costs import build_problem
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.paper_fit import PaperFit
from nucleonym.naming.stage_atlas import StageAtlas
from nucleonym.naming.target import Target
from nucleonym.progress import Iteration, Listener, Progress, ignore

Fit = TypeVar("Fit", bound=FieldFit | PaperFit)
History = tuple[Iteration, ...]


def run_loop(fit: Fit, turns: int, listener: Listener = ignore) -> tuple[Fit, History]:
    """Match and refit in turn. Return the last model, and the energy of every turn."""
    history: History = ()
    for turn in range(turns):
        fit, iteration = take_turn(fit)
        history += (iteration,)
        listener(Progress("Matching the atlas", (turn + 1) / turns, iteration))
    return fit, history


def take_turn(fit: Fit) -> tuple[Fit, Iteration]:
    """Return the model after matching and refitting once, and the record of that turn."""
    solution = solve(problem_of(fit), start=fit.matches, effort=fit.effort)
    matches, constant = solution.matches.astype(np.int64), fit.costs.constant
    positions = positions_of(fit.target, matches)
    iteration = Iteration(solution.energy + constant, solution.bound + constant, positions)
    return cast(Fit, fit.refitted(matches)), iteration


def positions_of(target: Target, matches: np.ndarray) -> np.ndarray:
    """Return the centre that (N,) matches give each name of the whole atlas, or NaN."""
    positions = np.where(matches[:, None] >= 0, target.nuclei.centres[matches], np.nan)
    atlas = target.atlas
    return atlas.in_whole(positions, np.nan) if isinstance(atlas, StageAtlas) else positions


def problem_of(fit: FieldFit | PaperFit) -> Problem:
    """Return the matching problem of the next turn."""
    return build_problem(fit.costs, fit.target, fit.matches)
