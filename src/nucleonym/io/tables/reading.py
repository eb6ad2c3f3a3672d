"""Reading tables of nuclei."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import RECORDING_ALLOWANCE, naming_file, reading
from nucleonym.io.nwb.contents import open_contents
from nucleonym.io.nwb.names import NWB_SUFFIX
from nucleonym.io.nwb.nuclei import NucleusTable
from nucleonym.io.tables.columns import (
    HEADER_SEARCH_ROWS,
    Layout,
    find_layout,
    has_any_title,
    missing_header,
)
from nucleonym.io.tables.numerals import format_cell
from nucleonym.io.tables.rows import Rows
from nucleonym.io.tables.sheet import NUMBER, Sheet, split_rows, unescape
from nucleonym.io.text import read_text
from nucleonym.io.vaa3d.link import read_link
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.stated_columns import StatedColumns, format_columns, parse_columns

VAA3D_TABLE_SUFFIXES = (".apo", ".ano.txt")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".apo", ".marker")
_SEPARATORS = ",;\t| "
_HEAD_LENGTH = 2**16
_Rows = list[list[str]]


@dataclass(frozen=True, eq=False)
class Table:
    """A file's nuclei, with all else that it holds, so that writing it again loses nothing."""

    path: Path
    nuclei: Nuclei
    row_numbers: np.ndarray
    """(n,) each nucleus's row in the file, counted from 1 as in a spreadsheet."""
    rejected: dict[int, int]
    """Ids of rejected segments and midline markers, by their index in `sheet.rows`."""
    has_ids: bool
    """Whether the ids are the file's own, and so can refer to masks."""
    sheet: Sheet
    layout: Layout
    decimal_mark: str = "."
    times: np.ndarray | None = None
    """(n,) the time of each nucleus, if the table was read as a recording."""
    interval: float | None = None
    """The seconds for a step of 1 in `times`, if the column's title names its unit."""

    def check_names(self, known: Iterable[str] | None = None, *, pins_only: bool = False) -> None:
        """Refuse a name that is used twice or, in any letter case, is not among `known`."""
        allowed = None if known is None else {name.casefold() for name in known}
        seen: dict[str, int] = {}
        nuclei = self.nuclei
        with naming_file(self.path):
            for row, name, pinned in zip(
                self.row_numbers, nuclei.names, nuclei.pinned, strict=True
            ):
                if not name or (pins_only and not pinned):
                    continue
                if allowed is not None and name.casefold() not in allowed:
                    raise InputError(f'The name "{name}" in row {row} is not in the atlas.')
                if (first := seen.setdefault(name.casefold(), row)) != row:
                    raise InputError(f'The name "{name}" is used twice, in rows {first} and {row}.')

    def check_places(self) -> None:
        """Refuse two nuclei at one place.

        Vaa3D and NWB tables are exempt: they round centres to whole voxels, so two may share one.
        """
        ordered = self.nuclei.centres[np.lexsort(self.nuclei.centres.T)]
        if (
            self.layout.vaa3d
            or self.layout.is_rounded
            or np.diff(ordered, axis=0).any(axis=1).all()
        ):
            return
        seen: dict[tuple[float, ...], int] = {}
        for index, centre in enumerate(self.nuclei.centres.tolist()):
            if (first := seen.setdefault(tuple(centre), index)) != index:
                rows = " and ".join(
                    f"{self.row_numbers[i]} ({self.nuclei.names[i] or 'unnamed'})"
                    for i in (first, index)
                )
                with naming_file(self.path):
                    raise InputError(f"The nuclei in rows {rows} are at the same place.")


def read_nuclei(
    path: PathLike, *, voxel_size: ArrayLike | None = None, columns: StatedColumns = ""
) -> Nuclei:
    """Read the nuclei of a CSV, TSV, xlsx, Vaa3D or VANO table, a .ano link file or an NWB file.

    Its other columns become `features`. A name that is used twice, and two nuclei at one place,
    are refused with their rows. `columns` says which columns hold what, where their titles are not
    recognised: `{"z": "Depth", "name": "#1"}`, or the text "z=Depth, name=#1".
    """
    table = read_table(path, voxel_size=voxel_size, columns=columns)
    table.check_names()
    table.check_places()
    return table.nuclei


def read_table(
    path: PathLike,
    *,
    voxel_size: ArrayLike | None = None,
    columns: StatedColumns = "",
    timed: bool = False,
) -> Table:
    """Read a table whole, with its other columns and rejected rows, for `write_table`.

    It may have several time points only if it is `timed`.
    """
    size, stated = as_voxel_size(voxel_size), parse_columns(columns)
    with reading(path) as file:
        if file.suffix.lower() == ".ano":
            return read_table(read_link(file).required_table(), voxel_size=size)
        sheet, layout = _reader(file)(file, stated, RECORDING_ALLOWANCE if timed else 1)
        return _table_of(file, sheet, layout, size, timed)


def table_of_columns(
    values: Mapping[str, Iterable[object]], voxel_size: ArrayLike | None, columns: StatedColumns
) -> Table:
    """Return a recording's table from the values under each title, as a DataFrame holds them."""
    rows, stated = _as_rows(values), parse_columns(columns)
    if (layout := find_layout(rows, stated)) is None:
        raise missing_header(rows, stated)
    return _table_of(Path(), Sheet(rows), layout, as_voxel_size(voxel_size), timed=True)


def _table_of(file: Path, sheet: Sheet, layout: Layout, size: np.ndarray, timed: bool) -> Table:
    rows = Rows(sheet, layout, timed=timed)
    nuclei = Nuclei.at(
        rows.centres(),
        ids=rows.ids,
        names=np.array(rows.names(), object),
        pinned=rows.pinned(),
        radii=rows.radii(size),
        voxel_size=size,
        features=rows.features(),
    )
    return Table(
        file,
        nuclei,
        np.array(rows.indices) + 1,
        rows.rejected_ids(),
        rows.ids is not None,
        sheet,
        rows.layout,
        rows.mark,
        rows.times,
        rows.interval,
    )


def read_with_batch_columns(
    path: PathLike, voxel_size: ArrayLike | None, columns: StatedColumns, *, timed: bool = False
) -> tuple[Table, str]:
    """Read one of many tables that share `columns`, and also return the statement that was used.

    A table that has none of them, and whose own titles are recognised, is read by its own titles.
    """
    stated, read = parse_columns(columns), partial(read_table, voxel_size=voxel_size, timed=timed)
    try:
        return read(path, columns=stated), format_columns(stated)
    except InputError:
        with suppress(InputError):
            if stated:
                table = read(path)
                if not has_any_title(table.sheet.rows, stated):
                    return table, ""
        raise


def has_several_times(path: PathLike) -> bool:
    """Return whether a table has a time column with several values, and so is a recording."""
    with reading(path) as file:
        sheet, layout = _reader(file)(file, {}, RECORDING_ALLOWANCE)
    rows = sheet.rows[layout.start :]
    cells = ({row[column] for row in rows if column < len(row)} for column in layout.times)
    return any(sum(bool(NUMBER.fullmatch(cell)) for cell in each) > 1 for each in cells)


def first_rows(path: PathLike) -> list[list[str]]:
    """Return the cells at the top of a table, whether or not its columns are recognised."""
    with reading(path) as file:
        if file.suffix.lower() == ".xlsx":
            from nucleonym.io.tables.workbook import read_sheets

            return _likeliest([sheet.rows for sheet in read_sheets(file, HEADER_SEARCH_ROWS)])
        return _likeliest([rows for _, rows in _ways_to_split(read_text(file))])


def detect_layout(
    text: str, file: Path, stated: Mapping[str, str] | None = None
) -> tuple[str, Layout]:
    """Return the separator with which a text's start reads as a table of nuclei, and its layout."""
    vaa3d, marker = (
        file.name.lower().endswith(VAA3D_TABLE_SUFFIXES),
        file.suffix.lower() == ".marker",
    )
    splits: Iterable[tuple[str, _Rows]] = _ways_to_split(text)
    if stated:  # Columns that are given by number would be found under any separator.
        splits = sorted(splits, key=lambda split: -_tabularity(split[1]))
    for separator, rows in splits:
        layout = find_layout(rows, stated, vaa3d=vaa3d, marker=marker)
        # Split at spaces, a mere sentence can look like a header.
        if layout and (separator != " " or any(map(_has_numbers, rows[layout.start :]))):
            return separator, layout
    raise missing_header(_likeliest([rows for _, rows in _ways_to_split(text)]), stated or {})


def _ways_to_split(text: str) -> Iterator[tuple[str, _Rows]]:
    """Yield each separator that the start of a text has, with the rows that it gives."""
    head = text[:_HEAD_LENGTH]
    for separator in filter(head.__contains__, _SEPARATORS):
        yield separator, split_rows(head, separator, HEADER_SEARCH_ROWS)


def _likeliest(options: list[_Rows]) -> _Rows:
    return max(options, key=lambda rows: (_tabularity(rows), sum(map(len, rows))), default=[])


def _tabularity(rows: _Rows) -> int:
    """Return the number of cells that are numbers, in rows that have enough for a centre."""
    return sum(bool(NUMBER.fullmatch(cell)) for row in filter(_has_numbers, rows) for cell in row)


def _has_numbers(row: list[str]) -> bool:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in row) >= 3


def is_for_vaa3d(file: Path, separator: str, layout: Layout) -> bool:
    """Return whether the file is Vaa3D's plain text, which knows neither quotes nor escapes."""
    return layout.vaa3d and separator == "," and file.suffix.lower() in (".apo", ".txt")


def _reader(file: Path) -> Callable[[Path, Mapping[str, str], int], tuple[Sheet, Layout]]:
    suffix = file.suffix.lower()
    return (
        _from_workbook if suffix == ".xlsx" else _from_nwb if suffix == NWB_SUFFIX else _from_text
    )


def _from_text(file: Path, stated: Mapping[str, str], allowance: int) -> tuple[Sheet, Layout]:
    if file.suffix.lower() == ".xls":  # Fiji gives this name to text, which is read below
        with file.open("rb") as stream:
            if stream.read(4) == b"\xd0\xcf\x11\xe0":
                raise InputError("Excel's old format cannot be read. Save it as .xlsx or CSV.")
    text = read_text(file, allowance)
    separator, layout = detect_layout(text, file, stated)
    rows = split_rows(text, separator, allowance=allowance)
    if not text.endswith(("\n", "\r")) and len(rows) > 1 and 1 < len(rows[-1]) < len(rows[-2]):
        raise InputError(f"The file is cut short: it ends in the middle of row {len(rows)}.")
    if "'" in text and not is_for_vaa3d(file, separator, layout):
        rows = [[unescape(cell) for cell in row] for row in rows]
    newline = re.search("\r\n|\r|\n", text)
    return Sheet(rows, separator, newline[0] if newline else "\n"), layout


def _as_rows(columns: Mapping[str, Iterable[object]]) -> _Rows:
    cells = ([format_cell(value) for value in values] for values in columns.values())
    return [list(columns), *map(list, zip(*cells, strict=True))]


def _from_nwb(file: Path, *_: object) -> tuple[Sheet, Layout]:
    with open_contents(file) as contents:
        rows = _as_rows(NucleusTable(contents).columns())
    layout = find_layout(rows, {role: role for role in ("id", "name", *"zyx")})
    assert layout is not None
    return Sheet(rows), replace(layout, is_rounded=True)


def _from_workbook(file: Path, stated: Mapping[str, str], _: int) -> tuple[Sheet, Layout]:
    from nucleonym.io.tables.workbook import read_sheets

    sheets = read_sheets(file)
    tables = [(sheet, layout) for sheet in sheets if (layout := find_layout(sheet.rows, stated))]
    if not tables:
        raise missing_header(_likeliest([s.rows[:HEADER_SEARCH_ROWS] for s in sheets]), stated)
    if len(tables) > 1:
        titles = ", ".join(f'"{sheet.title}"' for sheet, _ in tables)
        raise InputError(f"Several sheets hold nuclei ({titles}). Save each as a file of its own.")
    return tables[0]
