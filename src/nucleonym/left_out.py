"""The record of nuclei or scenes that got no names, with the reason."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Kind = Literal["egg or debris", "older animal", "scrap", "unresolved", "scene"]
Point = tuple[float, float, float]


@dataclass(frozen=True)
class LeftOut:
    """A group of nuclei that is not part of any result. `str` gives a sentence for users."""

    kind: Kind
    """What the group is. An "unresolved" group looks like an animal, and may need a midline."""
    reason: str
    count: int = 0
    """The number of nuclei in the group; 0 if none were looked for."""
    centre: Point | None = None
    """A z, y, x point in the group, in the input's coordinates; None for a whole scene."""
    box: tuple[Point, Point] | None = None
    """The least and the greatest z, y, x of the group's nuclei."""
    animal: int | None = None
    """The animal number that is reserved for an unresolved animal."""
    scene: int | None = None
    """The index of the image, if the file has several."""

    @classmethod
    def around(cls, centres: np.ndarray, kind: Kind, reason: str) -> "LeftOut":
        """Return the record of a group whose nuclei are at (n, 3) centres."""
        box = tuple(centres.min(axis=0).tolist()), tuple(centres.max(axis=0).tolist())
        return cls(kind, reason, len(centres), middle_of(centres), box)

    def __str__(self) -> str:
        scene = "" if self.scene is None else f" of scene {self.scene}"
        if self.centre is None:
            return f"All{scene} was left out. {self.reason}"
        title = f"{self.count:,} nuclei" if self.count else "a patch"
        title = title if self.animal is None else f"animal {self.animal}"
        _, y, x = self.centre
        return f"Left out: {title} at x {x:.0f}, y {y:.0f}{scene}. {self.reason}"


def middle_of(centres: np.ndarray) -> Point:
    """Return the one of (n, 3) centres that is nearest to their mean.

    The mean itself can lie outside a curled body.
    """
    return tuple(centres[np.square(centres - centres.mean(axis=0)).sum(axis=1).argmin()].tolist())
