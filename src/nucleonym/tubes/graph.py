"""The candidate links that both methods choose from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nucleonym.progress import Listener, Progress, ignore
from nucleonym.tubes.drift import Drift
from nucleonym.tubes.neighbours import nearest
from nucleonym.tubes.segments import Segments

CHUNK = 32_768


@dataclass(frozen=True, eq=False)
class Links:
    """Links from segments to segments in later slices, sorted by source."""

    sources: np.ndarray
    targets: np.ndarray
    steps: np.ndarray
    """(links,) the number of levels from source to target: the paper's ψ."""

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: np.ndarray | slice) -> Links:
        return Links(self.sources[rows], self.targets[rows], self.steps[rows])

    def chains(self, count: int) -> np.ndarray:
        """Return (count,) a number for each segment, shared by those that the links connect."""
        graph = sparse.coo_array((self.steps, (self.sources, self.targets)), (count, count))
        return connected_components(graph, directed=False)[1]


def candidate_links(
    segments: Segments,
    drift: Drift,
    spacing: float,
    reach: int,
    count: int,
    rows: np.ndarray | None = None,
    on_progress: Listener = ignore,
) -> Links:
    """Link each segment, or each of `rows`, to its `count` nearest in the next `reach` levels."""
    rows = np.arange(len(segments)) if rows is None else rows
    reaches = segments.widths + np.abs(segments.elongations) + spacing / 2
    found = np.full((len(rows), reach, count), -1)
    for start in range(0, len(rows), CHUNK):
        on_progress(Progress("Finding candidate links", start / len(rows)))
        chunk = rows[start : start + CHUNK]
        levels = segments.levels[chunk]
        path = drift.propagate(segments.positions[chunk], levels, reach)
        for step in range(1, reach + 1):
            inside = np.flatnonzero(levels + step < len(segments.counts))
            found[start + inside, step - 1] = nearest(
                segments,
                path[step, inside],
                levels[inside] + step,
                count,
                (reaches[chunk[inside]], reaches),
            )
    flat = np.flatnonzero(found >= 0)
    return Links(rows[flat // (reach * count)], found.ravel()[flat], flat // count % reach + 1)
