"""What the layers and the dock share of one review, beyond the review itself."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from qtpy.QtCore import Signal

from nucleonym import detection
from nucleonym.gui.review import wording
from nucleonym.gui.review.frames import Frame, InputFrame
from nucleonym.gui.review.speaker import Speaker
from nucleonym.measurement.features import intensities_of
from nucleonym.review import Review, Selection, Snapshot
from nucleonym.review.colours import Colouring, Level, nucleus_colours
from nucleonym.review.listing import Filter

HIGHLIGHT = "#ffd400"
"""The colour of names that changed as a result of the last edit."""
EXPECTED, ALTERNATIVE = "#ff4fd8", "#c9a6ff"
"""The colours of where the atlas expects a name, and of a nucleus's alternative names."""
SPREAD = 2.0
"""The standard deviations at which the ring around such a place is drawn."""

_REJECTED_OPACITY = 0.35


class ViewState(Speaker):
    """The selection, the queue, the colouring, the filter, the tool in use and the last message."""

    changed = Signal()
    """A signal that the review, or the way that it is shown, has changed."""
    selected = Signal()
    view_moved = Signal()
    """A signal that there is a new `in_view`."""
    contrast_changed = Signal()
    dock_command = Signal(str)
    """A signal that carries a command which only the dock can carry out."""

    def __init__(self, review: Review) -> None:
        super().__init__()
        self.review, self.selection = review, Selection(review)
        self.field: Callable[[], list[Review]] = lambda: [review]
        """A function that gives all open reviews of the same data, which are saved together."""
        self.frame: Frame = InputFrame(review.now)
        self.queue_channel: str | None = None
        """The channel that must be on in a nucleus for the queue to hold it, if any."""
        self.chosen_channel: str | None = None
        """The channel that the user last chose for the histogram."""
        self.colouring: Colouring = "confidence"
        self.filter = Filter()
        """The filter on what the table lists."""
        self.listed_only = False
        """Whether the canvas shows only what the table lists."""
        self.in_view = np.empty(0, np.int64)
        """The ids of the nuclei on the canvas, at any depth."""
        self.tool: str | None = None
        """The command that waits for a click: "add", "move" or "merge"."""
        self.atlas_path: Path | None = None
        """The file in which cells are renamed, once the user has shown it."""
        self._passing: tuple[Snapshot, Filter, np.ndarray] | None = None

    @property
    def channels(self) -> list[str]:
        """The titles of the measured channels, with the `reporters` first."""
        return sorted(
            intensities_of(self.review.now.nuclei), key=self._used_in_naming().__contains__
        )

    @property
    def reporters(self) -> list[str]:
        """All `channels` but the nuclear stain and the colours."""
        used = self._used_in_naming()
        return [channel for channel in self.channels if channel not in used]

    @property
    def call_channel(self) -> str | None:
        """The channel that the histogram shows and that marks go to; None without any levels."""
        channels = self.channels
        return (
            self.chosen_channel if self.chosen_channel in channels else next(iter(channels), None)
        )

    def _used_in_naming(self) -> set[str]:
        numbers = {self.review.source.channel, *colour_channels(self.review)}
        return {c for n, c in enumerate(intensities_of(self.review.now.nuclei)) if n in numbers}

    def forget_lost_channels(self) -> None:
        """Drop choices of channels that are gone, as after a new run or undoing one."""
        channels = self.channels
        if self.queue_channel not in channels:
            self.queue_channel = None
        if isinstance(self.colouring, Level) and self.colouring.channel not in channels:
            self.colouring = "confidence"
        if self.filter.expression and self.filter.expression[0] not in channels:
            self.filter = replace(self.filter, expression=None)

    def listed(self, now: Snapshot) -> np.ndarray:
        """Return whether each of the `entries` passes the filter."""
        if self._passing is None or self._passing[:2] != (now, self.filter):
            self._passing = now, self.filter, self.filter.passes(now)
        return self._passing[2]

    def visible(self, now: Snapshot) -> np.ndarray:
        """Return (n,) whether each nucleus is drawn."""
        count = len(now.nuclei)
        return self.listed(now)[:count] if self.listed_only else np.ones(count, bool)

    def colours(self, now: Snapshot) -> np.ndarray:
        """Return the (n, 4) RGBA colour of each nucleus."""
        opacity = self.visible(now) * np.where(now.among(now.rejected), _REJECTED_OPACITY, 1)
        return np.column_stack([nucleus_colours(now.annotation, self.colouring), opacity])

    def say_notes(self) -> None:
        """Show how the review was made and opened, if there is anything to know."""
        if notes := wording.notes(self.review):
            self.say(notes, warning=wording.lacks_image(self.review))


def colour_channels(review: Review) -> Sequence[int]:
    """Return the red, green and blue channels, if both the atlas and the image have colours."""
    annotation, specimen = review.now.annotation, review.specimen
    if specimen is None or not specimen.channels or annotation.atlas.colours is None:
        return ()
    return detection.colour_channels(specimen, annotation.settings.detection) or ()
