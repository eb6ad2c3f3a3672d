"""Results folders of versions 1 and 2, which kept no automatic result beside their exports.

No other code knows their forms. After `upgrade`, each scene's exports are made again once.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from nucleonym import io
from nucleonym.batch.results.files import STATE, locked
from nucleonym.batch.results.record import Recipe, Record, record_path
from nucleonym.batch.results.worms import CELL_COLUMNS, EDITABLE_SUFFIXES, WormResult
from nucleonym.errors import InputError

_OLD_RECORDS = f"{STATE}/*.record.json"
_KEPT = (
    *("name", "input", "folder", "scene", "renamed_from", "original", "settings"),
    *("written", "current", "worms", "left_out", "failure"),
)


def old_records(folder: Path) -> list[Record]:
    """Return the records that `upgrade` has not yet replaced, good for listing their worms."""
    return [read[0] for read in map(_read, sorted(folder.glob(_OLD_RECORDS))) if read]


def has_old_record(folder: Path, name: str) -> bool:
    return (folder / _OLD_RECORDS.replace("*", name)).exists()


def upgrade(folder: Path, on_step: Callable[[], object]) -> None:
    """Replace each old record. Only hidden files change, and none if there is no old record."""
    from nucleonym.atlas import Atlas, identity  # Listing worms must not wait for these.

    if not (paths := list(folder.glob(_OLD_RECORDS))):
        return
    copied = {identity.checksum(Atlas.load(copy)) for copy in folder.glob(f"{STATE}/*.atlas")}
    with locked(folder, "names", on_step):
        for path in paths:
            on_step()
            if read := _read(path):
                record, old = read
                if not record_path(folder, record.name).exists():
                    for worm in record.worms:
                        _upgrade_cells(worm, folder)
                    _recover_automatic_result(record, old, folder, copied)
                    record.save(record_path(folder, record.name))
                path.unlink()


def _read(path: Path) -> tuple[Record, dict[str, Any]] | None:
    """Return the record, and its fields as version 2 had them; None if it is damaged."""
    try:
        old = json.loads(path.read_bytes())
        old = _from_version_1(old) if old["version"] == 1 else old
        record = Record.model_validate({name: old[name] for name in _KEPT if name in old})
        record.is_outdated = bool(record.failure)
        record.refusal = "" if record.worms else record.failure * bool(record.current)
        for worm in record.worms:
            worm.is_corrected = any(
                worm.name + end in old["corrections"] for end in EDITABLE_SUFFIXES
            )
        return record, old
    except (FileNotFoundError, KeyError, TypeError, ValueError):
        return None


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Return a version 1 record as version 2. It had one worm for each input, and flat settings."""
    settings, quality = old["settings"], old["quality"]
    quality = quality and quality | {"channel": settings["channel"]}
    worms = [{"name": old["stem"], "notes": old["notes"], "quality": quality}] if quality else []
    return old | {
        "name": old["stem"],
        "input": old["source"],
        "scene": settings["scene"],
        "original": old["fingerprint"],
        "settings": settings | {"scene": None},
        "automatic": not old["corrections"],
        "worms": worms,
    }


def _upgrade_cells(worm: WormResult, folder: Path) -> None:
    """Bring a worm's table of cells up to date, and keep its levels.

    Version 1 had fewer columns and kept its levels nowhere else. Version 2 may have left the table
    so.
    """
    path = folder / worm.cells_file
    if path.exists() and b",spill," not in path.read_bytes().partition(b"\n")[0]:
        cells = io.read_csv(path, text=("worm", "cell", "channel")).reindex(columns=CELL_COLUMNS)
        io.write_csv(cells, path)
        # Only a note tells that the levels were taken from an image that had been replaced.
        if not any(note.startswith("Its input ") for note in worm.notes):
            io.write_csv(cells.assign(fingerprint=""), folder / worm.levels_file)


def _recover_automatic_result(
    record: Record, old: dict[str, Any], folder: Path, copied: set[str]
) -> None:
    """Take the last exports for the automatic result. Their hidden copies hold the true atlas."""
    from nucleonym.animal_numbers import KnownAnimal
    from nucleonym.atlas import Atlas, identity
    from nucleonym.batch.results.automatic import AutomaticResult
    from nucleonym.review.files.baseline import read_baseline

    settings, results, atlas = record.settings.for_naming(), [], None
    for worm in record.worms:
        try:
            exported = read_baseline(folder, worm.name)
        except InputError:
            continue
        if exported is not None and worm.quality is not None:
            result = exported.annotation
            atlas = worm.quality.atlas_checksum = identity.checksum(result.atlas)
            if old.get("mirrored") is not None:  # A pooled answer was passed off as a given one.
                odds = worm.mirrored_log_odds or 0.0
                result = replace(result, settings=settings, mirrored_log_odds=odds)
            results.append(result)
    if results and record.original:
        is_plain = old["automatic"] and old["current"] and old.get("mirrored") is None
        # Runs with the built-in atlas of any version keep these names, as they always have.
        # Only the other atlases were copied into the folder.
        if atlas not in copied:
            atlas = identity.checksum(Atlas.builtin())
        data = record.original.content
        record.recipe = Recipe(data=data, settings=settings, atlas=atlas if is_plain else None)
        AutomaticResult(results, list(map(KnownAnimal.of, results))).save(record, folder)
