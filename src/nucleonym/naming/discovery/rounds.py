"""Naming the specimens and learning an atlas from those names, in turn.

Each specimen is named by an atlas that has not seen it, or its errors would confirm themselves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from nucleonym.atlas import Atlas, check_specimens
from nucleonym.atlas.training_set import FEWEST_NAMES, FEWEST_SPECIMENS
from nucleonym.compiled import in_threads
from nucleonym.errors import InputError
from nucleonym.naming.discovery import counts
from nucleonym.naming.discovery.labelling import Labelling, relabel
from nucleonym.naming.discovery.reference import atlas_of_copies, draft_atlas
from nucleonym.naming.parameters import LEARNING
from nucleonym.progress import Listener, Progress


def well_fitting(labellings: Sequence[Labelling]) -> np.ndarray:
    """Return whether each specimen fits about as well as most. The others are left out."""
    misfits = np.array([labelling.misfit for labelling in labellings])
    sure = np.array([labelling.confidence.mean() for labelling in labellings])
    named = np.array([np.count_nonzero(labelling.cells != "") for labelling in labellings])
    fitted = np.isfinite(misfits) & (named >= FEWEST_NAMES)
    if fitted.any():
        fitted &= misfits <= np.median(misfits[fitted]) + LEARNING.excess_misfit
        fitted &= sure >= LEARNING.least_sure * np.median(sure[fitted])
    return fitted


def with_replaced(
    labellings: Sequence[Labelling], positions: Sequence[int], new: Sequence[Labelling]
) -> list[Labelling]:
    """Return the labellings, with `new` ones at these positions."""
    at = dict(zip(positions, new, strict=True))
    return [at.get(index, old) for index, old in enumerate(labellings)]


@dataclass(eq=False)
class Rounds:
    """The steps of discovery, which report progress through a job of `total` namings."""

    total: int
    listener: Listener
    stage: str = ""
    _done: int = 0
    _rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def __post_init__(self) -> None:
        self.fresh_names = (f"<{number}>" for number in count())

    def name(
        self, labellings: Sequence[Labelling], atlas: Atlas, *, pin: bool = True
    ) -> list[Labelling]:
        """Name each specimen from scratch with this atlas."""
        return self._each(lambda old: relabel(old, atlas, search=True, pin=pin), labellings)

    def atlas(self, labellings: Sequence[Labelling]) -> Atlas:
        """Train an atlas on the specimens that were not left out."""
        return self._trainer(labellings)([])

    def again(
        self, labellings: Sequence[Labelling], *, search: bool = False, pin: bool = True
    ) -> tuple[list[Labelling], Atlas]:
        """Name each specimen by an atlas of others. Return the labellings, and one of the atlases.

        With `search`, the pose is sought again wherever it may be wrong.
        """
        without, order = self._trainer(labellings), self._rng.permutation(len(labellings))
        folds = min(len(order), LEARNING.folds)
        atlases = in_threads(lambda fold: without(order[fold::folds].tolist()), range(folds))
        places = np.argsort(order)
        limit = np.median([labelling.misfit for labelling in labellings]) + LEARNING.suspect_misfit

        def rename(index: int) -> Labelling:
            old, atlas = labellings[index], atlases[places[index] % folds]
            doubt = old.misfit > limit or not atlas.body.has_midline
            return relabel(old, atlas, search=search and doubt and LEARNING.search_again, pin=pin)

        return self._each(rename, range(len(labellings))), atlases[0]

    def recounted(
        self, labellings: Sequence[Labelling], atlas: Atlas, *, final: bool = False
    ) -> list[Labelling]:
        """Return the labellings with the cells that recur, and with every cell that has a name."""
        members = np.flatnonzero(well_fitting(labellings)).tolist()
        if len(members) < FEWEST_SPECIMENS:
            return list(labellings)
        given = {name for labelling in labellings for name in labelling.nuclei.names}
        least = LEARNING.rarest if final else LEARNING.trial_share
        # In this order, other cells get a round in which to take the nuclei of those that go.
        more = counts.with_new_cells([labellings[i] for i in members], atlas, self.fresh_names)
        fewer = counts.without_rare_cells(more, atlas, least, given)
        return with_replaced(labellings, members, fewer)

    def _trainer(self, labellings: Sequence[Labelling]) -> Callable[[list[int]], Atlas]:
        """Return a function that trains an atlas without the specimens at some positions."""
        members = np.flatnonzero(well_fitting(labellings)).tolist()
        if not members:
            raise InputError("No specimen fits an atlas of the others.")
        try:
            training = check_specimens([labellings[index].straight for index in members])
            usable = [members[row] for row in training.usable]
        except InputError:  # too few of them are usable
            usable = members[: FEWEST_SPECIMENS - 1]

        def without(unseen: list[int]) -> Atlas:
            self.report()
            seen = [labellings[index] for index in usable if index not in unseen]
            if len(seen) < FEWEST_SPECIMENS:
                return atlas_of_copies([each.straight for each in seen or [labellings[usable[0]]]])
            rows = [row for row, index in enumerate(members) if index in unseen]
            return draft_atlas(training.without(rows))

        return without

    def _each(self, step: Callable, items: Sequence) -> list[Labelling]:
        def reported(item: object) -> Labelling:
            self.report()
            self._done += 1
            return step(item)

        return in_threads(reported, items)

    def report(self) -> None:
        """Tell the listener of the present stage, which also lets it cancel."""
        self.listener(Progress(self.stage, min(self._done / self.total, 1)))
