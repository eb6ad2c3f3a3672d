"""The tables and the report that sum up every worm in an output folder."""

import filecmp
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nucleonym import io
from nucleonym.batch.results.files import (
    REPORT,
    STATE,
    SUMMARY,
    WrittenFiles,
    is_there,
    locked,
    staged_names,
    staging,
)
from nucleonym.batch.results.state import list_worms
from nucleonym.batch.results.worms import Quality, Worm
from nucleonym.batch.summary.heat_map import HeatMap
from nucleonym.batch.summary.report import write_report
from nucleonym.io import unescape, write_rows
from nucleonym.progress import Listener, Progress, ignore

_OWN_TABLES = ("cells", "worms", "volume", "confidence")
# Windows takes these for devices, whatever their suffix.
_DEVICES = (
    "con",
    "prn",
    "aux",
    "nul",
    *(f"{port}{n}" for port in ("com", "lpt") for n in range(10)),
)
_Columns = dict[str, pd.Series]
"""For each worm, a value for each of its cells."""


def summarise(folder: Path, names: set[str], on_progress: Listener = ignore) -> list[str]:
    """Write the summary anew, and return a note on each edited file that had to make way.

    It covers the worms in `names`, and those of earlier runs that are still there.
    """
    # Runs that share a folder take turns, so that the last to finish sums up them all.
    waiting = Progress("Waiting for another run", 0.0)
    with locked(folder, SUMMARY, lambda: on_progress(waiting)), staging(folder, SUMMARY) as staged:
        worms = [
            worm
            for worm in list_worms(folder)
            if worm.name in names or not worm.failure or is_there(worm.input)
        ]
        in_order = sorted(worms, key=lambda worm: io.natural_order(worm.name))
        named = [worm for worm in in_order if not worm.failure]
        (staged / SUMMARY).mkdir()
        io.write_csv(_worms_table(in_order), staged / SUMMARY / "worms.csv")
        _write_cells(folder, named, staged / SUMMARY / "cells.csv")
        own, channels = _gather(folder, named, on_progress)
        files = own | dict(zip(_file_names(list(channels)), channels.values(), strict=True))
        for name, columns in files.items():
            on_progress(Progress("Writing the summary", 0.6))
            _write_cells_by_worms(_table(columns), staged / SUMMARY / f"{name}.csv")
        heat_maps = _heat_maps(own, channels, worms, on_progress)
        write_report(staged / REPORT, folder, worms, heat_maps)
        return _replace_summary(staged, folder)


def _worms_table(worms: list[Worm]) -> pd.DataFrame:
    def row(worm: Worm) -> dict:
        quality = worm.quality.model_dump() if worm.quality else {}
        message = worm.failure or " ".join(worm.notes)
        about = {"worm": worm.name, "status": worm.status, "input": worm.input}
        about["scene"] = worm.scene
        return about | quality | {"note": message}

    columns = ["worm", "status", *Quality.model_fields, "input", "scene", "note"]
    return pd.DataFrame(map(row, worms), columns=columns, dtype=object)


def _write_cells(folder: Path, worms: list[Worm], path: Path) -> None:
    """Join the worms' own tables, which have the same columns, without holding them all."""
    if not worms:
        return
    with path.open("wb") as joined:
        # As in `io.write_csv`, Excel's mark for UTF-8 is there only if some text needs it.
        headers = (_split_header(folder / worm.cells_file)[0] for worm in worms)
        joined.write(max(headers, key=len))
        joined.writelines(_split_header(folder / worm.cells_file)[1] for worm in worms)


def _split_header(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as file:
        return file.readline(), file.read()


def _gather(
    folder: Path, worms: list[Worm], on_progress: Listener
) -> tuple[dict[str, _Columns], dict[str, _Columns]]:
    """Confidence and volume, and then the corrected mean of each channel."""
    own: dict[str, _Columns] = defaultdict(dict)
    channels: dict[str, _Columns] = defaultdict(dict)
    known: dict[str, int] = {}
    index = pd.Index([])
    for done, worm in enumerate(worms):
        on_progress(Progress("Writing the summary", 0.6 * done / len(worms)))
        cells = _read_cells(folder / worm.cells_file)
        # Columns that share one index take four bytes a cell.
        numbers = [known.setdefault(cell, len(known)) for cell in cells["cell"].tolist()]
        places = np.array(numbers, int)
        index = index if len(index) == len(known) else pd.Index(list(map(unescape, known)))
        own["confidence"][worm.name] = _spread(cells["confidence"], places, index)
        if cells["volume"].notna().any():
            own["volume"][worm.name] = _spread(cells["volume"], places, index)
        for channel, rows in cells.groupby("channel", sort=False).indices.items():
            if channel:
                levels = cells["corrected_mean"].to_numpy()[rows]
                channels[unescape(str(channel))][worm.name] = _spread(levels, places[rows], index)
    return own, channels


def _read_cells(path: Path) -> pd.DataFrame:
    """The columns that the summary needs, with their text still escaped."""
    numbers = dict.fromkeys(["confidence", "volume", "corrected_mean"], float)
    types = numbers | {"cell": object, "channel": object}
    empty = {name: [""] for name in numbers}
    return pd.read_csv(
        path, usecols=list(types), dtype=types, keep_default_na=False, na_values=empty
    )


def _spread(values: ArrayLike, places: np.ndarray, index: pd.Index) -> pd.Series:
    column = np.full(len(index), np.nan, np.float32)
    column[places] = values
    return pd.Series(column, index)


def _table(columns: _Columns) -> pd.DataFrame:
    table = pd.DataFrame(columns)
    return table.loc[sorted(table.index, key=io.natural_order)]


def _write_cells_by_worms(table: pd.DataFrame, path: Path) -> None:
    rows = (
        [cell, *np.where(np.isnan(values), "", values.astype(str)).tolist()]
        for cell, values in zip(table.index, table.to_numpy(), strict=True)
    )
    write_rows(chain([["cell", *table.columns]], rows), path)


def _file_names(channels: list[str]) -> Iterator[str]:
    """A harmless and distinct file name for each channel, whatever the microscope called it."""
    taken = {*_OWN_TABLES, *_DEVICES}
    for channel in channels:
        safe = re.sub(r"[^\w-]+", "_", channel).strip("_-")[:60] or "channel"
        options = chain([safe], (f"{safe}_{number}" for number in count(2)))
        name = next(name for name in options if name.casefold() not in taken)
        taken.add(name.casefold())
        yield name


def _heat_maps(
    own: dict[str, _Columns],
    channels: dict[str, _Columns],
    worms: list[Worm],
    on_progress: Listener,
) -> Iterator[HeatMap]:
    def worst_first(columns: _Columns) -> pd.DataFrame:
        on_progress(Progress("Writing the report", 0.8))
        return _table({worm.name: columns[worm.name] for worm in worms if worm.name in columns})

    for channel, columns in channels.items():
        yield HeatMap.of(f"Expression: {channel}, mean above background", worst_first(columns))
    if "confidence" in own:
        doubt = 1 - worst_first(own["confidence"])
        yield HeatMap.of("Doubt: the chance that a name is wrong", doubt, (0.0, 1.0))


def _replace_summary(staged: Path, folder: Path) -> list[str]:
    state_path, state = folder / STATE / "summary.json", WrittenFiles()
    with suppress(FileNotFoundError, ValueError):
        state = WrittenFiles.model_validate_json(state_path.read_bytes())
    fresh = staged_names(staged)
    edited = [name for name in {*fresh, *state.written} if state.is_users(folder, name)]
    obsolete = [name for name in state.written if name not in fresh and name not in edited]
    copies: dict[str, Path] = {}
    try:
        for name in (name for name in fresh if name in edited):
            path = folder / name
            options = (path.with_suffix(f".edited-{number}{path.suffix}") for number in count(1))
            copies[name] = next(option for option in options if not option.exists())
            shutil.copy2(path, copies[name])
        state.publish(staged, folder, state_path, obsolete)
    except OSError:
        for name, copy in copies.items():
            if copy.exists() and filecmp.cmp(folder / name, copy, shallow=False):
                copy.unlink()
        raise
    return [f"Your version of {name} is kept as {copy.name}." for name, copy in copies.items()]
