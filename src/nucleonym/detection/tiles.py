"""Boxes of bounded size that cover the parts of the working grid that matter."""

from typing import NamedTuple

import numpy as np

CELL = 7
"""Tiles are made of cubes with this side, in voxels of the working grid."""
MARGIN = 2 * CELL
"""The room, in voxels of the working grid, that the search for a nucleus needs around it."""

_MOST_VOXELS = 4_000_000
# Starting on a tile takes about as long as reading this many voxels.
_OVERHEAD = 250_000


class Tile(NamedTuple):
    """A box of the working grid."""

    low: np.ndarray
    """(3,) the first voxel of the box."""
    high: np.ndarray
    """(3,) the voxel past the last of the box."""

    @property
    def size(self) -> int:
        """The number of voxels in the box."""
        return int((self.high - self.low).prod())

    def padded(self, margin: int | np.ndarray, shape: np.ndarray) -> "Tile":
        """Return the box with `margin` more voxels on each side, within a grid of this shape."""
        return Tile((self.low - margin).clip(0), np.minimum(self.high + margin, shape))

    def holds(self, places: np.ndarray) -> np.ndarray:
        """Return (n,) whether each of (n, 3) places lies in the box."""
        return np.all((places >= self.low) & (places < self.high), axis=1)


def cover(cells: np.ndarray, shape: np.ndarray) -> list[tuple[Tile, np.ndarray]]:
    """Cover (n, 3) cells of a grid with tiles that do not overlap, each with its rows of `cells`.

    A box is halved, and each half shrunk to its cells, wherever that leaves less to read.
    """
    columns = np.ascontiguousarray(cells.T)

    def cheapest(rows: np.ndarray) -> tuple[int, list[tuple[Tile, np.ndarray]]]:
        own = columns.take(rows, axis=1)
        first, last = own.min(axis=1), own.max(axis=1)
        tile = Tile(first * CELL, np.minimum((last + 1) * CELL, shape))
        size = tile.padded(MARGIN, shape).size
        if size > 2 * _OVERHEAD:
            axis = (last - first).argmax()
            lower = own[axis] <= (first[axis] + last[axis]) // 2
            (cost, tiles), (other_cost, others) = cheapest(rows[lower]), cheapest(rows[~lower])
            if size > _MOST_VOXELS or cost + other_cost < size + _OVERHEAD:
                return cost + other_cost, tiles + others
        return size + _OVERHEAD, [(tile, rows)]

    return cheapest(np.arange(len(cells)))[1] if len(cells) else []
