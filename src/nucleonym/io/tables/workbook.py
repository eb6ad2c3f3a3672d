"""Excel workbooks."""

import io
import itertools
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.exceptions import IllegalCharacterError

from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.io.guards import check_table_bytes, parsing
from nucleonym.io.tables.numerals import format_number
from nucleonym.io.tables.sheet import Sheet, limited


def read_sheets(file: Path, count: int | None = None) -> list[Sheet]:
    """Read each visible sheet, or its first `count` rows, with the values of its formulas."""
    check_table_bytes(file.stat().st_size)
    content = file.read_bytes()
    with parsing("an .xlsx workbook"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_table_bytes(sum(part.file_size for part in archive.infolist()))
        sheets = []
        for page in _load(content, read_only=True).worksheets:
            if page.sheet_state == "visible":
                page.reset_dimensions()  # some programs state a wrong extent
                rows = limited(
                    list(map(_text, row)) for row in itertools.islice(page.values, count)
                )
                sheets.append(Sheet(rows, workbook=content, title=page.title))
        return sheets


def write_sheet(sheet: Sheet, path: PathLike, name_column: int | None) -> None:
    """Write the cells that changed into the sheet's own workbook, or all into a new one."""
    if sheet.workbook is None:
        book = openpyxl.Workbook()
        book.active.title = sheet.title
    else:
        book = _load(sheet.workbook, read_only=False)
    page = book[sheet.title]
    for row, texts in enumerate(sheet.rows):
        for column, text in enumerate(texts):
            cell = page.cell(row + 1, column + 1)
            if _text(cell.value) == text:
                continue
            try:
                cell.value = (text or None) if column == name_column else _value(text)
            except IllegalCharacterError as error:
                raise InputError(
                    f"Row {row + 1} holds {text!r}, whose control characters Excel cannot store."
                ) from error
            if isinstance(cell.value, str):
                cell.data_type = "s"  # never a formula
    with atomic_path(path) as temporary:
        book.save(temporary)


def _load(content: bytes, *, read_only: bool) -> Any:
    # These warnings are all about styles.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return openpyxl.load_workbook(io.BytesIO(content), read_only=read_only, data_only=True)


def _text(value: object) -> str:
    if isinstance(value, float):
        return format_number(value)
    return "" if value is None else str(value)


def _value(text: str) -> str | float | None:
    """Return the number that a text spells, or the text if that would change it, as for 007."""
    if re.fullmatch(r"\s*-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?\s*", text):
        return float(text) if "." in text else int(text)
    return text or None
