"""A user's cuts and joins of tubes, with undo."""

from dataclasses import replace

import numpy as np

from nucleonym.errors import InputError
from nucleonym.review.history import History
from nucleonym.tubes import Tubes


class TubeEdits:
    """The tubes as corrected so far. An edit that is refused changes nothing."""

    def __init__(self, tubes: Tubes) -> None:
        self.tubes = tubes
        self.history = History(tubes.ids)
        self.saved_ids = tubes.ids
        """The tube ids that a file holds, or that linking would give again."""
        self._largest_id = int(tubes.ids.max())

    @property
    def unsaved(self) -> bool:
        """Whether there are cuts or joins that no file holds."""
        return self.history.can_undo and self.tubes.ids is not self.saved_ids

    def cut(self, tube: int, at: int) -> int:
        """Make the part of `tube` from slice `at` onward a new tube, and return its id."""
        rows = self.tubes.rows_of(tube)
        slices = self.tubes.segments.slices[rows]
        if not slices[0] < at <= slices[-1]:
            raise InputError(
                f"Tube {tube} runs from slice {slices[0]} to {slices[-1]}, so no part of it can "
                f"be cut off at slice {at}. Go to the slice where the new tube starts."
            )
        self._largest_id += 1
        self._renumber(rows[slices >= at], self._largest_id)
        return self._largest_id

    def join(self, tube: int, other: int) -> None:
        """Make `other` a part of `tube`. Where they share a slice, they must touch."""
        if tube == other:
            raise InputError("A tube cannot be joined with itself.")
        segments = self.tubes.segments
        own, others = self.tubes.rows_of(tube), self.tubes.rows_of(other)
        shared, a, b = np.intersect1d(
            segments.slices[own], segments.slices[others], return_indices=True
        )
        pairs = np.array([own[a], others[b]])
        reach = (segments.widths[pairs] + np.abs(segments.elongations[pairs])).sum(axis=0)
        apart = np.abs(np.subtract(*segments.positions[pairs])) > reach
        if apart.any():
            raise InputError(
                f"Tubes {tube} and {other} lie apart in slice {shared[apart][0]}, and tubes do "
                "not branch. Cut one of them first."
            )
        self._renumber(others, tube)

    def take_ids(self, ids: np.ndarray) -> None:
        """Give each segment this tube, as one edit."""
        self._largest_id = max(self._largest_id, int(ids.max()))
        self.history.push(ids)
        self.tubes = replace(self.tubes, ids=ids, corrected=True)

    def undo(self) -> None:
        self.tubes = replace(self.tubes, ids=self.history.undo())

    def redo(self) -> None:
        self.tubes = replace(self.tubes, ids=self.history.redo())

    def _renumber(self, rows: np.ndarray, tube: int) -> None:
        ids = self.tubes.ids.copy()
        ids[rows] = tube
        self.take_ids(ids)
