"""Bringing the results of one worm up to date."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from nucleonym import io, pipeline, review
from nucleonym.atlas import Atlas
from nucleonym.batch.measurement import LEVELS, measure_nuclei
from nucleonym.batch.results.files import STATE, staged_names, staging
from nucleonym.batch.results.state import Fingerprint, Quality, Worm, checksum, stamp
from nucleonym.batch.screens.jobs import Job
from nucleonym.batch.settings import ScreenSettings
from nucleonym.errors import InputError, describe_failure
from nucleonym.io.guards import reading
from nucleonym.naming.annotation import Annotation
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

_CELL_COLUMNS = [
    *("worm", "cell", "id", "z", "y", "x", "confidence", "pinned"),
    *("voxels", "volume", "volume_unit", "channel", *LEVELS),
]
_PICTURE_WIDTH = 900
# Masks fit an image if at least this share of them is brighter than their surroundings.
_FITTING_SHARE = 0.9


@dataclass(frozen=True)
class _Result:
    specimen: Specimen
    annotation: Annotation
    notes: tuple[str, ...] = ()


def attempt(job: Job, on_progress: Listener = ignore) -> str:
    """Do the job, and return why it failed, or ""."""
    try:
        _update(job, on_progress)
    except Exception as error:
        return describe_failure(error, job.input)
    return ""


def _update(job: Job, on_progress: Listener) -> None:
    on_progress(Progress("Reading", 0.0))
    record = _own_record(job)
    if job.is_done(record):  # It has moved, or a lost worker got this far.
        record.save(job.record_path)
        return
    corrections = job.corrections(record)
    if corrections:
        fingerprint, result = _corrected(job, record)
    else:
        fingerprint, specimen = _read_with_fingerprint(job)
        result = _automatic(job, specimen, portion(on_progress, 0.05, 0.85))

    with staging(job.folder, checksum([job.input])[:16]) as staged:
        (staged / STATE).mkdir()
        cells = _cells(job.name, result, portion(on_progress, 0.85, 0.9))
        on_progress(Progress("Writing", 0.9))
        io.write_csv(cells, staged / record.cells_file)
        picture = review.overview_picture(result.annotation, result.specimen.image, _PICTURE_WIDTH)
        picture.save(staged / record.picture_file, quality=70, optimize=True)
        notes = [*result.notes, *_stage_export(job, record, result, staged)]
        if not corrections:
            _stage_results(job, result, staged)

        # That took a while, in which the user may have saved a correction.
        record = _own_record(job)
        if job.corrections(record) == corrections:
            record.fingerprint, record.corrections = fingerprint, corrections
            record.settings, record.recipe = job.settings, job.recipe
            record.quality, record.notes = _quality(result.annotation), notes
            record.publish(staged, job.folder, job.record_path)
            return
    _update(job, on_progress)


def _own_record(job: Job) -> Worm:
    if str(job.input) != str(job.input).encode(errors="ignore").decode():
        raise InputError("Its path is not valid UTF-8. Rename it.")
    record = job.record()
    if job.is_taken(record):
        raise InputError(f"Another run gave the name {job.name} to {record.input}. Run again.")
    return job.claimed(record)


def _read(source: Path, settings: ScreenSettings) -> Specimen:
    return pipeline.load(source, settings.reading)


def _read_with_fingerprint(job: Job) -> tuple[Fingerprint, Specimen]:
    with reading(job.input):
        before = stamp(io.input_files(job.input))
        specimen = _read(job.input, job.settings)  # First, since it refuses a huge file at once.
        fingerprint = Fingerprint.of(io.input_files(job.input))
        if fingerprint.stamp != before:
            raise InputError("It changed while it was being read. Run again once it is whole.")
    return fingerprint, specimen


_load_atlas = lru_cache(maxsize=1)(Atlas.load)  # Its file is named after its content.


def _automatic(job: Job, specimen: Specimen, on_progress: Listener) -> _Result:
    atlas = Atlas.builtin() if job.atlas is None else _load_atlas(job.atlas)
    settings = Settings(**{stage: getattr(job.settings, stage) for stage in Settings.stages()})
    [annotation] = pipeline.annotate(specimen, atlas, settings, on_progress=on_progress)
    return _Result(specimen, annotation, annotation.notes)


def _corrected(job: Job, record: Worm) -> tuple[Fingerprint, _Result]:
    """The user's version of the worm, and the input that it is a correction of."""
    table = job.folder / record.names_file
    opened = review.open_results(table, image=False)
    annotation, notes = opened.annotation, opened.notes
    project = table.with_name(job.name + review.PROJECT_SUFFIX)
    both = project.exists() and record.is_users(job.folder, table.name)
    if both and table.stat().st_mtime > project.stat().st_mtime:
        notes.append(f"{table.name} was changed later, but {project.name} is what counts.")

    specimen = Specimen(source=opened.source)
    if record.fingerprint is None or job.has_same_input(record):
        specimen = _read(job.input, job.settings)
    elif not job.input.exists():
        notes.append("Its input is gone, so it was not measured.")
    else:
        changed = _read(job.input, job.settings)
        if _masks_fit(annotation, changed.image):
            specimen = changed
            notes.append("Its input has changed. The corrected masks still fit, and were measured.")
        else:
            notes.append(
                "Its input has changed. The corrections were kept, and nothing was taken from the "
                f"new input. To name that, move {' and '.join(job.corrections(record))} away."
            )
    if specimen.voxel_size is not None:
        nuclei = annotation.nuclei.replace(voxel_size=specimen.voxel_size)
        annotation = replace(annotation, nuclei=nuclei)
    fingerprint = record.fingerprint or Fingerprint.of(io.input_files(job.input))
    return fingerprint, _Result(specimen, annotation, tuple(notes))


def _masks_fit(annotation: Annotation, image: np.ndarray | None) -> bool:
    if image is None or annotation.labels is None or image.shape != annotation.labels.shape:
        return False
    contrast = measure_nuclei(annotation.nuclei, annotation.labels, [image])["corrected_mean"]
    return bool((contrast.dropna() > 0).mean() >= _FITTING_SHARE)


def _cells(stem: str, result: _Result, on_progress: Listener) -> pd.DataFrame:
    """The worm's rows of the tidy table: one per named nucleus and channel."""
    annotation, specimen, unit = result.annotation, result.specimen, result.specimen.source.unit
    nuclei = annotation.nuclei.take(annotation.nuclei.names != "")
    cells = annotation.table.rename(columns={"name": "cell"}).assign(worm=stem)
    cells = cells[cells["cell"] != ""].round({"z": 3, "y": 3, "x": 3, "confidence": 4})
    if annotation.labels is not None:
        channels = specimen.channels, specimen.channel_names
        measured = measure_nuclei(nuclei, annotation.labels, *channels, on_progress=on_progress)
        cells = cells.merge(measured, on="id")
        cells["volume"] = cells["voxels"] * (nuclei.voxel_size.prod() if unit else 1.0)
        cells["volume_unit"] = "um3" if unit else "voxels"
    return cells.reindex(columns=_CELL_COLUMNS)


def _quality(annotation: Annotation) -> Quality:
    named = annotation.nuclei.names != ""
    wanted = len(annotation.atlas.names) - len(annotation.absent)
    return Quality(
        nuclei=len(named),
        named=int(named.sum()),
        missing=len(annotation.missing),
        pinned=int(annotation.nuclei.pinned.sum()),
        expected_accuracy=round(float(np.nansum(annotation.confidence[named])) / max(wanted, 1), 4),
        misfit=round(float(annotation.misfit), 4),
        mirrored=annotation.mirrored,
        method=annotation.settings.naming.method,
        atlas=annotation.atlas.info.title,
    )


def _stage_results(job: Job, result: _Result, staged: Path) -> None:
    path = staged / (job.name + review.NAMES_SUFFIX)
    review.export(review.Review(result.annotation), path, home=job.folder)


def _stage_export(job: Job, record: Worm, result: _Result, staged: Path) -> list[str]:
    """Write the worm for Vaa3D or VANO, unless the user has worked on it there."""
    if suffix := {"apo": ".names.apo", "vano": ".names.ano"}.get(job.settings.export):
        exporting = review.Review(result.annotation, result.specimen)
        review.export(exporting, staged / (job.name + suffix))
    exported = [name for name in staged_names(staged) if not name.startswith(STATE)]
    edited = [name for name in exported if record.is_users(job.folder, name)]
    if not edited:
        return []
    for name in exported:
        (staged / name).unlink()
    return [f"{edited[0]} was edited, so it was left as it is. The summary does not follow it."]
