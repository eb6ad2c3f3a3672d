"""Nuclei and missing names as rows to search, filter and sort."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nucleonym.atlas.cell_classes import cell_class
from nucleonym.review.snapshot import Item, Snapshot, State


class Entry(NamedTuple):
    """A nucleus, or a name that no nucleus has."""

    name: str
    confidence: float
    state: State
    cell_class: str
    item: Item


def entries(now: Snapshot) -> list[Entry]:
    """The nuclei in their order, then the missing and the absent names."""
    annotation = now.annotation
    rows: list[tuple[str, float, State, Item]]
    rows = [
        *zip(now.nuclei.names, annotation.confidence.tolist(), now.states, now.rows, strict=True)
    ]
    rows += [(name, 0.0, State.MISSING, name) for name in annotation.missing]
    rows += [(name, 1.0, State.ABSENT, name) for name in sorted(annotation.absent)]
    return [
        Entry(name, sure, state, name and cell_class(name), item)
        for name, sure, state, item in rows
    ]


@dataclass(frozen=True)
class Filter:
    """A group of entries. The default lets all through."""

    text: str = ""
    """Parts of names in any letter case, or ids, separated by commas."""
    state: State | None = None
    cell_class: str | None = None
    confidence: float = 1.0
    """The highest that passes."""

    def __call__(self, entry: Entry) -> bool:
        words = [word.strip() for word in self.text.casefold().split(",") if word.strip()]
        return (
            (not words or any(w in entry.name.casefold() or w == str(entry.item) for w in words))
            and self.state in (None, entry.state)
            and self.cell_class in (None, entry.cell_class)
            and entry.confidence <= self.confidence
        )

    def nuclei(self, now: Snapshot) -> np.ndarray:
        """(n,) whether each nucleus passes."""
        return np.array([self(entry) for entry in entries(now)[: len(now.nuclei)]], bool)
