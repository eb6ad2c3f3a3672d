"""How far each slice of a stack lies beside its true place, as when a living worm moves."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei


@dataclass(frozen=True)
class SliceShifts:
    """The map between a stack as it is stored and the same stack with its slices in register.

    Both have one shape. Shifts are whole pixels, so no grey level is changed by interpolation.
    """

    offsets: tuple[tuple[int, int], ...]
    """For each slice, its y and x in the file less its y and x in register."""
    depth: float
    """The radius of a typical nucleus along z, in slices."""

    def masks_in_register(self, masks: Masks) -> Masks:
        """Return masks of the file with their slices in register."""
        return masks.with_slices_moved(np.negative(self.offsets))

    def masks_in_file(self, masks: Masks) -> Masks:
        """Return registered masks with each slice where the file has it."""
        return masks.with_slices_moved(np.array(self.offsets))

    def points_in_register(self, points: np.ndarray) -> np.ndarray:
        """Return (..., 3) points of the file in register: the inverse of `points_in_file`."""
        return points - self._at(points[..., 0])

    def points_in_file(self, points: np.ndarray) -> np.ndarray:
        """Return (..., 3) registered points in the file's coordinates.

        A point moves as the centre of a nucleus around it does: by the mean shift of its slices.
        """
        return points + self._at(points[..., 0])

    def nuclei_in_register(self, nuclei: Nuclei) -> Nuclei:
        """Return nuclei of the file with their centres in register."""
        return nuclei.replace(centres=self.points_in_register(nuclei.centres))

    def nuclei_in_file(self, nuclei: Nuclei) -> Nuclei:
        """Return registered nuclei with their centres in the file's coordinates."""
        return nuclei.replace(centres=self.points_in_file(nuclei.centres))

    @property
    def note(self) -> str:
        """The sentence that tells a user of the registration."""
        usual = np.linalg.norm(self.offsets, axis=1).mean()
        return (
            f"The slices were out of register, by {usual:.1f} pixels on average, and were aligned "
            "to find and measure the nuclei. Centres and masks are where the file has them."
        )

    def _at(self, depths: np.ndarray) -> np.ndarray:
        slices = np.arange(len(self.offsets))
        y, x = (np.interp(depths, slices, column) for column in self._of_nuclei.T)
        return np.stack([np.zeros_like(y), y, x], axis=-1)

    @cached_property
    def _of_nuclei(self) -> np.ndarray:
        """(slices, 2) the offsets, averaged over the sections of a ball centred in each slice."""
        slices = np.arange(len(self.offsets))
        areas = (1 - np.square((slices[:, None] - slices) / self.depth)).clip(0)
        return areas @ np.array(self.offsets) / areas.sum(axis=1, keepdims=True)


def image_in_register(image: np.ndarray, shifts: SliceShifts | None) -> np.ndarray:
    """Return a (z, y, x) image with these shifts undone. Background fills what comes into view."""
    if shifts is None:
        return image
    registered = np.empty_like(image)
    for source, target, offset in zip(image, registered, shifts.offsets, strict=True):
        border = np.concatenate([source[0], source[-1], source[:, 0], source[:, -1]])
        target[:] = np.sort(border)[len(border) // 2]
        kept = [max(size - abs(by), 0) for size, by in zip(source.shape, offset, strict=True)]
        target[_box(np.negative(offset), kept)] = source[_box(offset, kept)]
    return registered


def _box(starts: np.ndarray | tuple[int, int], sizes: list[int]) -> tuple[slice, ...]:
    return tuple(slice(max(at, 0), max(at, 0) + n) for at, n in zip(starts, sizes, strict=True))
