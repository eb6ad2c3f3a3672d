"""Tables of results, as pandas holds them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from nucleonym.files import PathLike
from nucleonym.io.guards import parsing, reading
from nucleonym.io.tables.sheet import quoted, unescape, write_quoted_rows
from nucleonym.io.text import decode


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table's columns, without its index, so that spreadsheets run none of its text.

    A file named .tsv gets tabs.
    """
    separator = _separator(path)
    header = [quoted(str(title), separator) for title in frame.columns]
    columns = [_cells(column, separator) for _, column in frame.items()]
    write_quoted_rows([header, *zip(*columns, strict=True)], path, separator)


def _cells(column: pd.Series, separator: str) -> list[str]:
    # As Python's float, a float32 would gain digits.
    texts = list(map(str, column.to_numpy() if column.dtype == "f4" else column.tolist()))
    for row in np.flatnonzero(pd.isna(column.array)).tolist():
        texts[row] = ""
    return texts if column.dtype.kind in "biuf" else [quoted(text, separator) for text in texts]


def read_csv(path: PathLike, *, text: tuple[str, ...] = ("name",)) -> pd.DataFrame:
    """Read what `write_csv` wrote. The columns in `text` stay text, even NA, 1E5 or ""."""
    with reading(path) as file, parsing("a CSV table"):
        frame = pd.read_csv(
            io.StringIO(decode(file.read_bytes()), newline=""),
            sep=_separator(file),
            converters=dict.fromkeys(text, str),
            keep_default_na=False,
            na_values=[""],
        )
    words = frame.select_dtypes(exclude=["number", "bool"]).columns
    for name in words.union(frame.columns.intersection(list(text))):
        frame[name] = ["" if pd.isna(cell) else unescape(str(cell)) for cell in frame[name]]
    return frame.rename(columns=unescape)


def _separator(path: PathLike) -> str:
    return "\t" if Path(path).suffix.lower() == ".tsv" else ","
