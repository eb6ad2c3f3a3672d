"""A small pyqtgraph plot in napari's colours."""

import pyqtgraph as pg
from napari.components import ViewerModel
from napari.utils.theme import get_theme
from qtpy.QtCore import QSize
from qtpy.QtGui import QFont

# Okabe and Ito's colours: apart for colour-blind readers, and legible on both themes.
BLUE, ORANGE, GREEN = "#3a9fd8", "#e69f00", "#00ab7d"


class Plot(pg.PlotWidget):
    """A plot that follows the viewer's theme and asks only for the room that it needs."""

    def __init__(
        self, viewer: ViewerModel, x_label: str = "", y_label: str = "", height: int = 150
    ) -> None:
        super().__init__(enableMenu=False)
        self._viewer = viewer
        self._height = height
        self.setMinimumHeight(height * 2 // 3)
        self.plotItem.hideButtons()
        self.plotItem.setContentsMargins(0, 6, 4, 0)
        self.small_font = font = QFont(self.font())
        font.setPointSizeF(0.85 * font.pointSizeF())
        for side, label in (("bottom", x_label), ("left", y_label), ("right", "")):
            axis = self.plotItem.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(tickFont=font, maxTickLevel=1)
            axis.setLabel(label)
        self.follow_theme()
        viewer.events.theme.connect(self.follow_theme)

    def follow_theme(self) -> None:
        """Take the theme's colours. `text_colour` holds the one for text and outlines."""
        theme = get_theme(self._viewer.theme)
        self.text_colour = theme.text.as_hex(format="long")
        self.setBackground(theme.background.as_hex(format="long"))
        for side in ("bottom", "left", "right"):
            axis = self.plotItem.getAxis(side)
            axis.setPen(theme.secondary.as_hex(format="long"))
            axis.setTextPen(self.text_colour)
        if self.plotItem.legend is not None:
            self.plotItem.legend.setLabelTextColor(self.text_colour)
            for _, label in self.plotItem.legend.items:
                label.setText(label.text, color=self.text_colour)

    def sizeHint(self) -> QSize:
        return QSize(240, self._height)
