"""Naming one body whose pose was accepted: the loop, the sampling and the result."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from nucleonym.naming.annotation import Annotation
from nucleonym.naming.descent import Descent
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.paper_fit import PaperFit
from nucleonym.naming.loop.turns import History, run_loop, take_turn
from nucleonym.naming.parameters import LOOP
from nucleonym.naming.pose.view import out_of_view
from nucleonym.naming.sampling.marginals import Marginals, sample
from nucleonym.naming.stage_atlas import StageAtlas
from nucleonym.naming.stages.results import in_whole_atlas
from nucleonym.naming.verdict.confidence import names_of
from nucleonym.naming.verdict.features import feature_notes
from nucleonym.naming.verdict.judgement import Accepted
from nucleonym.naming.verdict.rivals import Doubt, choose_pose
from nucleonym.progress import Iteration, Listener, Progress, Step
from nucleonym.settings import Method, Settings

_MATCHING = "Matching the atlas"
_SAMPLING = Progress("Weighing the alternatives", 0.6)


class Solution(NamedTuple):
    """The names of one body, before they are put in a table."""

    marginals: Marginals
    matches: np.ndarray
    """(N,) the row of each name, or -1. The paper's methods keep their own."""
    history: History
    doubt: Doubt
    descent: tuple[Step, ...] = ()

    def annotation(self, rows: np.ndarray, settings: Settings) -> Annotation:
        """Return the result for these rows of the target."""
        fit, doubt = self.marginals.fit, self.doubt
        target, atlas = fit.target, fit.target.atlas
        named = names_of(rows, self.marginals, self.matches, doubt)
        cut_off = out_of_view(*fit.past_cuts, self.matches >= 0)
        result = Annotation(
            replace(target.nuclei.take(rows), names=named.names),
            named.confidence,
            named.alternatives,
            named.alternative_probabilities,
            expected=fit.transform.to_input(fit.expected),
            transform=fit.transform.simplified(atlas.mean[~cut_off], atlas.spacing),
            misfit=fit.misfit,
            atlas=atlas,
            settings=settings,
            absent=target.absent,
            history=self.history,
            descent=self.descent,
            beyond_view=frozenset(compress(atlas.names, cut_off)),
            pose_probability=doubt.probability * doubt.genuine,
            mirrored_log_odds=doubt.mirrored_log_odds,
            mirrored_prior=target.mirrored_prior,
            notes=feature_notes(target),
        )
        return in_whole_atlas(result, atlas) if isinstance(atlas, StageAtlas) else result


def solve(
    verdict: Accepted,
    method: Method,
    listener: Listener,
    look_again: Callable[[FieldFit], FieldFit] = lambda fit: fit,
) -> Solution:
    """Name an accepted body. `look_again` may add hypotheses between the loop and the sampling.

    The paper's methods take the posture and the confidences from the default one.
    """
    descent, history = Descent(listener), list[Iteration]()
    if method == "auto":
        fit, doubt = choose_pose(verdict, descent.add_pose)
        descent.report(Progress(_MATCHING, 0))
        for turn in range(1, LOOP.turns + 1):
            fit, iteration = take_turn(fit)
            history.append(iteration)
            descent.add_fit(
                fit, Progress(_MATCHING, _SAMPLING.fraction * turn / LOOP.turns, iteration)
            )
        listener(_SAMPLING)
        marginals = sample(look_again(fit), lambda sampled: descent.add_fit(sampled, _SAMPLING))
        matches = marginals.fit.matches
    else:
        start, doubt = choose_pose(verdict)
        fit = run_loop(start, LOOP.turns)[0]
        paper = PaperFit(fit.target, fit.transform, start.matches, method == "paper-hungarian", fit)
        for turn in range(1, paper.turns + 1):
            paper, iteration = take_turn(paper)
            history.append(iteration)
            progress = Progress(_MATCHING, _SAMPLING.fraction * turn / paper.turns, iteration)
            descent.add(Step.of_turn(iteration), progress)
        listener(_SAMPLING)
        marginals, matches = sample(fit), paper.matches
    listener(replace(_SAMPLING, fraction=1))
    return Solution(marginals, matches, tuple(history), doubt, descent.steps)
