"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from nucleonym.errors import InputError

_TIDY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def parse_numbers(
    cells: Sequence[str], usual_mark: str, place: Callable[[int], str]
) -> tuple[np.ndarray, str]:
    """The value of each cell, NaN for what is not a number, and the decimal mark that they use.

    All cells must share one mark. If only values like 1,234 hint at another mark than the usual
    one, they may as well hold thousands, and are refused with the `place` of the first.
    """
    other_mark = "," if usual_mark == "." else "."
    if other_mark not in "".join(cells):
        try:
            return np.array([float(cell.replace(usual_mark, ".")) for cell in cells]), usual_mark
        except ValueError:
            pass
    usual, other = (
        np.array([parse_number(cell, mark) for cell in cells]) for mark in (usual_mark, other_mark)
    )
    only_usual = np.flatnonzero(np.isnan(other) & ~np.isnan(usual))
    only_other = np.flatnonzero(np.isnan(usual) & ~np.isnan(other))
    if len(only_usual) and len(only_other):
        raise InputError(
            f"{place(only_other[0])} is {cells[only_other[0]].strip()}, but other numbers, like "
            f"{cells[only_usual[0]].strip()}, have another decimal mark. Use one throughout."
        )
    if len(only_other) or all(other_mark in cell for cell in cells):
        return other, other_mark
    unclear = [i for i in np.flatnonzero(~np.isnan(usual)) if other_mark in cells[i]]
    if unclear and not len(only_usual):
        first = unclear[0]
        raise InputError(
            f"{place(first)} is {cells[first].strip()}, which could mean {usual[first]:g} or "
            f"{other[first]:g}. Save the numbers without thousands separators, and with "
            f'"{usual_mark}" before any decimals.'
        )
    return usual, usual_mark


def parse_number(cell: str, mark: str = ".") -> float:
    """The value of a cell with this decimal mark, or NaN."""
    text = cell.translate(_TIDY).strip()
    if not _SPELLINGS[mark].fullmatch(text):
        return math.nan
    return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))


def parse_ids(cells: Sequence[str], mark: str) -> np.ndarray | None:
    """The cells as int64, or None unless all are whole numbers."""
    try:
        return np.array([int(cell) for cell in cells], np.int64)
    except OverflowError:
        return None
    except ValueError:
        values = np.array([parse_number(cell, mark) for cell in cells])
        whole = (np.abs(values) < 2**53) & (values == np.round(values))
        return values.astype(np.int64) if whole.all() else None


def format_number(value: float, mark: str = ".") -> str:
    """The shortest text that reads back as the same value."""
    return repr(float(value)).removesuffix(".0").replace(".", mark)
