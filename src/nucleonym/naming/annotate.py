"""Naming the nuclei of an image, of masks or of centres."""

from collections.abc import Mapping
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import is_flat
from nucleonym.atlas.specimens import name_key
from nucleonym.errors import InputError
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.joint import choose_and_name
from nucleonym.naming.specimens import annotate_specimen
from nucleonym.naming.steps import decide, run_loop, to_annotation
from nucleonym.naming.target import Target
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.progress import Listener, ignore
from nucleonym.settings import Method, NamingSettings, Settings
from nucleonym.specimen import Specimen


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
    specimen = Specimen((detection.as_volume(image, "The image"),))
    return _annotate(specimen, voxel_size, atlas, method, on_progress)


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
    ids, names = list(pins or ()), [str(name).strip() for name in (pins or {}).values()]
    pinned = Nuclei.at(np.zeros((len(ids), 3)), ids=ids, names=names, pinned=True)
    specimen = Specimen(masks=detection.as_volume(masks, "The masks"), nuclei=pinned)
    return _annotate(specimen, voxel_size, atlas, method, on_progress)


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
    nuclei = _with_pins(zyx if isinstance(zyx, Nuclei) else Nuclei.at(zyx), pins or {})
    return _annotate(Specimen(nuclei=nuclei), voxel_size, atlas, method, on_progress)


def solve_again(
    nuclei: Nuclei,
    atlas: Atlas,
    settings: Settings | None = None,
    absent: frozenset[str] = frozenset(),
    *,
    on_progress: Listener = ignore,
) -> Annotation:
    """Name corrected nuclei again, starting from the names that they have and keeping the pins.

    The `absent` names are given to no nucleus. This always uses the default method, and says so.
    """
    unscored = np.isnan(nuclei.scores)
    support = None if unscored.all() else np.where(unscored, 1, detection.probabilities(nuclei))
    target = Target(nuclei, atlas, absent, probabilities=support)
    pinned = {name_key(name) for name in absent.union(nuclei.names[nuclei.pinned])}
    free = [row for row in target.open_rows if name_key(nuclei.names[row]) not in pinned]
    matches = np.where(target.open_names, target.matches_of(free), target.pins)
    if is_flat(target.points[matches[matches >= 0]]):
        raise InputError("Too few nuclei have names to solve again from.")
    start = FieldFit.from_matches(target, matches)
    fit, history = run_loop(start, 1, on_progress)
    rows = np.arange(len(nuclei))
    used = (settings or Settings()).model_copy(update={"naming": NamingSettings()})
    return to_annotation(*decide(fit, previous=matches), rows, used, history)


def _annotate(
    specimen: Specimen,
    voxel_size: ArrayLike | None,
    atlas: Atlas | None,
    method: Method,
    on_progress: Listener,
) -> Annotation:
    if voxel_size is not None:
        specimen = specimen.replace(voxel_size=as_voxel_size(voxel_size))
    atlas = atlas or Atlas.builtin()
    return annotate_specimen(specimen, atlas, _settings(method), on_progress=on_progress)


def _settings(method: Method) -> Settings:
    if method not in get_args(Method):
        raise InputError(
            f"The method must be one of {', '.join(get_args(Method))}, not {method!r}."
        )
    return Settings(naming=NamingSettings(method=method))


def _with_pins(nuclei: Nuclei, pins: Mapping[int, str]) -> Nuclei:
    names, pinned = nuclei.names.copy(), nuclei.pinned.copy()
    for row, name in pins.items():
        if not (isinstance(row, int | np.integer) and 0 <= row < len(nuclei)):
            raise InputError(f"{name!r} is pinned to row {row}, but rows run to {len(nuclei) - 1}.")
        names[row], pinned[row] = str(name).strip(), True
    return nuclei.replace(names=names, pinned=pinned)
