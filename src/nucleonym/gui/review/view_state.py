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
from nucleonym.review.colours import Colouring, Level, measured_colours, nucleus_colours
from nucleonym.review.listing import Filter
from nucleonym.review.queue import Candidate, Choice, candidates, choices

HIGHLIGHT = "#ffd400"
"""The colour of names that changed as a result of the last edit."""
EXPECTED, ALTERNATIVE = "#ff4fd8", "#c9a6ff"
"""The colours of where the atlas expects a name, and of a nucleus's alternative names."""
SPREAD = 2.0
"""The standard deviations at which the ring around such a place is drawn."""

_REJECTED_OPACITY = 0.35
_LEAST_PROBABLE = 0.005  # below it, an alternative is marked only while the pointer is on it


class ViewState(Speaker):
    """The selection, the queue, the colouring, the filter, the tool in use and the last message."""

    changed = Signal()
    """A signal that the review, or the way that it is shown, has changed."""
    selected = Signal()
    question_changed = Signal()
    """A signal that another alternative is in question, or that more is `foreseen`."""
    view_moved = Signal()
    """A signal that there is a new `in_view`."""
    turned = Signal()
    """A signal that there is a new `to_canvas`."""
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
        self.colouring: Colouring = "measured" if self.has_colours else "confidence"
        self.marks_hidden = False
        """Whether the canvas and the sections show the data alone."""
        self.pointed_at: int | None = None
        """The index among `choices` of the alternative whose button is under the pointer."""
        self.to_canvas = np.eye(3)[[1, 2, 0]]
        """(3, 3) the matrix from the frame's z, y, x to down, across and into the canvas."""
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
        self._had_colours = self.has_colours
        self._passing: tuple[Snapshot, Filter, np.ndarray] | None = None
        self._choices: tuple[tuple, list[Choice]] = (), []
        self._foreseen: tuple[Snapshot, dict] = review.now, {}

    @property
    def has_colours(self) -> bool:
        """Whether the nuclei have NeuroPAL colours that the atlas knows."""
        return measured_colours(self.review.now.annotation) is not None

    @property
    def choices(self) -> list[Choice]:
        """The alternatives of the selection, likeliest first; none if several are selected."""
        now, items = asked = self.review.now, self.selection.items
        if self._choices[0] != asked:
            self._choices = asked, choices(now, items[0]) if len(items) == 1 else []
        return self._choices[1]

    @property
    def in_question(self) -> Choice | None:
        """The one alternative that is marked: that under the pointer, or else the likeliest."""
        ranked, item = self.choices, self.selection.item
        if self.pointed_at is not None and self.pointed_at < len(ranked):
            return ranked[self.pointed_at]
        is_settled = isinstance(item, int) and self.review.now.pinned(item)
        is_open = ranked and not is_settled and ranked[0].probability >= _LEAST_PROBABLE
        return ranked[0] if is_open else None

    @property
    def foreseen(self) -> dict[Choice, dict[int, str] | None]:
        """The names that each choice would give to other nuclei, as far as they are worked out."""
        if self._foreseen[0] is not self.review.now:
            self._foreseen = self.review.now, {}
        return self._foreseen[1]

    @property
    def previewed(self) -> dict[int, str]:
        """The names that the alternative under the pointer would give to other nuclei."""
        choice = None if self.pointed_at is None else self.in_question
        return (self.foreseen.get(choice) if choice else None) or {}

    def point_at(self, index: int | None) -> None:
        """Put one of the `choices` in question, or with None the likeliest again."""
        self.pointed_at = index
        self.question_changed.emit()

    def marked_candidates(self) -> list[Candidate]:
        """Return where the selection's own name, and the alternative in question, are expected."""
        if (item := self.selection.item) is None:
            return []
        asked = self.in_question and self.in_question.name
        return [c for c in candidates(self.review.now, item) if not c.rank or c.name == asked]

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
        if self._had_colours != self.has_colours:
            self._had_colours = self.has_colours
            self.colouring = "measured" if self._had_colours else "confidence"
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

    @property
    def is_on_colours(self) -> bool:
        """Whether the nuclei lie on an image of NeuroPAL colours, which nothing should cover."""
        return bool(colour_channels(self.review))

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
