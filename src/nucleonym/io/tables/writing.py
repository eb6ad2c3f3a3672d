"""Writing tables of nuclei in each format that is read."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import naming_file
from nucleonym.io.tables.columns import VAA3D_TITLES, VANO_WIDTH
from nucleonym.io.tables.edits import new_table, with_columns, with_nuclei
from nucleonym.io.tables.reading import VAA3D_TABLE_SUFFIXES, Table, is_for_vaa3d, read_table
from nucleonym.io.tables.sheet import write_rows
from nucleonym.io.text import write_text
from nucleonym.nuclei import Nuclei

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_APO_TAIL = ["", "", "", "255", "255", "255"]  # three spare columns and a colour


def write_nuclei(
    nuclei: Nuclei,
    path: PathLike,
    source: Table | PathLike | None = None,
    columns: Mapping[str, np.ndarray] | None = None,
) -> None:
    """Write nuclei as .csv, .tsv, .txt, .xlsx, Vaa3D .apo or VANO .ano.txt.

    `source` is the table that they were read from. Its rows are matched by id, and its other
    columns and rejected rows are kept. Further `columns` go into any table but Vaa3D's.
    """
    with naming_file(path) as file:
        table = table_of(nuclei, source, vaa3d=_format(file) in VAA3D_TABLE_SUFFIXES)
        write_table(with_columns(table, columns or {}), file)


def write_table(table: Table, path: PathLike) -> None:
    """Write a table in the format that the suffix names. In its own format nothing changes."""
    with naming_file(path) as file:
        kind = _format(file)
        if table.layout.marker:
            table = new_table(table.nuclei, vaa3d=False)
        same = kind == _format(table.path)
        sheet = table.sheet
        if kind in VAA3D_TABLE_SUFFIXES or (
            same and is_for_vaa3d(file, sheet.separator, table.layout)
        ):
            write_text(vaa3d_text(table, kind), file)
        elif kind in _SEPARATORS:
            separator = sheet.separator if same and sheet.separator != " " else _SEPARATORS[kind]
            write_rows(sheet.rows if same else _titled_rows(table), file, separator, sheet.newline)
        elif kind == ".xlsx":
            from nucleonym.io.tables.workbook import write_sheet

            sheet = sheet if same else replace(sheet, rows=_titled_rows(table))
            write_sheet(sheet, file, table.layout.columns.get("name"))
        else:
            known = ", ".join((*_SEPARATORS, ".xlsx", *VAA3D_TABLE_SUFFIXES))
            raise InputError(f"Tables cannot be written in this format. Use {known}.")


def table_of(nuclei: Nuclei, source: Table | PathLike | None, *, vaa3d: bool) -> Table:
    table = source if source is None or isinstance(source, Table) else read_table(source)
    # Without a header, only Vaa3D's rows have a place for names and pins.
    if (
        table is None
        or table.layout.marker
        or (table.layout.header is None and not table.layout.vaa3d)
    ):
        return new_table(nuclei, vaa3d=vaa3d)
    return with_nuclei(table, nuclei)


def vaa3d_text(table: Table, kind: str) -> str:
    """Return the table as the text of a Vaa3D file with this suffix.

    Vaa3D splits at every comma, even inside quotes.
    """
    layout = table.layout
    if not layout.vaa3d or "pinned" in layout.columns or table.decimal_mark != ".":
        table = new_table(table.nuclei, vaa3d=True)
    rows = table.sheet.rows
    if kind != _format(table.path):
        listed = sorted([*(table.row_numbers - 1), *table.rejected])
        rows = [rows[index] + ["0"] * (VANO_WIDTH - len(rows[index])) for index in listed]
        if kind == ".apo":
            header = ["#" + VAA3D_TITLES[0], *VAA3D_TITLES[1:]]
            whole = [
                row if len(row) == len(header) else row[:VANO_WIDTH] + _APO_TAIL for row in rows
            ]
            rows = [header, *whole]
        else:
            rows = [row[:VANO_WIDTH] for row in rows]
    for row in rows:
        for cell in filter(re.compile('[,\r\n]|^"').search, row):
            raise InputError(
                f"Vaa3D tables cannot hold {cell!r}: no text may have a comma or a line break, or "
                "start with a quote."
            )
    return "".join(",".join(row) + table.sheet.newline for row in rows)


def _titled_rows(table: Table) -> list[list[str]]:
    """Return the rows to write to a spreadsheet, with a header added to VANO's columns."""
    rows = table.sheet.rows
    if not table.layout.vaa3d:
        return rows
    rows = [[cell.strip() for cell in row] for row in rows]
    if table.layout.header is not None:
        return rows
    width = max(map(len, rows))
    return [[*VAA3D_TITLES[:width], *[""] * (width - len(VAA3D_TITLES))], *rows]


def _format(file: Path) -> str:
    return ".ano.txt" if file.name.lower().endswith(".ano.txt") else file.suffix.lower()
