"""The steps from a target to an `Annotation`, shared by every kind of input."""

from dataclasses import replace

import numpy as np

from nucleonym.naming.anatomy import is_slender
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.confidence import Marginals, decide
from nucleonym.naming.diagnosis import check_fit, check_landmarks
from nucleonym.naming.features import check_features, feature_notes
from nucleonym.naming.field_fit import USUAL_COUNT, FieldFit
from nucleonym.naming.loop import AnyFit, Fit, iterate
from nucleonym.naming.target import Target
from nucleonym.naming.trials import first_fit
from nucleonym.naming.view import SURELY_IN_VIEW
from nucleonym.progress import Iteration, Listener, Progress, ignore
from nucleonym.settings import NamingSettings, Settings

History = tuple[Iteration, ...]

_FEWEST_CYCLES, _MOST_CYCLES, _CYCLES_PER_DOUBT = 3, 10, 250  # of sampling
_MOST_ROUNDS, _CONVERGED = 4, 0.02  # in the total cost, for each nucleus
_STRAIGHT = 0.6  # spacings from an affine map, within which a result needs no posture


def fit_atlas(target: Target, settings: NamingSettings, listener: Listener) -> tuple[Fit, History]:
    """Find the pose and run the loop."""
    check_landmarks(target.landmarks, target.atlas)
    listener(Progress("Finding the body axes", 0.0))
    fit = first_fit(target, settings)
    return run_loop(fit, fit.turns, listener)


def run_loop(fit: AnyFit, turns: int, listener: Listener) -> tuple[AnyFit, History]:
    """Iterate, telling the listener of each turn."""
    history: History = ()
    for refitted, iteration in iterate(fit, turns):
        fit, history = refitted, (*history, iteration)
        listener(Progress("Matching the atlas", len(history) / turns, iteration))
    return fit, history


def decide_or_refuse(fit: Fit) -> tuple[Marginals, np.ndarray]:
    """Every method is refused where the default one is unsure; the paper's keep their own names."""
    field_fit = fit
    if not isinstance(field_fit, FieldFit):
        field_fit = run_loop(field_fit.start, FieldFit.turns, ignore)[0]
    check_features(field_fit)
    marginals, matches = sample(field_fit)
    check_fit(marginals)
    return marginals, matches if isinstance(fit, FieldFit) else fit.matches


def sample(fit: FieldFit) -> tuple[Marginals, np.ndarray]:
    """A short round mends most chains, so that the second looks for each name in the right place.

    The larger the share of names in doubt, the longer the second takes to mix. It is repeated
    while the fit still improves much.
    """
    marginals, count = decide(fit)[0], len(fit.target.landmarks)
    for _ in range(_MOST_ROUNDS if is_slender(fit.target.atlas) else 1):
        cycles = np.clip(_CYCLES_PER_DOUBT * marginals.doubt / count, _FEWEST_CYCLES, _MOST_CYCLES)
        before = marginals.fit
        marginals, matches = decide(before, round(cycles))
        if before.total_cost - marginals.fit.total_cost < _CONVERGED * max(count, USUAL_COUNT):
            break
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
    atlas, in_view = target.atlas, (fit.visible > SURELY_IN_VIEW) | (matches >= 0)
    out_of_view = {atlas.names[name] for name in np.flatnonzero(~in_view)}
    return Annotation(
        nuclei=replace(target.nuclei.take(rows), names=columns["names"]),
        confidence=columns["confidence"],
        alternatives=columns["alternatives"],
        alternative_probabilities=columns["alternative_probabilities"],
        expected=fit.transform.to_input(fit.expected),
        transform=fit.transform.simplified(atlas.mean[in_view], _STRAIGHT * atlas.spacing),
        misfit=fit.misfit,
        atlas=atlas,
        settings=settings,
        absent=target.absent,
        history=history,
        beyond_view=frozenset(out_of_view),
        pose_probability=fit.pose_probability,
        mirrored_log_odds=fit.mirrored_log_odds,
        notes=feature_notes(target),
    )
