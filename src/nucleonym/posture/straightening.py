"""Images, masks and nuclei of a body, resampled as if it lay straight."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.compiled import in_threads, kernel
from nucleonym.masks import Masks, runs_of
from nucleonym.nuclei import Nuclei
from nucleonym.posture.model import Posture

# These margins are in body radii.
_HALF_WIDTH, _PAST_THE_ENDS = 1.45, 0.6
# Further than this along the body from its centre, a mask is seen across a self-contact.
_OWN_PLACE = 1.5
_MOST_VOXELS = 2**27
_SECTIONS_PER_PART = 64
_KERNEL_TYPES = (np.uint8, np.uint16, np.float32)


@dataclass(frozen=True, eq=False)
class Straightening:
    """A stack of cubic voxels along a posture, with lengths and handedness kept.

    With the posture of a naming result, the head is on the left and the dorsal side is up.
    """

    posture: Posture
    step: float
    """The physical side of a voxel."""
    origin: np.ndarray
    """(3,) the straightened coordinates of the first voxel."""
    shape: tuple[int, ...]

    @classmethod
    def of(cls, posture: Posture) -> Straightening:
        """Return a stack with room for the whole body, and voxels as fine as the input's finest."""
        margins = posture.radii.max() * np.array([_HALF_WIDTH, _HALF_WIDTH, _PAST_THE_ENDS])
        extent = 2 * margins + [0, 0, posture.length]
        step = float(max(posture.voxel_size.min(), np.cbrt(extent.prod() / _MOST_VOXELS)))
        return cls(posture, step, -margins, tuple((extent // step + 1).astype(int).tolist()))

    @property
    def voxel_size(self) -> np.ndarray:
        """(3,) the physical size of a voxel, in the unit of the input's."""
        return np.full(3, self.step)

    def to_input(self, points: ArrayLike) -> np.ndarray:
        """Return (..., 3) z, y, x of the straightened stack in the input's coordinates."""
        return self.posture.to_input(np.asarray(points, float) * self.step + self.origin)

    def from_input(self, points: ArrayLike) -> np.ndarray:
        """Return (..., 3) points of the input in the straightened stack's coordinates."""
        return (self.posture.from_input(np.asarray(points, float)) - self.origin) / self.step

    def nuclei(self, nuclei: Nuclei) -> Nuclei:
        """Return the nuclei moved and turned into the straightened stack."""
        centres = self.from_input(nuclei.centres)
        ahead = self.to_input(centres[:, None] + np.eye(3)) - self.to_input(centres)[:, None]
        frames = ahead * self.posture.voxel_size
        frames /= np.linalg.norm(frames, axis=2, keepdims=True)
        axes = nuclei.axes @ frames.mT
        return nuclei.replace(centres=centres, axes=axes, voxel_size=self.voxel_size)

    def image(self, channel: np.ndarray) -> np.ndarray:
        """Return a z, y, x channel straightened by linear interpolation, with 0 beyond it."""
        corners = self._sections[:, None, 0] + self._corners @ self._sections[:, 1:]
        low = np.floor(corners.min(axis=(0, 1))).clip(0, channel.shape).astype(int)
        high = (np.ceil(corners.max(axis=(0, 1))) + 1).clip(0, channel.shape).astype(int)
        dtype = channel.dtype if channel.dtype in _KERNEL_TYPES else np.dtype(np.float32)
        part = np.array(channel[tuple(map(slice, low, high))], dtype, order="C")
        straight = self._resampled(part, low, range(self.shape[2]), nearest=False)
        if dtype != channel.dtype and channel.dtype.kind != "f":
            np.rint(straight, out=straight)
        return straight.astype(channel.dtype, copy=False)

    def labels(self, masks: Masks) -> np.ndarray:
        """Return masks straightened, with their ids. The work follows their extent."""
        if not masks.runs:
            return np.zeros(self.shape, masks.dtype)
        ids, box = np.array(sorted(masks.runs)), masks.box
        runs = [runs_of(masks.runs[id]) for id in ids.tolist()]
        middles = masks.coordinates(np.array([own[len(own) // 2] @ [2, 1] // 2 for own in runs]))
        places = self.from_input(middles)[:, 2]
        reach = _OWN_PLACE * self.posture.radii.max() / self.step
        first, last = np.clip([places.min() - reach, places.max() + reach], 0, self.shape[2])
        low, sections = [part.start for part in box], range(int(first), int(last))
        straight = self._resampled(masks.cropped(box).to_array(), low, sections, nearest=True)
        flat = straight.reshape(-1)
        voxels = np.flatnonzero(flat != 0)
        apart = voxels % self.shape[2] - places[np.searchsorted(ids, flat[voxels])]
        flat[voxels[np.abs(apart) > reach]] = 0
        return straight

    @cached_property
    def _sections(self) -> np.ndarray:
        """(x, 3, 3) each section's first voxel and its z and y steps, in input coordinates."""
        along = np.outer(np.arange(self.shape[2]), [0, 0, 1])
        sections = self.to_input(along[:, None] + np.eye(3, k=-1))
        sections[:, 1:] -= sections[:, :1]
        return sections

    @property
    def _corners(self) -> np.ndarray:
        return np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * self.shape[:2]

    def _resampled(
        self, part: np.ndarray, low: ArrayLike, along: range, nearest: bool
    ) -> np.ndarray:
        straight, sections = np.zeros(self.shape, part.dtype), self._sections.copy()
        sections[:, 0] -= low
        rounding = 0.0 if part.dtype.kind == "f" else 0.5

        def fill(start: int) -> None:
            stop = min(start + _SECTIONS_PER_PART, along.stop)
            _sample(part, sections, start, stop, nearest, rounding, straight)

        in_threads(fill, along[::_SECTIONS_PER_PART])
        return straight


@kernel
def _sample(
    volume: np.ndarray,
    sections: np.ndarray,
    start: int,
    stop: int,
    nearest: bool,
    rounding: float,
    straight: np.ndarray,
) -> None:
    """Fill these sections of `straight`. The outermost voxels reach half a voxel further."""
    depth, height, width = volume.shape
    one = np.uint64(1)
    for i in range(straight.shape[0]):
        for j in range(straight.shape[1]):
            for k in range(np.uint64(start), np.uint64(stop)):
                z = sections[k, 0, 0] + i * sections[k, 1, 0] + j * sections[k, 2, 0]
                y = sections[k, 0, 1] + i * sections[k, 1, 1] + j * sections[k, 2, 1]
                x = sections[k, 0, 2] + i * sections[k, 1, 2] + j * sections[k, 2, 2]
                if min(z, y, x) <= -0.5 or max(z - depth, y - height, x - width) >= -0.5:
                    continue
                if nearest:
                    at = np.uint64(z + 0.5), np.uint64(y + 0.5), np.uint64(x + 0.5)
                    straight[i, j, k] = volume[at]
                    continue
                z, y, x = max(z, 0.0), max(y, 0.0), max(x, 0.0)
                z0, y0, x0 = np.uint64(z), np.uint64(y), np.uint64(x)
                z1 = min(z0 + one, np.uint64(depth - 1))
                y1 = min(y0 + one, np.uint64(height - 1))
                x1 = min(x0 + one, np.uint64(width - 1))
                z, y, x = z - z0, y - y0, x - x0
                a = (1 - x) * volume[z0, y0, x0] + x * volume[z0, y0, x1]
                b = (1 - x) * volume[z0, y1, x0] + x * volume[z0, y1, x1]
                c = (1 - x) * volume[z1, y0, x0] + x * volume[z1, y0, x1]
                d = (1 - x) * volume[z1, y1, x0] + x * volume[z1, y1, x1]
                a, c = a + y * (b - a), c + y * (d - c)
                straight[i, j, k] = a + z * (c - a) + rounding
