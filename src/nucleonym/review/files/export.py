"""The formats that a result is exported in: one table, which every interface reads.

The command's options read it at start-up, so the slow imports wait until a writer runs.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nucleonym import io, measurement
from nucleonym.errors import InputError, UnfitExportError
from nucleonym.files import PathLike, atomic_path, check_replaceable
from nucleonym.io.nwb.names import NWB_SUFFIX
from nucleonym.review.files.suffixes import (
    COMMON_KEY_SUFFIX,
    COMMON_LABELS_SUFFIX,
    LABELS_SUFFIX,
    NAMES_SUFFIX,
    OVERVIEW_SUFFIX,
    ROIS_SUFFIX,
)
from nucleonym.settings import SubjectSettings

if TYPE_CHECKING:
    from nucleonym.review.model import Review
    from nucleonym.specimen import Source

_STRAIGHT = ".straight.tif"


class Options(NamedTuple):
    """What `export` passes on to a format's writer."""

    home: Path
    subject: SubjectSettings


@dataclass(frozen=True)
class Exporter:
    """One format of `export`."""

    title: str
    suffix: str
    """The ending by which a file name asks for this format."""
    write: Callable[[Review, Path, Options], None]
    suffixes: Callable[[Review], list[str]] | None = None
    """A function that lists the endings of the visible files written, if not only `suffix`."""

    @property
    def result_suffix(self) -> str:
        """The ending after a worm's name in a results folder, which no input is likely to have."""
        return self.suffix if self.suffix.count(".") > 1 else ".names" + self.suffix


def export(
    review: Review,
    path: PathLike,
    *,
    home: PathLike | None = None,
    subject: SubjectSettings | None = None,
) -> None:
    """Write a result with its corrections.

    The ending of `path` chooses among the `EXPORTERS`, and any other gives a table of that format.
    Tables and VANO sets keep the other rows and columns of the table that was named. `home` is the
    folder where the files will end up, if `path` only stages them. `subject` is what an NWB file
    says of the animal.
    """
    path = Path(path)
    exporter = _exporter_of(path)
    options = Options(Path(home or path.parent), subject or SubjectSettings())
    (exporter.write if exporter else _write_table)(review, path, options)


def exported_files(review: Review, path: Path) -> list[Path]:
    """Return the files that `export` writes, other than hidden ones."""
    if (exporter := _exporter_of(path)) is None or exporter.suffixes is None:
        return [path]
    stem = path.name[: -len(exporter.suffix)]
    ends = exporter.suffixes(review)
    return [path if end == exporter.suffix else path.with_name(stem + end) for end in ends]


def _exporter_of(path: Path) -> Exporter | None:
    """Return the exporter that a file name asks for, in any letter case."""
    return next((e for e in EXPORTERS.values() if path.name.lower().endswith(e.suffix)), None)


def _write_names(review: Review, path: Path, options: Options) -> None:
    from nucleonym.review.files.baseline import write_baseline

    stem = path.name[: -len(NAMES_SUFFIX)]
    now = review.now.dropping(review.now.rejected).annotated(
        history=(), descent=(), source=review.source
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    io.write_csv(now.table, path)
    if now.masks is not None:
        calibration = now.nuclei.voxel_size, review.source.unit
        io.write_labels(now.masks, path.with_name(stem + LABELS_SUFFIX), *calibration)
    # The baseline comes last, or the old names of a table that could not be replaced would pass for
    # typed ones.
    write_baseline(now, path.parent, stem, options.home)


def _write_overview(review: Review, path: Path, _: Options) -> None:
    from nucleonym.review.files.overview import overview_picture

    with atomic_path(path) as temporary:
        overview_picture(review.annotation, review.image).save(temporary)


def _write_straight(review: Review, path: Path, _: Options) -> None:
    from nucleonym.review.straightened import straightened

    if review.image_problem:
        raise InputError(f"There is no image to straighten. {review.image_problem}")
    nuclei, channels, labels = straightened(review)
    calibration, stem = (nuclei.voxel_size, review.source.unit), path.name[: -len(_STRAIGHT)]
    table = review.annotation.table.assign(**dict(zip("zyx", nuclei.centres.T, strict=True)))
    path.parent.mkdir(parents=True, exist_ok=True)
    io.write_csv(table, path.with_name(f"{stem}.straight.csv"))
    if labels is not None:
        io.write_labels(labels, path.with_name(f"{stem}.straight{LABELS_SUFFIX}"), *calibration)
    if review.specimen and channels:
        io.write_image(channels, path, *calibration, review.specimen.channel_names)


def _write_vano(review: Review, path: Path, _: Options) -> None:
    """Write a VANO set, straightened if need be, since VANO is made for one straight worm.

    A result that came from a VANO set goes back in its own frame.
    """
    import numpy as np

    from nucleonym.review.straightened import lies_straight, straightened

    annotation, original = review.annotation, _original_file(review.source)
    is_from_vano = original is not None and original.suffix.lower() == ".ano"
    if is_from_vano or not annotation.fitted or lies_straight(annotation):
        channels = list(review.specimen.channels) if review.specimen else []
        nuclei, labels = annotation.nuclei, annotation.labels
    else:
        nuclei, channels, labels = straightened(review)
        nuclei = nuclei.replace(centres=nuclei.centres.clip(0))
    source = original if is_from_vano else _original_table(review.source)
    io.write_vano(path, nuclei, np.stack(channels) if channels else None, labels, source)


def _write_table(review: Review, path: Path, _: Options) -> None:
    from nucleonym.atlas import cells
    from nucleonym.review.snapshot import NOTE

    annotation, table = review.annotation, review.annotation.table
    facts = cells.cell_columns([], among=annotation.atlas.names)
    titles = ["confidence", *facts, *measurement.intensity_features(annotation.nuclei)]
    added = {title: table[title].to_numpy() for title in titles + [NOTE] * bool(review.now.noted)}
    io.write_nuclei(annotation.nuclei, path, _original_table(review.source), added)


def _write_rois(review: Review, path: Path, _: Options) -> None:
    from nucleonym.io.imagej_rois import write_rois

    annotation, specimen = review.annotation, review.specimen
    if annotation.masks is None and review.source.channel is None:
        table = _original_table(review.source)
        if (table and table.layout.is_in_microns) or annotation.nuclei.centres.min() < -0.5:
            raise UnfitExportError(
                "The table's centres do not count voxels, so ImageJ could not lay them on a stack."
            )
    path.parent.mkdir(parents=True, exist_ok=True)
    is_plain = len(specimen.channels if specimen else annotation.channels) < 2
    write_rois(annotation.nuclei, annotation.masks, path, is_plain=is_plain)


def _write_nwb(review: Review, path: Path, options: Options) -> None:
    from nucleonym.io.nwb.writing import write_nwb
    from nucleonym.review.files.nwb_export import nwb_result, with_species_of_atlas

    # An NWB input may hold recordings and much else that an export does not.
    check_replaceable([path], lambda _: "", inputs=filter(None, [review.source.path]))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_nwb(nwb_result(review), with_species_of_atlas(options.subject, review.annotation), path)


def _write_common_labels(review: Review, path: Path, _: Options) -> None:
    from nucleonym.review.files.common_labels import common_labels

    masks, key = common_labels(review.annotation)
    path.parent.mkdir(parents=True, exist_ok=True)
    io.write_csv(key, path.with_name(path.name[: -len(COMMON_LABELS_SUFFIX)] + COMMON_KEY_SUFFIX))
    if masks is not None:
        io.write_labels(masks, path, review.now.nuclei.voxel_size, review.source.unit)


def _original_table(source: Source) -> io.Table | None:
    path = _original_file(source)
    return None if path is None else io.read_table(path, columns=source.columns)


def _original_file(source: Source) -> Path | None:
    """Return the table or VANO link that was named, if it still holds the same specimen."""
    path = source.path
    if path is not None and path.suffix.lower() in (*io.TABLE_SUFFIXES, ".ano"):
        with suppress(InputError):
            specimen = io.read_specimen(path, columns=source.columns)
            if specimen.nuclei is not None and specimen.matching(source.fingerprint):
                return path
    return None


EXPORTERS = {
    "names": Exporter(
        "Table and masks",
        NAMES_SUFFIX,
        _write_names,
        lambda review: [NAMES_SUFFIX] + [LABELS_SUFFIX] * (review.now.masks is not None),
    ),
    "straight": Exporter(
        "Straightened image, masks and table",
        _STRAIGHT,
        _write_straight,
        lambda review: [
            *[_STRAIGHT] * (review.image is not None),
            *[f".straight{LABELS_SUFFIX}"] * (review.now.masks is not None),
            ".straight.csv",
        ],
    ),
    "vano": Exporter(
        "VANO",
        ".ano",
        _write_vano,
        lambda _: [".ano", ".ano.ano.txt", ".ano.mask.raw", ".ano.gray.raw"],
    ),
    "apo": Exporter("Vaa3D point cloud", ".apo", _write_table),
    "xlsx": Exporter("Excel table", ".xlsx", _write_table),
    "imagej": Exporter("ImageJ ROI set", ROIS_SUFFIX, _write_rois),
    "nwb": Exporter("NWB", NWB_SUFFIX, _write_nwb),
    "common-labels": Exporter(
        "Masks numbered by cell, with their key",
        COMMON_LABELS_SUFFIX,
        _write_common_labels,
        lambda review: (
            [COMMON_LABELS_SUFFIX] * (review.now.masks is not None) + [COMMON_KEY_SUFFIX]
        ),
    ),
    "overview": Exporter("Overview picture", OVERVIEW_SUFFIX, _write_overview),
}
"""The formats, under the names that `--export` takes."""
