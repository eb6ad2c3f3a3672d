"""The files of one worm, written to a staging folder."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from nucleonym import detection
from nucleonym.batch.results.checksums import checksum
from nucleonym.batch.results.files import staged_names
from nucleonym.batch.results.state import SpecimenState
from nucleonym.batch.results.worms import Quality, WormResult
from nucleonym.batch.screens.cells import (
    cell_table,
    read_levels,
    with_kept_levels,
    write_cells,
    write_levels,
)
from nucleonym.batch.screens.jobs import Job
from nucleonym.naming.annotation import Annotation
from nucleonym.progress import Listener, Progress, portion
from nucleonym.review import Review, export, overview_picture
from nucleonym.specimen import Specimen

_PICTURE_WIDTH = 900
_LEAST_RIVAL_CHANCE = 0.05
_LEAST_CHANCE_OF_A_NUCLEUS = 0.6
_EXPORT_SUFFIXES = {"apo": ".names.apo", "vano": ".names.ano", "straight": ".straight.tif"}


class WormToWrite(NamedTuple):
    """A result, whose review has a specimen only if it was made on that."""

    name: str
    review: Review
    fingerprint: str
    """As the result had it stored, which old results did not."""
    is_new: bool


def stage_worm(
    worm: WormToWrite, job: Job, state: SpecimenState, staged: Path, on_progress: Listener
) -> WormResult:
    """Write everything that is not a user's, and return what the summary needs."""
    review, result = worm.review, WormResult(name=worm.name, notes=list(worm.review.notes))
    annotation, specimen = review.annotation, review.specimen
    if not worm.is_new and specimen is not None and specimen.source.unit:
        nuclei = annotation.nuclei.replace(voxel_size=specimen.voxel_size)
        source = annotation.source.replace(unit=specimen.source.unit)
        annotation = replace(annotation, nuclei=nuclei, source=source)
    if not worm.is_new and specimen is not None:
        measuring = portion(on_progress, 0, 0.3)
        nuclei = detection.measure_channels(
            annotation.nuclei, annotation.masks, specimen, on_progress=measuring
        )
        annotation = replace(annotation, nuclei=nuclei)

    kept = read_levels(
        None if worm.is_new else _levels(result, state, job.folder), worm.fingerprint
    )
    if specimen is not None or kept.empty:
        cells = cell_table(annotation)
    else:
        cells = with_kept_levels(annotation, kept)
        result.notes.append(_describe_kept(cells))
    on_progress(Progress("Writing", 0.3))
    write_cells(cells, worm.name, staged / result.cells_file)
    if annotation.masks is not None:
        write_levels(cells, annotation.source.fingerprint, kept, staged / result.levels_file)
    picture = overview_picture(
        annotation, review.image, _PICTURE_WIDTH, reporters=_reporters(specimen)
    )
    picture.save(staged / result.picture_file, quality=70, optimize=True)

    result.notes += _stage_export(worm, job, state, staged) + _stale_exports(worm, job, state)
    project, *tables = (state.is_users(job.folder, name) for name in result.editable_files)
    if worm.is_new or (project and not any(tables)):
        export(review, staged / result.names_file, home=job.folder)
    result.quality = _quality(annotation)
    measured = annotation.nuclei.centres, *annotation.nuclei.features.values()
    result.checksum = checksum(values.tolist() for values in measured)
    result.lacking = sorted({*annotation.missing, *annotation.absent})
    result.unsupported, result.rivals = _unsupported(annotation), _rivals(annotation)
    if worm.is_new and annotation.settings.naming.mirrored is None:
        result.mirrored_log_odds = annotation.mirrored_log_odds
    elif not worm.is_new or job.mirrored is not None:
        earlier = (old.mirrored_log_odds for old in state.worms if old.name == worm.name)
        result.mirrored_log_odds = next(earlier, None)
    return result


def _unsupported(annotation: Annotation) -> list[str]:
    doubtful = zip(annotation.nuclei.names, annotation.confidence, strict=True)
    others, chances = annotation.alternatives, annotation.alternative_probabilities
    return [
        name
        for name, own in doubtful
        if name and own <= 0.5 and own + chances[others == name].sum() < _LEAST_CHANCE_OF_A_NUCLEUS
    ]


def _rivals(annotation: Annotation) -> dict[str, list[str]]:
    names, others = annotation.nuclei.names, annotation.alternatives
    likely = (annotation.alternative_probabilities >= _LEAST_RIVAL_CHANCE) & (others != "")
    rows = np.flatnonzero(likely.any(axis=1) & (names != ""))
    return {names[row]: others[row, likely[row]].tolist() for row in rows}


def _reporters(specimen: Specimen | None) -> dict[str, np.ndarray]:
    if specimen is None:
        return {}
    titles = detection.channel_titles(specimen.channel_names, len(specimen.channels))
    channels = zip(titles, specimen.channels, strict=True)
    return {title: image for title, image in channels if image is not specimen.image}


def _levels(worm: WormResult, state: SpecimenState, folder: Path) -> Path | None:
    """Where its earlier levels are. Version 1 had them only in the table of cells."""
    for name in (worm.levels_file, worm.cells_file):
        if (folder / name).exists() and not state.is_users(folder, name):
            return folder / name
    return None


def _describe_kept(cells: pd.DataFrame) -> str:
    unmeasured = cells.loc[cells["mean"].isna() & (cells["cell"] != ""), "cell"].unique()
    others = (
        f" {', '.join(unmeasured)} will have levels once it is back." if len(unmeasured) else ""
    )
    return f"Its levels were measured earlier, on its own image.{others}"


def _stage_export(worm: WormToWrite, job: Job, state: SpecimenState, staged: Path) -> list[str]:
    """Write the worm for Vaa3D or VANO, unless the user has worked on it there."""
    if job.settings.export == "none":
        return []
    name = worm.name + _EXPORT_SUFFIXES[job.settings.export]
    if worm.review.specimen is None:
        return [f"{name} needs the input, and was not written anew."]
    before = set(staged_names(staged))
    export(worm.review, staged / name)
    exported = [name for name in staged_names(staged) if name not in before]
    edited = [name for name in exported if state.is_users(job.folder, name)]
    if not edited:
        return []
    for name in exported:
        (staged / name).unlink()
    return [f"{edited[0]} was edited, so it was left as it is. The summary does not follow it."]


def _stale_exports(worm: WormToWrite, job: Job, state: SpecimenState) -> list[str]:
    return [
        f"{name} is from an earlier run, and may have other names. Export it again as {kind}."
        for kind, suffix in _EXPORT_SUFFIXES.items()
        if kind != job.settings.export
        and (name := worm.name + suffix) in state.written
        and (job.folder / name).exists()
    ]


def _quality(annotation: Annotation) -> Quality:
    named = annotation.nuclei.names != ""
    wanted = len(annotation.atlas.names) - len({*annotation.absent, *annotation.out_of_view})
    if annotation.atlas.calibration:  # A head or an embryo need not have every name.
        wanted = min(wanted, len(named))
    return Quality(
        nuclei=len(named),
        named=int(named.sum()),
        missing=len(annotation.missing),
        out_of_view=len(annotation.out_of_view),
        pinned=int(annotation.nuclei.pinned.sum()),
        expected_accuracy=round(float(np.nansum(annotation.confidence[named])) / max(wanted, 1), 4),
        misfit=round(float(annotation.misfit), 4),
        mirrored=annotation.mirrored,
        method=annotation.settings.naming.method,
        atlas=annotation.atlas.info.title,
        channel=annotation.source.channel,
        channel_name=annotation.source.channel_name,
    )
