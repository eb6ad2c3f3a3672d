"""The paper's method: trace cycles in the walk's complex eigenvectors, longest first."""

from collections.abc import Iterator

import numpy as np

from nucleonym.compiled import kernel
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.tubes.drift import Drift
from nucleonym.tubes.graph import Links
from nucleonym.tubes.segments import Segments
from nucleonym.tubes.settings import TubeSettings
from nucleonym.tubes.spectrum import Spectrum, walk_links

WINDOW = 400  # Segments in one eigenproblem, whose cost is cubic.
_TILE = 160
_DEPTH = 10
_WEAKEST = 0.4  # A link must score this share of a typical one.


def trace(
    segments: Segments,
    drift: Drift,
    spacing: float,
    settings: TubeSettings,
    on_progress: Listener = ignore,
) -> tuple[Links, tuple[Spectrum, ...]]:
    """Return the links that make up the tubes, and the spectrum of each window."""
    spectra, parts, scores, done = [], [], [], 0
    for core in _windows(segments):
        on_progress(Progress("Tracing cycles", done / len(segments)))
        done += len(core)
        links, weights = walk_links(segments, drift, spacing, settings, core)
        strong = weights >= _WEAKEST * _strongest(links, weights)
        rows = np.union1d(core, links.targets[strong])
        spectra.append(
            Spectrum.of(segments, rows, *walk_links(segments, drift, spacing, settings, rows))
        )
        parts.append(links[strong])
        scores.append(weights[strong] * spectra[-1].agreement(links[strong]))
    links = Links(*(np.concatenate([getattr(p, name) for p in parts]) for name in vars(parts[0])))
    order = np.argsort(links.sources, kind="stable")
    links, score = links[order], np.concatenate(scores)[order]
    if not len(links):
        return links, tuple(spectra)
    least = _WEAKEST * max(float(np.median(_strongest(links, score))), 0.3)
    return _longest_first(len(segments), links, (score - least) / links.steps), tuple(spectra)


def _strongest(links: Links, scores: np.ndarray) -> np.ndarray:
    """Return, for each link, the best score of any link from the same source."""
    sources, group = np.unique(links.sources, return_inverse=True)
    best = np.zeros(len(sources))
    np.maximum.at(best, group, scores)
    return best[group]


def _windows(segments: Segments) -> Iterator[np.ndarray]:
    """Yield sets of segments that are small enough to solve, and hold each segment once."""
    if len(segments) <= WINDOW:
        yield np.arange(len(segments))
        return
    blocks = -(-len(segments.counts) // _DEPTH)
    for levels in np.array_split(np.arange(len(segments.counts)), blocks):
        pending = [np.arange(segments.bounds[levels[0]], segments.bounds[levels[-1] + 1])]
        while pending:
            rows = pending.pop()
            if len(rows) > _TILE:
                positions = segments.positions[rows]
                along = max(positions.real, positions.imag, key=np.ptp)
                pending += [np.sort(half) for half in np.array_split(rows[along.argsort()], 2)]
            elif len(rows):
                yield rows


def _longest_first(count: int, links: Links, gains: np.ndarray) -> Links:
    """Take the path of greatest gain, remove its segments, and repeat."""
    links, gains = links[gains > 0], gains[gains > 0]
    free, taken = np.ones(count, bool), np.zeros(len(links), bool)
    while (rows := np.flatnonzero(free[links.sources] & free[links.targets])).size:
        totals, first = np.zeros(count), np.full(count, -1)
        _best_paths(rows, links.sources, links.targets, gains, totals, first)
        starts = np.argsort(-totals)[: np.count_nonzero(totals)]
        _take_paths(starts, first, links.targets, free, np.zeros(count, bool), taken)
    return links[taken]


@kernel
def _best_paths(
    rows: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    gains: np.ndarray,
    totals: np.ndarray,
    first: np.ndarray,
) -> None:
    """Fill `totals` and `first` with the gain and first link of the best path from each segment."""
    for index in range(len(rows) - 1, -1, -1):
        link = rows[index]
        total = gains[link] + totals[targets[link]]
        if total > totals[sources[link]]:
            totals[sources[link]], first[sources[link]] = total, link


@kernel
def _take_paths(
    starts: np.ndarray,
    first: np.ndarray,
    targets: np.ndarray,
    free: np.ndarray,
    wanted: np.ndarray,
    taken: np.ndarray,
) -> None:
    """Take, best first, each path that meets no better one. The others wait for the next round."""
    for start in starts:
        segment, clear = start, False
        while not wanted[segment]:
            wanted[segment] = True
            if first[segment] < 0:
                clear = True
            else:
                segment = targets[first[segment]]
        segment = start
        while clear and free[segment]:
            free[segment] = False
            if first[segment] >= 0:
                taken[first[segment]] = True
                segment = targets[first[segment]]
