"""Tables of names that were edited in another program, or copied away from their baseline."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from nucleonym import detection, io, measurement, naming
from nucleonym.atlas import BUILTIN_ATLASES, Atlas
from nucleonym.atlas.specimens import name_key
from nucleonym.errors import InputError, listed
from nucleonym.io.guards import naming_file
from nucleonym.io.tables.numerals import parse_feature
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.review import call_edits, name_edits, shape_edits
from nucleonym.review.correspondence import ids_by_place
from nucleonym.review.snapshot import NOTE, Snapshot, as_note
from nucleonym.settings import Settings
from nucleonym.specimen import Source, Specimen

# This tolerance is in radii. A spreadsheet rounds the numbers that it saves.
_ROUNDING = 0.2
_MOST_DELETED = 0.05
_KNOWN_PER_OWN = 9
_START = b"id,name,z,y,x,confidence"
_CALLS = dict.fromkeys([1, "on", "true", "yes"], True)
_CALLS |= dict.fromkeys([0, "off", "false", "no"], False)


def take_changes(now: Snapshot, path: Path, written: Snapshot) -> tuple[Snapshot, list[str]]:
    """Take in the rows that differ from those `written`, and say what became of absent ones.

    Nothing is solved again.
    """
    table = _whole_rows(path)
    if table is None:
        return now, [f"{path.name} is cut short. Its nuclei were kept as they were written."]
    if "name" not in table.layout.columns:
        raise InputError(f'{path.name}: It has no column "name". Put that column back.')
    rows, own = table.nuclei, written.nuclei
    places = rows.centres * own.voxel_size, rows.ids, own.physical, own.ids
    found = ids_by_place(*places, within=_ROUNDING * written.radius)
    if found is None:
        raise InputError(f"{path.name}: Its centres are not those of the nuclei that were named.")
    ids = found.tolist()
    lacking, notes = (written.rows.keys() & now.rows.keys()) - set(ids), []
    is_cut = len(lacking) > 1 and not lacking & set(own.ids[: -len(lacking)].tolist())
    if is_cut or len(lacking) > max(_MOST_DELETED * len(own), 2):
        notes.append(
            f"{path.name} lacks {len(lacking)} of its {len(own)} rows, as if it were cut short or "
            "filtered, so those nuclei were kept. To delete many, erase their masks or use napari."
        )
        lacking = set()
    elif lacking:
        titles = ", ".join(map(now.title, sorted(lacking)))
        notes.append(f"Deleted, since {path.name} has no row for them: {titles}.")
    before = [written.names.get(id, "").casefold() for id in ids]
    typed = np.array([name.casefold() != old for name, old in zip(rows.names, before, strict=True)])
    pinned = rows.pinned | typed
    pins = dataclasses.replace(table, nuclei=rows.replace(pinned=pinned))
    known = [*now.annotation.atlas.names, *written.owners] if now.annotation.fitted else None
    pins.check_names(known, pins_only=True)
    with naming_file(table.path):
        now = shape_edits.delete(now, lacking)
        for id, centre, name, pin in zip(ids, rows.centres, rows.names, pinned, strict=True):
            if id not in written.rows and id not in now.rows:
                now = shape_edits.add(now, centre, image=None, id=id)
            elif id in written.rows and id in now.rows:
                moved = np.linalg.norm((centre - written.position(id)) * now.nuclei.voxel_size)
                if moved > _ROUNDING * written.radius:
                    now = shape_edits.move(now, id, centre)
            if id in now.rows:
                now = _pinning(now, id, name, pin)
        now = _with_marks(now, ids, table, written)
    return _with_notes(now, ids, rows, written), notes


def read_afresh(table: io.Table, masks: Specimen | None) -> Snapshot:
    """Return the table's names as they stand, judged anew by the built-in atlas that has them.

    Names that this atlas lacks become the user's own. If it lacks many, nothing is solved.
    """
    table.check_names()
    atlas, names = _with_builtin_atlas(table.nuclei.names)
    is_known = np.isin(names, atlas.names)
    is_own = (names != "") & ~is_known
    nuclei, numbered = table.nuclei.replace(names=names, pinned=table.nuclei.pinned | is_own), None
    with naming_file(table.path):
        if masks is not None and masks.masks is not None:
            labels, measured = detection.measure_masks(masks.masks, masks.voxel_size)
            numbered, measured = _numbered_as_rows(labels, measured, nuclei)
            shapes = measured.take(np.searchsorted(measured.ids[:-1], nuclei.ids))
            radii = np.where((shapes.ids == nuclei.ids)[:, None], shapes.radii, np.nan)
            nuclei = nuclei.replace(radii=radii, axes=shapes.axes, voxel_size=shapes.voxel_size)
        if is_known.sum() > _KNOWN_PER_OWN * is_own.sum():
            opinion = naming.solve_again(nuclei.replace(names=np.where(is_own, "", names)), atlas)
        else:
            opinion = naming.segment_specimen(Specimen(nuclei=nuclei), atlas, Settings())
    notes: tuple[str, ...] = ()
    if lacking := names[is_own & ~table.nuclei.pinned].tolist():
        notes = (
            f"The atlas of {table.path.name} is not at hand. Kept as given: {listed(lacking)}.",
        )

    # Rank the solver's names, and take the table's out from among them.
    ranked = np.column_stack([opinion.nuclei.names, opinion.alternatives])
    chances = np.column_stack([opinion.confidence, opinion.alternative_probabilities])
    own = ranked == names[:, None]
    others = np.argsort(own | (ranked == ""), axis=1, kind="stable")[:, :-1]
    annotation = dataclasses.replace(
        opinion,
        nuclei=nuclei,
        confidence=np.where(is_own, 1, (chances * own).sum(axis=1)),
        notes=notes,
        alternatives=np.take_along_axis(np.where(own, "", ranked), others, axis=1),
        alternative_probabilities=np.take_along_axis(chances * (~own & (ranked != "")), others, 1),
        masks=numbered,
        source=Source(unit=masks.source.unit if masks else ""),
    )
    return Snapshot.of(annotation)


def _with_builtin_atlas(names: np.ndarray) -> tuple[Atlas, np.ndarray]:
    """Return the built-in atlas that has most of the names, and its spelling of them.

    The smaller atlas wins a tie.
    """
    keys = set(map(name_key, names))
    atlas = min(
        map(Atlas.builtin, BUILTIN_ATLASES),
        key=lambda atlas: (len(keys.difference(map(name_key, atlas.names))), len(atlas.names)),
    )
    spelling = {name_key(name): name for name in atlas.names}
    return atlas, np.array([spelling.get(name_key(name), name) for name in names], object)


def _whole_rows(path: Path) -> io.Table | None:
    """Read a table, less a last line that was cut in two; return None if that leaves no row."""
    try:
        return io.read_table(path)
    except InputError:
        content = path.read_bytes() if path.is_file() else b"\n\n"
        whole = content[: content.rfind(b"\n") + 1]
        if whole.count(b"\n") < 2 and _START.startswith(content[: len(_START)]):
            return None
        if whole == content:
            raise
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, path.name).write_bytes(whole)
        return io.read_table(Path(folder, path.name))


def _numbered_as_rows(labels: np.ndarray, measured: Nuclei, rows: Nuclei) -> tuple[Masks, Nuclei]:
    """Return the masks and their shapes, each under the id of the row that lies on it."""
    radius = float(np.median(measured.radii))
    centres = rows.centres * measured.voxel_size
    ids = ids_by_place(measured.physical, measured.ids, centres, rows.ids, radius)
    if ids is None or ids.min() < 1:
        raise InputError("The masks beside it do not lie on its nuclei.")
    runs = Masks.from_array(labels).runs
    masks = Masks(labels.shape, dict(zip(ids.tolist(), runs.values(), strict=True)))
    return masks, measured.replace(ids=ids).take(np.argsort(ids))


def _pinning(now: Snapshot, id: int, name: str, pin: bool) -> Snapshot:
    if not pin:
        return name_edits.unpin(now, id) if now.pinned(id) else now
    if now.pinned(id) and now.names[id] == name:
        return now
    owners = {name_key(given): owner for given, owner in now.owners.items()}
    if owners.get(name_key(name), id) != id:
        now = name_edits.mark_absent(now, name)  # leaves its former owner unnamed
    return name_edits.pin(now, id, name, own=True)


def _with_notes(now: Snapshot, ids: list[int], rows: Nuclei, written: Snapshot) -> Snapshot:
    for id, note in zip(ids, map(as_note, rows.features.get(NOTE, ())), strict=False):
        if id in now.rows and note != (written.note(id) if id in written.rows else ""):
            now = name_edits.set_note(now, id, note)
    return now


def _with_marks(now: Snapshot, ids: list[int], table: io.Table, written: Snapshot) -> Snapshot:
    """Make a mark of each call that is not as it was written. An emptied one is automatic again."""
    for title, values in measurement.intensities_of(written.nuclei).items():
        for column, before in {f"{title}_marked": values.marked, f"{title}_on": values.on}.items():
            old = dict(zip(written.rows, map(_CALLS.get, before.tolist()), strict=True))
            for id, call in zip(ids, _calls_in(table, column), strict=False):
                if call != old.get(id) and id in now.rows:
                    now = call_edits.mark(now, [id], title, call)
    return now


def _calls_in(table: io.Table, column: str) -> list[bool | None]:
    """Read a column of calls, which `table.nuclei` leaves out; none if the column was deleted."""
    rows = table.sheet.rows
    header = [io.unescape(cell).strip() for cell in rows[table.layout.header or 0]]
    if column not in header:
        return []
    at = header.index(column)
    cells = ["".join(rows[number - 1][at : at + 1]).casefold() for number in table.row_numbers]
    calls = {}
    for cell in dict.fromkeys(cells):
        # Beside a number, a blank in any spelling is read as NaN.
        value, _ = parse_feature([cell, "0"], table.sheet.separator, mark=None)
        if value not in _CALLS and not pd.isna(value):
            raise InputError(f'The column {column} takes 1, 0 or nothing, not "{cell}".')
        calls[cell] = _CALLS.get(value)
    return [calls[cell] for cell in cells]
