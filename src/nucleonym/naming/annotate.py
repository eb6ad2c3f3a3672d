"""Naming the nuclei of an image, of masks or of centres."""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import is_flat
from nucleonym.atlas.specimens import name_key
from nucleonym.errors import InputError
from nucleonym.naming import markers
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.engine import Solution, solve
from nucleonym.naming.inputs.found import chosen_hypotheses, hypothesis_target
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.stage_fit import fit_class
from nucleonym.naming.loop.turns import run_loop
from nucleonym.naming.near_edits import solve_near_edits
from nucleonym.naming.registered import in_file, in_register
from nucleonym.naming.sampling.marginals import sample_once
from nucleonym.naming.specimens import annotate_specimen
from nucleonym.naming.stages.search import at_named_stage
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform
from nucleonym.naming.verdict.features import best_reading
from nucleonym.naming.verdict.judgement import Refusal, accept, judge, place, poor_fit
from nucleonym.naming.verdict.rivals import Doubt, choose_pose
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.posture.model import as_polyline
from nucleonym.progress import Listener, ignore
from nucleonym.settings import Method, NamingSettings, Settings
from nucleonym.specimen import Specimen

_SETTLED_POSE = 0.98
_FAR_OFF = 40.0  # the squared Mahalanobis distance of a pin that contradicts the pose
_CYCLES = 4  # cycles of sampling
_OF_THE_RUN = (
    "history",
    "descent",
    "masks",
    "source",
    "notes",
    "left_out",
    "given_midline",
    "channels",
)
_OF_THE_POSE = ("beyond_view", "mirrored_log_odds", "pose_probability")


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
        mirrored: whether the animal is a mirror image of the atlas; by default worked out.
        midline: (k, 3) points along the body, head first, in place of finding it. Rough will do.
        on_progress: is called with a `Progress` at each step, and cancels by raising.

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
    verdict = judge(target)
    if isinstance(verdict, Refusal):
        raise poor_fit(verdict.finding)
    return chosen_hypotheses(solve(verdict, method, on_progress), _settings(method))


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

    `pins` maps ids to names that must be kept. The other arguments are as in `annotate_image`.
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

    `pins` maps rows, counted from 0, to names that must be kept; "" keeps a row unnamed. `Nuclei`
    keep their ids and pins, and their other names are ignored. The other arguments are as in
    `annotate_image`.
    """
    nuclei = _with_pins(zyx if isinstance(zyx, Nuclei) else Nuclei.at(zyx), pins or {})
    specimen = Specimen(nuclei=nuclei)
    return _annotate(specimen, voxel_size, midline, atlas, _settings(method, mirrored), on_progress)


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

    The `absent` names are given to no nucleus. This always uses the default method, says so, and
    refuses nothing. The `previous` result supplies the pose; without it, the pose follows from the
    names. A pose that was in doubt is sought again, so that a pin can settle left and right.
    Otherwise, if `previous` is an edit of the solved result `unedited`, only what the edit bears on
    changes.
    """
    if previous is not None and (shifts := previous.slice_shifts) is not None:
        solved = solve_again(
            shifts.nuclei_in_register(nuclei),
            atlas,
            settings,
            absent,
            previous=in_register(replace(previous, masks=None)),
            unedited=unedited and in_register(replace(unedited, masks=None)),
            on_progress=on_progress,
        )
        unmoved = solved.nuclei.replace(centres=nuclei.centres)
        of_the_run = {field: getattr(previous, field) for field in _OF_THE_RUN}
        return replace(in_file(solved, shifts), nuclei=unmoved, **of_the_run)
    settings = settings or Settings()
    naming = settings.naming.model_copy(update={"method": "auto"})
    unscored = np.isnan(nuclei.scores)
    support = None if unscored.all() else np.where(unscored, 1, detection.probabilities(nuclei))
    target = Target(nuclei, atlas, absent, probabilities=support, marker=naming.marker)
    prior = previous.mirrored_prior if previous else 0.0
    target = replace(target, mirrored=naming.mirrored, mirrored_prior=prior)
    start, doubt = _from_names(target, previous), None
    names = start.target.atlas.names
    matches = dict(zip(names, start.matches, strict=True))
    if previous and not _pose_holds(start, previous):
        target = replace(target, feature_order=start.target.feature_order)
        if placed := place(target) or place(target, [previous.transform]):
            start, doubt = choose_pose(accept(*placed))
    elif previous and unedited and unedited.settings.naming == naming:
        return solve_near_edits(start, previous, unedited)
    fit, history = run_loop(start, 2 if doubt else 1, on_progress)
    held = np.array([matches.get(name, -1) for name in fit.target.atlas.names])
    marginals = sample_once(fit, _CYCLES, previous=held)
    solution = Solution(marginals, marginals.fit.matches, history, doubt or Doubt())
    used = settings.model_copy(update={"naming": naming})
    result = replace(solution.annotation(np.arange(len(nuclei)), used), absent=absent)
    if previous is None:
        return result
    kept = _OF_THE_RUN if doubt else _OF_THE_RUN + _OF_THE_POSE
    return replace(result, **{field: getattr(previous, field) for field in kept})


def _from_names(target: Target, previous: Annotation | None) -> FieldFit:
    """Return the fit to the names that the nuclei have, in the `previous` pose if there is one."""
    if target.atlas.development is not None:
        target = at_named_stage(target, previous.stage if previous else None)
    nuclei, atlas = target.nuclei, target.atlas
    pinned = {name_key(name) for name in target.absent.union(nuclei.names[nuclei.pinned])}
    free = [row for row in target.open_rows if name_key(nuclei.names[row]) not in pinned]
    matches = np.where(target.open_names, target.matches_of(free), target.pins)
    named = np.flatnonzero(matches >= 0)
    if is_flat(nuclei.centres[matches[named]]):
        raise InputError("Too few nuclei have names to solve again from.")
    if previous is None:
        transform = Transform.from_names(atlas, named, nuclei.take(matches[named]))
    else:
        transform = previous.transform
    fit = fit_class(target).from_matches(target, transform, matches)
    return replace(fit, target=best_reading(target, fit.transform, fit.displacements))


def _pose_holds(fit: FieldFit, previous: Annotation) -> bool:
    """Return whether a pose was sure by the nuclei or the settings, and the edits leave it so."""
    target, given = fit.target, fit.target.mirrored
    by_itself = expit(target.expectation.asymmetry) > _SETTLED_POSE
    sides_hold = by_itself if given is None else given == previous.mirrored
    surprising = fit.surprises[target.pins >= 0] > _FAR_OFF
    contradicted = surprising.sum() > max(len(surprising) / 2, 2)
    return previous.pose_probability > _SETTLED_POSE and sides_hold and not contradicted


def use_markers(result: Annotation, settings: Settings) -> Annotation:
    """Return a measured result, named again with the markers of `settings` if there are any."""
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
    if method not in (known := get_args(Method)):
        raise InputError(f"The method must be one of {', '.join(known)}, not {method!r}.")
    return Settings(naming=NamingSettings(method=method, mirrored=mirrored))


def _with_pins(nuclei: Nuclei, pins: Mapping[int, str]) -> Nuclei:
    names, pinned = nuclei.names.copy(), nuclei.pinned.copy()
    for row, name in pins.items():
        if not (isinstance(row, int | np.integer) and 0 <= row < len(nuclei)):
            raise InputError(f"{name!r} is pinned to row {row}, but rows run to {len(nuclei) - 1}.")
        names[row], pinned[row] = str(name).strip(), True
    return nuclei.replace(names=names, pinned=pinned)
