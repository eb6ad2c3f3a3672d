"""Learning a lineage and one clock from series of named nuclei."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from nucleonym.atlas.development.model import Lineage
from nucleonym.atlas.specimens import collect_names, name_key
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei

Series = Sequence[tuple[float, Nuclei]]
"""The time in minutes and the named nuclei of each frame of one specimen."""

FEWEST_SERIES = 3
_FEWEST_DIVISIONS = 4  # the divisions that a series must share with the others, to set its clock by
_TEMPO_WINDOW = 0.2  # the share of a cell cycle over which a series keeps its tempo
_PRIOR_SERIES = 4  # the weight of the usual scatter of division times in each cell's own
_OTHER_CONDITIONS = 1.4  # times vary more between labs than within one
_LOGISTIC_SCALE = 3**0.5 / np.pi  # the scale that gives a standard deviation of 1


class Tracks(NamedTuple):
    """One series as a table of n names."""

    times: np.ndarray
    """(frames,) minutes, rising."""
    centres: np.ndarray
    """(frames, n, 3) physical centres; NaN where a frame lacks the name."""

    @property
    def seen(self) -> np.ndarray:
        """(frames, n) whether each frame has each name."""
        return np.isfinite(self.centres[..., 0])

    @property
    def spans(self) -> np.ndarray:
        """(n, 2) the first frame of each name and the one after its last; (0, frames) if unseen."""
        seen = self.seen
        return np.column_stack([seen.argmax(axis=0), len(seen) - seen[::-1].argmax(axis=0)])

    @property
    def lives(self) -> np.ndarray:
        """(n, 2) when each name began and ended; NaN if that was not within the series."""
        return np.r_[np.nan, (self.times[1:] + self.times[:-1]) / 2, np.nan][self.spans]


def learn_lineage(series: Sequence[Series], titles: Sequence[str]) -> tuple[Lineage, list[Tracks]]:
    """Return the lineage of the names that recur, and each series on the lineage's clock."""
    frames = [_curated(each, title) for each, title in zip(series, titles, strict=True)]
    names = collect_names([nuclei for each in frames for _, nuclei in each])
    tracks = [_tabulated(each, names) for each in frames]
    recurring = np.flatnonzero(sum(each.seen.any(axis=0) for each in tracks) >= 2)
    tracks = [Tracks(times, centres[:, recurring]) for times, centres in tracks]
    tracks = _on_one_clock(tracks, titles)
    lives, scatter = _mean_lives(tracks)
    order = np.argsort(lives[:, 0], kind="stable")
    tracks = [Tracks(times, centres[:, order]) for times, centres in tracks]
    lives, scatter, mothers = lives[order], scatter[order], _mothers(tracks)
    daughters = mothers >= 0
    for values in lives, scatter:
        values[daughters, 0] = values[mothers[daughters], 1]
    return Lineage(tuple(names[k] for k in recurring[order]), mothers, lives, scatter), tracks


def cycle_lengths(lives: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return how long cells usually live around each of the times, going by (n, 2) lives."""
    whole = lives[np.isfinite(lives).all(axis=1)]
    if not len(whole):
        return np.full(len(times), np.ptp(times))
    weights = _nearness(times, whole[:, 1], np.ptp(times) / 10)
    return weights @ np.diff(whole)[:, 0] / weights.sum(axis=1)


def _curated(series: Series, title: str) -> Series:
    """Return the frames in order, up to the fullest. Cells are lost where curation stops."""
    frames = sorted(series, key=lambda frame: frame[0])
    if not (np.diff([time for time, _ in frames]) > 0).all():
        raise InputError(f"{title} has two frames at one time.")
    counts = [np.count_nonzero(nuclei.names != "") for _, nuclei in frames]
    if not any(counts):
        raise InputError(f"{title} has no names.")
    named = [frame for frame, count in zip(frames, counts, strict=True) if count]
    return named[: len(named) - int(np.argmax([count for count in counts if count][::-1]))]


def _tabulated(series: Series, names: Sequence[str]) -> Tracks:
    """Return the tracks of a series. A name that a frame uses twice counts as lacking there."""
    column_of = {name_key(name): column for column, name in enumerate(names)}
    centres = np.full((len(series), len(names), 3), np.nan)
    for frame, (_, nuclei) in zip(centres, series, strict=True):
        keys = list(map(name_key, nuclei.names))
        uses = Counter(keys)
        rows = [row for row, key in enumerate(keys) if key and uses[key] == 1]
        frame[[column_of[keys[row]] for row in rows]] = nuclei.physical[rows]
    return Tracks(np.array([time for time, _ in series], float), centres)


def _on_one_clock(tracks: list[Tracks], titles: Sequence[str]) -> list[Tracks]:
    """Return the tracks with times at which their divisions agree, at their mean tempo."""
    ends = np.ma.masked_invalid([each.lives[:, 1] for each in tracks])
    usual = ends[ends.count(axis=1).argmax()]
    for _ in range(4):
        lines = []
        for own, title in zip(ends, titles, strict=True):
            shared = ~np.ma.getmaskarray(own + usual)
            enough = len(np.unique(own[shared])) > 1 and shared.sum() >= _FEWEST_DIVISIONS
            lines.append(np.polyfit(own[shared], usual[shared], 1) if enough else np.zeros(2))
            if not lines[-1][0] > 0:
                raise InputError(f"{title} shares too few divisions with the other series.")
        slopes, offsets = (np.array(lines) * np.mean(1 / np.array(lines)[:, 0])).T[..., None]
        usual = (slopes * ends + offsets).mean(axis=0)

    clocked = []
    for each, own, slope, offset in zip(tracks, ends, slopes, offsets, strict=True):
        times, own = slope * each.times + offset, slope * own + offset
        shared = ~np.ma.getmaskarray(own)
        windows = _TEMPO_WINDOW * cycle_lengths(slope * each.lives + offset, times)
        weights = _nearness(times, own.data[shared], windows[:, None])
        times += weights @ (usual - own).data[shared] / (weights.sum(axis=1))
        clocked.append(Tracks(np.sort(times), each.centres))
    start = np.median([each.times[0] for each in clocked])
    return [Tracks(times - start, centres) for times, centres in clocked]


def _mean_lives(tracks: list[Tracks]) -> tuple[np.ndarray, np.ndarray]:
    """Return `Lineage.lives` and `Lineage.life_scatter`."""
    lives = np.ma.masked_invalid([each.lives for each in tracks])
    step = np.median(np.concatenate([np.diff(each.times) for each in tracks]))
    mean, counts = lives.mean(axis=0), lives.count(axis=0)
    squares, freedom = np.square(lives - mean).sum(axis=0).filled(0), (counts - 1).clip(0)
    times = mean.filled(0).ravel()
    weights = _nearness(times, times, np.ptp(times) / 10)
    usual = (weights @ squares.ravel() / (weights @ freedom.ravel() + 1e-9)).reshape(-1, 2)
    variances = (squares + _PRIOR_SERIES * usual) / (freedom + _PRIOR_SERIES)
    # A series that stopped before a division shows that it comes later than the others say.
    stops = np.array([each.times[-1] for each in tracks])[:, None, None]
    pending = np.array([np.c_[~each.seen.any(axis=0), each.seen[-1]] for each in tracks])
    later = np.maximum(mean.filled(0), stops + np.sqrt(variances))
    mean = np.ma.where(pending & (counts > 0), later, lives).mean(axis=0)
    deviations = np.sqrt(_OTHER_CONDITIONS**2 * variances + (step / 2) ** 2)
    return np.where(counts > 0, mean.data, [-np.inf, np.inf]), _LOGISTIC_SCALE * deviations


def _mothers(tracks: list[Tracks]) -> np.ndarray:
    """Return (n,) the name that ends where and when each begins, or -1. None has over two."""
    count = tracks[0].centres.shape[1]
    votes, births = np.zeros((count, count)), np.zeros(count)
    for each in tracks:
        first, after = each.spans.T
        births += first > 0
        for frame in np.unique(first[first > 0]):
            born, ended = np.flatnonzero(first == frame), np.flatnonzero(after == frame)
            offsets = each.centres[frame, born, None] - each.centres[frame - 1, ended]
            size = np.linalg.norm(np.nanstd(each.centres[frame], axis=0))
            votes[np.ix_(born, ended)] += 1 / (1 + np.square(offsets / size).sum(axis=2))
    votes = np.tril(votes, -1) * (votes > births[:, None] / 3)
    daughters, slots = linear_sum_assignment(np.tile(votes, 2), maximize=True)
    return np.where(votes[daughters, slots % count] > 0, slots % count, -1)


def _nearness(times: np.ndarray, others: np.ndarray, window: float | np.ndarray) -> np.ndarray:
    """Return (times, others) weights that fall off as a Student-t, so that none is ever 0."""
    return (1 + np.square((times[:, None] - others) / window) / 7) ** -4
