"""Nuclei and missing names as rows to search, filter and sort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from nucleonym.atlas.cells import cell_columns, cell_search
from nucleonym.measurement.features import intensities_of
from nucleonym.review.snapshot import Snapshot, State


@lru_cache(maxsize=1)
def entries(now: Snapshot) -> pd.DataFrame:
    """Return a row for each nucleus, then each missing and absent name, indexed by `Item`.

    The columns are name, id, confidence, state, note, the facts about the cell, and each
    channel's `<channel>_level` and `<channel>_on`. Do not change the frame: it is shared.
    """
    annotation = now.annotation
    missing, absent = annotation.missing, sorted(annotation.absent)
    names, count = [*now.nuclei.names, *missing, *absent], len(missing) + len(absent)
    measures = {"confidence": annotation.confidence}
    for channel, measured in intensities_of(now.nuclei).items():
        measures |= {f"{channel}_level": measured.level, f"{channel}_on": measured.on}
    columns = {
        "name": np.array(names, object),
        "id": pd.array([*now.rows, *[None] * count], "Int64"),
        "state": [*now.states, *[State.MISSING] * len(missing), *[State.ABSENT] * len(absent)],
        "note": [*map(now.note, now.rows), *[""] * count],
        **cell_columns(names, annotation.atlas.names),
        **{title: np.append(values, [np.nan] * count) for title, values in measures.items()},
    }
    return pd.DataFrame(columns, pd.Index([*now.rows, *missing, *absent], object))


@dataclass(frozen=True)
class Filter:
    """A filter on the `entries`. The default lets all through."""

    text: str = ""
    """Terms for `cell_search`, ids, or words of notes, separated by commas."""
    state: State | None = None
    tissue: str | None = None
    confidence: float | None = None
    """The highest confidence that passes."""
    expression: tuple[str, bool] | None = None
    """A channel, and whether it is on."""
    sets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The sets of cells that `text` may name."""

    def passes(self, now: Snapshot) -> np.ndarray:
        """Return whether each of the `entries` passes the filter."""
        rows = entries(now)
        passing = self._found(now) if self.text.strip(", ") else np.ones(len(rows), bool)
        for column, wanted in (("state", self.state), ("tissue", self.tissue)):
            if wanted is not None:
                passing &= rows[column].to_numpy() == wanted
        if self.confidence is not None:
            passing &= rows["confidence"].to_numpy() <= self.confidence
        if self.expression is not None:
            channel, on = self.expression
            passing &= rows[f"{channel}_on"].to_numpy() == on
        return passing

    def _found(self, now: Snapshot) -> np.ndarray:
        rows = entries(now)
        terms = [term.strip() for term in self.text.casefold().split(",") if term.strip()]
        is_cell = cell_search(self.text, self.sets, now.annotation.atlas.names)
        return np.array(
            [
                is_cell(name) or any(term == str(item) or term in note.casefold() for term in terms)
                for item, name, note in zip(rows.index, rows["name"], rows["note"], strict=True)
            ]
        )
