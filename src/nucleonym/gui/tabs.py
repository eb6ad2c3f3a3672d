"""Tabs that can be read when several of our docks share one narrow column."""

import weakref

from napari.components import ViewerModel
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QTabBar

_SHORT_TITLES = {
    "Segment and name (nucleonym)": "Segment",
    "Review (nucleonym)": "Review",
    "Track a recording (nucleonym)": "Track",
    "Name a batch (nucleonym)": "Batch",
    "Build atlas (nucleonym)": "Build",
    "Atlas browser (nucleonym)": "Browser",
    "Find hypotheses (nucleonym)": "Find",
    "Load atlas (nucleonym)": "Load",
    "Match to atlas (nucleonym)": "Match",
    "Open table (nucleonym)": "Table",
    "Stack tubes (nucleonym)": "Tubes",
}


def shorten_tabs_soon(viewer: ViewerModel) -> None:
    """Give each of our docks a tab of one word, once napari has put the newest in its frame."""
    reference = weakref.ref(viewer)
    if hasattr(viewer, "window"):
        QTimer.singleShot(0, lambda: _shorten_tabs(reference()))


def _shorten_tabs(viewer: ViewerModel | None) -> None:
    docks = {} if viewer is None else viewer.window.dock_widgets  # type: ignore[attr-defined]
    for name in docks.keys() & _SHORT_TITLES.keys():
        frame = getattr(docks[name], "native", docks[name]).parentWidget()
        if not isinstance(frame, QDockWidget) or (window := frame.parentWidget()) is None:
            continue
        frame.setWindowTitle(_SHORT_TITLES[name])  # The frame's own title bar keeps the full name.
        for bar in window.findChildren(QTabBar, options=Qt.FindChildOption.FindDirectChildrenOnly):
            if frame.windowTitle() in map(bar.tabText, range(bar.count())):
                bar.setElideMode(Qt.TextElideMode.ElideNone)  # Tabs that do not fit then scroll.
