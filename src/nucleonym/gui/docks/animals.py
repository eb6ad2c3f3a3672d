"""The animals of one input and what was left out: as a list, and as midlines over the image."""

import html
from typing import TYPE_CHECKING

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QHeaderView,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)
from superqt.utils import qdebounced

from nucleonym.gui import camera
from nucleonym.gui import review as review_views
from nucleonym.gui.docks.midline_editor import MidlineEditor
from nucleonym.gui.docks.run_results import show_as_they_lie
from nucleonym.gui.docks.summary import in_brief
from nucleonym.gui.midline_layer import Midline, MidlineLayer
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.left_out import LeftOut

if TYPE_CHECKING:
    from nucleonym.review import Review

_MOST_ROWS = 4
_MARGIN = 0.3  # the margin around what was left out, as a share of its size
_PAUSE_MILLISECONDS = 200


class AnimalsPanel(QWidget):
    """The list of an image's animals, shown only if there is more to the image than one animal."""

    chosen = Signal()
    """A signal that another `review` is selected."""
    edited = Signal()
    """A signal that one of the reviews has changed."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer, self._open = viewer, review_views.ViewerReviews.of(viewer)
        self.layer: Layer | None = None
        self.reviews: list[Review] = []
        self.left_out: list[LeftOut] = []
        self._drawn: list[object] = []
        self._edited: Review | None = None

        self.list = QTreeWidget()
        self.list.setColumnCount(2)
        self.list.setHeaderHidden(True)
        self.list.setRootIsDecorated(False)
        self.list.setStyleSheet("QTreeView::item { padding-right: 10px; }")
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)  # type: ignore[union-attr]
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.reason = plain_label()
        self.correct_button = QPushButton("Correct midline")
        self.correct_button.setToolTip("Drag this animal's midline, and name it again.")
        self.draw_button = QPushButton("Draw a midline")
        self.draw_button.setToolTip("Draw the midline of an animal that was missed or misread.")
        self.editor = MidlineEditor(viewer)

        self._tools = QWidget()
        column(self._tools, row(self.correct_button, self.draw_button), self.editor)
        column(self, self.list, self.reason, self._tools)

        self._refresh_soon = qdebounced(self._refresh, _PAUSE_MILLISECONDS)
        self._open.edited.connect(self.edited)
        self.edited.connect(self._refresh_soon.throttle)
        self.list.itemSelectionChanged.connect(self._on_selected)
        self.list.itemClicked.connect(self._on_selected)
        self.correct_button.clicked.connect(self._correct)
        self.draw_button.clicked.connect(self._draw)
        self.editor.changed.connect(self._refresh)
        self._refresh()

    @property
    def review(self) -> "Review | None":
        """The review of the selected animal; None if a left-out group is selected."""
        return None if isinstance(self._selected, LeftOut) else self._selected

    def follow(self, layer: Layer | None, left_out: tuple[LeftOut, ...] | None = None) -> None:
        """List the open reviews of a layer. `left_out` is from a later run than some of them."""
        if layer is not self.layer:
            self.editor.stop()
        for midlines in MidlineLayer.all_in(self._viewer):
            if not review_views.reviews_of(self._viewer, midlines.source):
                midlines.show([])
        selected = self._selected
        reviews = [] if layer is None else review_views.reviews_of(self._viewer, layer)
        if left_out is None or not reviews:
            left_out = reviews[-1].now.annotation.left_out if reviews else ()
        numbers = {review.source.animal for review in reviews} - {None}
        self.layer, self.reviews = layer, sorted(reviews, key=lambda r: r.source.animal or 0)
        self.left_out = [each for each in left_out if each.animal not in numbers]
        self._fill(selected if selected in self.left_out else next(reversed(reviews), None))

    @property
    def _entries(self) -> list["Review | LeftOut"]:
        return [*self.reviews, *self.left_out]

    @property
    def _selected(self) -> "Review | LeftOut | None":
        items = self.list.selectedItems()
        return self._entries[self.list.indexOfTopLevelItem(items[0])] if items else None

    def _fill(self, selected: "Review | LeftOut | None") -> None:
        entries = self._entries
        self.list.blockSignals(True)
        if self.list.topLevelItemCount() != len(entries):
            self.list.clear()
            self.list.addTopLevelItems([QTreeWidgetItem(["", ""]) for _ in entries])
        if selected is not None:
            self.list.setCurrentItem(self.list.topLevelItem(entries.index(selected)))
        self.list.blockSignals(False)
        rows = min(len(entries), _MOST_ROWS + 0.5)  # half a row shows that there are more
        self.list.setFixedHeight(round(rows * max(self.list.sizeHintForRow(0), 0)) + 4)
        self._refresh()
        self.chosen.emit()

    def _refresh(self) -> None:
        for place, entry in enumerate(self._entries):
            item = self.list.topLevelItem(place)
            assert item is not None
            for field, text in enumerate(in_brief(entry)):
                item.setText(field, text)
                if isinstance(entry, LeftOut):
                    item.setToolTip(field, f"<p>{html.escape(str(entry))}</p>")
        selected, editing = self._selected, self.editor.layer is not None
        self.setVisible(bool(self.reviews))
        self.list.setVisible(len(self._entries) > 1)
        self.reason.setText(str(selected) if isinstance(selected, LeftOut) else "")
        self.reason.setVisible(isinstance(selected, LeftOut))
        self._tools.setVisible(any(map(_can_have_midline, self.reviews)))
        self.correct_button.setEnabled(self.review is not None and _has_midline(self.review))
        for button in (self.correct_button, self.draw_button):
            button.setVisible(not editing)
        self._draw_midlines(self._edited if editing else None)

    def _draw_midlines(self, edited: "Review | None") -> None:
        """Draw the midlines, but only after a new run, so that edits of names stay quick."""
        reviews = [each for each in self.reviews if _has_midline(each) and each is not edited]
        runs = [review.now.annotation.history for review in reviews]
        vertices = self.editor.vertices
        drawn = [self.layer, vertices, *reviews, *runs, *self.left_out]
        now, before = ({*map(id, each)} for each in (drawn, self._drawn))
        self._drawn = drawn
        shown = [each for each in MidlineLayer.all_in(self._viewer) if each.source is self.layer]
        # A layer that the user has deleted comes back only with something new.
        if self.layer is None or now == before or (now < before and not shown):
            return
        midlines = [Midline.of(review.now.annotation) for review in reviews]
        if vertices is not None:
            midlines.append(Midline(np.pad(vertices, [(0, 0), (1, 0)])))
        target = shown[0] if shown else MidlineLayer(self._viewer, self.layer)
        target.show(midlines, self.left_out)

    def _on_selected(self) -> None:
        selected = self._selected
        self.editor.stop()
        if isinstance(selected, LeftOut) and selected.box and self.layer is not None:
            show_as_they_lie(self._viewer)
            box = np.array(selected.box)
            camera.fit(self._viewer, self.layer, box + _MARGIN * (box - box[::-1] + [[-1], [1]]))
        if (controller := self._open.controller_of(self.review)) is not None:
            self._open.switch_to(controller)
        self._refresh()
        self.chosen.emit()

    def _correct(self) -> None:
        if (review := self.review) is not None:
            self._edit(review, review.now.annotation.midline)

    def _draw(self) -> None:
        self._edit(None, None)

    def _edit(self, review: "Review | None", midline: np.ndarray | None) -> None:
        if self.layer is not None:
            show_as_they_lie(self._viewer)
            self._edited = review
            self.editor.start(self.layer, midline)


def _can_have_midline(review: "Review") -> bool:
    return review.now.annotation.atlas.body.has_midline


def _has_midline(review: "Review") -> bool:
    return review.now.annotation.fitted and _can_have_midline(review)
