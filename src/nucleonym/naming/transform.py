"""The map between an atlas and a specimen."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nucleonym.atlas.alignment import transform


class Warp(Protocol):
    """A smooth map, which keeps handedness, from a straightened specimen to the input."""

    def to_input(self, points: np.ndarray) -> np.ndarray: ...

    def from_input(self, points: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Transform:
    """From atlas coordinates to the input's: an affine map, and then any warp."""

    affine: np.ndarray
    """(4, 4)"""
    warp: Warp | None = None

    @property
    def mirrored(self) -> bool:
        """Whether it reverses handedness."""
        return bool(np.linalg.det(self.affine) < 0)

    def to_input(self, points: np.ndarray) -> np.ndarray:
        """(n, 3) points of the atlas in the input's coordinates."""
        straight = transform(self.affine, points)
        return straight if self.warp is None else self.warp.to_input(straight)

    def to_atlas(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_input`."""
        straight = points if self.warp is None else self.warp.from_input(points)
        return transform(np.linalg.inv(self.affine), straight)
