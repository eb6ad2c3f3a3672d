"""The levels in a results folder or in one worm's files, for figures."""

from pathlib import Path

from nucleonym import io
from nucleonym.batch.results.files import SUMMARY
from nucleonym.batch.results.state import list_worms
from nucleonym.errors import InputError
from nucleonym.figures import Expression
from nucleonym.files import PathLike
from nucleonym.review import open_results

_TEXT = ("worm", "group", "cell", "channel")
_NUMBERS = ("confidence", "corrected_mean", "on")


def read_expression(path: PathLike) -> Expression:
    """Of a results folder as its summary has it, or of a `.names.csv` or a project."""
    path = Path(path)
    if not path.is_dir():
        review = open_results(path)
        return Expression.of(review.annotation, review.title)
    table = path / SUMMARY / "cells.csv"
    named = [worm for worm in list_worms(path) if not worm.failure] if table.exists() else []
    if not named:
        raise InputError("This folder has no summary of named worms.")
    cells = io.read_csv(table, text=_TEXT)
    if lacking := sorted({*_TEXT, *_NUMBERS} - {"group", *cells}):
        raise InputError(f"{table.name} has no column {lacking[0]}. Update the summary.")
    if "group" in cells:  # the table has the control's worms first
        cells = cells[cells["group"] != ""]
    cells = cells.reindex(columns=[*_TEXT, *_NUMBERS], fill_value="")
    example = open_results(path / named[0].names_file, image=False).annotation
    return Expression(cells.rename(columns={"corrected_mean": "level"}), example)
