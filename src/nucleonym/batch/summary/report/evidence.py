"""What the report shows of each finding: every worm's level, and pictures of the cell."""

import io
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from nucleonym.batch import gallery
from nucleonym.batch.comparison.extra_nuclei import WHOLE, first_near
from nucleonym.batch.comparison.findings import EXTRA_NUCLEI, LEVEL, PRESENCE, Comparison
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.summary.cell_labels import without_tag
from nucleonym.batch.summary.contents import Summary

MOST_ROWS, MOST_PICTURES, PICTURE_SIZE = 150, 8, 72
_MOST_DOTS = 40


class Strip(NamedTuple):
    """The pictures of one cell in some worms of one group, side by side in one JPEG."""

    worms: list[str]
    captions: list[float | str]
    """Each worm's level, or a word."""
    jpeg: bytes


@dataclass(frozen=True, eq=False)
class Evidence:
    """The findings of one comparison, for the report. Pairs have the control first."""

    summary: Summary
    comparison: Comparison

    def rows(self, *, by_tissue: bool) -> list[dict[str, Any]]:
        """Return the rows that differ: lost cells, extra nuclei, and then the surest levels."""
        table = self.comparison.tissues if by_tissue else self.comparison.cells
        table = table[table["differs"]]
        ranks = table["measure"].map({PRESENCE: 0, EXTRA_NUCLEI: 1, LEVEL: 2})
        in_order = table.assign(rank=ranks, p=table["p_value"].where(ranks != 1))
        return in_order.sort_values(["rank", "p"], kind="stable").to_dict("records")

    def dots(self, row: dict[str, Any]) -> list[list[float]]:
        """Return each worm's level from 0 to 100; for a large group, evenly spaced quantiles."""
        values = [own.dropna().clip(lower=0).to_numpy() for own in self._values(row)]
        values = [np.quantile(own, np.linspace(0, 1, min(len(own), _MOST_DOTS))) for own in values]
        highest = max(own.max() for own in values)
        return [(100 * own / highest).round().tolist() for own in values]

    def strips(self, row: dict[str, Any]) -> list[Strip]:
        """Return the cell's pictures on one scale. A large group shows worms of all levels."""
        if row["measure"] == EXTRA_NUCLEI and (row["cell"] == WHOLE or not row["near"]):
            return []
        shown = [_spread(own.dropna()) for own in self._values(row)]
        worms = [self.summary.named[name] for own in shown for name in own.index]
        subjects = [_subject(row, worm) for worm in worms]
        channel = row["channel"] if row["measure"] == LEVEL else None
        pictures = gallery.cell_pictures(
            self.summary.folder, worms, subjects, channel, PICTURE_SIZE
        )
        of_worm = {
            w.name: each for w, each in zip(worms, pictures, strict=True) if each is not None
        }
        shown = [own[own.index.isin(list(of_worm))] for own in shown]
        if not all(map(len, shown)):
            return []
        words = None
        if row["measure"] != LEVEL:
            is_presence = row["measure"] == PRESENCE
            words = ("found", "missing") if is_presence else (first_near(row["near"]), "extra")
        return [
            Strip(
                list(own.index),
                [words[value > 0] if words else value for value in own.tolist()],
                _side_by_side([of_worm[name] for name in own.index]),
            )
            for own in shown
        ]

    def _values(self, row: dict[str, Any]) -> list[pd.Series]:
        observed = self.comparison.observed
        if row["measure"] == LEVEL:
            levels = observed.reporters[row["channel"]].level
            values = observed.sure(levels.loc[[row["cell"]]]).iloc[0]
        elif row["measure"] == PRESENCE:
            values = observed.missing.loc[row["cell"]]
        else:
            values = observed.unnamed.loc[first_near(row["near"])]
        return [values[worms] for worms in reversed(self.comparison.design.pair)]


def _subject(row: dict[str, Any], worm: Worm) -> str | int:
    """Return the name to show, or the id of the extra nucleus if this worm has one there."""
    if row["measure"] != EXTRA_NUCLEI:
        return without_tag(row["cell"])
    cell = without_tag(first_near(row["near"]))
    return next((nucleus.id for nucleus in worm.unnamed if nucleus.beside == cell), cell)


def _spread(values: pd.Series) -> pd.Series:
    ranks = np.linspace(0, len(values) - 1, min(len(values), MOST_PICTURES))
    return values.sort_values(kind="stable").iloc[ranks.round().astype(int)]


def _side_by_side(pictures: list[Image.Image]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(np.hstack([np.asarray(each) for each in pictures])).save(
        file, "jpeg", quality=85
    )
    return file.getvalue()
