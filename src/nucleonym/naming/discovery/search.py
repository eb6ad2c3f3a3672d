"""From specimens with any share of names to a name or a number for every cell that recurs.

Two halves of the specimens each learn an atlas from a reference of their own. How well those agree
says how good the result is. All specimens then go on together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import is_flat, spacing
from nucleonym.atlas.numbering import Consistency, cell_numbers
from nucleonym.atlas.specimens import collect_names, name_key, rows_of_names
from nucleonym.atlas.training_set import FEWEST_NAMES, FEWEST_SPECIMENS, MOST_NAMES
from nucleonym.copies import arrangement, find_copies
from nucleonym.errors import InputError, PoorFitError
from nucleonym.naming.discovery import counts
from nucleonym.naming.discovery.given_names import Conflict, with_given_names
from nucleonym.naming.discovery.labelling import Labelling
from nucleonym.naming.discovery.reference import first_atlas
from nucleonym.naming.discovery.rounds import Rounds, well_fitting, with_replaced
from nucleonym.naming.discovery.votes import agreements, best_pairs, count_votes
from nucleonym.naming.parameters import LEARNING
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore

_LARGEST_HALF = 12


@dataclass(frozen=True, eq=False)
class Discovery:
    """The cells of s specimens."""

    specimens: Sequence[Nuclei]
    """The specimens, straightened, with the name or number of each nucleus's cell, or ""."""
    left_out: dict[int, str]
    """The index of each specimen that is left out, with the reason."""
    agreements: dict[int, np.ndarray]
    """For the specimens of the two halves, whether both agree on each nucleus: 1, 0 or NaN."""
    conflicts: Sequence[Conflict]
    given: Sequence[Nuclei]
    """The specimens as they were given."""

    @property
    def members(self) -> list[int]:
        """The indices of the specimens that were not left out."""
        return [index for index in range(len(self.specimens)) if index not in self.left_out]

    def recorded_in(self, atlas: Atlas) -> Atlas:
        """Return the atlas of the `members`, with its consistency and all that was left out."""
        names = np.concatenate([self.specimens[index].names for index in self.agreements])
        agreed = pd.Series(np.concatenate(list(self.agreements.values())), names).dropna()
        means = agreed.groupby(level=0).mean().round(3).to_dict()
        shares = np.array([np.nanmean(own) for own in self.agreements.values()])
        # One half's small atlas can miss a specimen's pose, which the later rounds then mend.
        shares = np.where(shares < np.median(shares) / 2, np.quantile(shares, 0.25), shares)
        layouts = (arrangement(self.given[i].physical).astype(float) for i in self.agreements)
        consistency = Consistency(
            overall=agreed[agreed.index != ""].mean(),
            cells=tuple(map(means.get, atlas.names)),
            specimens=len(self.agreements),
            own=tuple(zip(shares, (layout.round(3).tolist() for layout in layouts), strict=True)),
        )
        left_out = sorted([*self.left_out, *(self.members[row] for row in atlas.info.left_out)])
        info = atlas.info.model_copy(update={"left_out": tuple(left_out)})
        return replace(atlas, info=info, consistency=consistency)


def discover_cells(
    specimens: Sequence[Nuclei], titles: Sequence[str], *, on_progress: Listener = ignore
) -> Discovery:
    """Find the cells that recur in three or more specimens, in any pose, straight or bent.

    Raises:
        InputError: too few specimens can be used.
        PoorFitError: they have no arrangement in common.
    """
    prepared = _prepared(specimens, titles)
    order, left_out = _usable(prepared, titles)
    size = min(len(order), 2 * _LARGEST_HALF)
    total = size * (LEARNING.rounds_apart + 4) + len(order) * (LEARNING.rounds_together + 1)
    rounds = Rounds(total, on_progress)
    blank = [Labelling.blank(prepared[index]) for index in order]
    labellings, agreed = _in_halves(blank[:size], rounds)
    rounds.stage = "Naming the other specimens"
    if rest := blank[size:]:
        labellings += rounds.name(rest, rounds.atlas(labellings), pin=False)
    labellings, conflicts = _together(labellings, rounds)

    members = well_fitting(labellings)
    left_out |= dict.fromkeys(order[~members].tolist(), "it is not arranged as the others are")
    numbers = _numbers(labellings, members, rounds)
    for index, labelling in zip(order, labellings, strict=True):
        prepared[index] = labelling.renamed(numbers).straight
    return Discovery(
        prepared,
        left_out,
        {i: own for i, own in zip(order.tolist(), agreed, strict=False) if i not in left_out},
        sorted(c._replace(specimen=int(order[c.specimen])) for c in conflicts),
        specimens,
    )


def _prepared(specimens: Sequence[Nuclei], titles: Sequence[str]) -> list[Nuclei]:
    """Return the specimens with physical centres, and with one spelling of each name."""
    names = collect_names(specimens)
    named = [index for index, nuclei in enumerate(specimens) if collect_names([nuclei])]
    rows_of_names([specimens[i] for i in named], names, [titles[i] for i in named])  # none twice
    spelling = {name_key(name): name for name in (*names, "")}
    return [
        nuclei.replace(
            centres=nuclei.physical,
            voxel_size=np.ones(3),
            names=np.array([spelling[name_key(name)] for name in nuclei.names], object),
        )
        for nuclei in specimens
    ]


def _usable(
    specimens: Sequence[Nuclei], titles: Sequence[str]
) -> tuple[np.ndarray, dict[int, str]]:
    """Return the usable specimens' indices, in an order set by content, and why others are not."""
    left_out, named = {}, [np.count_nonzero(nuclei.names != "") for nuclei in specimens]
    for index, points in enumerate(nuclei.centres for nuclei in specimens):
        if not FEWEST_NAMES < len(points) <= MOST_NAMES:
            limits = f"{FEWEST_NAMES + 1} to {MOST_NAMES:,}"
            left_out[index] = f"it has {len(points):,} nuclei, and needs {limits}"
        elif not spacing(points):
            left_out[index] = "most of its nuclei share their places"
        elif is_flat(points):
            left_out[index] = "its nuclei lie in one plane"
    # Of copies, the one with the most names stays.
    sound = sorted(set(range(len(specimens))) - left_out.keys(), key=lambda i: (-named[i], i))
    for later, first in find_copies([arrangement(specimens[i].centres) for i in sound]).items():
        left_out[sound[later]] = f"it is a copy of {titles[sound[first]]}"
    if len(usable := [index for index in sound if index not in left_out]) < FEWEST_SPECIMENS:
        causes = "".join(f" {titles[index]}: {cause}." for index, cause in left_out.items())
        raise InputError(
            f"This needs {FEWEST_SPECIMENS} or more specimens, not {len(usable)}.{causes}"
        )

    def rank(index: int) -> tuple[bool, float]:
        """Put those with names first, so both halves can start from them, and mix the rest."""
        points = specimens[index].centres
        size = np.sqrt(points.var(axis=0).sum()) / spacing(points)
        return bool(named[index] < FEWEST_NAMES), 100 * size % 1

    return np.array(sorted(usable, key=rank)), left_out


def _in_halves(blank: list[Labelling], rounds: Rounds) -> tuple[list[Labelling], list[np.ndarray]]:
    """Return each specimen as the other half's atlas names it, and where its own half agrees."""
    halves = [_alone(blank[start::2], rounds, f"Half {start + 1} of 2") for start in (0, 1)]
    rounds.stage = "Comparing the halves"
    by_half = []
    for start, (own, atlas) in enumerate(halves):
        both = list(blank)
        both[start::2] = own
        both[1 - start :: 2] = rounds.name(blank[1 - start :: 2], atlas, pin=False)
        by_half.append(both)
    first, second = ([labelling.cells for labelling in both] for both in by_half)
    agreed = agreements(first, second)
    share = float(np.nan_to_num(np.nanmean(np.concatenate([*agreed, [0]]))))
    if share < LEARNING.least_agreement:
        raise PoorFitError(
            "These specimens have no arrangement of nuclei in common, so no atlas was made: "
            f"atlases from two halves of them agree on only {share:.0%} of the nuclei."
        )
    crossed = by_half[0]
    if LEARNING.cross_halves:
        in_first = dict.fromkeys(halves[1][1].names, "") | best_pairs(count_votes(second, first))
        crossed[::2] = [labelling.renamed(in_first) for labelling in by_half[1][::2]]
    return crossed, agreed


def _alone(blank: list[Labelling], rounds: Rounds, stage: str) -> tuple[list[Labelling], Atlas]:
    """Find the cells of one half by itself. Return its labellings and its atlas."""
    rounds.stage = f"{stage}: choosing a reference"
    rounds.report()
    atlas = first_atlas([labelling.nuclei for labelling in blank], rounds.fresh_names)
    rounds.stage = f"{stage}: finding the poses"
    labellings = rounds.name(blank, atlas)
    if (members := int(well_fitting(labellings).sum())) < 2:
        return labellings, atlas
    for number in range(count := min(LEARNING.rounds_apart, members - 1)):
        rounds.stage = f"{stage}: round {number + 1} of {count}"
        recounted = rounds.recounted(labellings, atlas)
        labellings, atlas = rounds.again(recounted, search=number % 2 == 0)
    return labellings, rounds.atlas(labellings)


def _together(
    labellings: list[Labelling], rounds: Rounds
) -> tuple[list[Labelling], list[Conflict]]:
    """Run the rounds of all specimens. The last has no pins, to show which given names conflict."""
    count = LEARNING.rounds_together
    for left in reversed(range(count)):
        rounds.stage = f"All specimens: round {count - left} of {count}"
        named = _named(labellings, rounds)[0]
        labellings, atlas = rounds.again(named, search=left == count - 2, pin=left > 0)
        if left:
            labellings = rounds.recounted(labellings, atlas, final=left == 1)
    return _named(labellings, rounds)


def _named(labellings: list[Labelling], rounds: Rounds) -> tuple[list[Labelling], list[Conflict]]:
    """Return the labellings with the given names passed to their cells, and the conflicts."""
    members = np.flatnonzero(well_fitting(labellings)).tolist()
    named, conflicts = with_given_names([labellings[i] for i in members], rounds.fresh_names)
    conflicts = [conflict._replace(specimen=members[conflict.specimen]) for conflict in conflicts]
    return with_replaced(labellings, members, named), conflicts


def _numbers(labellings: list[Labelling], members: np.ndarray, rounds: Rounds) -> dict[str, str]:
    """Return a number, from the head on, for each nameless cell that recurs; "" for the rest."""
    given = set(collect_names([labelling.nuclei for labelling in labellings]))
    atlas = rounds.atlas(labellings)
    share = counts.shares([labellings[index] for index in np.flatnonzero(members)], atlas)
    recurs = (share >= LEARNING.rarest * np.median(share)) & (share * members.sum() > 1.5)
    order = np.argsort(-atlas.mean @ atlas.body.axes[0])
    cells = [atlas.names[cell] for cell in order[recurs[order]] if atlas.names[cell] not in given]
    others = {cell: "" for labelling in labellings for cell in set(labelling.cells) - given}
    return others | dict(zip(cells, cell_numbers(len(cells), given), strict=True))
