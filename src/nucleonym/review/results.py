"""Results as files that any program reads, and those files as a review again.

Beside `stem.names.csv` and `stem.labels.tif` lies a hidden record of what was written: a project
whose atlas is kept once for the whole folder. What differs from the record is a user's correction.
"""

import hashlib
from pathlib import Path

from nucleonym import io
from nucleonym.files import PathLike, atomic_path, reading_archive
from nucleonym.io.guards import naming_file
from nucleonym.naming.annotation import Annotation
from nucleonym.review import from_tables, shape_edits
from nucleonym.review.image_link import with_image
from nucleonym.review.model import Review
from nucleonym.review.parts import ATLAS, from_parts, to_parts
from nucleonym.review.project import load_project, read_parts, write_parts
from nucleonym.review.snapshot import Snapshot
from nucleonym.review.suffixes import LABELS_SUFFIX, NAMES_SUFFIX, PROJECT_SUFFIX

_RECORDS = ".review"
_ATLAS_NAME = "atlas name"


def export_results(
    result: Annotation | Snapshot,
    folder: PathLike,
    stem: str,
    image_path: PathLike | None = None,
    *,
    channel: int | None = None,
    scene: int | None = None,
    unit: str = "",
    relative_to: PathLike | None = None,
) -> list[Path]:
    """Write the table, any masks and the record, and return their paths.

    `relative_to` is the folder where these will end up, if `folder` only stages them; the shared
    atlas goes there at once. The same result gives the same bytes.
    """
    folder, home = Path(folder), Path(relative_to or folder)
    now = result if isinstance(result, Snapshot) else Snapshot.of(result)
    now = now.dropping(now.rejected).annotated(history=())
    review = Review(now, None, image_path, channel=channel, scene=scene, unit=unit, title=stem)
    parts = to_parts(review, home)
    atlas = parts.pop(ATLAS)
    shared = home / _RECORDS / f"{hashlib.sha256(atlas).hexdigest()[:16]}.atlas"
    table, record = folder / f"{stem}{NAMES_SUFFIX}", _record_path(folder, stem)
    for path in (shared, record):
        path.parent.mkdir(parents=True, exist_ok=True)
    if not shared.exists():
        with atomic_path(shared) as temporary:
            temporary.write_bytes(atlas)
    io.write_csv(now.table, table)
    written = [table]
    if now.masks is not None:
        written.append(folder / f"{stem}{LABELS_SUFFIX}")
        io.write_labels(now.masks.to_array(), written[-1], now.nuclei.voxel_size, unit)
    write_parts(parts | {_ATLAS_NAME: shared.name.encode()}, record)
    return [*written, record]


def open_results(path: PathLike, *, image: bool = True) -> Review:
    """Open a project or a `stem.names.csv`, and its image if that is wanted and can be found.

    A project of the same stem holds the corrections to a table, and opens in its place. Changes
    made to the table or the masks in other programs are taken in as corrections.
    """
    path = Path(path).absolute()
    if path.suffix.lower() == PROJECT_SUFFIX:
        return load_project(path, image=image)
    named_by_us = path.name.lower().endswith(NAMES_SUFFIX)
    stem = path.name[: -len(NAMES_SUFFIX)] if named_by_us else path.stem
    project = path.with_name(stem + PROJECT_SUFFIX)
    if project.exists():
        return load_project(project, image=image)
    review = _from_files(path, stem)
    review.path = project
    return with_image(review) if image else review


def _from_files(path: Path, stem: str) -> Review:
    table, labels = io.read_table(path), path.with_name(stem + LABELS_SUFFIX)
    recorded = _recorded(path.parent, stem)
    if recorded is None or not table.has_ids:
        atlas = recorded.now.annotation.atlas if recorded else None
        masks = io.read_specimen(labels, labels=True) if labels.exists() and table.has_ids else None
        now = from_tables.read_afresh(table, masks, atlas)
        return Review(now, unit=masks.unit if masks else "", title=stem)
    now = recorded.now
    if now.masks is not None and labels.exists():
        with naming_file(labels):
            now = shape_edits.take_labels(now, io.read_masks(labels))
    now = from_tables.take_changes(now, table, written=recorded.now)
    recorded.title = stem
    return recorded.holding(now)


def _recorded(folder: Path, stem: str) -> Review | None:
    record = _record_path(folder, stem)
    if not record.exists():
        return None
    with reading_archive(record, "project"):
        parts = read_parts(record)
        shared = record.with_name(parts[_ATLAS_NAME].decode())
    with reading_archive(shared, "project"):
        parts[ATLAS] = shared.read_bytes()
    with reading_archive(record, "project"):
        return from_parts(parts, folder)


def _record_path(folder: Path, stem: str) -> Path:
    return folder / _RECORDS / f"{stem}.zip"
