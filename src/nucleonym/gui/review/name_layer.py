"""The layer of names and marks that lies over the nuclei."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from superqt.utils import qdebounced

from nucleonym.gui import camera
from nucleonym.gui.layer_input.placement import to_world
from nucleonym.gui.review.marks import Marks, marks_in_view
from nucleonym.gui.review.nucleus_layers import Points
from nucleonym.gui.review.orientation import show_compass
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.viewer import RESULT_KEY
from nucleonym.gui.review.wording import title

RESTING_MILLISECONDS = 80
"""How long the camera must rest before the names are laid out again."""

_FONT_POINTS = 9
_LINE_WIDTH = 0.07  # typical radii
_LETTERS_AT_ONCE = 13
_OTHER_WORDS = "dorsal anterior left side toward the first slice missing 1234:?→"
_HELP = "<N> next, <Y> confirm, <1> to <4> alternatives, <H> hide marks, <K> all keys"


class NameLayer:
    """A Points layer that is drawn again for each slice, zoom and selection."""

    def __init__(
        self, viewer: ViewerModel, state: ViewState, nuclei: Layer, place: dict[str, Any]
    ) -> None:
        self._viewer, self._state, self._nuclei = viewer, state, nuclei
        self._paused = self.is_shown = False
        self._update_soon = qdebounced(self.update, timeout=RESTING_MILLISECONDS, parent=state)
        self.layer = Points(
            state.frame.from_input(state.review.now.nuclei.centres[:1]),
            name=f"{title(state.review)} names",
            **marks_style(),
            **place,
        )

    def prepare_letters(self) -> Iterator[None]:
        """Write the names' letters invisibly, a few for each repaint.

        The canvas takes 4 ms for each letter that it has not drawn before.
        """
        now = self._state.review.now
        letters = sorted(set(_OTHER_WORDS).union(*map(now.written, now.annotation.atlas.names)))
        viewer, centre = self._viewer, self.layer.data.copy()
        if (axis := camera.sliced_axis(viewer)) is not None:
            centre[:, axis] = camera.slice_position(viewer, self.layer, axis)
        self.layer.data, self.layer.text.color = centre, "transparent"
        for first in range(0, len(letters), _LETTERS_AT_ONCE):
            self.layer.text.string = {
                "constant": "".join(letters[first : first + _LETTERS_AT_ONCE])
            }
            yield

    def start(self) -> None:
        for event, slot in self._triggers():
            event.connect(slot)
        self.is_shown = True
        self.update()

    def stop(self) -> None:
        """Take the names off the canvas, where only those of the current worm are written."""
        for event, slot in self._triggers():
            event.disconnect(slot)
        self.is_shown = False
        self._refresh()

    def activate(self, interrupt_tool: bool = False) -> None:
        """Make this the active layer, which has the number keys, unless a tool is in use."""
        layers = self._viewer.layers
        active = layers.selection.active
        if interrupt_tool and active is not None:
            active.mode = "pan_zoom"
        if self.layer not in layers:
            layers.append(self.layer)
            self.update()
        elif active is not self.layer and (active is None or active.mode == "pan_zoom"):
            layers.selection.active = self.layer

    @contextmanager
    def updating_once(self) -> Iterator[None]:
        paused, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = paused
        self.update()

    def update(self) -> None:
        if self.is_shown:
            self._refresh()

    def _refresh(self) -> None:
        self._update_soon.cancel()
        if self._paused and self.is_shown:
            return
        viewer, state, now = self._viewer, self._state, self._state.review.now
        is_shown, state.in_view = (
            self.is_shown and self._nuclei in viewer.layers,
            now.nuclei.ids[:0],
        )
        if is_shown:
            pixels = camera.on_screen(viewer, self._nuclei, state.frame.nuclei(now).centres)
            on_canvas = (abs(pixels) < np.array(viewer.canvas.size) / 2).all(axis=1)
            state.in_view = now.nuclei.ids[on_canvas]
            to_canvas = camera.screen_axes(viewer) @ to_world(self._nuclei)[:3, :3]
            if not np.array_equal(to_canvas, state.to_canvas):
                state.to_canvas = to_canvas
                state.turned.emit()
        state.view_moved.emit()
        if self.layer.visible and self.layer in viewer.layers:
            blank = Marks.blank(np.empty((0, 3)))
            is_marked = is_shown and not state.marks_hidden
            self._draw(marks_in_view(viewer, state, self._nuclei) if is_marked else blank)
        show_compass(viewer, state)

    def _draw(self, marks: Marks) -> None:
        radius = self._state.review.now.radius / self._state.frame.voxel_size[-1]
        draw_marks(self.layer, marks, radius, _HELP)

    def _triggers(self) -> list:
        at_once, at_rest = view_events(self._viewer, self.layer)
        return [(e, self.update) for e in at_once] + [(e, self._update_at_rest) for e in at_rest]

    def _update_at_rest(self) -> None:
        self._update_soon()


def marks_style() -> dict[str, Any]:
    """Return the keywords of a Points layer that `draw_marks` can fill."""
    return {
        "face_color": "transparent",
        "border_color": "transparent",
        "border_width_is_relative": False,
        "blending": "translucent_no_depth",
        "text": {"size": _FONT_POINTS, "blending": "translucent_no_depth"},
        "metadata": {RESULT_KEY: True},
    }


def draw_marks(layer: Any, marks: Marks, radius: float, help: str) -> None:
    """Replace the points of a layer. `radius` is that of a typical nucleus, in voxels along x."""
    # Each assignment would otherwise have the canvas lay all the text out again.
    with layer.events.blocker_all(), layer.text.events.blocker_all():
        layer.data = marks.centres
        if len(marks.centres):
            layer.size, layer.symbol = marks.sizes, marks.symbols
            layer.border_width = _LINE_WIDTH * radius
            layer.face_color, layer.border_color = marks.faces, marks.borders
            layer.text.string = {"array": marks.texts.astype(str), "default": ""}
            layer.text.color = {"array": marks.text_colours, "default": "white"}
    layer.editable = False
    layer.help = help
    layer.refresh(thumbnail=False, extent=False)


def view_events(viewer: ViewerModel, layer: Layer) -> tuple[tuple, tuple]:
    """Return the events after which marks are drawn again: at once, and when the camera rests."""
    dims, view, own = viewer.dims.events, viewer.scene.camera.events, layer.events
    at_once = (dims.point, dims.order, dims.ndisplay, own.visible, viewer.events.theme)
    return at_once, (view.center, view.zoom, view.angles, own.scale, own.translate, own.affine)
