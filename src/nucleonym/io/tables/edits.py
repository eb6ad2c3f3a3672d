"""Putting new names, pins and centres into a table, and touching nothing else."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.tables.columns import RADII, VAA3D_COLUMNS, VAA3D_TITLES, VANO_WIDTH, Layout
from nucleonym.io.tables.numerals import format_cell, format_number
from nucleonym.io.tables.reading import Table
from nucleonym.io.tables.rows import FIX, NOUSE, marks_no_nucleus, without_pin
from nucleonym.io.tables.sheet import Sheet
from nucleonym.nuclei import Nuclei


def new_table(nuclei: Nuclei, *, vaa3d: bool) -> Table:
    """Return a new table that holds only these nuclei."""
    if vaa3d:
        titles, columns = VAA3D_TITLES[:VANO_WIDTH], VAA3D_COLUMNS
    else:
        titles = ("id", "name", *"zyx", "pinned", *(() if np.isnan(nuclei.radii).all() else RADII))
        columns = {title: column for column, title in enumerate(titles)}
    sheet, layout = Sheet([list(titles)]), Layout(0, columns, vaa3d)
    table = with_nuclei(
        Table(Path(), nuclei.take([]), np.empty(0, int), {}, True, sheet, layout), nuclei
    )
    own = {
        title: values for title, values in nuclei.features.items() if title.lower() not in titles
    }
    return with_columns(table, own)


def with_columns(table: Table, columns: Mapping[str, np.ndarray]) -> Table:
    """Return the table with these values of its nuclei added as columns, under their titles.

    A Vaa3D table has no room for them, and is returned as it is.

    A column that the table's author made, such as their own `tissue`, stays as it is.
    """
    if table.layout.vaa3d:
        return table
    editor, header = _Editor(table), table.sheet.rows[table.layout.header or 0]
    editor.columns = {title.strip(): column for column, title in enumerate(header)}
    for title, values in columns.items():
        if f"table_{title}" not in table.nuclei.features:
            for row, value in zip(table.row_numbers.tolist(), values.tolist(), strict=True):
                editor.put(row - 1, title, format_cell(value, table.decimal_mark))
    return replace(table, sheet=replace(table.sheet, rows=editor.rows))


def with_nuclei(table: Table, nuclei: Nuclei) -> Table:
    """Return the table brought up to date with these nuclei, which are matched to rows by id.

    New nuclei get rows at the end. The rows of deleted ones stay, marked as rejected.
    """
    _check(nuclei, table.layout)
    editor = _Editor(table)
    old, ids = _numbered_as(table.nuclei, nuclei), nuclei.ids.tolist()
    old_index = {id_: index for index, id_ in enumerate(old.ids.tolist())}
    taken = set(ids)
    used = taken.union(old_index, table.rejected.values())
    unused = (id_ for id_ in itertools.count(1) if id_ not in used)

    rejected = dict(table.rejected)
    for row, id_ in table.rejected.items():
        if id_ in taken and id_ not in old_index:  # a new nucleus took it
            rejected[row] = next(unused)
            editor.put(row, "id", str(rejected[row]))
    for id_, index in old_index.items():
        if id_ not in taken:
            row = int(table.row_numbers[index]) - 1
            editor.put(row, "name", NOUSE + old.names[index])
            rejected[row] = id_

    rows = []
    for index, id_ in enumerate(ids):
        if id_ in old_index:
            before = old_index[id_]
            row = int(table.row_numbers[before]) - 1
            name, pinned, centre = old.names[before], old.pinned[before], old.centres[before]
        else:
            row = editor.add_row(id_, nuclei.radii[index] / np.cbrt(nuclei.voxel_size.prod()))
            name, pinned, centre = "", False, np.full(3, np.nan)
        if nuclei.names[index] != name:
            editor.put(row, "name", nuclei.names[index])
        if nuclei.pinned[index] != pinned:
            editor.pin(row, nuclei.pinned[index])
        for axis in np.flatnonzero(nuclei.centres[index] != centre):
            first = table.layout.origin[axis]
            editor.put_number(row, "zyx"[axis], nuclei.centres[index, axis] + first)
        rows.append(row)
    return replace(
        table,
        nuclei=nuclei,
        row_numbers=np.array(rows, int) + 1,
        rejected=rejected,
        sheet=replace(table.sheet, rows=editor.rows),
        layout=replace(table.layout, columns=editor.columns),
    )


def _numbered_as(old: Nuclei, new: Nuclei) -> Nuclei:
    """Return the table's nuclei, renumbered from 1 if the new nuclei are numbered that way.

    Version 0.1 renumbered the nuclei of a table whose own ids include 0.
    """
    if 0 not in old.ids or 0 in new.ids:
        return old

    def in_place(option: Nuclei) -> int:
        _, here, there = np.intersect1d(option.ids, new.ids, return_indices=True)
        return int(np.isclose(option.centres[here], new.centres[there]).all(axis=1).sum())

    return max(old, old.replace(ids=np.arange(1, len(old) + 1)), key=in_place)


def _check(nuclei: Nuclei, layout: Layout) -> None:
    if len(set(nuclei.ids.tolist())) < len(nuclei):
        raise InputError("Each nucleus needs an id of its own.")
    for name in nuclei.names:
        if marks_no_nucleus(name, layout):
            raise InputError(f'In this format, "{name}" marks a row that is not a nucleus.')


class _Editor:
    """A copy of a table's cells, which grows the columns that it is asked for."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.rows = [list(row) for row in table.sheet.rows]
        self.columns = dict(table.layout.columns)
        self._width = max(map(len, self.rows[table.layout.header or 0 :]))

    def put(self, row: int, role: str, text: str) -> None:
        if role not in self.columns:
            self._add_column(role)
        cells, column = self.rows[row], self.columns[role]
        cells += [""] * (column + 1 - len(cells))
        spaced = self._table.layout.vaa3d and cells[column].startswith(" ")  # as in .apo files
        cells[column] = " " + text if spaced else text

    def put_number(self, row: int, role: str, value: float) -> None:
        self.put(row, role, format_number(value, self._table.decimal_mark))

    def pin(self, row: int, pinned: bool) -> None:
        cells, column = self.rows[row], self.columns.get("comment", self._width)
        comment = cells[column].strip() if column < len(cells) else ""
        if not pinned and FIX in comment.upper():
            self.put(row, "comment", without_pin(comment))
        if pinned and self._table.layout.vaa3d:
            self.put(row, "comment", FIX + comment)
        elif pinned or "pinned" in self.columns:
            self.put(row, "pinned", str(pinned))

    def add_row(self, id_: int, radii: np.ndarray) -> int:
        """Append a nucleus with these radii, in the table's own unit, and return its row."""
        row, layout = len(self.rows), self._table.layout
        self.rows.append([""] * self._width)
        if layout.vaa3d:  # the order repeats the id, and what was not measured is 0
            self.rows[row] = ["", str(id_), "", "", *["0"] * (self._width - 4)]
        if "id" in self.columns:
            self.put(row, "id", str(id_))
        self.pin(row, False)
        sizes = dict(zip(RADII, radii, strict=True))
        sizes |= {"radius": np.cbrt(radii.prod()), "volume": 4 / 3 * np.pi * radii.prod()}
        for role, size in sizes.items():
            if role in self.columns and np.isfinite(size) and layout.in_unit_of_centres(role):
                self.put_number(row, role, round(size) if layout.vaa3d else size)
        return row

    def _add_column(self, role: str) -> None:
        header = self._table.layout.header or 0
        self.columns[role] = self._width
        self._width += 1
        for cells in filter(None, self.rows[header:]):
            cells += [""] * (self._width - len(cells))
        self.rows[header][-1] = role
