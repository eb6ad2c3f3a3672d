"""Naming the animals of a specimen, from whatever it holds."""

from dataclasses import replace

import numpy as np

from nucleonym import detection, posture
from nucleonym.atlas import Atlas
from nucleonym.atlas.specimens import name_key
from nucleonym.errors import InputError, PoorFitError
from nucleonym.left_out import LeftOut, Point, middle_of
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.candidates import FoundNuclei, GivenNuclei
from nucleonym.naming.diagnosis import check_count, missing_notes, poor_fit
from nucleonym.naming.joining import Animal
from nucleonym.naming.other_atlases import suggesting_another_atlas
from nucleonym.naming.parting import Parting
from nucleonym.naming.view import beyond_frame
from nucleonym.progress import Listener, ignore, portion
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

Candidates = FoundNuclei | GivenNuclei

_MOST_REASONS = 3


def annotate_specimen(
    specimen: Specimen, atlas: Atlas, settings: Settings, *, on_progress: Listener = ignore
) -> Annotation:
    """Name its masks, or else its table, or else its image, as one animal."""
    specimen, candidates = _candidates(specimen, atlas, settings, on_progress)
    rows, naming = np.arange(len(candidates.nuclei)), portion(on_progress, *candidates.shares)
    with suggesting_another_atlas(candidates.target, naming):
        animal = Animal(rows, candidates.name(rows, specimen.midline, naming))
    [result] = _finished([animal], True, specimen, candidates, on_progress)
    return replace(result, given_midline=specimen.midline)


def annotate_animals(
    specimen: Specimen, atlas: Atlas, settings: Settings, *, on_progress: Listener = ignore
) -> list[Annotation]:
    """Name each animal in it, from the top to the bottom, and list what is left out."""
    specimen, candidates = _candidates(specimen, atlas, settings, on_progress)
    naming = portion(on_progress, *candidates.shares)
    parting = Parting(candidates.nuclei, atlas, candidates.name, naming)
    with suggesting_another_atlas(candidates.target, naming):
        parting.find_all()
    left_out = [*parting.left_out(), *candidates.left_out]
    places = [middle_of(candidates.nuclei.centres[rows]) for rows, _ in parting.animals]
    numbers = _numbers(
        [*places, *(o.centre for o in left_out if o.centre and o.kind == "unresolved")]
    )
    listed = tuple(
        replace(o, animal=numbers.get(o.centre), scene=specimen.source.scene) for o in left_out
    )
    if not parting.animals:
        raise _nothing_named(listed)
    results = _finished(parting.animals, not numbers, specimen, candidates, on_progress)
    numbered = (
        replace(result, source=result.source.replace(animal=numbers.get(place)), left_out=listed)
        for place, result in zip(places, results, strict=True)
    )
    return sorted(numbered, key=lambda result: result.source.animal or 0)


def annotate_animal_along(
    specimen: Specimen,
    midline: np.ndarray,
    atlas: Atlas,
    settings: Settings,
    *,
    on_progress: Listener = ignore,
) -> Annotation:
    """Name the animal along a (k, 3) or (k, 2) midline. `specimen.source.animal` is its number."""
    specimen, candidates = _candidates(specimen, atlas, settings, on_progress)
    nuclei, naming = candidates.nuclei, portion(on_progress, *candidates.shares)
    parting, line = Parting(nuclei, atlas, candidates.name, naming), midline
    if len(nuclei) < 2:
        raise poor_fit("There are no nuclei along this midline.")
    if midline.shape[1] == 2:
        size = nuclei.voxel_size
        line = posture.with_depth(midline * size[1:], nuclei.physical, parting.radius) / size
    parting.follow(line)
    alone = specimen.source.animal is None and len(parting.animals[0].rows) > len(nuclei) / 2
    [result] = _finished(parting.animals, alone, specimen, candidates, on_progress)
    return replace(result, given_midline=midline)


def _candidates(
    specimen: Specimen, atlas: Atlas, settings: Settings, on_progress: Listener
) -> tuple[Specimen, Candidates]:
    specimen = detection.interpret(specimen)
    _check_pins(specimen, atlas)
    kind = FoundNuclei if specimen.masks is None and specimen.nuclei is None else GivenNuclei
    candidates = kind(specimen, atlas, settings, on_progress)
    check_count(len(candidates.nuclei))
    return specimen, candidates


def _finished(
    animals: list[Animal],
    alone: bool,
    specimen: Specimen,
    candidates: Candidates,
    on_progress: Listener,
) -> list[Annotation]:
    notes = specimen.notes + candidates.notes
    results = candidates.finish(animals, alone, portion(on_progress, candidates.shares[1], 1))
    return [
        replace(result, source=specimen.source, notes=notes + result.notes + missing_notes(result))
        for result in map(_in_frame, results)
    ]


def _in_frame(result: Annotation) -> Annotation:
    if result.masks is None:
        return result
    return replace(result, beyond_view=beyond_frame(result, result.masks.shape))


def _numbers(places: list[Point]) -> dict[Point | None, int]:
    """From 1, by y and then x; none for an animal that is alone."""
    ordered = sorted(places, key=lambda place: place[1:]) if len(places) > 1 else []
    return {place: number for number, place in enumerate(ordered, 1)}


def _nothing_named(left_out: tuple[LeftOut, ...]) -> PoorFitError:
    largest = sorted(left_out, key=lambda part: -part.count)[:_MOST_REASONS]
    error = poor_fit(" ".join(map(str, largest)) or "The nuclei are scattered, and form no body.")
    error.left_out = left_out
    return error


def _check_pins(specimen: Specimen, atlas: Atlas) -> None:
    """Refuse a pin that the atlas lacks, by the row that it has in its file."""
    if specimen.nuclei is None or specimen.row_numbers is None:
        return
    known, pinned = {"", *map(name_key, atlas.names)}, specimen.nuclei.pinned
    for row, name in zip(specimen.row_numbers[pinned], specimen.nuclei.names[pinned], strict=True):
        if name_key(name) not in known:
            raise InputError(f'The name "{name}" in row {row} is not in the atlas.')
