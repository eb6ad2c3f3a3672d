"""Pairs of names that many specimens have the other way round, as two people may label them.

The offset between such a pair is one vector or its opposite. So it is between cells that really
lie in either order, but those do so on both sides of the body.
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
# Their least share, and the least ratio of the offset to its scatter.
_WITH_MIRROR = (0.15, 1.8), (0.3, 1.2)
_WITHOUT_MIRROR, _DESPITE_MIRROR = (0.28, 2.3), (0.28, 3.0)
_CHANCE = 2e-3  # that a pair which varies as its mirror pair does would be so mixed
_ACROSS = 0.8  # cosine between the offset of a left and right pair, and the way from right to left


@dataclass(frozen=True)
class Convention:
    """Two names that are labelled both ways round."""

    names: tuple[str, str]
    exchanged: tuple[int, ...]
    """The specimens in which they are exchanged before learning."""
    guide: str
    """What settled the way, in words."""

    def exchange(self, table: np.ndarray, names: Sequence[str]) -> None:
        """Turn the pair round in a (specimens, names, ...) table."""
        pair = [names.index(name) for name in self.names]
        table[np.ix_(self.exchanged, pair)] = table[np.ix_(self.exchanged, pair[::-1])]


class _MixedPair(NamedTuple):
    pair: np.ndarray
    ways: np.ndarray
    """(specimens,) 1 where the offset is `offset`, -1 where its opposite, and 0 where unknown."""
    offset: np.ndarray
    separation: float
    """The length of the offset, over its scatter."""

    @property
    def rarer(self) -> int:
        return int(min(np.sum(self.ways > 0), np.sum(self.ways < 0)))

    def reaches(self, share: float, separation: float) -> bool:
        enough = self.rarer >= max(_FEWEST, share * np.count_nonzero(self.ways))
        return enough and self.separation > separation


def find_conventions(aligned: np.ndarray, names: Sequence[str]) -> list[Convention]:
    """From (specimens, n, 3) aligned centres, with NaN for those that are not to count."""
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
        way, guide, limits = 0.0, "", _DESPITE_MIRROR
        if mirror[0] == pair[1]:
            across = offset @ leftward / np.linalg.norm(offset) * (1 if is_left[pair[0]] else -1)
            way, guide = np.sign(across) * (abs(across) > _ACROSS), "the other left and right cells"
        elif (mirror != pair).all():
            mirrored = offset - 2 * (offset @ leftward) * leftward
            way = _mirror_way(mixed, np.subtract(*aligned[:, mirror].swapaxes(0, 1)) @ mirrored)
            guide = f"{names[mirror[0]]} and {names[mirror[1]]}"
        else:
            limits = _WITHOUT_MIRROR
        if not way and mixed.reaches(*limits):
            way, guide = np.sign(mixed.ways.sum() + 0.5), "most specimens"
        if way and used.isdisjoint(pair):
            used.update(pair)
            exchanged = tuple(np.flatnonzero(mixed.ways == -way).tolist())
            found.append(Convention((names[pair[0]], names[pair[1]]), exchanged, guide))
    return found


def _mixed(aligned: np.ndarray, pairs: np.ndarray) -> Iterator[_MixedPair]:
    """Those of the (pairs, 2) that lie both ways round, the clearest first."""
    offsets = np.nan_to_num(aligned[:, pairs[:, 0]] - aligned[:, pairs[:, 1]]).swapaxes(0, 1)
    ways = np.sign(offsets @ np.linalg.eigh(offsets.mT @ offsets)[1][..., -1:])
    counts = np.abs(ways).sum(axis=(1, 2)).clip(2)
    usual = (ways * offsets).sum(axis=1) / counts[:, None]
    scatter = np.square(offsets - ways * usual[:, None]).sum(axis=(1, 2)) / (counts - 1)
    separations = np.linalg.norm(usual, axis=1) / np.sqrt(scatter + 1e-300)
    rows = np.flatnonzero(np.abs(ways.sum(axis=(1, 2))) <= counts - 2 * _FEWEST)
    for row in rows[np.argsort(-separations[rows])]:
        mixed = _MixedPair(pairs[row], ways[row, :, 0], usual[row], separations[row])
        if any(mixed.reaches(*limits) for limits in _WITH_MIRROR):
            yield mixed


def _mirror_way(mixed: _MixedPair, projections: np.ndarray) -> float:
    """The sign that the mirror pair mostly has along the offset, if it is less mixed; else 0."""
    along, against = np.count_nonzero(projections > 0), np.count_nonzero(projections < 0)
    share = (min(along, against) + 1) / (along + against + 2)
    chance = bdtrc(mixed.rarer - 1, np.count_nonzero(mixed.ways), share)
    return np.sign(along - against) * (chance < _CHANCE and share < _WITH_MIRROR[0][0])
