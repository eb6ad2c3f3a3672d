"""Finding the specimens and labels that would spoil an atlas, and saying what is wrong.

Each finding asks a person to open a file, so the limits are wide: of 198 sound L1 larvae, none is
blamed as a whole.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Protocol

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import align, procrustes, spacing
from nucleonym.atlas.conventions import Convention, find_conventions

# These limits are multiples of the usual distance between a nucleus and where its neighbours put
# it.
_MISPLACED = 10
_IMPOSSIBLE = 20
_MISSHAPEN = 1.6  # the limit for the median nucleus of a specimen

# These lengths are in spacings.
_LEAST_SCATTER = 0.2  # however alike specimens are, so little is no sign of an error
_SAME_NUCLEUS = 5.0  # within this, a lone name can be a misspelling of a missing one

_FEWEST_IMPOSSIBLE = 3
_PRIOR_SPECIMENS = 5
# With fewer specimens than this, the good names of a mislabelled one are too precious to drop.
_PLENTY = 10


class Reference(Protocol):
    """What is needed of an atlas to compare specimens with it."""

    @property
    def names(self) -> tuple[str, ...]: ...
    @property
    def mean(self) -> np.ndarray: ...
    def sample(self, rng: np.random.Generator) -> np.ndarray: ...


@dataclass(frozen=True)
class Finding:
    """Something that looks wrong in one specimen."""

    specimen: int
    name: str
    """The label, or "" for the whole specimen."""
    problem: str
    left_out: bool = True
    copy_of: int | None = None


def check_labels(
    centres: np.ndarray,
    names: Sequence[str],
    titles: Sequence[str],
    base: Reference | None,
    copies: dict[int, int],
) -> tuple[list[Finding], list[Convention]]:
    """Compare (specimens, names, 3) centres with each other, or with the atlas to be adapted.

    `copies` maps each specimen that repeats an earlier one to that one.
    The findings are of the labels as they are once the conventions have been made one.
    """
    findings = [
        Finding(index, "", f"it is a copy of {titles[first]}", copy_of=first)
        for index, first in copies.items()
    ]
    distinct = [index for index in range(len(centres)) if index not in copies]
    conventions = []
    if base:
        typical, aligned = base.mean, np.array([align(row, base.mean) for row in centres[distinct]])
    else:
        known = np.isfinite(centres[distinct, :, 0]).any(axis=0)  # a copy may have its own
        names = list(compress(names, known))
        aligned = procrustes(centres[distinct][:, known], [titles[index] for index in distinct])
        for convention in find_conventions(aligned, names):
            convention.exchange(aligned, names)
            exchanged = tuple(distinct[row] for row in convention.exchanged)
            conventions.append(replace(convention, exchanged=exchanged))
        typical = _median(aligned, axis=0)
        findings += [Finding(distinct[r], *why) for r, why in _misspelt(names, aligned, typical)]
    scatter = _local_scatter(aligned, typical)
    surprise = scatter / _usual_scatter(scatter, typical)
    overall = usual = _median(scatter, axis=1)
    if base:  # all of the specimens may be wrong for it
        usual = _local_scatter(base.sample(np.random.default_rng(0))[None], typical)

    places = KDTree(typical)
    for row, index in enumerate(distinct):
        if overall[row] > _MISSHAPEN * max(np.median(usual), 2 * _LEAST_SCATTER):
            others = "the atlas" if base else "the others"
            findings.append(Finding(index, "", f"as a whole it does not fit {others}"))
            continue
        misplaced = np.flatnonzero(surprise[row] > _MISPLACED)
        if np.count_nonzero(surprise[row] > _IMPOSSIBLE) >= _FEWEST_IMPOSSIBLE:
            problem = f"{len(misplaced)} names are far from their places"
            findings.append(Finding(index, "", problem, left_out=len(distinct) > _PLENTY))
        for column in misplaced:
            nearest = names[places.query(aligned[row, column])[1]]
            problem = f"{surprise[row, column]:.0f} times further out than usual, near {nearest}"
            findings.append(Finding(index, names[column], problem))
    return findings, conventions


def _misspelt(
    names: Sequence[str], aligned: np.ndarray, typical: np.ndarray
) -> Iterator[tuple[int, tuple[str, str]]]:
    """Yield each name that no other specimen has, in the place of one that all the others have."""
    present = np.isfinite(aligned[..., 0])
    counts = present.sum(axis=0)
    for index, (row, has) in enumerate(zip(aligned, present, strict=True)):
        lone = np.flatnonzero(has & (counts == 1))
        lacking = np.flatnonzero(~has & (counts > 1))
        if not (len(lone) and len(lacking)):
            continue
        gaps, nearest = KDTree(typical[lacking]).query(row[lone], 2)
        meant = lacking[nearest[:, 0]]
        corrected = row.copy()
        corrected[meant], corrected[lone] = row[lone], np.nan
        scatter = _local_scatter(corrected[None], typical)[0]
        # Two new names for an old one, or the reverse, is a cell that has divided.
        one_for_one = (np.bincount(meant)[meant] == 1) & (gaps[:, 1] > 3 * gaps[:, 0])
        for column, other in zip(lone[one_for_one], meant[one_for_one], strict=True):
            if counts[other] == len(aligned) - 1 and scatter[other] < _SAME_NUCLEUS:
                problem = f"no other specimen has this name; it lies where they have {names[other]}"
                yield index, (names[column], problem)


def _local_scatter(aligned: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Return (specimens, n) how many spacings each nucleus is from where its neighbours put it."""
    displacements = aligned - typical
    neighbours = _nearest(typical)[:, 1:]
    local = [d - np.nan_to_num(_median(d[neighbours], axis=1)) for d in displacements]
    return np.linalg.norm(local, axis=2) / spacing(typical)


def _usual_scatter(scatter: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Return the (n,) scatter to expect of each name.

    A rare name's is pulled toward its neighbours'.
    """
    own = np.nan_to_num(_median(scatter, axis=0))
    others = np.maximum(np.isfinite(scatter).sum(axis=0) - 1, 0)
    nearby = np.quantile(own[_nearest(typical)], 0.7, axis=1)
    blend = (others * own + _PRIOR_SPECIMENS * nearby) / (others + _PRIOR_SPECIMENS)
    return np.maximum(blend, _LEAST_SCATTER)


def _nearest(points: np.ndarray) -> np.ndarray:
    """Return the rows of each point and of its eight nearest neighbours."""
    return KDTree(points).query(points, min(9, len(points)))[1]


def _median(values: np.ndarray, axis: int) -> np.ndarray:
    """Return `np.nanmedian`, several times faster, and silently where there are no values."""
    ordered = np.sort(values, axis=axis)
    count = np.isfinite(ordered).sum(axis=axis, keepdims=True)
    low, high = (np.take_along_axis(ordered, i, axis) for i in ((count - 1) // 2, count // 2))
    return ((low + high) / 2).squeeze(axis)
