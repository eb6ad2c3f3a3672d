"""A napari window the size of a laptop's screen, and small pictures of it."""

from contextlib import contextmanager
from pathlib import Path

import napari
from PIL import Image, ImageQt
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication, QMainWindow

IMAGES = Path(__file__).parents[2] / "docs" / "images"


@contextmanager
def laptop_viewer(theme="dark"):
    """A shown viewer of 1366 × 768."""
    viewer = napari.Viewer()
    try:
        viewer.theme = theme
        viewer.window.resize(1366, 768)
        settle()
        yield viewer
    finally:
        viewer.close()


def settle(seconds=0.3):
    """Let the window lay itself out and repaint."""
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def finish(panel):
    """Wait for a JobPanel's job, and raise its error if it has one."""
    while panel.busy:
        settle(0.01)
    if panel.error is not None:
        raise panel.error


def save(name, widget=None, folder=IMAGES):
    """Write `name`.png: one widget, or by default the whole window."""
    settle()
    if widget is None:
        windows = QApplication.topLevelWidgets()
        widget = next(w for w in windows if isinstance(w, QMainWindow) and w.isVisible())
    picture = ImageQt.fromqpixmap(widget.grab()).convert("RGB")
    path = Path(folder) / f"{name}.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=1).save(path, optimize=True)
    print(path)
