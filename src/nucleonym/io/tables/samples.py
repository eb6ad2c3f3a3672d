"""Reading a sample sheet, which says which files are in which group."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import reading
from nucleonym.io.tables.columns import HEADER_SEARCH_ROWS
from nucleonym.io.tables.sheet import split_rows, unescape
from nucleonym.io.text import folded, read_text

# Where a sheet has several of these, the earlier one counts.
_FILE_TITLES = ("file", "filename", "files", "path", "filepath", "image", "worm")
_GROUP_TITLES = ("group", "groups", "genotype", "condition", "treatment", "strain")
_DAY_TITLE = re.compile(r"(imaging|experiment)?(day|date|batch|block)")
_TIME_OF_DAY = re.compile(r"[ T]\d\d?:\d\d.*")
_Rows = list[list[str]]


class Sample(NamedTuple):
    """One row of a sample sheet."""

    row: int
    """The number of the row, counted from 1 as in a spreadsheet."""
    file: str
    group: str
    """The file's group; empty if the row gives none."""
    day: str = ""
    """The day or batch, folded to one spelling; both, if the sheet has both columns."""


def read_samples(path: PathLike) -> list[Sample]:
    """Read a CSV, TSV or xlsx table with the columns `file`, `group` and perhaps `day`.

    Groups that differ only in letter case or spaces are one, spelled as it first is.
    """
    with reading(path) as file:
        tables = list(_tables(file))
        if not tables:
            raise InputError("No row names the columns file and group. Add the header: file,group")
        if len(tables) > 1:
            raise InputError("Several sheets have the columns file and group. Keep one.")
        samples = list(_samples(*tables[0]))
        if not any(sample.group for sample in samples):
            raise InputError("No row has both a file and a group.")
        first: dict[str, Sample] = {}
        for sample in (sample for sample in samples if sample.group):
            if (other := first.setdefault(sample.file, sample)).group != sample.group:
                raise InputError(
                    f'{sample.file} is in "{other.group}" in row {other.row}, and in '
                    f'"{sample.group}" in row {sample.row}. Give its folder too, or drop a row.'
                )
            if other.day != sample.day:
                raise InputError(
                    f"{sample.file} has different days in rows {other.row} and {sample.row}. Give "
                    "its folder too, or drop a row."
                )
        return samples


def _tables(file: Path) -> Iterator[tuple[_Rows, int]]:
    """Yield the rows of each sheet that has a header, with the index of that header."""
    if file.suffix.lower() == ".xlsx":
        from nucleonym.io.tables.workbook import read_sheets

        for sheet in read_sheets(file):
            if (header := _header(sheet.rows)) is not None:
                yield sheet.rows, header
        return
    text = read_text(file)
    for separator in ",;\t|":
        if (header := _header(split_rows(text, separator, HEADER_SEARCH_ROWS))) is not None:
            yield split_rows(text, separator), header
            return


def _header(rows: _Rows) -> int | None:
    return next((n for n, row in enumerate(rows[:HEADER_SEARCH_ROWS]) if _columns(row)), None)


def _titles(row: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).casefold() for cell in row]


def _columns(row: list[str]) -> tuple[int, int] | None:
    titles = _titles(row)
    files, groups = (
        [titles.index(title) for title in known if title in titles]
        for known in (_FILE_TITLES, _GROUP_TITLES)
    )
    return (files[0], groups[0]) if files and groups else None


def _samples(rows: _Rows, header: int) -> Iterator[Sample]:
    columns, spellings = _columns(rows[header]), dict[str, str]()
    assert columns is not None
    days = [n for n, title in enumerate(_titles(rows[header])) if _DAY_TITLE.fullmatch(title)]
    for number, row in enumerate(rows[header + 1 :], header + 2):
        if _columns(row) == columns:  # the header again, where two sheets were joined
            continue
        if any(map(str.strip, row[len(rows[header]) :])):
            raise InputError(f"Row {number} has more cells than the header. Put text in quotes.")
        # Windows puts quotes around a path that is copied.
        name, group = (unescape("".join(row[n : n + 1]).strip().strip('"')) for n in columns)
        if name:
            group = " ".join(group.split())
            day = ", ".join(_day("".join(row[n : n + 1])) for n in days)
            yield Sample(number, name, spellings.setdefault(folded(group), group), day)


def _day(cell: str) -> str:
    """Return one spelling for "Day 1" and "day1", and for all the times of one date."""
    return "".join(_TIME_OF_DAY.sub("", cell.strip()).split()).casefold().removesuffix(".0")
