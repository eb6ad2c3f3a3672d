"""A table with a time column, as the nuclei of each time point."""

from dataclasses import replace

import numpy as np

from nucleonym.io.tables.reading import Table
from nucleonym.io.tables.sheet import Sheet


class TimedTable:
    """The rows of a table, grouped by their time. Those of one time keep their order."""

    def __init__(self, table: Table) -> None:
        assert table.times is not None
        # The cells of a long recording take ten times the memory of its nuclei.
        self._table = replace(table, sheet=Sheet([]))
        self._order = np.argsort(table.times, kind="stable")
        times, starts = np.unique(table.times[self._order], return_index=True)
        self._starts = np.append(starts, len(self._order))
        is_whole = ((times == np.round(times)) & (np.abs(times) < 2**53)).all()
        self.times: np.ndarray = times.astype(np.int64) if is_whole else times
        """(T,) the different times, rising."""

    def at(self, index: int) -> Table:
        """Return the nuclei of one time point, counted from 0, as a table without its cells."""
        table, rows = self._table, self._order[self._starts[index] : self._starts[index + 1]]
        nuclei = table.nuclei.take(rows)
        if not table.has_ids:
            nuclei = nuclei.replace(ids=np.arange(1, len(rows) + 1))
        return replace(table, nuclei=nuclei, row_numbers=table.row_numbers[rows], times=None)
