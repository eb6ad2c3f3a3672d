"""The only two places where the plugin goes beyond napari's public API."""

import inspect
from typing import Any, TypeVar, cast

from napari.components import ViewerModel
from qtpy.QtOpenGLWidgets import QOpenGLWidget

Wrapped = TypeVar("Wrapped")


def unwrapped(proxy: Wrapped) -> Wrapped:
    """Return the viewer or layer behind the proxy that napari hands to plugins, or any other as is.

    A proxy wraps whatever it gives out anew each time, so its layers cannot be compared with `is`.
    """
    return cast(Wrapped, inspect.unwrap(cast(Any, proxy)))


def make_canvas_current(viewer: ViewerModel) -> None:
    """Make the canvas's OpenGL context the current one, if the viewer has a window.

    napari frees a removed layer's OpenGL objects in whichever context is current, and can crash.
    """
    if (window := getattr(viewer, "window", None)) is not None:
        for canvas in window.main_menu.window().centralWidget().findChildren(QOpenGLWidget):
            canvas.makeCurrent()
