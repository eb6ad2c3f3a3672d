"""Pairs of names that many specimens have the other way round, as two people may label them.

The offset between such a pair is one vector or its exact opposite. Cells that really lie in either
order do so on both sides of the body, and pass each other on one side, or by degrees.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc

from nucleonym.atlas.specimens import name_key
from nucleonym.atlas.symmetry import named_partners

_NEIGHBOURS = 12
_FEWEST = 4  # specimens that have the rarer way
_RARE = 0.15  # the least share of specimens that have the rarer way
# With a mirror pair to go by, these are the least share of specimens that have the rarer way, and
# the least ratio of the offset to its scatter.
_WITH_MIRROR = (_RARE, 1.8), (0.3, 1.2)
_OPPOSITE = 1.5  # standard errors by which the two ways' mean offsets may fail to cancel
_CHANCE = 2e-3  # the probability that a pair which varies as its mirror pair does is so mixed
_ACROSS = 0.8  # cosine between the offset of a left and right pair, and the way from right to left


@dataclass(frozen=True)
class Convention:
    """Two names that are labelled both ways round."""

    names: tuple[str, str]
    exchanged: tuple[int, ...]
    """The specimens in which they are exchanged before learning."""
    guide: str
    """A phrase that says what decided the right way round."""

    def exchange(self, table: np.ndarray, names: Sequence[str]) -> None:
        """Turn the pair round in a (specimens, names, ...) table."""
        pair = [names.index(name) for name in self.names]
        table[np.ix_(self.exchanged, pair)] = table[np.ix_(self.exchanged, pair[::-1])]


class _MixedPair(NamedTuple):
    pair: np.ndarray
    ways: np.ndarray
    """(specimens,) 1 where the offset is `offset`, -1 where its opposite, and 0 if unknown."""
    offsets: np.ndarray
    """(specimens, 3) the offset between the pair, as each specimen was labelled."""
    offset: np.ndarray
    scatter: float
    """The root mean square distance of the offsets from `offset` or its opposite."""

    @property
    def rarer(self) -> int:
        return int(min(np.sum(self.ways > 0), np.sum(self.ways < 0)))

    @property
    def is_suspect(self) -> bool:
        """Whether the two ways are distinct enough for a mirror pair to choose between them."""
        separation = np.linalg.norm(self.offset) / self.scatter
        share = self.rarer / np.count_nonzero(self.ways)
        return any(share >= least and separation > ratio for least, ratio in _WITH_MIRROR)

    @property
    def is_plain(self) -> bool:
        """Whether the two ways are opposites with a clear gap between, which needs no mirror."""
        sides = [self.offsets[self.ways == way] for way in (1, -1)]
        excess = np.linalg.norm(sum(side.mean(axis=0) for side in sides))
        error = self.scatter * np.sqrt(sum(1 / len(side) for side in sides))
        along = np.abs(np.concatenate(sides) @ self.offset)
        # Few specimens leave a gap by chance.
        has_gap = along.mean() > (2 + 6 / self.rarer) * along.std()
        return bool(has_gap and excess < _OPPOSITE * error)


def find_conventions(aligned: np.ndarray, names: Sequence[str]) -> list[Convention]:
    """Find the conventions in (specimens, n, 3) aligned centres, where NaN does not count."""
    known = np.flatnonzero(np.isfinite(aligned[..., 0]).sum(axis=0) >= 2 * _FEWEST)
    if len(known) <= _NEIGHBOURS:
        return []
    mean = np.full(aligned.shape[1:], np.nan)
    mean[known] = np.nanmean(aligned[:, known], axis=0)
    nearest = known[KDTree(mean[known]).query(mean[known], _NEIGHBOURS + 1)[1]]
    pairs = np.column_stack([known.repeat(_NEIGHBOURS), nearest[:, 1:].ravel()])
    partners, is_left = named_partners(names), np.array([name_key(n)[-1] == "l" for n in names])
    leftward = np.nansum((mean - mean[partners])[is_left], axis=0)
    leftward /= np.linalg.norm(leftward) or 1

    found, used = [], set[int]()
    for mixed in _mixed(aligned, np.unique(np.sort(pairs, axis=1), axis=0)):
        pair, mirror, offset = mixed.pair, partners[mixed.pair], mixed.offset
        way, guide = 0.0, ""
        if mirror[0] == pair[1]:
            across = offset @ leftward / np.linalg.norm(offset) * (1 if is_left[pair[0]] else -1)
            way, guide = np.sign(across) * (abs(across) > _ACROSS), "the other left and right cells"
        elif (mirror != pair).all():
            mirrored = offset - 2 * (offset @ leftward) * leftward
            way = _mirror_way(mixed, np.subtract(*aligned[:, mirror].swapaxes(0, 1)) @ mirrored)
            guide = f"{names[mirror[0]]} and {names[mirror[1]]}"
        if not way and mixed.is_plain:
            way, guide = np.sign(mixed.ways.sum() + 0.5), "most specimens"
        if way and used.isdisjoint(pair):
            used.update(pair)
            exchanged = tuple(np.flatnonzero(mixed.ways == -way).tolist())
            found.append(Convention((names[pair[0]], names[pair[1]]), exchanged, guide))
    return found


def _mixed(aligned: np.ndarray, pairs: np.ndarray) -> Iterator[_MixedPair]:
    """Yield those of the (pairs, 2) that lie both ways round, the clearest first."""
    offsets = np.nan_to_num(aligned[:, pairs[:, 0]] - aligned[:, pairs[:, 1]]).swapaxes(0, 1)
    ways = np.sign(offsets @ np.linalg.eigh(offsets.mT @ offsets)[1][..., -1:])
    counts = np.abs(ways).sum(axis=(1, 2)).clip(2)
    usual = (ways * offsets).sum(axis=1) / counts[:, None]
    squares = np.square(offsets - ways * usual[:, None]).sum(axis=(1, 2))
    scatters = np.sqrt(squares / (counts - 1) + 1e-300)
    rarer = (counts - np.abs(ways.sum(axis=(1, 2)))) / 2
    rows = np.flatnonzero(rarer >= np.maximum(_FEWEST, _RARE * counts))
    for row in rows[np.argsort(-np.linalg.norm(usual[rows], axis=1) / scatters[rows])]:
        mixed = _MixedPair(pairs[row], ways[row, :, 0], offsets[row], usual[row], scatters[row])
        if mixed.is_suspect or mixed.is_plain:
            yield mixed


def _mirror_way(mixed: _MixedPair, projections: np.ndarray) -> float:
    """Return the usual sign of the mirror pair along the offset if it is less mixed, or else 0."""
    along, against = np.count_nonzero(projections > 0), np.count_nonzero(projections < 0)
    share = (min(along, against) + 1) / (along + against + 2)
    chance = bdtrc(mixed.rarer - 1, np.count_nonzero(mixed.ways), share)
    return np.sign(along - against) * (chance < _CHANCE and share < _RARE)
