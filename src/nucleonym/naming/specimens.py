"""Naming one specimen from whatever it holds."""

from dataclasses import replace

import numpy as np

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.atlas.specimens import name_key
from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.diagnosis import check_distinct
from nucleonym.naming.features import with_colours
from nucleonym.naming.joint import choose_and_name
from nucleonym.naming.other_atlases import suggesting_another_atlas
from nucleonym.naming.steps import decide_or_refuse, fit_atlas, to_annotation
from nucleonym.naming.target import Target
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen


def annotate_specimen(
    specimen: Specimen, atlas: Atlas, settings: Settings, *, on_progress: Listener = ignore
) -> Annotation:
    """Name its masks, or else its table, or else its image."""
    specimen = detection.interpret(specimen)
    _check_pins(specimen, atlas)
    if specimen.masks is not None:
        result = _from_masks(specimen, atlas, settings, on_progress)
    elif specimen.nuclei is not None:
        nuclei = specimen.nuclei
        if specimen.voxel_size is not None:
            nuclei = nuclei.replace(voxel_size=as_voxel_size(specimen.voxel_size))
        nuclei = with_colours(nuclei, specimen, atlas, settings)
        result = _from_centres(nuclei, specimen.midline, atlas, settings, on_progress)
    else:
        result = _from_image(specimen, atlas, settings, on_progress)
    return replace(result, source=specimen.source, notes=specimen.notes + result.notes)


def _from_image(
    specimen: Specimen, atlas: Atlas, settings: Settings, on_progress: Listener
) -> Annotation:
    assert specimen.image is not None
    measuring, searching = portion(on_progress, 0, 0.15), portion(on_progress, 0.15, 0.5)
    evidence = detection.prepare(
        specimen.image, specimen.voxel_size, settings.detection, on_progress=measuring
    )
    detection.check_voxel_size(evidence.apparent_radii, evidence.voxel_size)
    hypotheses = specimen.hypotheses
    if hypotheses is None:
        hypotheses = detection.find_hypotheses(evidence, on_progress=searching)
    hypotheses = with_colours(hypotheses, specimen, atlas, settings)
    choosing = portion(on_progress, 0.5, 0.85)
    named = choose_and_name(hypotheses, evidence, atlas, settings, choosing, specimen.midline)
    outlining = portion(on_progress, 0.85, 1)
    labels, nuclei = detection.segment(evidence, named.nuclei, on_progress=outlining)
    nuclei = with_colours(nuclei, specimen, atlas, settings)
    notes = evidence.notes + named.notes
    return replace(named, nuclei=nuclei, masks=Masks.from_array(labels), notes=notes)


def _from_masks(
    specimen: Specimen, atlas: Atlas, settings: Settings, on_progress: Listener
) -> Annotation:
    assert specimen.masks is not None
    on_progress(Progress("Measuring the masks", 0.0))
    labels, nuclei, specks, notes = detection.nuclei_in_masks(specimen.masks, specimen.voxel_size)
    if specimen.nuclei is not None:
        pins = specimen.nuclei.take(specimen.nuclei.pinned)
        name_of = dict(zip(pins.ids.tolist(), pins.names, strict=True))
        if unknown := name_of.keys() - nuclei.ids.tolist():
            raise InputError(f"The id {unknown.pop()} is pinned, but no mask has it.")
        names = np.array([name_of.get(id, "") for id in nuclei.ids.tolist()], object)
        nuclei = nuclei.replace(names=names, pinned=np.isin(nuclei.ids, pins.ids))
    nuclei = with_colours(nuclei, specimen, atlas, settings)
    specks &= ~nuclei.pinned
    matching = portion(on_progress, 0.3, 1)
    named = _from_centres(nuclei.take(~specks), specimen.midline, atlas, settings, matching)
    named = _with_unnamed(named, nuclei.take(specks))
    return replace(named, masks=Masks.from_array(labels), notes=notes + named.notes)


def _with_unnamed(result: Annotation, unnamed: Nuclei) -> Annotation:
    """The result with more rows, which surely have no name, all in the order of their ids."""
    nuclei = result.nuclei.extended(unnamed)
    order = np.argsort(nuclei.ids)

    def longer(column: np.ndarray, blank: object) -> np.ndarray:
        more = np.full((len(unnamed), *column.shape[1:]), blank, column.dtype)
        return np.concatenate([column, more])[order]

    return replace(
        result,
        nuclei=nuclei.take(order),
        confidence=longer(result.confidence, 1),
        alternatives=longer(result.alternatives, ""),
        alternative_probabilities=longer(result.alternative_probabilities, 0),
    )


def _from_centres(
    nuclei: Nuclei,
    midline: np.ndarray | None,
    atlas: Atlas,
    settings: Settings,
    on_progress: Listener,
) -> Annotation:
    check_distinct(nuclei.centres)
    nuclei = nuclei.replace(names=np.where(nuclei.pinned, nuclei.names, ""))
    target = Target(nuclei, atlas, midline=midline)
    target.matches_of(np.flatnonzero(nuclei.pinned))  # refuse bad pins before the work
    with suggesting_another_atlas(target, on_progress):
        fit, history = fit_atlas(target, settings.naming, portion(on_progress, 0, 0.6))
        on_progress(Progress("Weighing the alternatives", 0.6))
        marginals, matches = decide_or_refuse(fit)
    return to_annotation(marginals, matches, np.arange(len(nuclei)), settings, history)


def _check_pins(specimen: Specimen, atlas: Atlas) -> None:
    """Refuse a pin that the atlas lacks, by the row that it has in its file."""
    if specimen.nuclei is None or specimen.row_numbers is None:
        return
    known, pinned = {"", *map(name_key, atlas.names)}, specimen.nuclei.pinned
    for row, name in zip(specimen.row_numbers[pinned], specimen.nuclei.names[pinned], strict=True):
        if name_key(name) not in known:
            raise InputError(f'The name "{name}" in row {row} is not in the atlas.')
