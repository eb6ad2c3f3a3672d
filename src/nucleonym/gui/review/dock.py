"""The review dock, which shows the current review of its viewer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari.components import ViewerModel
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QLabel, QSizePolicy, QWidget

from nucleonym.gui.review.recovery import RecoveryBanner
from nucleonym.gui.review.registry import ViewerReviews
from nucleonym.gui.review.worm_chooser import WormChooser
from nucleonym.gui.viewer_hooks import watch
from nucleonym.gui.widgets.layouts import COMPACT_STYLE, column

if TYPE_CHECKING:
    from nucleonym.gui.review.panel import ReviewPanel

_NOTHING_YET = (
    "Nothing to review yet.\n\nPress Segment and name on an image, on masks or on points. Or drop "
    "a .nucleonym project or a .names.csv result on the window."
)

_WIDTH = 380


class ReviewDock(QWidget):
    """Check and correct the names of a specimen."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.setStyleSheet(COMPACT_STYLE)
        watch(napari_viewer)
        self._registry = ViewerReviews.of(napari_viewer)
        self.panel: ReviewPanel | None = None
        self.banner = RecoveryBanner(napari_viewer)
        self.worms = WormChooser(self._registry)
        self._hint = QLabel(_NOTHING_YET)
        self._hint.setWordWrap(True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._column = column(self, self.banner, self.worms, self._hint, stretching=self._hint)
        self._column.setContentsMargins(4, 2, 4, 2)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self._registry.changed.connect(self._show_current)
        self._show_current()

    def sizeHint(self) -> QSize:
        return super().sizeHint().expandedTo(QSize(_WIDTH, 0))

    def _show_current(self) -> None:
        self.worms.refresh()
        controller = self._registry.current
        if self.panel is not None:
            if self.panel.controller is controller:
                return
            self.panel.hide()
            self.panel.deleteLater()
            self.panel = None
        self._hint.setVisible(controller is None)
        if controller is not None:
            from nucleonym.gui.review.panel import ReviewPanel

            self.panel = ReviewPanel(controller)
            self._column.addWidget(self.panel, stretch=1)
