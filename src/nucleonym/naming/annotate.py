"""Naming the nuclei of an image, of masks or of centres."""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import is_flat
from nucleonym.atlas.specimens import name_key
from nucleonym.errors import InputError
from nucleonym.naming import markers
from nucleonym.naming.anatomy import is_slender
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.confidence import decide
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.joint import choose_and_name, hypothesis_target
from nucleonym.naming.local import solve_near_edits
from nucleonym.naming.other_atlases import suggesting_another_atlas
from nucleonym.naming.slender import transform_from_matches
from nucleonym.naming.specimens import annotate_specimen
from nucleonym.naming.steps import run_loop, to_annotation
from nucleonym.naming.target import Target
from nucleonym.naming.trials import best_trial
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.posture.model import as_polyline
from nucleonym.progress import Listener, ignore
from nucleonym.settings import Method, NamingSettings, Settings
from nucleonym.specimen import Specimen

_SETTLED_POSE = 0.98
_CYCLES = 4  # of sampling
_OF_THE_RUN = ("history", "masks", "source", "notes", "left_out", "given_midline")


def annotate_image(
    image: ArrayLike,
    voxel_size: ArrayLike | None = None,
    atlas: Atlas | None = None,
    method: Method = "auto",
    *,
    mirrored: bool | None = None,
    midline: ArrayLike | None = None,
    on_progress: Listener = ignore,
) -> Annotation:
    """Find, outline and name the nuclei of one animal in a z, y, x stack of a nuclear stain.

    A slender animal may be bent, twisted, touch itself, or be there only in part.

    Args:
        image: bright nuclei on a dark ground or the reverse, in any range. NaN is not imaged.
        voxel_size: z, y, x, in any unit. Without it, the proportions are estimated.
        atlas: the built-in L1 atlas by default.
        method: "auto", or the paper's "paper" or "paper-hungarian".
        mirrored: whether it is a mirror image of the atlas's specimens; by default worked out.
        midline: (k, 3) points along the body, head first, in place of finding it. Rough will do.
        on_progress: hears of each step, and cancels by raising.

    Raises:
        InputError: the image cannot be used.
        PoorFitError: the atlas does not fit what is in it.
    """
    specimen = Specimen((detection.as_volume(image, "The image"),))
    return _annotate(specimen, voxel_size, midline, atlas, _settings(method, mirrored), on_progress)


def annotate_hypotheses(
    hypotheses: Nuclei,
    atlas: Atlas | None = None,
    method: Method = "auto",
    *,
    on_progress: Listener = ignore,
) -> Annotation:
    """Choose among the overlapping results of `detection.find_hypotheses`, and name the chosen."""
    target = hypothesis_target(hypotheses, atlas or Atlas.builtin())
    with suggesting_another_atlas(target, on_progress):
        return choose_and_name(target, None, _settings(method), on_progress)


def annotate_labels(
    masks: ArrayLike,
    voxel_size: ArrayLike | None = None,
    atlas: Atlas | None = None,
    method: Method = "auto",
    *,
    pins: Mapping[int, str] | None = None,
    mirrored: bool | None = None,
    midline: ArrayLike | None = None,
    on_progress: Listener = ignore,
) -> Annotation:
    """Name the nuclei in z, y, x masks from any segmenter, keeping their ids.

    `pins` maps ids to names that must be kept. The rest is as in `annotate_image`.
    """
    ids, names = list(pins or ()), [str(name).strip() for name in (pins or {}).values()]
    pinned = Nuclei.at(np.zeros((len(ids), 3)), ids=ids, names=names, pinned=True)
    specimen = Specimen(masks=detection.as_volume(masks, "The masks"), nuclei=pinned)
    return _annotate(specimen, voxel_size, midline, atlas, _settings(method, mirrored), on_progress)


def annotate_points(
    zyx: ArrayLike | Nuclei,
    atlas: Atlas | None = None,
    method: Method = "auto",
    pins: Mapping[int, str] | None = None,
    *,
    voxel_size: ArrayLike | None = None,
    mirrored: bool | None = None,
    midline: ArrayLike | None = None,
    on_progress: Listener = ignore,
) -> Annotation:
    """Name (n, 3) centres, in any pose and scale. The result has their rows, in their order.

    `pins` maps rows, counted from 0, to names that must be kept; "" keeps a row unnamed.
    `Nuclei` keep their ids and pins, and their other names are ignored. The rest is as in
    `annotate_image`.
    """
    nuclei = _with_pins(zyx if isinstance(zyx, Nuclei) else Nuclei.at(zyx), pins or {})
    return _annotate(
        Specimen(nuclei=nuclei),
        voxel_size,
        midline,
        atlas,
        _settings(method, mirrored),
        on_progress,
    )


def solve_again(
    nuclei: Nuclei,
    atlas: Atlas,
    settings: Settings | None = None,
    absent: frozenset[str] = frozenset(),
    *,
    previous: Annotation | None = None,
    unedited: Annotation | None = None,
    on_progress: Listener = ignore,
) -> Annotation:
    """Name corrected nuclei again, starting from the names that they have and keeping the pins.

    The `absent` names are given to no nucleus. This always uses the default method, and says so.
    The `previous` result lends its posture and its view; without it, they follow from the names.
    If its pose was in doubt, as a compact body's always is, the poses compete again, so that a pin
    can settle the hand. Otherwise, if `previous` has these nuclei and is an edit of the solved
    result `unedited`, only what the edit bears on changes.
    """
    unscored = np.isnan(nuclei.scores)
    support = None if unscored.all() else np.where(unscored, 1, detection.probabilities(nuclei))
    settings = settings or Settings()
    target = Target(nuclei, atlas, absent, probabilities=support, marker=settings.naming.marker)
    pinned = {name_key(name) for name in absent.union(nuclei.names[nuclei.pinned])}
    free = [row for row in target.open_rows if name_key(nuclei.names[row]) not in pinned]
    matches = np.where(target.open_names, target.matches_of(free), target.pins)
    named = np.flatnonzero(matches >= 0)
    if is_flat(nuclei.centres[matches[named]]):
        raise InputError("Too few nuclei have names to solve again from.")
    settled = previous and previous.pose_probability > _SETTLED_POSE and is_slender(atlas)
    if previous is None:
        transform = transform_from_matches(atlas, named, nuclei.take(matches[named]))
        start = FieldFit.from_matches(target, transform, matches)
    elif settled:
        start = FieldFit.from_matches(target, previous.transform, matches)
    else:
        start = best_trial(target, settings.naming.mirrored)
    naming = settings.naming.model_copy(update={"method": "auto"})
    used = settings.model_copy(update={"naming": naming})
    if previous and settled and unedited and unedited.settings.naming == naming:
        return solve_near_edits(start, previous, unedited)
    fit, history = run_loop(start, 1, on_progress)
    decided = decide(fit, _CYCLES, previous=matches)
    result = to_annotation(*decided, np.arange(len(nuclei)), used, history)
    if previous is None:
        return result
    kept = (*_OF_THE_RUN, "beyond_view", "mirrored_log_odds") if settled else _OF_THE_RUN
    return replace(result, **{field: getattr(previous, field) for field in kept})


def use_markers(result: Annotation, settings: Settings) -> Annotation:
    """A measured result, named again with the markers of `settings` if there are any."""
    text = markers.without_sets(settings.naming.marker, result.atlas)
    if not text:
        return result
    notes = markers.marker_notes(text, result.nuclei, result.atlas)
    previous = replace(result, settings=settings.with_marker(""), notes=result.notes + notes)
    return solve_again(result.nuclei, result.atlas, settings.with_marker(text), previous=previous)


def _annotate(
    specimen: Specimen,
    voxel_size: ArrayLike | None,
    midline: ArrayLike | None,
    atlas: Atlas | None,
    settings: Settings,
    on_progress: Listener,
) -> Annotation:
    if voxel_size is not None:
        specimen = specimen.replace(voxel_size=as_voxel_size(voxel_size))
    if midline is not None:
        specimen = specimen.replace(midline=as_polyline(midline))
    return annotate_specimen(specimen, atlas or Atlas.builtin(), settings, on_progress=on_progress)


def _settings(method: Method, mirrored: bool | None = None) -> Settings:
    if method not in get_args(Method):
        raise InputError(
            f"The method must be one of {', '.join(get_args(Method))}, not {method!r}."
        )
    return Settings(naming=NamingSettings(method=method, mirrored=mirrored))


def _with_pins(nuclei: Nuclei, pins: Mapping[int, str]) -> Nuclei:
    names, pinned = nuclei.names.copy(), nuclei.pinned.copy()
    for row, name in pins.items():
        if not (isinstance(row, int | np.integer) and 0 <= row < len(nuclei)):
            raise InputError(f"{name!r} is pinned to row {row}, but rows run to {len(nuclei) - 1}.")
        names[row], pinned[row] = str(name).strip(), True
    return nuclei.replace(names=names, pinned=pinned)
