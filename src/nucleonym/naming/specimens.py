"""Naming the animals of a specimen, from whatever it holds."""

from dataclasses import replace

import numpy as np

from nucleonym import detection, posture
from nucleonym.atlas import BUILTIN_ATLASES, Atlas
from nucleonym.atlas.specimens import name_key
from nucleonym.compiled import in_threads
from nucleonym.errors import InputError, PoorFitError
from nucleonym.left_out import LeftOut, Point, middle_of
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.bodies.selection import Body, Selection
from nucleonym.naming.inputs.found import FoundNuclei
from nucleonym.naming.inputs.given import GivenNuclei
from nucleonym.naming.other_atlases import fitting_builtin, is_builtin
from nucleonym.naming.pose.view import beyond_frame
from nucleonym.naming.pose.windows import body_radius
from nucleonym.naming.registered import in_file, left_out_in_file
from nucleonym.naming.verdict.judgement import Refusal, check_nuclei, judge, poor_fit
from nucleonym.progress import Listener, Progress, ignore, portion, side_by_side
from nucleonym.settings import Settings
from nucleonym.slice_shifts import SliceShifts
from nucleonym.specimen import Specimen

Inputs = FoundNuclei | GivenNuclei

_MOST_REASONS = 3
_SEARCHING = 0.4  # the share of naming that finding the poses takes
# Of the cells that nearly every specimen has, this share or this number may well be lost.
_CONSTANT, _MOST_MISSING, _FEW_MISSING = 0.9, 0.06, 15


def annotate_specimen(
    specimen: Specimen, atlas: Atlas, settings: Settings, *, on_progress: Listener = ignore
) -> Annotation:
    """Name a specimen's masks, or else its table, or else its image, as one animal."""
    given_midline = specimen.midline
    specimen, inputs, shifts = _inputs(specimen, atlas, settings, on_progress)
    rows = np.arange(len(inputs.nuclei))
    on_progress(Progress("Finding the body axes", inputs.shares[0]))
    verdict = judge(replace(inputs.target(rows), midline=specimen.midline))
    if isinstance(verdict, Refusal):
        # Atlases that are being tested refuse many specimens, and nobody reads why.
        other = fitting_builtin(inputs.nuclei, atlas) if is_builtin(atlas) else ""
        raise _refusal(verdict.finding, inputs, other)
    [result] = _named([Body(rows, verdict)], True, specimen, inputs, on_progress)
    return replace(in_file(result, shifts), given_midline=given_midline)


def annotate_animals(
    specimen: Specimen, atlas: Atlas, settings: Settings, *, on_progress: Listener = ignore
) -> list[Annotation]:
    """Name each animal in a specimen, from the top to the bottom, and list what is left out."""
    specimen, inputs, shifts = _inputs(specimen, atlas, settings, on_progress)
    searching = portion(portion(on_progress, *inputs.shares), 0, _SEARCHING)
    selection = Selection(inputs.nuclei, atlas, inputs.target, searching)
    animals = selection.animals()
    parts = selection.left_out(animals)
    if not animals and len(parts) < 2:
        raise _refusal(selection.finding(parts), inputs, fitting_builtin(inputs.nuclei, atlas))
    left_out = [*parts, *inputs.left_out]
    places = [middle_of(inputs.nuclei.centres[animal.rows]) for animal in animals]
    numbers = _numbers(places + [o.centre for o in left_out if o.centre and o.kind == "unresolved"])
    listed = tuple(
        replace(
            left_out_in_file(o, shifts), animal=numbers.get(o.centre), scene=specimen.source.scene
        )
        for o in left_out
    )
    if not animals:
        largest = sorted(listed, key=lambda part: -part.count)[:_MOST_REASONS]
        other = fitting_builtin(inputs.nuclei, atlas)
        raise _refusal(" ".join(map(str, largest)), inputs, other, listed)
    results = [
        in_file(r, shifts) for r in _named(animals, not numbers, specimen, inputs, on_progress)
    ]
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
    specimen, inputs, shifts = _inputs(specimen, atlas, settings, on_progress)
    nuclei, line = inputs.nuclei, midline
    if len(nuclei) < 2:
        raise poor_fit("There are no nuclei along this midline.")
    if midline.shape[1] == 2:
        size, radius = nuclei.voxel_size, body_radius(atlas, nuclei.physical)
        line = posture.with_depth(midline * size[1:], nuclei.physical, radius) / size
    elif shifts is not None:
        line = shifts.points_in_register(midline)
    body = Selection(nuclei, atlas, inputs.target, ignore).along(line)
    if isinstance(body, Refusal):
        raise poor_fit(body.finding)
    alone = specimen.source.animal is None and len(body.rows) > len(nuclei) / 2
    [result] = _named([body], alone, specimen, inputs, on_progress)
    return replace(in_file(result, shifts), given_midline=midline)


def _inputs(
    specimen: Specimen, atlas: Atlas, settings: Settings, on_progress: Listener
) -> tuple[Specimen, Inputs, SliceShifts | None]:
    """Return the specimen with its slices in register, its nuclei there, and any shifts."""
    specimen, shifts = detection.register(detection.interpret(specimen))
    _check_pins(specimen, atlas)
    kind = FoundNuclei if specimen.masks is None and specimen.nuclei is None else GivenNuclei
    inputs = kind(specimen, atlas, settings, on_progress)
    check_nuclei(inputs.nuclei.centres)
    return specimen, inputs, shifts


def _named(
    animals: list[Body], alone: bool, specimen: Specimen, inputs: Inputs, on_progress: Listener
) -> list[Annotation]:
    """Return the result of each accepted body, with its masks and notes."""
    naming, count = portion(portion(on_progress, *inputs.shares), _SEARCHING, 1), len(animals)
    titles = [f"{k + 1} of {count} animals: " * (count > 1) for k in range(count)]
    listeners, finished = side_by_side(naming, titles), []
    results = in_threads(lambda k: inputs.name(*animals[k], listeners[k]), range(count))
    for result in inputs.finish(results, alone, portion(on_progress, inputs.shares[1], 1)):
        if result.masks is not None:
            result = replace(result, beyond_view=beyond_frame(result, result.masks.shape))
        notes = specimen.notes + inputs.notes + result.notes + _missing_notes(result)
        finished.append(replace(result, source=specimen.source, notes=notes))
    return finished


def _missing_notes(result: Annotation) -> tuple[str, ...]:
    """Return a warning if unusually many of the cells that nearly all specimens have are missing.

    The names that were given can be right, and as sure as ever, while those would read as lost.
    """
    atlas, named = result.atlas, np.count_nonzero(result.nuclei.names != "")
    count = sum(atlas.presence[atlas.index(name)] > _CONSTANT for name in result.missing)
    if count <= max(_MOST_MISSING * (named + count), _FEW_MISSING):
        return ()
    return (
        f"No nucleus was found for {count} cells that should be in view. Unless the animal is "
        "known to lack so many, do not count them as lost: blur, dim staining or coarse slices "
        "make nuclei merge.",
    )


def _numbers(places: list[Point]) -> dict[Point | None, int]:
    """Return a number for each place, from 1, by y and then x; none for an animal that is alone."""
    ordered = sorted(places, key=lambda place: place[1:]) if len(places) > 1 else []
    return {place: number for number, place in enumerate(ordered, 1)}


def _refusal(
    finding: str, inputs: Inputs, fitting_atlas: str, left_out: tuple[LeftOut, ...] = ()
) -> PoorFitError:
    """Return the refusal, which points to any built-in atlas that does fit."""
    if fitting_atlas:
        title = BUILTIN_ATLASES[fitting_atlas]
        finding += f" Another atlas does fit: choose {title} (--atlas {fitting_atlas})."
    error = poor_fit(" ".join((finding, *inputs.notes)))  # a flaw of the image may be the cause
    error.left_out, error.fitting_atlas = left_out, fitting_atlas
    return error


def _check_pins(specimen: Specimen, atlas: Atlas) -> None:
    """Refuse a pin that the atlas lacks, by the row that it has in its file."""
    if specimen.nuclei is None or specimen.row_numbers is None:
        return
    known, pinned = {"", *map(name_key, atlas.names)}, specimen.nuclei.pinned
    for row, name in zip(specimen.row_numbers[pinned], specimen.nuclei.names[pinned], strict=True):
        if name_key(name) not in known:
            raise InputError(f'The name "{name}" in row {row} is not in the atlas.')
