"""Naming the nuclei of an image, of masks or of centres."""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import is_flat
from nucleonym.errors import InputError
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.diagnosis import check_distinct
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.joint import choose_and_name
from nucleonym.naming.pipeline import decide, decide_or_refuse, fit_atlas, run_loop, to_annotation
from nucleonym.naming.settings import Method, NamingSettings
from nucleonym.naming.target import Target
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.progress import Listener, Progress, ignore, portion


def annotate_image(
    image: ArrayLike,
    voxel_size: ArrayLike | None = None,
    atlas: Atlas | None = None,
    method: Method = "auto",
    *,
    on_progress: Listener = ignore,
) -> Annotation:
    """Find, outline and name the nuclei in a z, y, x stack of a nuclear stain.

    Args:
        image: bright nuclei on a dark ground, in any intensity range.
        voxel_size: z, y, x, in any unit. Without it, the proportions are estimated.
        atlas: the built-in L1 atlas by default.
        method: "auto", or the paper's "paper" or "paper-hungarian".
        on_progress: hears of each step, and cancels by raising.

    Raises:
        InputError: the image cannot be used.
        PoorFitError: the atlas does not fit what is in it.
    """
    settings = _settings(method)
    evidence = detection.prepare(image, voxel_size, on_progress=portion(on_progress, 0, 0.15))
    hypotheses = detection.find_hypotheses(evidence, on_progress=portion(on_progress, 0.15, 0.5))
    naming = portion(on_progress, 0.5, 0.85)
    named = choose_and_name(hypotheses, evidence, atlas or Atlas.builtin(), settings, naming)
    outlining = portion(on_progress, 0.85, 1)
    labels, nuclei = detection.segment(evidence, named.nuclei, on_progress=outlining)
    return replace(named, nuclei=nuclei, labels=labels)


def annotate_hypotheses(
    hypotheses: Nuclei,
    atlas: Atlas | None = None,
    method: Method = "auto",
    *,
    on_progress: Listener = ignore,
) -> Annotation:
    """Choose among the overlapping results of `detection.find_hypotheses`, and name the chosen."""
    settings = _settings(method)
    return choose_and_name(hypotheses, None, atlas or Atlas.builtin(), settings, on_progress)


def annotate_labels(
    masks: ArrayLike,
    voxel_size: ArrayLike | None = None,
    atlas: Atlas | None = None,
    method: Method = "auto",
    *,
    pins: Mapping[int, str] | None = None,
    on_progress: Listener = ignore,
) -> Annotation:
    """Name the nuclei in z, y, x masks from any segmenter, keeping their ids.

    `pins` maps ids to names that must be kept. The rest is as in `annotate_image`.
    """
    on_progress(Progress("Measuring the masks", 0.0))
    labels, nuclei = detection.measure_masks(masks, voxel_size)
    row_of = {mask_id: row for row, mask_id in enumerate(nuclei.ids.tolist())}
    if unknown := set(pins or ()) - set(row_of):
        raise InputError(f"The id {unknown.pop()} is pinned, but no mask has it.")
    by_row = {row_of[mask_id]: name for mask_id, name in (pins or {}).items()}
    naming = portion(on_progress, 0.3, 1)
    return replace(
        annotate_points(nuclei, atlas, method, by_row, on_progress=naming), labels=labels
    )


def annotate_points(
    zyx: ArrayLike | Nuclei,
    atlas: Atlas | None = None,
    method: Method = "auto",
    pins: Mapping[int, str] | None = None,
    *,
    voxel_size: ArrayLike | None = None,
    on_progress: Listener = ignore,
) -> Annotation:
    """Name (n, 3) centres, in any pose and scale. The result has their rows, in their order.

    `pins` maps rows, counted from 0, to names that must be kept; "" keeps a row unnamed.
    `Nuclei` keep their ids and pins, and their other names are ignored. The rest is as in
    `annotate_image`.
    """
    settings = _settings(method)
    nuclei = _with_pins(zyx if isinstance(zyx, Nuclei) else Nuclei.at(zyx), pins or {})
    if voxel_size is not None:
        nuclei = nuclei.replace(voxel_size=as_voxel_size(voxel_size))
    check_distinct(nuclei.centres)
    target = Target(nuclei, atlas or Atlas.builtin())
    target.matches_of(np.flatnonzero(nuclei.pinned))  # refuse bad pins before the work
    fit, history = fit_atlas(target, settings, portion(on_progress, 0, 0.6))
    on_progress(Progress("Weighing the alternatives", 0.6))
    return to_annotation(*decide_or_refuse(fit), np.arange(len(nuclei)), settings, history)


def solve_again(
    nuclei: Nuclei,
    atlas: Atlas,
    settings: NamingSettings | None = None,
    absent: frozenset[str] = frozenset(),
    *,
    on_progress: Listener = ignore,
) -> Annotation:
    """Name corrected nuclei again, starting from the names that they have and keeping the pins.

    The `absent` names are given to no nucleus. This always uses the default method's model.
    """
    unscored = np.isnan(nuclei.scores)
    support = None if unscored.all() else np.where(unscored, 1, detection.probabilities(nuclei))
    target = Target(nuclei, atlas, absent, probabilities=support)
    pinned = {name.casefold() for name in absent.union(nuclei.names[nuclei.pinned])}
    free = [row for row in target.open_rows if nuclei.names[row].casefold() not in pinned]
    matches = np.where(target.open_names, target.matches_of(free), target.pins)
    if is_flat(target.points[matches[matches >= 0]]):
        raise InputError("Too few nuclei have names to solve again from.")
    start = FieldFit.from_matches(target, matches)
    fit, history = run_loop(start, 1, on_progress)
    rows = np.arange(len(nuclei))
    return to_annotation(
        *decide(fit, previous=matches), rows, settings or NamingSettings(), history
    )


def _settings(method: Method) -> NamingSettings:
    if method not in get_args(Method):
        raise InputError(
            f"The method must be one of {', '.join(get_args(Method))}, not {method!r}."
        )
    return NamingSettings(method=method)


def _with_pins(nuclei: Nuclei, pins: Mapping[int, str]) -> Nuclei:
    names, pinned = np.where(nuclei.pinned, nuclei.names, ""), nuclei.pinned.copy()
    for row, name in pins.items():
        if not (isinstance(row, int | np.integer) and 0 <= row < len(nuclei)):
            raise InputError(f"{name!r} is pinned to row {row}, but rows run to {len(nuclei) - 1}.")
        names[row], pinned[row] = str(name).strip(), True
    return nuclei.replace(names=names, pinned=pinned)
