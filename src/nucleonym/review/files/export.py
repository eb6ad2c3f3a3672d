"""Exporting a result in the format that a file name asks for. Every interface calls `export`."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from nucleonym import detection, io
from nucleonym.atlas import cells
from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.review.files.baseline import write_baseline
from nucleonym.review.files.overview import overview_picture
from nucleonym.review.files.straightened import (
    lies_straight,
    straightened,
    straightened_files,
    write_straightened,
)
from nucleonym.review.files.suffixes import (
    LABELS_SUFFIX,
    NAMES_SUFFIX,
    OVERVIEW_SUFFIX,
    STRAIGHT_SUFFIX,
)
from nucleonym.review.model import Review
from nucleonym.review.snapshot import NOTE
from nucleonym.specimen import Source


def export(review: Review, path: PathLike, *, home: PathLike | None = None) -> None:
    """Write a result with its corrections. The same result gives the same bytes.

    `worm.names.csv` comes with `worm.labels.tif`, `worm.ano` is a VANO set, `worm.overview.png` a
    picture, `worm.straight.tif` the straightened image with its masks and table, and any other
    name a table of that format. Tables and VANO sets keep the other rows and columns of the table
    that was named. `home` is the folder where the files will end up, if `path` only stages them.
    """
    path = Path(path)
    if path.name.endswith(NAMES_SUFFIX):
        stem = path.name.removesuffix(NAMES_SUFFIX)
        now = review.now.dropping(review.now.rejected).annotated(history=(), source=review.source)
        path.parent.mkdir(parents=True, exist_ok=True)
        io.write_csv(now.table, path)
        if now.masks is not None:
            calibration = now.nuclei.voxel_size, review.source.unit
            io.write_labels(now.masks, path.with_name(stem + LABELS_SUFFIX), *calibration)
        # Last, or the old names of a table that could not be replaced would pass for typed ones.
        write_baseline(now, path.parent, stem, Path(home or path.parent))
        return
    annotation = review.annotation
    if path.name.endswith(OVERVIEW_SUFFIX):
        with atomic_path(path) as temporary:
            overview_picture(annotation, review.image).save(temporary)
    elif path.name.endswith(STRAIGHT_SUFFIX):
        write_straightened(review, path)
    elif path.suffix.lower() == ".ano":
        _write_vano(review, path)
    else:
        original = _original_table(review.source)
        io.write_nuclei(annotation.nuclei, path, original, _findings(review))


def exported_files(review: Review, path: Path) -> list[Path]:
    """The files that `export` writes, other than hidden ones."""
    if path.name.endswith(NAMES_SUFFIX) and review.now.masks is not None:
        return [path, path.with_name(path.name.removesuffix(NAMES_SUFFIX) + LABELS_SUFFIX)]
    if path.name.endswith(STRAIGHT_SUFFIX):
        return straightened_files(review, path)
    if path.suffix.lower() == ".ano":
        return [path, *(Path(f"{path}{end}") for end in (".ano.txt", ".mask.raw", ".gray.raw"))]
    return [path]


def _write_vano(review: Review, path: Path) -> None:
    """VANO is made for one straight worm. What came from a VANO set goes back in its own frame."""
    annotation, original = review.annotation, _original_table(review.source)
    is_from_vano = original is not None and original.suffix.lower() == ".ano"
    if is_from_vano or not annotation.fitted or lies_straight(annotation):
        channels = list(review.specimen.channels) if review.specimen else []
        nuclei, labels = annotation.nuclei, annotation.labels
    else:
        nuclei, channels, labels = straightened(review)
        nuclei = nuclei.replace(centres=nuclei.centres.clip(0))
    io.write_vano(path, nuclei, np.stack(channels) if channels else None, labels, original)


def _findings(review: Review) -> dict[str, np.ndarray]:
    """The columns that naming and the review add to a table."""
    annotation = review.annotation
    titles = ["confidence", *cells.COLUMNS, *detection.intensity_features(annotation.nuclei)]
    table = annotation.table
    return {title: table[title].to_numpy() for title in titles + [NOTE] * bool(review.now.noted)}


def _original_table(source: Source) -> Path | None:
    """The table or VANO link that was named, if it still holds the same specimen."""
    path = source.path
    if path is not None and path.suffix.lower() in (*io.TABLE_SUFFIXES, ".ano"):
        with suppress(InputError):
            specimen = io.read_specimen(path)
            if specimen.nuclei is not None and specimen.matching(source.fingerprint):
                return path
    return None
