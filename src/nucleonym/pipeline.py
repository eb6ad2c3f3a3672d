"""The one path from a file or a specimen to its results. Every interface takes it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from nucleonym import detection, io, measurement, naming
from nucleonym.animal_numbers import KnownAnimal, recognise, stable_numbers
from nucleonym.atlas import Atlas
from nucleonym.compiled import in_threads
from nucleonym.errors import InputError, PoorFitError
from nucleonym.left_out import LeftOut
from nucleonym.naming.annotation import Annotation
from nucleonym.nuclei import as_voxel_size
from nucleonym.posture.model import as_polyline
from nucleonym.progress import Listener, ignore, portion
from nucleonym.settings import ReadingSettings, Settings
from nucleonym.specimen import MICRONS, Specimen

_MIDLINE_UNUSED = "The midline that you gave no longer fits this animal, and was not used."


@dataclass(frozen=True, eq=False)
class SceneResult:
    """The outcome of naming one scene. Interfaces show it, and decide nothing."""

    animals: tuple[Annotation, ...]
    """The animals that were named, in the order of their numbers."""
    left_out: tuple[LeftOut, ...]
    """The groups of nuclei that got no names. Each animal's result has the same list."""
    known: tuple[KnownAnimal, ...]
    """Every animal that the scene has or once had: the `earlier` of its next run."""
    refusal: PoorFitError | None = None
    """The error that explains why no animal was named, if none was."""
    unnamed: Annotation | None = None
    """The nuclei without names after a refusal, unless an earlier run had named some."""

    @property
    def results(self) -> tuple[Annotation, ...]:
        """The results to show or write: the animals, or else the nuclei without names, or none."""
        return self.animals if self.unnamed is None else (self.unnamed,)


def annotate(
    source: io.Files | Specimen,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    on_progress: Listener = ignore,
) -> list[Annotation]:
    """Name the nuclei of an image, masks, a table of centres or a VANO link.

    Args:
        source: a file, a folder of slices, or a `Specimen`. Separate files of one specimen are a
            list, or else {"DAPI": one, "GFP": other, "masks": third} if their names do not tell.
        atlas: the built-in L1 atlas by default.
        settings: the options of every stage. The defaults suit most inputs.
        on_progress: is called with a `Progress` at each step, and cancels by raising.

    Returns:
        One result for each animal of each 3D scene, in the input's own coordinates. Masks are
        measured in every channel. What got no names is listed in `left_out` of every result.

    Raises:
        InputError: the input cannot be used.
        PoorFitError: the atlas fits nothing in it.
    """
    settings, atlas = settings or Settings(), atlas or Atlas.builtin()
    readings = [settings.reading]
    if not isinstance(source, Specimen):
        source = io.file_set(source, separate=settings.reading.separate or settings.reading.labels)
        timed = settings.reading.time is not None
        numbers = [settings.reading.scene]
        if not (timed and source.path.is_dir()):  # Reading a folder finds its one recording.
            numbers = io.stack_scenes(source.path, settings.reading.scene, timed=timed)
        readings = [settings.reading.model_copy(update={"scene": scene}) for scene in numbers]
    results: list[Annotation] = []
    refusals: dict[int | None, InputError] = {}
    for done, reading in enumerate(readings):
        listener = portion(on_progress, done / len(readings), (done + 1) / len(readings))
        try:
            results += _named_animals(load(source, reading), atlas, settings, listener)
        except InputError as error:
            refusals[reading.scene] = error.with_traceback(None) if len(readings) > 1 else error
    if refusals and not results:
        raise next(iter(refusals.values()))
    scenes = tuple(LeftOut("scene", str(error), scene=scene) for scene, error in refusals.items())
    return [replace(result, left_out=result.left_out + scenes) for result in results]


def annotate_scene(
    source: io.Files | Specimen,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    earlier: Sequence[KnownAnimal] = (),
    on_progress: Listener = ignore,
) -> SceneResult:
    """Name the animals of one scene. A poor fit is part of the result, and is not raised.

    An animal among `earlier` keeps its number, and any midline that a user gave it. A new animal
    gets a number that none of them had. The other arguments are those of `annotate`.
    """
    settings, atlas = settings or Settings(), atlas or Atlas.builtin()
    specimen, given = load(source, settings.reading), []
    with_midlines = [known for known in earlier if known.given_midline is not None]
    for known in with_midlines:
        with suppress(PoorFitError):
            line = np.asarray(known.given_midline)
            along = annotate_along(specimen, line, atlas, settings, on_progress=on_progress)
            if KnownAnimal.of(along).likeness(known):  # In other data, it may be another animal.
                given.append(along)
    try:
        found = _named_animals(specimen, atlas, settings, on_progress)
        left_out = found[0].left_out
    except PoorFitError as refusal:
        if not given:
            return _refused(specimen, atlas, settings, refusal, earlier, on_progress)
        found, left_out = [], refusal.left_out
    others = [
        _noting_unused_midline(each, with_midlines)
        for each in found
        if not any(same_animal(each, along) for along in given)
    ]
    return _numbered(specimen, [*given, *others], _beside(given, left_out), earlier)


def annotate_one_more(
    source: io.Files | Specimen,
    midline: ArrayLike,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    earlier: Sequence[KnownAnimal] = (),
    left_out: Sequence[LeftOut] = (),
    on_progress: Listener = ignore,
) -> SceneResult:
    """Name only the animal along a midline, in a scene that has had a run.

    It takes the number of whichever of `earlier` it lies on. `left_out` is that run's list.
    The other arguments are those of `annotate_along`. A poor fit is raised.
    """
    specimen = load(source, settings.reading if settings else None)
    along = annotate_along(specimen, midline, atlas, settings, on_progress=on_progress)
    return _numbered(specimen, [along], _beside([along], left_out), earlier)


def annotate_along(
    source: io.Files | Specimen,
    midline: ArrayLike,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    animal: int | None = None,
    on_progress: Listener = ignore,
) -> Annotation:
    """Name the one animal that lies along a midline, whatever else is in the image.

    `midline` is a rough polyline, head first: rows of z, y, x, or of y, x alone. `animal` is the
    number that the result is to have. The other arguments are as in `annotate`, for one scene.
    """
    settings, atlas = settings or Settings(), atlas or Atlas.builtin()
    line, specimen = as_polyline(midline, flat_too=True), load(source, settings.reading)
    specimen = specimen.replace(source=specimen.source.replace(animal=animal))
    settings = settings.for_scan(specimen.source.z_reversed)
    named = naming.annotate_animal_along(specimen, line, atlas, settings, on_progress=on_progress)
    return naming.use_markers(_measured(named, specimen), named.settings)


def same_animal(one: Annotation, other: Annotation) -> bool:
    """Return whether two results are of one animal, even in a shifted or cropped copy."""
    # Nuclei without names may be those of a whole image, which each of its animals lies in.
    is_nameless = any(np.count_nonzero(each.nuclei.names != "") < 2 for each in (one, other))
    if is_nameless and one.source.animal != other.source.animal:
        return False
    return KnownAnimal.of(one).likeness(KnownAnimal.of(other)) > 0


def segment(
    source: io.Files | Specimen,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    on_progress: Listener = ignore,
) -> Annotation:
    """Return the nuclei of one scene with their masks and levels, but without names.

    Use it for a specimen that no atlas fits. The arguments are those of `annotate`. The atlas only
    supplies the names that can be given in a review.
    """
    settings, atlas = settings or Settings(), atlas or Atlas.builtin()
    specimen = load(source, settings.reading)
    settings = settings.for_scan(specimen.source.z_reversed)
    found = naming.segment_specimen(specimen, atlas, settings, on_progress=on_progress)
    return _measured(found, specimen)


def load(source: io.Files | Specimen, reading: ReadingSettings | None = None) -> Specimen:
    """Return a specimen exactly as `annotate` sees it, for callers that show or measure it."""
    reading = reading or ReadingSettings()
    if not isinstance(source, Specimen):
        return detection.interpret(io.read_specimen(source, **reading.model_dump()))
    specimen = source
    if reading.channel is not None and reading.channel != specimen.source.channel:
        specimen = specimen.with_channel(reading.channel)
    if reading.voxel_size is not None:
        calibrated = specimen.source.replace(unit=MICRONS)
        specimen = specimen.replace(voxel_size=as_voxel_size(reading.voxel_size), source=calibrated)
    if reading.labels and specimen.masks is None and specimen.image is not None:
        unstained = specimen.source.replace(channel=None, channel_name="", fingerprint="")
        specimen = specimen.replace(
            channels=(), channel_names=(), masks=specimen.image, source=unstained
        )
    return detection.interpret(specimen)


def _named_animals(
    specimen: Specimen, atlas: Atlas, settings: Settings, listener: Listener
) -> list[Annotation]:
    if specimen.midline is not None:
        line, animal = specimen.midline, specimen.source.animal
        return [
            annotate_along(specimen, line, atlas, settings, animal=animal, on_progress=listener)
        ]
    settings = settings.for_scan(specimen.source.z_reversed)
    try:
        animals = naming.annotate_animals(specimen, atlas, settings, on_progress=listener)
    except InputError as error:
        if causes := detection.interleaving_notes(specimen):
            kind = PoorFitError if isinstance(error, PoorFitError) else InputError
            raise kind(*causes) from error
        raise
    measured = in_threads(partial(_measured, specimen=specimen), animals)
    return [naming.use_markers(animal, animal.settings) for animal in measured]


def _refused(
    specimen: Specimen,
    atlas: Atlas,
    settings: Settings,
    refusal: PoorFitError,
    earlier: Sequence[KnownAnimal],
    listener: Listener,
) -> SceneResult:
    """Return the result of a scene in which no animal could be named.

    It holds the unnamed nuclei, unless they would replace the names of an earlier run.
    """
    scene = _numbered(specimen, [], refusal.left_out, earlier)
    scene = replace(scene, refusal=refusal.with_traceback(None))
    if not any(known.was_named for known in earlier):
        with suppress(InputError):  # There may be no nuclei to show either.
            unnamed = segment(specimen, atlas, settings, on_progress=listener)
            return replace(scene, unnamed=replace(unnamed, left_out=scene.left_out))
    return scene


def _noting_unused_midline(result: Annotation, with_midlines: Sequence[KnownAnimal]) -> Annotation:
    had_one = any(KnownAnimal.of(result).likeness(known) for known in with_midlines)
    return replace(result, notes=(*result.notes, _MIDLINE_UNUSED)) if had_one else result


def _numbered(
    specimen: Specimen,
    animals: Sequence[Annotation],
    left_out: Sequence[LeftOut],
    earlier: Sequence[KnownAnimal],
) -> SceneResult:
    """Return the scene with each animal, named or unresolved, under its lasting number."""
    found = [*map(KnownAnimal.of, animals)]
    found += KnownAnimal.unresolved(left_out, specimen.source.fingerprint)
    pairs = recognise(found, earlier)
    numbers = stable_numbers(found, earlier, pairs)
    of_unresolved = iter(numbers[len(animals) :])
    listed = tuple(
        o if o.animal is None else replace(o, animal=next(of_unresolved)) for o in left_out
    )
    results = (
        replace(result, source=result.source.replace(animal=number), left_out=listed)
        for result, number in zip(animals, numbers, strict=False)
    )
    known = dict(enumerate(earlier))
    for new, (animal, number) in enumerate(zip(found, numbers, strict=True)):
        if animal.was_named or new not in pairs:  # A point says less than the earlier nuclei.
            known[pairs.get(new, len(known))] = replace(animal, number=number)
    in_order = sorted(results, key=lambda result: result.source.animal or 0)
    return SceneResult(
        tuple(in_order), listed, tuple({k.number: k for k in known.values()}.values())
    )


def _beside(animals: Sequence[Annotation], left_out: Sequence[LeftOut]) -> list[LeftOut]:
    """Return the left-out groups that lie within none of these animals."""

    def lies_within(part: LeftOut, result: Annotation) -> bool:
        z, y, x = result.posture.from_input(np.array(part.centre))
        return bool(np.hypot(z, y) < result.posture.radii.max() and 0 < x < result.posture.length)

    return [o for o in left_out if not (o.centre and any(lies_within(o, a) for a in animals))]


def _measured(result: Annotation, specimen: Specimen) -> Annotation:
    photometer = measurement.Photometer(specimen.channels, result.slice_shifts)
    nuclei, channels = measurement.measure_channels(
        result.nuclei, result.masks, specimen, photometer=photometer
    )
    notes = result.notes + measurement.channel_notes(nuclei, channels)
    notes += detection.unit_notes(nuclei, specimen.source.unit)
    if result.slice_shifts is None:  # Slices that swing to and fro also look like two channels.
        notes += detection.interleaving_notes(specimen)
    if specimen.masks is not None and result.masks is not None:
        notes += detection.alignment_notes(nuclei, result.masks, specimen.channels)
    return replace(result, nuclei=nuclei, channels=channels, notes=notes)
