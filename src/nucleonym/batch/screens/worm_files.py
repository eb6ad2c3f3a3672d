"""The exports of one worm, written to a staging folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nucleonym import copies, measurement
from nucleonym.atlas import identity
from nucleonym.batch.gallery import write_crops
from nucleonym.batch.results.checksums import checksum
from nucleonym.batch.results.record import Record
from nucleonym.batch.results.worms import Quality, WormResult
from nucleonym.batch.screens import cells
from nucleonym.batch.screens.evidence import evidence_of
from nucleonym.batch.screens.handedness import SETTLED_LOG_ODDS
from nucleonym.batch.screens.reopening import OpenWorm
from nucleonym.errors import UnfitExportError
from nucleonym.naming.annotation import Annotation
from nucleonym.progress import Listener, Progress
from nucleonym.review import EXPORTERS, PROJECT_SUFFIX, export, exported_files, overview_picture
from nucleonym.review.files.baseline import share_atlas
from nucleonym.specimen import Specimen

_PICTURE_WIDTH = 900
_USUALLY_COMPLETE = 0.95  # the share of an atlas's cells that its specimens have


def stage_worm(
    worm: OpenWorm, record: Record, folder: Path, staged: Path, on_progress: Listener
) -> WormResult | None:
    """Write a worm's exports, except over a user's files, and return its entry in the summary.

    The result is None for a worm that has no part in the summary.
    """
    on_progress(Progress("Writing", 0.0))
    review, annotation, specimen = worm.review, worm.review.annotation, worm.review.specimen
    result = WormResult(name=worm.name, notes=list(review.notes), is_corrected=bool(worm.work))
    result.project = worm.work[0] if worm.is_elsewhere else None
    if all(path.suffix.lower() == PROJECT_SUFFIX for path in worm.work):
        export(review, staged / result.names_file, home=folder)
    if not (annotation.fitted or worm.work):
        return None
    if specimen is not None and specimen.source.unit:  # A voxel size may have been given since.
        nuclei = annotation.nuclei.replace(voxel_size=specimen.voxel_size)
        source = annotation.source.replace(unit=specimen.source.unit)
        annotation = replace(annotation, nuclei=nuclei, source=source)

    kept = cells.read_levels(folder / result.levels_file, review.now.annotation.source.fingerprint)
    if specimen is not None or kept.empty:
        table = cells.cell_table(annotation)
    else:
        table = cells.with_kept_levels(annotation, kept)
        result.notes.append(_describe_kept(table))
    cells.write_cells(table, worm.name, staged / result.cells_file)
    if annotation.masks is not None:
        cells.write_levels(table, annotation.source.fingerprint, kept, staged / result.levels_file)
    reporters = _reporters(specimen)
    picture = overview_picture(annotation, review.image, _PICTURE_WIDTH, reporters=reporters)
    picture.save(staged / result.picture_file, quality=70, optimize=True)
    crops = result.crops_file
    result.has_crops = write_crops(annotation, specimen, folder / crops, staged / crops)
    result.notes += _stage_export(worm, record, folder, staged) + _describe_handedness(annotation)

    share_atlas(annotation.atlas, folder)  # The summary asks it what its names mean.
    result.quality = _quality(annotation)
    result.arrangement = copies.arrangement(annotation.nuclei.physical).tobytes()
    numbers = (each for each in annotation.nuclei.features.values() if each.dtype.kind == "f")
    result.measurements = checksum(np.sort(values).tolist() for values in numbers)
    result.z_reversed = annotation.source.z_reversed
    result.mirrored_prior = annotation.mirrored_prior
    result.has_doubtful_sides = bool(annotation.handedness_note)
    if (given := annotation.settings.naming.mirrored) is not None:
        result.mirrored_log_odds = SETTLED_LOG_ODDS if given else -SETTLED_LOG_ODDS
    elif annotation.fitted:
        result.mirrored_log_odds = annotation.mirrored_log_odds
    return result.model_copy(update=evidence_of(annotation))


def _describe_handedness(annotation: Annotation) -> list[str]:
    taken = "mirrored" if annotation.mirrored else "not mirrored"
    pooled = f"It was taken as {taken}, in the light of its batch." * bool(
        annotation.mirrored_prior
    )
    return list(filter(None, [pooled, annotation.handedness_note]))


def _reporters(specimen: Specimen | None) -> dict[str, np.ndarray]:
    if specimen is None:
        return {}
    titles = measurement.channel_titles(specimen.channel_names, len(specimen.channels))
    channels = zip(titles, specimen.channels, strict=True)
    return {title: image for title, image in channels if image is not specimen.image}


def _describe_kept(table: pd.DataFrame) -> str:
    unmeasured = table.loc[table["mean"].isna() & (table["cell"] != ""), "cell"].unique()
    others = (
        f" {', '.join(unmeasured)} will have levels once it is back." if len(unmeasured) else ""
    )
    return f"Its levels were measured earlier, on its own image.{others}"


def _stage_export(worm: OpenWorm, record: Record, folder: Path, staged: Path) -> list[str]:
    """Write the export that the settings ask for, unless the user has worked on it."""
    notes = []
    for kind, exporter in EXPORTERS.items():
        name = worm.name + exporter.result_suffix
        if kind == record.settings.export:
            files = (path.name for path in exported_files(worm.review, folder / name))
            if edited := [file for file in files if record.is_users(folder, file)]:
                notes.append(
                    f"{edited[0]} was edited, and is kept. The summary does not follow it."
                )
            elif worm.review.specimen is None:
                notes.append(f"{name} needs the input, and was not written anew.")
            else:
                try:
                    export(worm.review, staged / name, subject=record.settings.subject)
                except UnfitExportError as error:
                    notes.append(f"{name} was not written. {error}")
        elif kind != "names" and name in record.written and (folder / name).exists():
            advice = f"Export it again as {kind}."
            notes.append(f"{name} is from an earlier run, and may have other names. {advice}")
    return notes


def _quality(annotation: Annotation) -> Quality:
    named = annotation.nuclei.names != ""
    wanted = len(annotation.atlas.names) - len({*annotation.absent, *annotation.out_of_view})
    if annotation.stage:
        wanted = int(named.sum()) + len(annotation.missing)
    elif annotation.atlas.presence.mean() < _USUALLY_COMPLETE:  # as in a head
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
        mirrored_probability=round(annotation.mirrored_probability, 3),
        method=annotation.settings.naming.method,
        atlas=annotation.atlas.info.title,
        atlas_checksum=identity.checksum(annotation.atlas),
        channel=annotation.source.channel,
        channel_name=annotation.source.channel_name,
        stage_cells=annotation.stage.cells if annotation.stage else None,
        stage_minutes=round(annotation.stage.minutes, 1) if annotation.stage else None,
    )
