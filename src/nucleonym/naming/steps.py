"""The steps from a target to an `Annotation`, shared by every kind of input."""

from dataclasses import replace

import numpy as np

from nucleonym.atlas.alignment import transform
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.confidence import Marginals
from nucleonym.naming.diagnosis import check_fit, check_landmarks
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.loop import AnyFit, Fit, first_fit, iterate
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform
from nucleonym.progress import Iteration, Listener, Progress
from nucleonym.settings import NamingSettings, Settings

History = tuple[Iteration, ...]

_CYCLES, _QUICK_CYCLES = 5, 3  # of sampling


def fit_atlas(target: Target, settings: NamingSettings, listener: Listener) -> tuple[Fit, History]:
    """Find the pose and run the loop."""
    check_landmarks(target.landmarks, target.atlas)
    listener(Progress("Finding the body axes", 0.0))
    fit = first_fit(target, settings.method)
    return run_loop(fit, fit.turns, listener)


def run_loop(fit: AnyFit, turns: int, listener: Listener) -> tuple[AnyFit, History]:
    """Iterate, telling the listener of each turn."""
    history: History = ()
    for refitted, iteration in iterate(fit, turns):
        fit, history = refitted, (*history, iteration)
        listener(Progress("Matching the atlas", len(history) / turns, iteration))
    return fit, history


def decide(
    fit: FieldFit, cycles: int = _QUICK_CYCLES, previous: np.ndarray | None = None
) -> tuple[Marginals, np.ndarray]:
    """The sampled marginals, and the matching that they favour."""
    marginals = Marginals(fit, *fit.sampler.marginals(fit.matches, cycles))
    matches = marginals.best_matches(previous)
    return replace(marginals, fit=fit.refitted(matches, 0)), matches


def decide_or_refuse(fit: Fit) -> tuple[Marginals, np.ndarray]:
    """The default method gives no names that it does not believe; the paper's keep their own."""
    if not isinstance(fit, FieldFit):
        field_fit = FieldFit.from_matches(fit.target, fit.matches)
        return replace(decide(field_fit)[0], fit=field_fit), fit.matches
    # A short round mends most chains, so that the second looks for each name in the right place.
    marginals, matches = decide(decide(fit)[0].fit, _CYCLES)
    check_fit(marginals)
    return marginals, matches


def to_annotation(
    marginals: Marginals,
    matches: np.ndarray,
    rows: np.ndarray,
    settings: Settings,
    history: History,
) -> Annotation:
    """The annotation of these rows of the target."""
    fit, target = marginals.fit, marginals.fit.target
    columns = marginals.of_rows(rows, matches)
    to_input = np.diag([*1 / target.nuclei.voxel_size, 1]) @ np.linalg.inv(fit.to_atlas)
    return Annotation(
        nuclei=replace(target.nuclei.take(rows), names=columns["names"]),
        confidence=columns["confidence"],
        alternatives=columns["alternatives"],
        alternative_probabilities=columns["alternative_probabilities"],
        expected=transform(to_input, fit.expected),
        transform=Transform(to_input),
        misfit=fit.misfit,
        atlas=target.atlas,
        settings=settings,
        absent=target.absent,
        history=history,
    )
