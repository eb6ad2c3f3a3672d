"""The page of the review dock on which thresholds are moved and cells are marked on or off."""

from functools import partial

from qtpy.QtWidgets import QLabel, QWidget

from nucleonym.errors import InputError
from nucleonym.gui.review.controller import ReviewController
from nucleonym.gui.review.histogram import LevelHistogram
from nucleonym.gui.review.keys import binding_of
from nucleonym.gui.review.widgets import LineEdit, button
from nucleonym.gui.widgets.choosers import NarrowComboBox
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.measurement.features import intensities_of
from nucleonym.review.call_edits import channel_of
from nucleonym.review.queue import expressing

_AUTOMATIC_HELP = (
    "Call each nucleus by this worm's noise and the stray light on it.\n"
    "So a nucleus beside a bright one may be off though it is above the line."
)


class CallsView(QWidget):
    """One channel's histogram and threshold, and the buttons that mark the selected nuclei."""

    def __init__(self, controller: ReviewController) -> None:
        super().__init__()
        self._state, self._commands = controller.state, controller.commands
        self.channel = NarrowComboBox()
        self.threshold = LineEdit()
        self.threshold.setFixedWidth(64)
        self.threshold.setToolTip("Type a level and press Enter, or drag the orange line.")
        self.automatic_button = button("Automatic", _AUTOMATIC_HELP)
        self.histogram = LevelHistogram(controller.viewer)
        self.counts = plain_label()
        key = binding_of("toggle_call").caption
        self.mark_buttons = {
            True: button("Mark on", f"Say that the selected cell expresses ({key})"),
            False: button("Mark off", f"Say that the selected cell does not express ({key})"),
            None: button("Unmark", binding_of("unmark_call").tooltip),
        }
        top = self.channel, QLabel("Threshold"), self.threshold, self.automatic_button
        parts = row(*top, stretching=self.channel), self.histogram, self.counts
        column(self, *parts, row(*self.mark_buttons.values()), stretching=self.histogram)

        self.channel.textActivated.connect(self._choose_channel)
        self.threshold.returnPressed.connect(self._take_typed)
        self.threshold.escaped.connect(self._stop_typing)
        self.automatic_button.clicked.connect(lambda: self._set_threshold(None))
        self.histogram.dragged.connect(self._set_threshold)
        for on, mark_button in self.mark_buttons.items():
            mark_button.clicked.connect(partial(self._mark, on))
        self._state.changed.connect(self._refresh)
        self._state.selected.connect(self._refresh)

    def showEvent(self, event: object) -> None:
        self._refresh()

    def _refresh(self) -> None:
        state, now = self._state, self._state.review.now
        if self.isHidden() or (title := state.call_channel) is None:
            return
        self.channel.clear()
        self.channel.addItems(state.channels)
        self.channel.setCurrentText(title)
        channel, values = channel_of(now, title), intensities_of(now.nuclei)[title]
        given = channel.given_threshold
        threshold = channel.threshold if given is None else given
        self.threshold.setText("" if given is None else f"{given:g}")
        self.threshold.setPlaceholderText(f"{channel.threshold:.3g}")
        self.automatic_button.setEnabled(given is not None)
        ids = [item for item in state.selection.items if isinstance(item, int)]
        self.histogram.show_levels(values, threshold, channel.threshold, now.among(ids))
        marked = {id for id, each in now.marks if each == title}
        for on, mark_button in self.mark_buttons.items():
            mark_button.setEnabled(bool(marked.intersection(ids) if on is None else ids))
        facts = [f"{expressing(now, title).sum()} of {len(now.nuclei) - len(now.rejected)} on"]
        facts += [f"{len(marked)} marked"] * bool(marked)
        facts.append(
            "the stain" if channel.is_stain else f"seems to be in the {channel.compartment}"
        )
        self.counts.setText(" · ".join(facts))

    def _choose_channel(self, title: str) -> None:
        self._state.chosen_channel = title
        self._stop_typing()

    def _take_typed(self) -> None:
        text = self.threshold.text().strip()
        with self._state.reporting():
            try:
                level = float(text) if text else None
            except ValueError:
                raise InputError(f'Give the threshold as in 12.5, not "{text}".') from None
            self._set_threshold(level)
        self._stop_typing()

    def _stop_typing(self) -> None:
        self.setFocus()  # from where the review's keys reach the viewer
        self._refresh()

    def _set_threshold(self, level: float | None) -> None:
        if (title := self._state.call_channel) is not None:
            with self._state.reporting():
                self._state.review.set_threshold(title, level)

    def _mark(self, on: bool | None, *_: object) -> None:
        with self._state.reporting():
            self._commands.mark_call(on)
