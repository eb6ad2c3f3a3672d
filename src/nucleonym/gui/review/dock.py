"""The review dock, which shows the current review of its viewer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSizePolicy, QVBoxLayout, QWidget

from nucleonym.gui.review.desk import Desk
from nucleonym.gui.review.recovery import RecoveryBanner

if TYPE_CHECKING:
    from nucleonym.gui.review.panel import ReviewPanel

_NOTHING_YET = (
    "Nothing to review yet.\n\nPress Segment and name on an image, on masks or on points. Or drop "
    "a .nucleonym project or a .names.csv result on the window."
)


class ReviewDock(QWidget):
    """Check and correct the names of a specimen."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self._desk = Desk.of(napari_viewer)
        self.panel: ReviewPanel | None = None
        self.banner = RecoveryBanner(napari_viewer)
        self._hint = QLabel(_NOTHING_YET)
        self._hint.setWordWrap(True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(4, 2, 4, 2)
        self._column.addWidget(self.banner)
        self._column.addWidget(self._hint, stretch=1)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self._desk.changed.connect(self._show_current)
        self._show_current()

    def _show_current(self) -> None:
        shown = self._desk.current
        if self.panel is not None:
            if self.panel.shown is shown:
                return
            self.panel.detach()
            self.panel = None
        self._hint.setVisible(shown is None)
        if shown is not None:
            from nucleonym.gui.review.panel import ReviewPanel

            self.panel = ReviewPanel(shown)
            self._column.addWidget(self.panel, stretch=1)
