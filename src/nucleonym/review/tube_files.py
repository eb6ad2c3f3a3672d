"""Saving tubes, without replacing corrections or files that came from elsewhere.

A hidden record beside the files holds their checksums, and says which hold corrections.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash

from nucleonym import files, io
from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path, file_digest
from nucleonym.tubes import Tubes


def save_tubes(
    tubes: Tubes, path: PathLike, unit: str = "", *, source: Path | None = None
) -> tuple[Path, Path]:
    """Write the masks to `path`, or the points beside it, and the table as CSV. Returns both.

    `unit` is that of the voxel size, and `source` the file that was linked. Raises `InputError`
    if either file may not be replaced.
    """
    result, table = tube_paths(path, points=not tubes.has_masks)
    corrects = _corrected_stack(tubes)
    check_replaceable(result, table, corrects=corrects, inputs=filter(None, [source]))
    # The table goes first, since it is the one that a spreadsheet may have locked.
    _write(table, corrects, lambda: io.write_csv(_with_unit(tubes, unit), table))
    if (labels := tubes.labels) is None:
        _write(result, corrects, lambda: io.write_csv(tubes.points, result))
    else:
        voxel_size = tubes.segments.geometry.voxel_size
        _write(result, corrects, lambda: io.write_labels(labels, result, voxel_size, unit))
    return result, table


def save_tube_table(
    tubes: Tubes, path: PathLike, unit: str = "", *, source: Path | None = None
) -> Path:
    """Write only the table of `save_tubes`."""
    table, corrects = Path(path), _corrected_stack(tubes)
    check_replaceable(table, corrects=corrects, inputs=filter(None, [source]))
    _write(table, corrects, lambda: io.write_csv(_with_unit(tubes, unit), table))
    return table


def tube_paths(path: PathLike, *, points: bool) -> tuple[Path, Path]:
    """Return the paths to which `save_tubes` writes the masks, or the points, and the table."""
    path = Path(path)
    if path.suffix.lower() not in ((".tif", ".tiff", ".csv") if points else (".tif", ".tiff")):
        raise InputError(f"The name {path.name} must end in .tif.")
    return path.with_suffix(".points.csv") if points else path, path.with_suffix(".csv")


def check_replaceable(*paths: Path, corrects: str = "", inputs: Iterable[Path] = ()) -> None:
    """Refuse files other than saved tubes that are unchanged since.

    Corrections give way only to those of the same stack, whose checksum is `corrects`.
    """

    def objection(path: Path) -> str:
        saved = _read_record(path).get(path.name)
        if saved is None:
            return "is in the way: it is not known to hold tubes that can be linked again"
        if saved["checksum"] != file_digest(path):
            return "is in the way: it has been changed since tubes were saved to it"
        return (
            "" if saved["corrects"] in ("", corrects) else "is in the way: it holds corrected tubes"
        )

    advice = "Choose another name, or delete it."
    files.check_replaceable(paths, objection, inputs=inputs, advice=advice)


def length_unit(tubes: Tubes, unit: str) -> str:
    """Return the unit of the tubes' lengths, given the `unit` of their voxel size."""
    return unit or ("voxels" if tubes.segments.geometry.voxel_size == (1, 1, 1) else "relative")


def _with_unit(tubes: Tubes, unit: str) -> pd.DataFrame:
    return tubes.table.assign(unit=length_unit(tubes, unit))


def _corrected_stack(tubes: Tubes) -> str:
    """Return a checksum of what was linked, whatever its ids; "" if it was not corrected."""
    if not tubes.corrected:
        return ""
    if tubes.labels is None:
        return xxhash.xxh3_128_hexdigest(np.sort(tubes.segments.positions).data)
    return xxhash.xxh3_128_hexdigest(np.packbits(tubes.labels).data)


def _write(path: Path, corrects: str, write: Callable[[], None]) -> None:
    write()
    record = _read_record(path) | {path.name: {"checksum": file_digest(path), "corrects": corrects}}
    with atomic_path(_record_path(path)) as temporary:
        temporary.write_text(json.dumps(record), "utf-8")


def _read_record(path: Path) -> dict[str, dict[str, str]]:
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(_record_path(path).read_bytes()))
    return {}


def _record_path(path: Path) -> Path:
    return path.with_name(f".{path.stem}.tubes.json")
