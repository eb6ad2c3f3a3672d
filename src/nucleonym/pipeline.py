"""The one path from a file or a specimen to its results. Every interface takes it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nucleonym import detection, io, naming
from nucleonym.atlas import Atlas
from nucleonym.files import PathLike
from nucleonym.naming.annotation import Annotation
from nucleonym.nuclei import as_voxel_size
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
        One result for each 3D scene, in the input's own coordinates. Masks are measured in every
        channel.

    Raises:
        InputError: the input cannot be used.
        PoorFitError: the atlas does not fit what is in it.
    """
    settings, atlas = settings or Settings(), atlas or Atlas.builtin()
    readings = [settings.reading]
    if not isinstance(source, Specimen):
        readings = list(_each_scene(Path(source), settings.reading))
    results = []
    for done, reading in enumerate(readings):
        listener = portion(on_progress, done / len(readings), (done + 1) / len(readings))
        specimen = load(source, reading)
        named = naming.annotate_specimen(specimen, atlas, settings, on_progress=listener)
        measured = detection.measure_channels(named.nuclei, named.masks, specimen)
        results.append(naming.use_markers(replace(named, nuclei=measured), settings))
    return results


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
    return replace(found, nuclei=detection.measure_channels(found.nuclei, found.masks, specimen))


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


def _each_scene(path: Path, reading: ReadingSettings) -> Iterator[ReadingSettings]:
    for scene in io.stack_scenes(path) if reading.scene is None else [reading.scene]:
        yield reading.model_copy(update={"scene": scene})
