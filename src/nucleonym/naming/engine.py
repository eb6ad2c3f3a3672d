"""Naming one body whose pose was accepted: the loop, the sampling and the result."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from nucleonym.naming.annotation import Annotation
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.paper_fit import PaperFit
from nucleonym.naming.loop.turns import History, run_loop
from nucleonym.naming.parameters import LOOP
from nucleonym.naming.pose.view import out_of_view
from nucleonym.naming.sampling.marginals import Marginals, sample
from nucleonym.naming.stage_atlas import StageAtlas
from nucleonym.naming.stages.results import in_whole_atlas
from nucleonym.naming.verdict.confidence import names_of
from nucleonym.naming.verdict.features import feature_notes
from nucleonym.naming.verdict.judgement import Accepted
from nucleonym.naming.verdict.rivals import Doubt, choose_pose
from nucleonym.progress import Listener, Progress, portion
from nucleonym.settings import Method, Settings


class Solution(NamedTuple):
    """The names of one body, before they are put in a table."""

    marginals: Marginals
    matches: np.ndarray
    """(N,) the row of each name, or -1. The paper's methods keep their own."""
    history: History
    doubt: Doubt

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
    (start, doubt), matching = choose_pose(verdict), portion(listener, 0, 0.6)
    if method == "auto":
        fit, history = run_loop(start, LOOP.turns, matching)
        fit = look_again(fit)
    else:
        fit = run_loop(start, LOOP.turns)[0]
        paper = PaperFit(fit.target, fit.transform, start.matches, method == "paper-hungarian", fit)
        paper, history = run_loop(paper, paper.turns, matching)
    listener(Progress("Weighing the alternatives", 0.6))
    marginals = sample(fit)
    listener(Progress("Weighing the alternatives", 1))
    matches = marginals.fit.matches if method == "auto" else paper.matches
    return Solution(marginals, matches, history, doubt)
