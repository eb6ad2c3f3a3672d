"""Merging the fragments of a tube that was oversegmented in a few slices."""

import numpy as np
import pandas as pd

from nucleonym.tubes.drift import Drift
from nucleonym.tubes.graph import Links
from nucleonym.tubes.segments import Segments

_LONGEST = 3  # levels
_INSIDE = 0.7


def merge_fragments(
    segments: Segments, drift: Drift, links: Links, chains: np.ndarray
) -> np.ndarray:
    """Return `chains` with each short chain that is a part of another renumbered as that one.

    A part lies inside the tube just before it and just after it, and with it the tube keeps its
    area far better than without. `links` are the candidates.
    """
    rows = pd.Series(np.arange(len(segments))).groupby(chains)
    first, last, levels = rows.min().to_numpy(), rows.max().to_numpy(), segments.levels
    short = levels[last] - levels[first] < _LONGEST
    is_first, is_last = np.zeros((2, len(segments)), bool)
    is_first[first[short]] = is_last[last[short]] = True

    def enclosures(ends: np.ndarray, others: np.ndarray, wanted: np.ndarray) -> pd.DataFrame:
        rows = np.flatnonzero(wanted[ends] & (links.steps == 1))
        sources, targets, ends, others = (
            a[rows] for a in (links.sources, links.targets, ends, others)
        )
        here, there = drift.propagate(segments.positions[sources], levels[sources], 1)
        inside = (
            segments.shared_area(sources, targets, there - here) > _INSIDE * segments.areas[ends]
        )
        found = {"part": chains[ends], "tube": chains[others], "area": segments.areas[others]}
        return pd.DataFrame(found)[inside]

    parts = enclosures(links.targets, links.sources, is_first).merge(
        enclosures(links.sources, links.targets, is_last), on=["part", "tube"]
    )
    areas = pd.Series(segments.areas, [chains, levels])
    parts["level"] = levels[first[parts["part"]]]
    parts["extra"] = segments.areas[first[parts["part"]]]
    own = areas.reindex([parts["tube"], parts["level"]], fill_value=0).to_numpy()
    together = own + parts.groupby(["tube", "level"])["extra"].transform("sum")
    expected = (parts["area_x"] + parts["area_y"]) / 2
    parts = parts[(own < 0.85 * expected) & (abs(together - expected) < abs(own - expected) / 2)]
    numbers = np.arange(len(first))
    numbers[parts["part"]] = parts["tube"]
    return numbers[numbers[chains]]
