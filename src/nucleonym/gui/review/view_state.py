"""What the layers and the dock share of one review, beyond the review itself."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from qtpy.QtCore import QObject, Signal

from nucleonym.errors import InputError, describe_failure
from nucleonym.review import Review, Selection, Snapshot
from nucleonym.review.colours import Colouring, nucleus_colours
from nucleonym.review.listing import Filter

HIGHLIGHT = "#ffd400"
"""Names that changed as a result of the last edit."""
EXPECTED = "#ff4fd8"
"""Where the atlas expects a name."""

_REJECTED_OPACITY = 0.35


class ViewState(QObject):
    """The selection, the colouring, the filter, the tool in use and the last message."""

    changed = Signal()
    """The review, or how it is coloured."""
    selected = Signal()
    said = Signal()
    """There is a new `message`."""
    dock_command = Signal(str)
    """A command that only the dock can carry out."""

    def __init__(self, review: Review) -> None:
        super().__init__()
        self.review, self.selection = review, Selection(review)
        self.colouring: Colouring = "name"
        self.filter = Filter()
        """What the table lists."""
        self.listed_only = False
        """Whether the canvas shows only that."""
        self.tool: str | None = None
        """The command that waits for a click: "add", "move" or "merge"."""
        self.message, self.is_warning, self.autosave_error = "", False, ""

    def visible(self, now: Snapshot) -> np.ndarray:
        """(n,) whether each nucleus is drawn."""
        return self.filter.nuclei(now) if self.listed_only else np.ones(len(now.nuclei), bool)

    def colours(self, now: Snapshot) -> np.ndarray:
        """(n, 4) RGBA."""
        opacity = self.visible(now) * np.where(now.among(now.rejected), _REJECTED_OPACITY, 1)
        return np.column_stack([nucleus_colours(now.annotation, self.colouring), opacity])

    def say(self, text: str, warning: bool = False) -> None:
        """Show a message. While autosave fails, every message says so."""
        self.message = f"{text} {self.autosave_error}".strip()
        self.is_warning = warning or bool(self.autosave_error)
        self.said.emit()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show why an edit was refused, or a file was not read or written."""
        try:
            yield
        except (InputError, OSError) as error:
            self.say(describe_failure(error), warning=True)
