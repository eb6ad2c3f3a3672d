"""Carrying the names that some specimens were given over to the cells of all."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nucleonym.naming.discovery.labelling import Labelling
from nucleonym.naming.discovery.votes import best_pairs, count_votes

_SURE = 0.9


class Conflict(NamedTuple):
    """A nucleus that was given one name, and surely is the cell that others give another."""

    specimen: int
    given: str
    usual: str


def with_given_names(
    labellings: Sequence[Labelling], fresh_names: Iterator[str]
) -> tuple[list[Labelling], list[Conflict]]:
    """Give each cell the name that most of its nuclei were given. Those nuclei keep their own.

    Only a second name for one cell gives way to the usual one.
    """
    given = [labelling.nuclei.names for labelling in labellings]
    votes = count_votes((labelling.cells for labelling in labellings), given)
    name_of = best_pairs({pair: n + 0.1 * (pair[0] == pair[1]) for pair, n in votes.items()})
    taken = sorted(set(name_of.values()) - name_of.keys())
    renaming = {cell: next(fresh_names) for cell in taken} | name_of
    voted = [labelling.renamed(renaming) for labelling in labellings]
    conflicts = list(_conflicts(voted, set(name_of.values())))
    synonyms = _synonyms(conflicts, given, set(name_of.values()))
    return [_keeping_own(labelling, synonyms) for labelling in voted], conflicts


def _conflicts(labellings: Sequence[Labelling], named: set[str]) -> Iterator[Conflict]:
    for index, labelling in enumerate(labellings):
        given, cells = labelling.nuclei.names, labelling.cells
        for row in np.flatnonzero((given != "") & (given != cells)):
            if cells[row] in named and labelling.confidence[row] > _SURE:
                yield Conflict(index, given[row], cells[row])


def _synonyms(
    conflicts: list[Conflict], given: list[np.ndarray], named: set[str]
) -> dict[str, str]:
    """Return each name without a cell that mostly stands for one other, and never beside it."""
    users = defaultdict(set)
    for index, names in enumerate(given):
        for name in names:
            users[name].add(index)
    counts = Counter((c.given, c.usual) for c in conflicts if c.given not in named)
    return {
        name: usual
        for (name, usual), count in counts.items()
        if 2 * count > len(users[name]) and users[name].isdisjoint(users[usual])
    }


def _keeping_own(labelling: Labelling, synonyms: dict[str, str]) -> Labelling:
    """Make the given names the cells. A nucleus that loses its cell gets the freed one."""
    given, cells = labelling.nuclei.names.copy(), labelling.cells.copy()
    for row in np.flatnonzero(given != ""):
        if given[row] in synonyms and synonyms[given[row]] not in given:
            given[row] = synonyms[given[row]]
        if cells[row] != given[row]:
            cells[cells == given[row]] = cells[row]
            cells[row] = given[row]
    return replace(labelling, cells=cells)
