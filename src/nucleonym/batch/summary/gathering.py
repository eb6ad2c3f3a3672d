"""The worms' own tables, gathered into tables of cells × worms."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nucleonym import io
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.summary.cell_labels import CellLabels
from nucleonym.batch.summary.observations import Observations
from nucleonym.progress import Listener, Progress

_NUMBERS = ("confidence", "volume", "corrected_mean", "on")
_LEAST_SHARE = 0.05
_Columns = dict[str, tuple[np.ndarray, np.ndarray]]
"""For each worm, row numbers and their values."""


@dataclass(frozen=True, eq=False)
class Gathered:
    """Everything that is known of each cell in each worm."""

    observed: Observations
    volume: pd.DataFrame
    unsupported: pd.DataFrame
    """True where a name was given, but may well have no nucleus."""
    stains: dict[str, str]
    """The nuclear channel of each worm that has other channels too."""

    @property
    def reporters(self) -> list[str]:
        """The channels that are more than the nuclear stain."""
        return [channel for channel in self.observed.levels if self._usable(channel).any(axis=None)]

    def to_compare(self) -> Observations:
        """Without the nuclear stain, and without levels that were not called on or off.

        A name without support counts as missing.
        """
        usable = {channel: self._usable(channel) for channel in self.reporters}
        levels, on = (
            {channel: tables[channel].where(mask) for channel, mask in usable.items()}
            for tables in (self.observed.levels, self.observed.on)
        )
        confidence = self.observed.confidence.mask(self.unsupported)
        missing = self.observed.missing.mask(self.unsupported, 1)
        return Observations(confidence, missing, levels, on, self.observed.rivals)

    def _usable(self, channel: str) -> pd.DataFrame:
        on = self.observed.on[channel]
        return on.notna() & np.array([self.stains.get(worm) != channel for worm in on.columns])


def gather(folder: Path, worms: list[Worm], labels: CellLabels, on_progress: Listener) -> Gathered:
    """Read the worms one at a time. The tables take four bytes for each cell and worm."""
    own: dict[str, _Columns] = defaultdict(dict)
    levels: dict[str, _Columns] = defaultdict(dict)
    on: dict[str, _Columns] = defaultdict(dict)
    rows: dict[str, int] = {}
    stains = {}
    for done, worm in enumerate(worms):
        on_progress(Progress("Writing the summary", done / len(worms)))
        names, channels, values = _read_cells(folder / worm.cells_file)
        cells = labels.of(worm, [*map(io.unescape, names), *worm.lacking])
        every = np.array([rows.setdefault(cell, len(rows)) for cell in cells], np.int32)
        places = every[: len(names)]
        own["missing"][worm.name] = every, np.arange(len(every)) >= len(names)
        doubted = np.array([rows[name] for name in labels.of(worm, worm.unsupported)], np.int32)
        own["unsupported"][worm.name] = doubted, np.ones(len(doubted))
        for kind in ("confidence", "volume"):
            own[kind][worm.name] = places, values[kind]
        titles = list(filter(None, pd.unique(channels)))
        for title in titles:
            these, channel = channels == title, io.unescape(title)
            levels[channel][worm.name] = places[these], values["corrected_mean"][these]
            on[channel][worm.name] = places[these], values["on"][these]
        stain = worm.quality.channel if worm.quality else None
        if stain is not None and len(titles) > max(stain, 1):
            stains[worm.name] = io.unescape(titles[stain])

    in_order = pd.Index(sorted(rows, key=io.natural_order), name="cell")

    def table(columns: _Columns) -> pd.DataFrame:
        array = np.full((len(rows), len(worms)), np.nan, np.float32)
        for number, worm in enumerate(worms):
            if worm.name in columns:
                array[columns[worm.name][0], number] = columns[worm.name][1]
        return pd.DataFrame(array, list(rows), [worm.name for worm in worms]).reindex(in_order)

    observed = Observations(
        table(own["confidence"]),
        table(own["missing"]),
        {channel: table(columns) for channel, columns in levels.items()},
        {channel: table(columns) for channel, columns in on.items()},
        _rivals(worms, labels),
    )
    return Gathered(observed, table(own["volume"]), table(own["unsupported"]).notna(), stains)


def _rivals(worms: list[Worm], labels: CellLabels) -> dict[str, set[str]]:
    """The pairs of names that are in doubt in more than a few of the worms."""
    counts: Counter[frozenset[str]] = Counter()
    for worm in worms:
        pairs = ([name, other] for name, others in worm.rivals.items() for other in others)
        counts.update({frozenset(labels.of(worm, pair)) for pair in pairs})
    rivals: dict[str, set[str]] = defaultdict(set)
    for pair in (pair for pair, count in counts.items() if count >= _LEAST_SHARE * len(worms)):
        for name in pair:
            rivals[name] |= pair - {name}
    return rivals


def _read_cells(path: Path) -> tuple[list[str], np.ndarray, dict[str, np.ndarray]]:
    """The cells and channels, still escaped, and the numbers that the summary needs."""
    types = dict.fromkeys(_NUMBERS, "f4") | {"cell": object, "channel": object}
    empty = {name: [""] for name in _NUMBERS}
    table = pd.read_csv(
        path, usecols=types.__contains__, dtype=types, keep_default_na=False, na_values=empty
    )
    values = {name: table[name].to_numpy() for name in _NUMBERS}
    return table["cell"].tolist(), table["channel"].to_numpy(), values
