"""Numbers as people and spreadsheets write them."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from nucleonym.errors import InputError

_TIDY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})
_BLANKS = ("", "na", "nan", "n/a", "#n/a", "#div/0!", "#value!")
# Codes such as 007, and those with more digits than a float holds, are text.
_NUMERAL = re.compile(r"(?!0\d|\d{16,}$)[-+\u2212]?[\d.,][-+\d.,eE'\u2019\s]*")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def parse_numbers(
    cells: Sequence[str], separator: str, place: Callable[[int], str]
) -> tuple[np.ndarray, str]:
    """Return each cell's value, or NaN if it is no number, and the cells' shared decimal mark.

    Where nothing shows whether 1,234 or 1.234 holds thousands, it is refused with its `place`.
    """
    usual, other = ",." if separator == ";" else ".,"
    if other in "".join(cells):
        return _by_either_mark(cells, usual, other, place)
    try:
        values = np.array([float(cell.replace(usual, ".") or "nan") for cell in cells])
    except ValueError:
        values = np.array([parse_number(cell, usual) for cell in cells])
    # Only with another separator can a foreign spreadsheet have grouped the digits.
    if separator != ",":
        _check_no_thousands(cells, values, usual, other, place)
    return values, usual


def _by_either_mark(
    cells: Sequence[str], usual: str, other: str, place: Callable[[int], str]
) -> tuple[np.ndarray, str]:
    as_usual, as_other = (np.array([parse_number(c, m) for c in cells]) for m in (usual, other))
    only_usual = np.flatnonzero(np.isnan(as_other) & ~np.isnan(as_usual))
    only_other = np.flatnonzero(np.isnan(as_usual) & ~np.isnan(as_other))
    if len(only_usual) and len(only_other):
        raise InputError(
            f"{place(only_other[0])} is {cells[only_other[0]].strip()}, but other numbers, like "
            f"{cells[only_usual[0]].strip()}, have another decimal mark. Use one throughout."
        )
    marked = [other in cells[index] for index in np.flatnonzero(~np.isnan(as_usual)).tolist()]
    if len(only_other) or (all(marked) and not len(only_usual)):
        return as_other, other
    if any(marked) and not len(only_usual):
        first = np.flatnonzero(~np.isnan(as_usual))[marked.index(True)]
        raise _unclear(cells[first], place(first), usual)
    return as_usual, usual


def _check_no_thousands(
    cells: Sequence[str], values: np.ndarray, usual: str, other: str, place: Callable[[int], str]
) -> None:
    """Refuse 1.216 among whole numbers such as 669, where it may well stand for 1216."""
    marked = [index for index, cell in enumerate(cells) if usual in cell]
    if marked and not any(math.isnan(parse_number(cells[index], other)) for index in marked):
        whole = np.nan_to_num(np.abs(np.delete(values, marked))).max(initial=0)
        if 10 * np.abs(values[marked]).max() < whole < 1000:
            raise _unclear(cells[marked[0]], place(marked[0]), usual)


def _unclear(cell: str, place: str, mark: str) -> InputError:
    small, large = sorted((parse_number(cell, either) for either in ".,"), key=abs)
    return InputError(
        f"{place} is {cell.strip()}, which could mean {small:g} or {large:g}. Save the numbers "
        f'without thousands separators, and with two decimals after a "{mark}".'
    )


def parse_number(cell: str, mark: str = ".") -> float:
    """Return the value of a cell with this decimal mark, or NaN."""
    text = cell.translate(_TIDY).strip()
    if not _SPELLINGS[mark].fullmatch(text):
        return math.nan
    return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))


def parse_feature(cells: Sequence[str], separator: str, mark: str | None) -> np.ndarray:
    """Return a column as floats, with NaN for blanks, if it plainly holds numbers; else as text.

    `mark` is the decimal mark, if other columns have shown it.
    """
    texts = [cell.strip() for cell in cells]
    filled = np.array([text.lower() not in _BLANKS for text in texts])
    numbers = list(itertools.compress(texts, filled))
    if numbers and all(map(_NUMERAL.fullmatch, numbers)):
        with suppress(InputError):
            parsed, _ = parse_numbers([*numbers, f"0{mark}5" if mark else ""], separator, str)
            if not np.isnan(parsed[:-1]).any():
                values = np.full(len(texts), np.nan)
                values[filled] = parsed[:-1]
                return values
    return np.array(texts, object)


def parse_ids(cells: Sequence[str], mark: str) -> np.ndarray | None:
    """Return the cells as int64, or None unless all are whole numbers."""
    try:
        return np.array([int(cell) for cell in cells], np.int64)
    except OverflowError:
        return None
    except ValueError:
        values = np.array([parse_number(cell, mark) for cell in cells])
        whole = (np.abs(values) < 2**53) & (values == np.round(values))
        return values.astype(np.int64) if whole.all() else None


def format_number(value: float, mark: str = ".") -> str:
    """Return the shortest text that reads back as a value, and cannot be taken for thousands."""
    text = repr(float(value)).removesuffix(".0")
    return re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", text).replace(".", mark)


def format_cell(value: object, mark: str = ".") -> str:
    """Return any value as the text of a cell, which is empty for NaN."""
    if isinstance(value, float):
        return "" if math.isnan(value) else format_number(value, mark)
    return str(value)
