"""Starting napari with the main dock open, for `nucleonym view` and `nucleonym demo`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from nucleonym.errors import InputError
from nucleonym.files import PathLike

if TYPE_CHECKING:
    from napari import Viewer


def launch(files: Iterable[PathLike] = (), demo: bool = False) -> None:
    """Open napari on these files, or on sample worms that are being named, until it is closed."""
    _check_that_a_window_can_open()
    import napari

    set_up(napari.Viewer(title="nucleonym"), files, demo)
    napari.run()


def set_up(viewer: "Viewer", files: Iterable[PathLike] = (), demo: bool = False) -> None:
    """Do in an open viewer what `launch` does."""
    from napari.layers import Layer

    from nucleonym.batch import is_results_folder
    from nucleonym.gui.readers import read

    _, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Segment and name")
    for path in files:
        if is_results_folder(path):
            frame, batch = viewer.window.add_plugin_dock_widget("nucleonym", "Name a batch")
            batch.choose_output(Path(path).absolute())
            frame.raise_()
            continue
        for data in read(path, viewer):
            viewer.add_layer(Layer.create(*data))
    if demo:
        viewer.open_sample("nucleonym", "field")
        dock.run()


def _check_that_a_window_can_open() -> None:
    # Qt would abort the process.
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise InputError("There is no screen to open napari on: DISPLAY is not set.")
    try:
        import qtpy.QtWidgets  # noqa: F401
    except ImportError as error:
        raise InputError(
            f'napari cannot load Qt ({error}). Install it with: pip install "napari[pyqt6]"'
        ) from error
