"""The one path from a file or a specimen to its results. Every interface takes it."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from nucleonym import detection, io, naming
from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import spacing
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.left_out import LeftOut
from nucleonym.naming.annotation import Annotation
from nucleonym.nuclei import as_voxel_size
from nucleonym.posture.model import as_polyline
from nucleonym.progress import Listener, ignore, portion
from nucleonym.settings import ReadingSettings, Settings
from nucleonym.specimen import MICRONS, Specimen


def annotate(
    source: PathLike | Specimen,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    on_progress: Listener = ignore,
) -> list[Annotation]:
    """Name the nuclei of an image, masks, a table of centres or a VANO link.

    Args:
        source: a file, a folder of slices, or a `Specimen`.
        atlas: the built-in L1 atlas by default.
        settings: for reading, detection and naming. The defaults suit most inputs.
        on_progress: hears of each step, and cancels by raising.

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
        numbers = io.stack_scenes(source, settings.reading.scene)
        readings = [settings.reading.model_copy(update={"scene": scene}) for scene in numbers]
    results: list[Annotation] = []
    refusals: dict[int | None, InputError] = {}
    for done, reading in enumerate(readings):
        listener = portion(on_progress, done / len(readings), (done + 1) / len(readings))
        try:
            results += _annotate_scene(load(source, reading), atlas, settings, listener)
        except InputError as error:
            refusals[reading.scene] = error.with_traceback(None) if len(readings) > 1 else error
    if refusals and not results:
        raise next(iter(refusals.values()))
    scenes = tuple(LeftOut("scene", str(error), scene=scene) for scene, error in refusals.items())
    return [replace(result, left_out=result.left_out + scenes) for result in results]


def annotate_along(
    source: PathLike | Specimen,
    midline: ArrayLike,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    animal: int | None = None,
    on_progress: Listener = ignore,
) -> Annotation:
    """Name the one animal that lies along a midline, whatever else is in the image.

    `midline` is a rough polyline, head first: rows of z, y, x, or of y, x alone. `animal` is the
    number that the result is to have. The rest is as in `annotate`, for one scene.
    """
    settings, atlas = settings or Settings(), atlas or Atlas.builtin()
    line, specimen = as_polyline(midline, flat_too=True), load(source, settings.reading)
    specimen = specimen.replace(source=specimen.source.replace(animal=animal))
    named = naming.annotate_animal_along(specimen, line, atlas, settings, on_progress=on_progress)
    return naming.use_markers(_measured(named, specimen), settings)


def same_animal(one: Annotation, other: Annotation) -> bool:
    """Whether two results on one image share most of the nuclei that the smaller has named."""
    named = [result.nuclei.centres[result.nuclei.names != ""] for result in (one, other)]
    fewer, more = sorted((centres * one.nuclei.voxel_size for centres in named), key=len)
    if len(fewer) < 2:
        return one.source.animal == other.source.animal
    return bool(np.median(KDTree(more).query(fewer)[0]) < spacing(more) / 2)


def segment(
    source: PathLike | Specimen,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    on_progress: Listener = ignore,
) -> Annotation:
    """The nuclei of one scene with their masks and levels, and no names: for what no atlas fits.

    The arguments are those of `annotate`. The atlas only lends its spellings to a review.
    """
    settings, atlas = settings or Settings(), atlas or Atlas.builtin()
    specimen = load(source, settings.reading)
    found = naming.segment_specimen(specimen, atlas, settings, on_progress=on_progress)
    return _measured(found, specimen)


def load(source: PathLike | Specimen, reading: ReadingSettings | None = None) -> Specimen:
    """One specimen exactly as `annotate` sees it, for callers that also show or measure it."""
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


def _annotate_scene(
    specimen: Specimen, atlas: Atlas, settings: Settings, listener: Listener
) -> list[Annotation]:
    if specimen.midline is not None:
        line, animal = specimen.midline, specimen.source.animal
        return [
            annotate_along(specimen, line, atlas, settings, animal=animal, on_progress=listener)
        ]
    animals = naming.annotate_animals(specimen, atlas, settings, on_progress=listener)
    return [naming.use_markers(_measured(animal, specimen), settings) for animal in animals]


def _measured(result: Annotation, specimen: Specimen) -> Annotation:
    nuclei, notes = detection.measure_channels(result.nuclei, result.masks, specimen), result.notes
    if specimen.masks is not None and result.masks is not None:
        notes += detection.belonging_notes(nuclei, result.masks, specimen.channels)
    return replace(result, nuclei=nuclei, notes=notes)
