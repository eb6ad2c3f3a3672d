"""Moments and overlaps of run-length encoded segments."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nucleonym.compiled import kernel
from nucleonym.masks import encode_runs, expand_runs


@dataclass(frozen=True, eq=False)
class Runs:
    """The pixels of each segment, as horizontal runs."""

    spans: np.ndarray
    """(runs, 3) int32 row, first column and end column; by segment, then in reading order."""
    bounds: np.ndarray
    """(segments + 1,) segment i has the spans from `bounds[i]` to `bounds[i + 1]`."""

    @classmethod
    def encode(cls, plane: np.ndarray) -> Runs:
        """Encode one slice of masks, with a segment for each id in ascending order."""
        _, bounds, starts, lengths = encode_runs(plane)
        row, first = np.divmod(starts, plane.shape[1])
        return cls(np.column_stack([row, first, first + lengths]).astype(np.int32), bounds)

    def take(self, segments: np.ndarray) -> Runs:
        """Return the runs of these segments, in this order."""
        counts = self.bounds[segments + 1] - self.bounds[segments]
        return Runs(self.spans[expand_runs(self.bounds[segments], counts)], bounds_of(counts))

    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the areas, centres (n, 2) and covariances (n, 3: yy, xx, yx), in pixels."""
        row, first, end = self.spans.T.astype(float)
        length, middle = end - first, (first + end - 1) / 2
        terms = [row, middle, row**2 + 1 / 12, middle**2 + length**2 / 12, row * middle]
        area = np.add.reduceat(length, self.bounds[:-1])
        y, x, yy, xx, yx = (np.add.reduceat(t * length, self.bounds[:-1]) / area for t in terms)
        return area, np.column_stack([y, x]), np.column_stack([yy - y * y, xx - x * x, yx - y * x])

    def border_pixels(self) -> np.ndarray:
        """Count (n, 4) each segment's pixels on the sides of the box around those of a slice."""
        row, first, end = self.spans.T
        if not len(row):
            return np.empty((0, 4), int)
        horizontal = [(end - first) * (row == side) for side in (row.min(), row.max())]
        sides = np.column_stack([*horizontal, first == first.min(), end == end.max()])
        return np.add.reduceat(sides, self.bounds[:-1])

    def paint(self, plane: np.ndarray, values: np.ndarray) -> None:
        """Give the pixels of each segment its value."""
        row, first, end = self.spans.T
        length = end - first
        run_values = np.repeat(values, np.diff(self.bounds))
        plane[np.repeat(row, length), expand_runs(first, length)] = np.repeat(run_values, length)

    def shared(self, moved: np.ndarray, fixed: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Count the pixels that each `moved` segment shares with its `fixed` one, once shifted."""
        counts = np.zeros(len(moved))
        whole = np.ascontiguousarray(np.rint(shifts), np.int64)
        _count_shared(self.spans, self.bounds, moved, fixed, whole, counts)
        return counts


def concatenate(parts: list[Runs]) -> Runs:
    """Join the runs of several slices, keeping the order of their segments."""
    counts = np.concatenate([np.diff(part.bounds) for part in parts])
    return Runs(np.concatenate([part.spans for part in parts]), bounds_of(counts))


def bounds_of(counts: np.ndarray) -> np.ndarray:
    """Return where each of consecutive groups of these sizes starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


@kernel
def _count_shared(
    spans: np.ndarray,
    bounds: np.ndarray,
    moved: np.ndarray,
    fixed: np.ndarray,
    shifts: np.ndarray,
    counts: np.ndarray,
) -> None:
    for pair in range(len(moved)):
        a, a_end = bounds[moved[pair]], bounds[moved[pair] + 1]
        b, b_end = bounds[fixed[pair]], bounds[fixed[pair] + 1]
        down, right = shifts[pair, 0], shifts[pair, 1]
        total = 0
        while a < a_end and b < b_end:
            lead = spans[a, 0] + down - spans[b, 0]
            if lead == 0:
                end = min(spans[a, 2] + right, spans[b, 2])
                total += max(0, end - max(spans[a, 1] + right, spans[b, 1]))
                lead = spans[a, 2] + right - spans[b, 2]
            if lead < 0:
                a += 1
            else:
                b += 1
        counts[pair] = total
