"""Rows of text cells, and how delimited files hold them."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import MAX_CELLS, MAX_ROWS
from nucleonym.io.text import write_text

NUMBER = re.compile(r" *[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)? *")
_FORMULA = re.compile(r"""['"\s]*[-=+@]|'*[\t\r]""")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*\w*\s*")  # a Markdown fence, as around a pasted table
# Spreadsheets split on whichever of these their settings name, not only on the file's own.
_NEEDS_QUOTES = re.compile('[,;\t|"\r\n]')


@dataclass(frozen=True)
class Sheet:
    """Every cell of a table as its file has it, titles and empty rows included."""

    rows: list[list[str]]
    separator: str = ","
    newline: str = "\n"
    workbook: bytes | None = None
    """The .xlsx file that the rows came from."""
    title: str = "nuclei"
    """The title of the rows' sheet in that file."""


def split_rows(
    text: str, separator: str, count: int | None = None, allowance: int = 1
) -> list[list[str]]:
    """Return the cells of all rows, or of the first `count` of a text that may be cut off."""
    if (trimmed := text.rstrip()).endswith("```"):  # a fence may follow the last cell on its line
        text = trimmed.rstrip("`")
    if separator == " ":  # any run of spaces, with none before the first cell
        text = re.sub(r"(?m)^ | (?=\r?$)", "", re.sub(" +", " ", text))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=count is None)
    return limited(itertools.islice(reader, count), allowance)


def limited(rows: Iterable[list[str]], allowance: int = 1) -> list[list[str]]:
    """Return the rows, with a Markdown fence as an empty one.

    An InputError is raised as soon as a row cannot be split, or there are more than `allowance`
    times as many as a table may have.
    """
    most_rows, most_cells = MAX_ROWS * allowance, MAX_CELLS * allowance
    taken, filled, cells = [], 0, 0
    try:
        for row in rows:
            is_fence = row and _FENCE.fullmatch(row[0]) and not "".join(row[1:]).strip()
            taken.append([] if is_fence else row)
            filled += any(row)  # Excel may add a million empty ones
            cells += len(row) or 1
            if filled > most_rows or cells > most_cells:
                raise InputError(
                    f"The table is past the limit of {most_rows:,} rows or {most_cells:,} cells."
                )
    except csv.Error as error:
        raise InputError(
            f"Row {len(taken) + 1} has a quote that is left open or out of place, or a cell that "
            f"is too long ({error})."
        ) from error
    return taken


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = _FORMULA.match(text) and not NUMBER.fullmatch(text) and text != "-inf"
    return "'" + text if is_formula else text


def unescape(cell: str) -> str:
    """Undo `escape` exactly."""
    return cell[1:] if cell.startswith("'") and escape(cell[1:]) == cell else cell


def write_rows(
    rows: Iterable[Sequence[str]], path: PathLike, separator: str = ",", newline: str = "\n"
) -> None:
    """Write delimited text that spreadsheets open without running or splitting any cell."""
    cells = ([quoted(text, separator) for text in row] for row in rows)
    write_quoted_rows(cells, path, separator, newline)


@lru_cache(maxsize=2**13)  # Every worm's tables have the same names and lineages.
def quoted(text: str, separator: str = ",") -> str:
    """Return a cell escaped and quoted for a delimited file."""
    cell = escape(text)
    if separator in cell or (_NEEDS_QUOTES.search(cell) and not NUMBER.fullmatch(cell)):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def write_quoted_rows(
    rows: Iterable[Sequence[str]], path: PathLike, separator: str, newline: str = "\n"
) -> None:
    text = "".join(separator.join(row) + newline for row in rows)
    # Excel needs the byte-order mark to see UTF-8; plain ASCII is spared it.
    write_text(text if text.isascii() else "\ufeff" + text, path)
