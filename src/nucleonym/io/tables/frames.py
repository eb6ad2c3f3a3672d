"""Tables of results, as pandas holds them."""

import io
from pathlib import Path

import pandas as pd

from nucleonym.files import PathLike
from nucleonym.io.guards import parsing, reading
from nucleonym.io.tables.sheet import unescape, write_rows
from nucleonym.io.text import decode


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table's columns, without its index, so that spreadsheets run none of its text.

    A file named .tsv gets tabs.
    """
    columns = [
        ["" if absent else str(value) for value, absent in zip(c.array, c.isna(), strict=True)]
        for _, c in frame.items()
    ]
    write_rows([list(map(str, frame.columns)), *zip(*columns, strict=True)], path, _separator(path))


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
