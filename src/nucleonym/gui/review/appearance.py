"""How the user wants the nuclei shown."""

from dataclasses import dataclass, field

import numpy as np

from nucleonym.review.colours import Colouring, nucleus_colours
from nucleonym.review.listing import Filter
from nucleonym.review.snapshot import Snapshot

HIGHLIGHT = "#ffd400"
"""Names that changed as a result of the last edit."""
EXPECTED = "#ff4fd8"
"""Where the atlas expects a name."""

_REJECTED_OPACITY = 0.35


@dataclass
class Appearance:
    colouring: Colouring = "name"
    filter: Filter = field(default_factory=Filter)
    """What the table lists."""
    alone: bool = False
    """Whether the canvas shows only that."""

    def visible(self, now: Snapshot) -> np.ndarray:
        """(n,) whether each nucleus is drawn."""
        return self.filter.nuclei(now) if self.alone else np.ones(len(now.nuclei), bool)

    def colours(self, now: Snapshot) -> np.ndarray:
        """(n, 4) RGBA."""
        opacity = self.visible(now).astype(float)
        opacity[[now.row(id) for id in now.rejected]] *= _REJECTED_OPACITY
        return np.column_stack([nucleus_colours(now.annotation, self.colouring), opacity])
