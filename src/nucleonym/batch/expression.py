"""The levels in a results folder or in one worm's files, for figures."""

from pathlib import Path

import pandas as pd

from nucleonym import io
from nucleonym.batch.results.files import SUMMARY
from nucleonym.batch.results.state import list_worms
from nucleonym.batch.screens.planning import plan_updates
from nucleonym.batch.screens.run import update_summary
from nucleonym.errors import InputError
from nucleonym.figures import Expression
from nucleonym.files import PathLike
from nucleonym.naming import Annotation
from nucleonym.progress import ignore
from nucleonym.review import NAMES_SUFFIX, open_results

_TEXT = ("worm", "group", "cell", "channel")
_NUMBERS = ("confidence", "corrected_mean", "on")


def read_expression(path: PathLike) -> Expression:
    """Of a results folder, or of a `.names.csv` or a project.

    Corrections that a folder's summary lacks are first taken into it.
    """
    path = Path(path)
    if not path.is_dir():
        review = open_results(path)
        return Expression.of(review.annotation, review.title)
    if plan_updates(path.resolve(), [], ignore):
        update_summary(path)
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
    best = _opened(path, named[-1].name)
    if cells["corrected_mean"].notna().any() or not Expression.of(best).channels:
        return Expression(cells.rename(columns={"corrected_mean": "level"}), best)
    # Tables of centres keep their own columns in their own results.
    tables = [
        Expression.of(_opened(path, worm), worm).table.assign(group=group)
        for worm, group in cells[["worm", "group"]].drop_duplicates().to_numpy()
    ]
    return Expression(pd.concat(tables, ignore_index=True), best, is_measured=False)


def _opened(folder: Path, worm: str) -> Annotation:
    return open_results(folder / (worm + NAMES_SUFFIX), image=False).annotation
