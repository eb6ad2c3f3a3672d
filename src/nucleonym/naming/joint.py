"""Joint segmentation and naming: the atlas chooses among overlapping hypotheses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.steps import decide_or_refuse, fit_atlas, to_annotation
from nucleonym.naming.target import Target
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, portion
from nucleonym.settings import Settings

LookNear = Callable[[np.ndarray, Nuclei], Nuclei]
"""Gives new hypotheses near (k, 3) places, judged against those that there are."""

_OUTSIDE = 2.5  # spacings from every named nucleus, past which an unnamed one is debris
_WORTH_OFFERING = 0.01  # the least probability of what a second look finds
_SURPRISING = 12.0  # squared Mahalanobis distance past which a name gets a second look


def hypothesis_target(hypotheses: Nuclei, atlas: Atlas) -> Target:
    """Hypotheses with their conflicts and their support in the image."""
    conflicts = detection.conflicts(hypotheses)
    return Target(
        hypotheses,
        atlas,
        conflicts=conflicts,
        probabilities=detection.probabilities(hypotheses),
        likely=detection.thin(hypotheses, pairs=conflicts),
    )


def choose_and_name(
    target: Target, look_near: LookNear | None, settings: Settings, listener: Listener
) -> Annotation:
    """The named hypotheses, then the convincing ones that got no name, numbered from 1."""
    fit, history = fit_atlas(target, settings.naming, portion(listener, 0, 0.6))
    if look_near is not None and isinstance(fit, FieldFit):
        fit = _looked_again(fit, look_near)
    listener(Progress("Weighing the alternatives", 0.6))
    beliefs, matches = decide_or_refuse(fit)
    named = matches[matches >= 0]
    unnamed = np.setdiff1d(detection.thin(fit.target.nuclei, named, fit.target.conflicts), named)
    points = beliefs.fit.points
    in_body = KDTree(points[named]).query(points[unnamed])[0] < _OUTSIDE * target.atlas.spacing
    rows = np.concatenate([named, unnamed[in_body]])
    annotation = to_annotation(beliefs, matches, rows, settings, history)
    return replace(annotation, nuclei=annotation.nuclei.replace(ids=np.arange(1, len(rows) + 1)))


def _looked_again(fit: FieldFit, look_near: LookNear) -> FieldFit:
    """The fit with new hypotheses where the atlas expects a nucleus and has none."""
    target = fit.target
    wanted = fit.expected[(fit.surprises > _SURPRISING) & (fit.visible > 0.5)]
    if not len(wanted):
        return fit
    centres = fit.transform.to_input(wanted)
    found = look_near(centres, target.nuclei)
    hypotheses = target.nuclei.extended(found.take(found.scores > _WORTH_OFFERING))
    return replace(fit, target=hypothesis_target(hypotheses, target.atlas))
