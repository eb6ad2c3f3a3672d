"""The worms of a batch, worst first, opened for review one at a time."""

import html
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QPushButton,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)
from superqt import QElidingLabel

from nucleonym import io
from nucleonym import review as reviews
from nucleonym.batch import Worm
from nucleonym.errors import InputError
from nucleonym.gui import review as review_views
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.specimen_layers import specimen_layers
from nucleonym.gui.viewer_hooks import remove_layers
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.progress import Listener

if TYPE_CHECKING:
    from nucleonym.review import Review
    from nucleonym.review.snapshot import Item

_STATUS_COLUMN = 2
_BAR_TITLE = "Worms of the batch"


class WormList(QWidget):
    """The list of a batch's worms.

    Moving on from one saves its corrections and removes its layers.
    """

    listed = Signal()
    """A signal that the list has changed."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.folder: Path | None = None
        self.review: Review | None = None
        self._viewer = viewer
        self._worms: list[Worm] = []
        self._row = -1
        self._failed_layers: list[Layer] = []

        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setUniformRowHeights(True)
        self.table.setHeaderLabels(["Worm", "Expected right", "Status"])
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.setMinimumHeight(110)
        self.table.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        header = self.table.header()
        assert header is not None
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.jobs = JobPanel(self.table)
        self.stepper = Stepper(self)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.table, stretch=1)
        column.addWidget(self.stepper)
        column.addWidget(self.jobs)
        self.table.itemClicked.connect(self._open_item)
        self.table.itemActivated.connect(self._open_item)

    @property
    def position(self) -> str:
        """Which worm is open, in words."""
        if self._row < 0:
            return "Worst first" if self._worms else ""
        return f"{self._row + 1} of {len(self._worms)}: {self._worms[self._row].name}"

    def show_worms(self, folder: Path | None, worms: list[Worm]) -> None:
        """List these worms. While one of them is open, they keep their order and it its place."""
        is_stepping = folder == self.folder and self._row >= 0
        places = {worm.name: row for row, worm in enumerate(self._worms) if is_stepping}
        worms = sorted(worms, key=lambda worm: places.get(worm.name, len(places)))
        rows = (row for row, worm in enumerate(worms) if places.get(worm.name) == self._row)
        self.folder, self._worms, self._row = folder, worms, next(rows, -1)
        self.table.clear()
        self.table.addTopLevelItems([_item(worm) for worm in worms])
        self.table.setCurrentItem(self.table.topLevelItem(self._row))
        self.listed.emit()

    def neighbour(self, step: int) -> int | None:
        """Return the row of the next (1) or the previous (-1) worm that has results."""
        rows = range(self._row + step, len(self._worms) if step > 0 else -1, step)
        return next((row for row in rows if not self._worms[row].failure), None)

    def look_at(self, name: str, item: "Item") -> None:
        """Open the worm of this name, and go to one of its nuclei or missing names."""
        rows = (row for row, worm in enumerate(self._worms) if worm.name == name)
        self.open_worm(next(rows, None), item)

    def show_statuses(self) -> None:
        """Call each worm corrected that has a project by now."""
        projects = self.folder.glob("*" + reviews.PROJECT_SUFFIX) if self.folder else ()
        corrected = {path.stem for path in projects}
        for row, worm in enumerate(self._worms):
            if item := self.table.topLevelItem(row):
                item.setText(_STATUS_COLUMN, "corrected" if worm.name in corrected else worm.status)

    def open_worm(self, row: int | None, item: "Item | None" = None) -> None:
        if row is None or self.folder is None or self.jobs.busy:
            return
        worm, path = self._worms[row], self.folder / self._worms[row].names_file

        def read_results(_: Listener) -> "Review":
            review = reviews.open_results(path)
            review_views.warm_up(review)
            return review

        def read_input(_: Listener) -> list[LayerData]:
            files = io.FileSet(worm.input, worm.parts)
            with suppress(InputError):  # an unreadable input is why the worm failed
                return specimen_layers(io.read_specimen(files, scene=worm.scene), worm.name)
            return []

        with self.jobs.reporting():
            self._close_worm()  # the open worm is closed first, in case it is the one to be opened
            self._row = row
            self.table.setCurrentItem(self.table.topLevelItem(row))
            stage = f"Opening {worm.name}"
            if worm.failure and not (worm.is_segmented and worm.can_be_opened(self.folder)):
                self.jobs.start(read_input, partial(self._show_failed, worm), stage)
            else:
                self.jobs.start(read_results, partial(self._show, worm, item), stage)

    def save_corrections(self) -> None:
        """Save the worm that is open, if it has been corrected."""
        opened = review_views.ViewerReviews.of(self._viewer).controller_of(self.review)
        if opened is not None and opened.review.unsaved:
            assert opened.review.path is not None
            reviews.save_project(opened.review, opened.review.path)

    def _close_worm(self) -> None:
        remove_layers(self._viewer, self._failed_layers)
        self._failed_layers = []
        if self.review is None:
            return
        review_views.close_review(self._viewer, self.review)
        self.review = None
        self.show_statuses()

    def _show_failed(self, worm: Worm, layers: list[LayerData]) -> None:
        self._failed_layers = [self._viewer.add_layer(Layer.create(*data)) for data in layers]
        self.jobs.warn(worm.failure)

    def _show(self, worm: Worm, item: "Item | None", review: "Review") -> Iterator[None]:
        self.review = review
        yield from review_views.show_review_in_steps(
            self._viewer, review, raise_dock=not worm.failure
        )
        if worm.failure:
            self.jobs.warn(worm.failure)
        else:
            self.jobs.say(" ".join([*worm.notes, *map(str, worm.left_out)]))
        # The review dock now covers this one, so the buttons are offered under the image too.
        window = getattr(self._viewer, "window", None)
        if window is not None and _BAR_TITLE not in window.dock_widgets:
            window.add_dock_widget(Stepper(self), name=_BAR_TITLE, area="bottom")
        opened = review_views.ViewerReviews.of(self._viewer).controller_of(review)
        if opened is not None and item is not None:
            opened.state.selection.select(item)

    def _open_item(self, item: QTreeWidgetItem) -> None:
        self.open_worm(self.table.indexOfTopLevelItem(item))


class Stepper(QWidget):
    """Buttons for the previous and the next worm of a list."""

    def __init__(self, worms: WormList) -> None:
        super().__init__()
        self._worms = worms
        self.previous_button = QPushButton("Previous worm")
        self.next_button = QPushButton("Next worm")
        self.label = QElidingLabel()
        self.label.setTextFormat(Qt.TextFormat.PlainText)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.previous_button)
        row.addWidget(self.next_button)
        row.addWidget(self.label, stretch=1)
        self.setFixedHeight(self.next_button.sizeHint().height() + 4)

        self.previous_button.clicked.connect(self._go_back)
        self.next_button.clicked.connect(self._go_on)
        worms.listed.connect(self._refresh)
        worms.jobs.busy_changed.connect(self._refresh)
        self._refresh()

    def _go_back(self) -> None:
        self._worms.open_worm(self._worms.neighbour(-1))

    def _go_on(self) -> None:
        self._worms.open_worm(self._worms.neighbour(1))

    def _refresh(self) -> None:
        worms, idle = self._worms, not self._worms.jobs.busy
        self.previous_button.setEnabled(idle and worms.neighbour(-1) is not None)
        self.next_button.setEnabled(idle and worms.neighbour(1) is not None)
        self.label.setText(worms.position)


def _item(worm: Worm) -> QTreeWidgetItem:
    score = "" if worm.failure or not worm.quality else f"{worm.quality.expected_accuracy:.1%}"
    item = QTreeWidgetItem([worm.name, score, worm.status])
    lines = [worm.failure] if worm.failure else [str(worm.input), *worm.notes]
    item.setToolTip(0, "".join(f"<p>{html.escape(line)}</p>" for line in lines))
    return item
