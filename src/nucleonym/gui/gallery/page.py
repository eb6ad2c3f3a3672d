"""The gallery's page: what it shows, and the buttons that score the selected tiles."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from napari.components import ViewerModel
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QWidget

from nucleonym.batch import Worm
from nucleonym.batch.gallery import Gallery
from nucleonym.batch.gallery.scoring import ChangedMeanwhileError, Edit
from nucleonym.batch.results.outline import Outline, Subject
from nucleonym.errors import InputError, describe_failure, listed
from nucleonym.gui.gallery import captions, corrections
from nucleonym.gui.gallery.editor import GalleryEditor, Problems
from nucleonym.gui.gallery.grid import TileGrid
from nucleonym.gui.review import ViewerReviews
from nucleonym.gui.review.widgets import LineEdit, Menu, button, menu_button, tick
from nucleonym.gui.widgets.choosers import NarrowComboBox
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.review import NameTakenError, Snapshot, UnknownNameError

_ORDERS = {"By name": "name", "Brightest first": "level", "Least sure first": "confidence"}
_ANONYMOUS_ERRORS = (ChangedMeanwhileError, NameTakenError, UnknownNameError)
_NO_SUMMARY = "Name a batch first, or press Update summary."


class GalleryPage(QWidget):
    """One cell in every worm of a results folder."""

    edited = Signal()
    """A signal that worms were corrected in the gallery."""
    worm_wanted = Signal(str, object)
    """A signal that carries the name of a worm to review, and the item to look at."""
    summary_wanted = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.gallery: Gallery | None = None
        self._viewer, self._outline = viewer, Outline()
        self._worms: list[Worm] = []
        self._editor: GalleryEditor | None = None
        self._subject: Subject | None = None
        self._followed: dict[str, Snapshot] = {}

        self.cell, self.channel, self.order = QComboBox(), NarrowComboBox(), NarrowComboBox()
        self.cell.setEditable(True)
        self.cell.setLineEdit(typed := LineEdit())
        self.cell.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.cell.setSizeAdjustPolicy(self.channel.sizeAdjustPolicy())
        self.cell.setMinimumContentsLength(self.channel.minimumContentsLength())
        for text, order in _ORDERS.items():
            self.order.addItem(text, order)
        self.hide_groups = tick(
            "Hide groups", "Shuffle the worms, and hide their names and groups."
        )
        self.grid, self.legend = TileGrid(), plain_label()
        self.confirm_button = button("Confirm", "The name is right, or the cell is missing (Y).")
        self.correct_button = menu_button("Correct", self._fill_corrections)
        self.mark_buttons = {
            True: button("On", "Mark the reporter as on (1)."),
            False: button("Off", "Mark the reporter as off (0)."),
            None: button("Unmark", "Leave the call to the threshold again."),
        }
        self.undo_button = button("Undo", "Take back the last edit of any gallery (U).")
        self.open_button = button("Open worm", "Review this worm in the viewer (double click).")
        self.update_button = button("Update summary", "Take the corrections into the findings.")
        self.jobs = JobPanel(self.grid)
        column(
            self,
            row(self.cell, self.channel),
            row(self.order, self.hide_groups),
            self.grid,
            self.legend,
            row(self.confirm_button, self.correct_button, *self.mark_buttons.values()),
            row(self.undo_button, self.open_button, self.update_button),
            self.jobs,
            stretching=self.grid,
        )

        self.cell.activated.connect(self._take_choice)
        typed.returnPressed.connect(self._take_choice)
        self.channel.activated.connect(self._take_choice)
        self.order.activated.connect(self._arrange)
        self.hide_groups.toggled.connect(self._arrange)
        self.grid.selection_changed.connect(self._enable_buttons)
        self.grid.typed.connect(self._press)
        self.grid.doubleClicked.connect(self.open_button.click)
        self.confirm_button.clicked.connect(lambda: self._score(corrections.confirm))
        for on, mark_button in self.mark_buttons.items():
            mark_button.clicked.connect(partial(self._mark, on))
        self.undo_button.clicked.connect(self._undo)
        self.open_button.clicked.connect(self._open_worm)
        self.update_button.clicked.connect(self.summary_wanted)
        ViewerReviews.of(viewer).edited.connect(self._follow_viewer)
        ViewerReviews.of(viewer).changed.connect(self._follow_viewer)

    def show_results(self, folder: Path | None, worms: list[Worm], outline: Outline) -> None:
        """Take a new summary. Its pictures are read only once the page is in view."""
        if folder != (self._editor and self._editor.folder):
            self._editor = GalleryEditor(self._viewer, folder) if folder else None
            self._subject = None
        self._worms, self._outline = worms, outline
        self.cell.clear()
        self.cell.addItems(outline.cells)
        self.channel.clear()
        for channel in (*outline.reporters, None):
            self.channel.addItem(channel or "Stain alone", channel)
        self.jobs.cancel()
        self._show(None)
        if not self.isHidden():
            self.show_subject()

    def show_subject(self, subject: Subject | None = None) -> None:
        """Gather a gallery; by default the last one, or else that of the first finding."""
        if self._editor is None or not self._outline.cells:
            self.jobs.say(_NO_SUMMARY)
            return
        if subject is None and (self.gallery or self.jobs.busy):
            return
        self._subject = subject = subject or self._outline.default_subject(self._subject)
        self.cell.setCurrentIndex(self._outline.cells.index(subject.cell))
        self.cell.setEditText(subject.cell)
        self.channel.setCurrentIndex([*self._outline.reporters, None].index(subject.channel))
        self._show(None)
        self._followed = self._open_states()
        about = self._editor.folder, self._worms, self._outline, subject, dict(self._followed)
        self.jobs.start(partial(Gallery, *about), self._show, "Gathering the pictures")

    def _take_choice(self) -> None:
        typed = self.cell.currentText().strip()
        cells = self._outline.cells
        meant = (c for c in cells if c.casefold() == typed.casefold())
        if (cell := typed if typed in cells else next(meant, None)) is None:
            self.jobs.warn(f'The summary has no cell "{typed}".')
        elif self._subject is not None:
            wanted = {"cell": cell, "channel": self.channel.currentData()}
            if (subject := self._subject.model_copy(update=wanted)) != self._subject or not (
                self.gallery or self.jobs.busy
            ):
                self.show_subject(subject)

    def _show(self, gallery: Gallery | None) -> None:
        self.gallery = gallery
        self.legend.setText(captions.legend(gallery) if gallery else "")
        self._arrange()
        self._follow_viewer()

    def _arrange(self) -> None:
        is_blind = self.hide_groups.isChecked()
        self.order.setEnabled(not is_blind)
        if not self.jobs.busy:
            self.jobs.say("")  # the last message may name a worm
        self.grid.show_gallery(self.gallery, None if is_blind else self.order.currentData())

    def _enable_buttons(self) -> None:
        tiles = self.grid.selected
        has_levels = self.gallery is not None and self.gallery.subject.channel is not None
        for each in (self.confirm_button, self.correct_button):
            each.setEnabled(bool(tiles))
        for each in self.mark_buttons.values():
            each.setEnabled(has_levels and any(tile.id is not None for tile in tiles))
        self.undo_button.setEnabled(bool(self.gallery and self._editor and self._editor.last_step))
        self.open_button.setEnabled(len(tiles) == 1 and not self.hide_groups.isChecked())

    def _press(self, key: str) -> None:
        on, off = self.mark_buttons[True], self.mark_buttons[False]
        if found := {"Y": self.confirm_button, "1": on, "0": off, "U": self.undo_button}.get(key):
            found.click()
        elif key == "N":
            self.grid.select_next()

    def _fill_corrections(self, menu: Menu) -> None:
        tiles = self.grid.selected
        if self.gallery is None or self._editor is None or not tiles:
            return
        with suppress(InputError, OSError):  # Any edit of that worm will say what is wrong.
            if len(tiles) == 1:
                now = self._editor.state_of(tiles[0].worm)
                corrections.add_other_nuclei(menu, self.gallery, tiles[0], now, self._edit)
        corrections.add_name_edits(menu, self.gallery.subject.cell, tiles, self._edit)

    def _mark(self, on: bool | None, *_: object) -> None:
        if self.gallery is not None and (channel := self.gallery.subject.channel):
            self._score(partial(corrections.mark, channel, on))

    def _score(self, edit: Edit) -> None:
        """Edit the selection, and go on from a single tile to the next."""
        if self._edit(edit) and len(self.grid.selected) == 1:
            self.grid.select_next()

    def _edit(self, edit: Edit) -> bool:
        """Apply an edit to the selected tiles, and return whether every one took it."""
        return self._change(lambda editor, gallery: editor.edit(gallery, self.grid.selected, edit))

    def _undo(self) -> None:
        step = self._editor.last_step if self._editor else []
        if step and self._change(GalleryEditor.undo):
            others = f", and the same in {len(step) - 1} more" * (len(step) > 1)
            self.jobs.say(f"Taken back: {step[0].description}{others}.")
            self.grid.select_worm(step[0].worm.name)

    def _change(self, change: Callable[[GalleryEditor, Gallery], Problems]) -> bool:
        is_whole = False
        self.jobs.say("")
        with self.jobs.reporting():
            if self._editor is not None and self.gallery is not None:
                problems = change(self._editor, self.gallery)
                if not (is_whole := not problems):
                    self.jobs.warn(self._describe(self.gallery, problems))
        self.grid.redraw()
        self.edited.emit()
        return is_whole

    def _describe(self, gallery: Gallery, problems: Problems) -> str:
        error = next(iter(problems.values()))
        worms, reason = list(problems), describe_failure(error)
        if self.hide_groups.isChecked():
            worms = [f"worm {gallery.numbers.get(name, '?')}" for name in problems]
            if not isinstance(error, _ANONYMOUS_ERRORS):
                reason = "Show the groups and try again to see why."
        return f"Not changed: {listed(worms)}. {reason}"

    def _open_worm(self) -> None:
        (tile,) = self.grid.selected
        self.worm_wanted.emit(tile.worm.name, tile.item if tile.id is None else tile.id)

    def _open_states(self) -> dict[str, Snapshot]:
        reviews = self._editor.open_reviews() if self._editor else {}
        return {name: review.now for name, review in reviews.items()}

    def _follow_viewer(self) -> None:
        """Show what has been done to a worm in the viewer, or given up there."""
        if self.gallery is None:
            return
        before, self._followed = self._followed, self._open_states()
        for name in (before.keys() | self._followed.keys()) & self.gallery.worms.keys():
            if (now := self._followed.get(name)) is not before.get(name):
                self.gallery.refresh(self.gallery.worms[name], now)
                self.grid.redraw()
