"""The worms' own tables, gathered into tables of cells × worms."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nucleonym import detection, io
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.summary.cell_labels import CellLabels
from nucleonym.progress import Listener, Progress

_OF_NUCLEI = ("confidence", "volume", "z")
_OF_CHANNELS = (
    *("mean", "background", "spill", "bleed", "granules", "nuclear", "cytoplasm"),
    *("corrected_mean", "depth_corrected", "saturated", "threshold", "marked", "on"),
)
_LEAST_SHARE = 0.05
_Columns = dict[str, tuple[np.ndarray, np.ndarray]]
"""The row numbers of each worm's cells and their (rows, kinds) values, by the worm's name."""
Tables = dict[str, pd.DataFrame]
"""Tables of cells × worms, by the kind of value that they hold."""


@dataclass(frozen=True, eq=False)
class Gathered:
    """Everything that is known of each cell in each worm. What is not known is NaN."""

    cells: Tables
    """The tables that do not depend on a channel.

    They are `confidence`, `volume` and `z`, as in cells.csv; `missing`, which is 1 or 0 where the
    cell is in view; and `support`, `at_edge` and `unnamed`, as in `WormResult`.
    """
    channels: dict[str, Tables]
    """For each channel, the columns of cells.csv that the summary needs."""
    stains: dict[str, str]
    """The title of the nuclear stain in each worm that has one."""
    rivals: dict[str, set[str]]
    """For each cell, the names that it is confused with in more than a few of the worms."""

    def is_reporter(self, channel: str) -> pd.DataFrame:
        """Return where a channel was called on or off, in the worms whose stain it is not."""
        on = self.channels[channel]["on"]
        return on.notna() & np.array([self.stains.get(worm) != channel for worm in on.columns])

    @property
    def reporters(self) -> list[str]:
        """The channels that are more than the nuclear stain."""
        return [channel for channel in self.channels if self.is_reporter(channel).any(axis=None)]


def gather(folder: Path, worms: list[Worm], labels: CellLabels, on_progress: Listener) -> Gathered:
    """Read the worms one at a time. Each table takes four bytes for each cell and worm."""
    own: dict[tuple[str, ...], _Columns] = defaultdict(dict)
    measured: dict[str, _Columns] = defaultdict(dict)
    rows: dict[str, int] = {}
    stains = {}

    def rows_of(worm: Worm, names: list[str]) -> np.ndarray:
        return np.array([rows.setdefault(c, len(rows)) for c in labels.of(worm, names)], np.int32)

    for done, worm in enumerate(worms):
        on_progress(Progress("Writing the summary", done / len(worms)))
        names, channels, values = _read_cells(folder / worm.cells_file)
        places = rows_of(worm, names)
        of_nuclei, of_channels = np.hsplit(values, [len(_OF_NUCLEI)])
        own[_OF_NUCLEI][worm.name] = places, of_nuclei
        for kind, column in _evidence(worm, names).items():
            own[kind,][worm.name] = rows_of(worm, list(column)), np.c_[list(column.values())]
        titles = {io.unescape(title): title for title in pd.unique(channels) if title}
        for channel, title in titles.items():
            measured[channel][worm.name] = places[channels == title], of_channels[channels == title]
        if stain := _stain(worm, list(titles)):
            stains[worm.name] = stain

    cells = pd.Index(sorted(rows, key=io.natural_order), name="cell")
    order, columns = [rows[cell] for cell in cells], pd.Index([worm.name for worm in worms])

    def tables(kinds: tuple[str, ...], by_worm: _Columns) -> Tables:
        array = np.full((len(worms), len(rows), len(kinds)), np.nan, np.float32)
        for number, worm in enumerate(worms):
            if worm.name in by_worm:
                array[number, by_worm[worm.name][0]] = by_worm[worm.name][1]
        return {k: pd.DataFrame(array[:, order, n].T, cells, columns) for n, k in enumerate(kinds)}

    kinds = _OF_NUCLEI, ("missing",), ("support",), ("at_edge",), ("unnamed",)
    return Gathered(
        {kind: table for each in kinds for kind, table in tables(each, own[each]).items()},
        {channel: tables(_OF_CHANNELS, by_worm) for channel, by_worm in measured.items()},
        stains,
        _rivals(worms, labels),
    )


def _evidence(worm: Worm, names: list[str]) -> dict[str, dict[str, float]]:
    missing = dict.fromkeys(names, 0.0) | dict.fromkeys(worm.lacking, 1.0)
    return {
        "missing": missing,
        "support": {name: chance for name, chance in worm.support.items() if name in missing},
        "at_edge": {name: 1.0 for name in worm.at_edge if name in missing},
        "unnamed": dict(Counter(nucleus.beside for nucleus in worm.unnamed)),
    }


def _stain(worm: Worm, titles: list[str]) -> str | None:
    """Return the stain's title. Tables and projects of earlier releases do not state it."""
    if worm.channels:
        return next((title for title, facts in worm.channels.items() if facts.is_stain), None)
    number = worm.quality.channel if worm.quality else None
    number = detection.stain_by_name(titles) if number is None else number
    return titles[number] if number is not None and number < len(titles) else None


def _rivals(worms: list[Worm], labels: CellLabels) -> dict[str, set[str]]:
    counts: Counter[frozenset[str]] = Counter()
    for worm in worms:
        pairs = ([name, other] for name, others in worm.rivals.items() for other in others)
        counts.update({frozenset(labels.of(worm, pair)) for pair in pairs})
    rivals: dict[str, set[str]] = defaultdict(set)
    for pair in (pair for pair, count in counts.items() if count >= _LEAST_SHARE * len(worms)):
        for name in pair:
            rivals[name] |= pair - {name}
    return rivals


def _read_cells(path: Path) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return each row's cell, its channel as it is written, and the numbers that are needed."""
    numbers, texts = [*_OF_NUCLEI, *_OF_CHANNELS], {"cell": object, "channel": object}
    is_wanted = {*numbers, *texts}.__contains__
    table = pd.read_csv(path, usecols=is_wanted, dtype=texts, keep_default_na=False, na_values="")
    names = list(map(io.unescape, table["cell"].tolist()))
    channels = table["channel"].to_numpy(na_value="")
    return names, channels, table.reindex(columns=numbers).to_numpy("f4")
