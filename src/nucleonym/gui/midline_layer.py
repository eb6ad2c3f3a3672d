"""Each animal's midline, head and dorsal side, and a frame around whatever was left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Shapes
from superqt.utils import qdebounced

from nucleonym.gui.camera import in_world
from nucleonym.gui.layer_input.placement import add_on, to_world
from nucleonym.gui.review import is_result
from nucleonym.gui.text_placement import CAPTIONS_KEY
from nucleonym.gui.viewer_hooks import remove_layers
from nucleonym.left_out import LeftOut

if TYPE_CHECKING:
    from nucleonym.naming import Annotation

MIDLINE_COLOUR = "#8cf28c"

_KEY = "nucleonym midlines"
_DORSAL_COLOUR, _LEFT_OUT_COLOUR = "#c9a7ff", "#ff7b72"
_VERTICES = 40
_PAUSE_MILLISECONDS = 150
_ZOOM_TOLERANCE = 0.3
_WIDE_PIXELS = 400  # a narrower image leaves room beside it
_LINE_PIXELS, _ARROW_PIXELS, _LETTER_PIXELS = 1.5, 10, 7.5

_Path = tuple[np.ndarray, str, str]
"""(k, 3) vertices, their colour, and a text that takes the place of the line."""


@dataclass(frozen=True, eq=False)
class Midline:
    """A midline in a layer's data coordinates. While it is edited, only its head is marked."""

    points: np.ndarray
    """(m, 3) the points of the midline, head first."""
    animal: int | None = None
    dorsal: np.ndarray | None = None
    """(m, 3) the step from each point to the dorsal surface."""

    @classmethod
    def of(cls, annotation: "Annotation") -> "Midline":
        rows = np.linspace(0, len(annotation.midline) - 1, _VERTICES).round().astype(int)
        return cls(annotation.midline[rows], annotation.source.animal, annotation.dorsal[rows])


class MidlineLayer:
    """A Shapes layer over one input.

    napari leaves out a path that crosses slices, so in 2D the layer has only y and x, and is seen
    on every slice. Lines and arrows keep their size on the screen.
    """

    def __init__(self, viewer: ViewerModel, source: Layer) -> None:
        self._viewer, self.source = viewer, source
        self._midlines: Sequence[Midline] = ()
        self._left_out: Sequence[LeftOut] = ()
        self.layer: Shapes | None = None
        self._draw_soon = qdebounced(self._draw_if_open, _PAUSE_MILLISECONDS)
        self._zoom = viewer.scene.camera.zoom
        viewer.scene.camera.events.zoom.connect(self._on_zoom)
        for event in (viewer.dims.events.ndisplay, viewer.dims.events.order):
            event.connect(self._draw_soon.throttle)

    @staticmethod
    def all_in(viewer: ViewerModel) -> list["MidlineLayer"]:
        return [layer.metadata[_KEY] for layer in viewer.layers if _KEY in layer.metadata]

    def __deepcopy__(self, memo: Any) -> "MidlineLayer":
        return self  # napari copies the metadata of a layer that is duplicated

    def show(self, midlines: Sequence[Midline], left_out: Sequence[LeftOut] = ()) -> None:
        """Draw these in place of the last. With none, the layer goes."""
        self._midlines, self._left_out = midlines, [each for each in left_out if each.box]
        if self._midlines or self._left_out:
            self._draw()
        else:
            remove_layers(self._viewer, [self.layer])

    def _draw_if_open(self) -> None:
        layer, layers = self.layer, self._viewer.layers
        if layer is not None and layer in layers and layer.visible and self.source in layers:
            self._draw()

    def _on_zoom(self) -> None:
        if abs(np.log(self._viewer.scene.camera.zoom / self._zoom)) > _ZOOM_TOLERANCE:
            self._draw_soon()

    def _draw(self) -> None:
        layer = self._layer_of(self._viewer.dims.ndisplay)
        self._zoom, paths = self._viewer.scene.camera.zoom, self._paths()
        # Each change of the data would otherwise have every layer sliced again.
        with layer.events.blocker_all(), layer.text.events.blocker_all():
            layer.data = []
            if paths:
                vertices, colours, texts = zip(*paths, strict=True)
                layer.add_paths(
                    [each[:, -layer.ndim :] for each in vertices],
                    edge_width=_LINE_PIXELS * self._pixel,
                    edge_color=["transparent" if text else colour for _, colour, text in paths],
                )
                layer.text.string = {"array": texts, "default": ""}
                layer.text.color = {"array": colours, "default": "white"}
        captions = np.array([text for _, _, text in paths if text], object)
        places = np.reshape([each.mean(axis=0) for each, _, text in paths if text], (-1, 3))
        layer.metadata = {_KEY: self, CAPTIONS_KEY: (captions, in_world(self.source, places))}
        layer.editable = False
        layer.events.set_data.unblock()
        layer.refresh(thumbnail=False)
        layer.events.set_data.block()

    @property
    def _pixel(self) -> float:
        """A pixel of the screen, in voxels along x."""
        return float(
            1 / (self._viewer.scene.camera.zoom * np.linalg.norm(to_world(self.source)[:3, 2]))
        )

    def _paths(self) -> list[_Path]:
        dims, pixel = self._viewer.dims, self._pixel
        if min(dims.displayed) < dims.ndim - dims.ndisplay:  # a view from the side
            return []
        voxel_size = np.linalg.norm(to_world(self.source)[:3, :3], axis=0)
        paths = [path for each in self._midlines for path in _marks(each, pixel, voxel_size)]
        paths += [path for each in self._left_out for path in _frame(each, pixel)]
        extent = self.source.extent.data[:, -3:]
        return [_within(path, extent, pixel) for path in paths]

    def _layer_of(self, ndim: int) -> Shapes:
        layers, old = self._viewer.layers, self.layer
        if old is not None and old in layers and old.ndim == ndim:
            return old
        active = layers.selection.active
        self.layer = Shapes(
            ndim=ndim,
            name=f"{self.source.name} midlines",
            opacity=0.9,
            blending="translucent_no_depth",
            text={"size": 9, "blending": "translucent_no_depth"},
            metadata={_KEY: self},
        )
        self.layer.events.visible.connect(self._draw_soon.throttle)
        if old is not None and old in layers:
            self.layer.visible = old.visible
            layers.remove(old)
        add_on(self._viewer, self.source, self.layer)
        base = layers.index(self.source) if self.source in layers else -1
        results = [n for n, layer in enumerate(layers) if is_result(layer) and n > base]
        layers.move(len(layers) - 1, min(results, default=len(layers)))  # under the names
        # The layer is the same on every slice, and the canvas would lay its text out anew for each.
        self.layer.events.set_data.block()
        if active in layers:
            layers.selection.active = active
        return self.layer


def _marks(midline: Midline, pixel: float, voxel_size: np.ndarray) -> Iterator[_Path]:
    points, dorsal = midline.points, midline.dorsal
    ahead = _in_plane(points[0] - points[1])
    aside = np.cross(ahead, [1, 0, 0])
    if dorsal is not None and aside @ dorsal[0] > 0:
        aside = -aside
    barbs = np.array([0.6 * aside - ahead, 0 * ahead, -0.6 * aside - ahead, 0.6 * aside - ahead])
    yield points[0] + _ARROW_PIXELS * pixel * barbs, MIDLINE_COLOUR, ""
    # The title goes beside the head, since a worm often reaches to the edge of the view.
    title = "head" if midline.animal is None else f"head {midline.animal}"
    width = 0 if dorsal is None else np.linalg.norm(dorsal[0] * voxel_size) / voxel_size[2]
    clear = width + _ARROW_PIXELS * pixel
    beside = points[0] + clear * aside - 2 * _ARROW_PIXELS * pixel * ahead
    yield _label(title, beside, aside, pixel, MIDLINE_COLOUR)
    if dorsal is None:
        return
    yield points, MIDLINE_COLOUR, ""
    yield points + dorsal, _DORSAL_COLOUR, ""
    # The label stands where the back is seen most nearly from the side.
    physical, inner = dorsal * voxel_size, np.arange(len(points) * 2 // 5, len(points) * 2 // 3)
    depth = physical[:, 0] / np.linalg.norm(physical, axis=1)
    row = inner[abs(depth[inner]).argmin()]
    title = "dorsal"
    if abs(depth[row]) > 0.8:
        title += f":\ntoward the {'last' if depth[row] > 0 else 'first'} slice"
    outward = _in_plane(dorsal[row])
    surface = points[row] + outward * np.linalg.norm(physical[row]) / voxel_size[2]
    yield _label(title, surface, outward, pixel, _DORSAL_COLOUR)


def _frame(left_out: LeftOut, pixel: float) -> Iterator[_Path]:
    assert left_out.box is not None
    low, high = np.array(left_out.box) + 6 * pixel * np.array([[0, -1, -1], [0, 1, 1]])
    corners = low + (high - low) * [[0.5, 0, 0], [0.5, 0, 1], [0.5, 1, 1], [0.5, 1, 0], [0.5, 0, 0]]
    yield corners, _LEFT_OUT_COLOUR, ""
    top, up = corners[:2].mean(axis=0), np.array([0, -1, 0])
    yield _label(left_out.kind, top, up, pixel, _LEFT_OUT_COLOUR)


def _label(text: str, beside: np.ndarray, away: np.ndarray, pixel: float, colour: str) -> _Path:
    centre = beside + away * pixel * _reach(text)
    return centre + np.array([[0, 0, -pixel], [0, 0, pixel]]), colour, text


def _within(path: _Path, extent: np.ndarray, pixel: float) -> _Path:
    """Return a path with its text moved sideways into the image, so that no edge cuts it."""
    vertices, colour, text = path
    if text and np.ptp(extent[:, 2]) > _WIDE_PIXELS * pixel:
        x, half = vertices[:, 2].mean(), pixel * _reach(text)[2]
        vertices = vertices + np.array([0, 0, np.clip(x, *extent[:, 2] + [half, -half]) - x])
    return vertices, colour, text


def _reach(text: str) -> np.ndarray:
    """Return (3,) half the size of a text on the screen, with a margin."""
    lines = text.splitlines()
    return np.array([0, 2 * len(lines) + 1, max(map(len, lines)) + 2]) * _LETTER_PIXELS / 2


def _in_plane(direction: np.ndarray) -> np.ndarray:
    angle = np.arctan2(direction[1], direction[2])
    return np.array([0, np.sin(angle), np.cos(angle)])
