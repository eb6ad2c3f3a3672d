"""The levels in a results folder or in one worm's files, for figures."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from nucleonym import io
from nucleonym.batch.results.files import SUMMARY
from nucleonym.batch.results.listing import list_worms
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.screens.decision import decide
from nucleonym.batch.screens.planning import plan_others
from nucleonym.batch.screens.run import update_summary
from nucleonym.batch.summary.cell_labels import cell_labels
from nucleonym.batch.summary.groups import Grouping
from nucleonym.errors import InputError
from nucleonym.figures import Expression
from nucleonym.files import PathLike
from nucleonym.naming import Annotation
from nucleonym.progress import ignore
from nucleonym.review import NAMES_SUFFIX, open_results
from nucleonym.specimen import Specimen

_TEXT = ("worm", "group", "cell", "channel")
_NUMBERS = ("confidence", "corrected_mean", "depth_corrected", "saturated", "on")


def read_expression(path: PathLike) -> Expression:
    """Return the levels of a results folder, or of a `.names.csv` or a project.

    A folder's summary is first brought up to date, if its worms or groups have changed or an
    earlier release wrote it. Its levels are corrected for depth, like the levels in its comparison.
    """
    path = Path(path)
    if not path.is_dir():
        review = open_results(path, image=False)
        expression = Expression.of(review.annotation, review.title)
        return replace(expression, open_worm=lambda _: _with_image(path))
    worms = list_worms(path.resolve())
    named = [worm for worm in worms if not worm.failure]
    if not named:
        raise InputError("This folder has no named worms.")
    cells = _read_cells(path)
    if _is_outdated(cells, worms, path.resolve()):
        update_summary(path)
        cells, named = _read_cells(path), [w for w in list_worms(path.resolve()) if not w.failure]
    if (cells["group"] != "").any():  # the table has the control's worms first
        cells = cells[cells["group"] != ""]
    cells, labels = _without_stray_stains(cells, named), cell_labels(path, named)
    best = _opened(path, min(reversed(named), key=labels.has_tags).name)
    open_worm = partial(_worm_with_image, path)
    if cells["corrected_mean"].notna().any() or not Expression.of(best).channels:
        measured, corrected = cells["corrected_mean"], cells["depth_corrected"]
        levels = cells.assign(level=corrected.fillna(measured))
        is_corrected = bool((corrected.notna() & (corrected != measured)).any())
        return Expression(levels, best, True, _read_comparison(path), open_worm, is_corrected)
    # Tables of centres keep their own columns in their own results.
    tables = []
    groups = dict(cells[["worm", "group"]].drop_duplicates().to_numpy())
    by_name = {worm.name: worm for worm in named}
    for worm, group in groups.items():
        table = Expression.of(_opened(path, worm), worm).table
        tables.append(table.assign(group=group, cell=labels.of(by_name[worm], list(table["cell"]))))
    return Expression(pd.concat(tables, ignore_index=True), best, False, open_worm=open_worm)


def _read_cells(folder: Path) -> pd.DataFrame:
    """Return a folder's tidy table, or an empty one if it lacks the columns that are needed."""
    table = folder / SUMMARY / "cells.csv"
    cells = io.read_csv(table, text=_TEXT) if table.exists() else pd.DataFrame()
    is_whole = {*_TEXT, *_NUMBERS} <= {"group", *cells}
    return (cells if is_whole else cells[:0]).reindex(columns=[*_TEXT, *_NUMBERS], fill_value="")


def _read_comparison(folder: Path) -> pd.DataFrame | None:
    table = folder / SUMMARY / "comparison.csv"
    text = "cell", "channel", "group", "control", "change"
    return io.read_csv(table, text=text) if table.exists() else None


def _is_outdated(cells: pd.DataFrame, worms: list[Worm], folder: Path) -> bool:
    worms = sorted(worms, key=lambda worm: io.natural_order(worm.name))
    groups = Grouping.stored(folder).changed(None).groups(worms).of
    expected = {worm.name: groups.get(worm.name, "") for worm in worms if not worm.failure}
    summed_up = dict(cells[["worm", "group"]].drop_duplicates().to_numpy())
    states = (job.state(job.record()) for job in plan_others(folder, [], ignore))
    return summed_up != expected or any(decide(state) != "skip" for state in states)


def _without_stray_stains(cells: pd.DataFrame, worms: list[Worm]) -> pd.DataFrame:
    """Return the rows without a worm's stain, where that channel is the reporter of other worms.

    This happens when files have no channel names.
    """
    stains = {w.name: w.quality.channel_name for w in worms if w.quality and w.quality.channel_name}
    stain = cells["worm"].map(stains)
    is_stain = cells["channel"] == stain
    reporters = cells.loc[stain.notna() & ~is_stain, "channel"].unique()
    return cells[~(is_stain & cells["channel"].isin(reporters))]


def _opened(folder: Path, worm: str) -> Annotation:
    return open_results(folder / (worm + NAMES_SUFFIX), image=False).annotation


def _worm_with_image(folder: Path, worm: str) -> tuple[Annotation, Specimen | None]:
    return _with_image(folder / (worm + NAMES_SUFFIX))


def _with_image(results: Path) -> tuple[Annotation, Specimen | None]:
    review = open_results(results)
    if review.image_problem:
        advice = 'Put it back, choose another worm, or draw the kind "worm", which needs no image.'
        raise InputError(f"{review.title}: {review.image_problem} {advice}")
    return review.annotation, review.specimen
