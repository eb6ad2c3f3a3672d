"""The layers that show tubes: their masks or points, their centre lines, and the selection."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels, Layer, Points, Tracks, Vectors
from napari.utils.colormaps import Colormap, DirectLabelColormap
from scipy import ndimage

from nucleonym.gui.tubes.colours import PALETTE, neighbour_shades
from nucleonym.tubes import Tubes
from nucleonym.tubes.segments import Segments

_TAIL = 8  # Slices of a centre line that 2D shows. More would bury a deep stack in lines.
_THICKER = 30  # An outline gains a pixel of width for each 30 pixels of radius.
_BY_LENGTH = Colormap(["#6a5acd", "#2fa8c8", "#6fd060", "#fde725"], name="tube length")


class TubeLayers:
    """The layers of one result. They are in no viewer yet, so a worker may build them."""

    def __init__(self, tubes: Tubes, name: str) -> None:
        self.tubes, self.by_length = tubes, False
        self._shades, self._own_shades = pd.Series(), pd.Series(dtype=float)
        self._marked = np.empty(0, int)
        """The segments that are outlined."""
        self.main: Labels | Points
        self.marks: Labels | Points
        if tubes.segments.geometry.shape is None:
            centres = tubes.points[["z", "y", "x"]].to_numpy()
            self.main = Points(centres, name=f"{name}: tubes", size=tubes.spacing / 2)
            self.marks = Points(
                ndim=3, size=tubes.spacing / 2, face_color="transparent", border_color="white"
            )
        else:
            # The layer gets its own copy, since edits repaint it in place.
            self.main = Labels(replace(tubes).labels, name=f"{name}: tubes", opacity=0.6)
            self.marks = Labels(
                np.zeros(tubes.segments.geometry.shape, np.uint8),
                colormap=DirectLabelColormap(color_dict={None: np.zeros(4), 1: np.ones(4)}),
                opacity=1,
                blending="translucent_no_depth",
            )
        self.marks.name = f"{name}: selection"
        # Tracks run along a layer's first axis only.
        self.lines: Tracks | Vectors
        if tubes.segments.geometry.axis == 0:
            self.lines = Tracks(tubes.centre_lines.to_numpy(), tail_length=_TAIL, tail_width=2)
        else:
            self.lines = Vectors(ndim=3, vector_style="line", edge_width=0.7)
        self.lines.name = f"{name}: centre lines"
        for layer in self.all:
            # What is painted here would not be saved, and napari unlocks layers by itself.
            layer.editable = False
            layer.events.editable.connect(_lock)
        self.recolour()

    @property
    def all(self) -> list[Layer]:
        """The three layers, from bottom to top."""
        return [self.lines, self.main, self.marks]

    @property
    def _colormap(self) -> Colormap:
        return _BY_LENGTH if self.by_length else PALETTE

    def colours(self, ids: Any) -> np.ndarray:
        """Return (n, 4) the RGBA colours of these tubes."""
        return self._colormap.map(self._shades[ids].to_numpy())

    def show(self, tubes: Tubes) -> None:
        """Follow an edit, by repainting only the segments that changed their tube."""
        changed = np.flatnonzero(tubes.ids != self.tubes.ids)
        self.tubes = tubes
        if isinstance(self.main, Labels):
            if tubes.ids.max() > np.iinfo(self.main.data.dtype).max:
                self.main.data = replace(tubes).labels
            else:
                tubes.segments.paint(self.main.data, changed, tubes.ids[changed])
        self.recolour()

    def recolour(self) -> None:
        """Give each tube its own colour or, if `by_length`, that of its length."""
        table, lines = self.tubes.table, self.tubes.centre_lines
        ids, lengths = table["id"].to_numpy(), table["length"].to_numpy()
        shades = (lengths - lengths.min()) / (np.ptp(lengths) or 1)
        self._own_shades = neighbour_shades(self.tubes, self._own_shades)
        self._shades = pd.Series(shades, ids) if self.by_length else self._own_shades
        if isinstance(self.main, Labels):
            colours = dict(zip(ids.tolist(), self.colours(ids), strict=True))
            self.main.colormap = DirectLabelColormap(color_dict={None: np.zeros(4), **colours})
        else:
            self.main.features = self.tubes.points[["id"]]
            self.main.face_color = self.colours(self.tubes.points["id"])
        if isinstance(self.lines, Tracks):
            self.lines.color_by = "track_id"  # new data drop the features
            self.lines.data = lines.to_numpy()
            self.lines.features = {"shade": self._shades[lines["id"]].to_numpy()}
            self.lines.colormaps_dict = {"shade": self._colormap}
            self.lines.color_by = "shade"
        else:
            centres, within = lines[["z", "y", "x"]].to_numpy(), np.diff(lines["id"]) == 0
            self.lines.data = np.stack([centres[:-1], np.diff(centres, axis=0)], axis=1)[within]
            if within.any():
                self.lines.edge_color = self.colours(lines["id"][1:][within])

    def mark(self, selected: list[int]) -> None:
        """Outline these tubes in white, just inside their own edges."""
        if isinstance(self.marks, Labels):
            # napari's own contours would do, but it warns of them in every 3D view.
            segments, outlines = self.tubes.segments, self.marks.data
            segments.paint(outlines, self._marked, np.zeros(len(self._marked)))
            self._marked = np.flatnonzero(np.isin(self.tubes.ids, selected))
            _outline(np.moveaxis(outlines, self.tubes.axis, 0), segments, self._marked)
            self.marks.refresh()
        else:
            points = self.tubes.points
            self.marks.data = points.loc[points["id"].isin(selected), ["z", "y", "x"]].to_numpy()
            self.marks.size, self.marks.border_width = self.tubes.spacing / 2, 0.2
            self.marks.selected_data = set()

    def tube_at(self, event: Any) -> int | None:
        """Return the id of the tube under the mouse, or None."""
        value = self.main.get_value(
            event.position,
            view_direction=event.view_direction,
            dims_displayed=event.dims_displayed,
            world=True,
        )
        if isinstance(self.main, Labels):
            return int(value) if value else None
        return None if value is None else int(self.tubes.points["id"].iloc[value])


def _outline(planes: np.ndarray, segments: Segments, rows: np.ndarray) -> None:
    """Paint 1 along the inner edge of each of the segments `rows`, in a stack with slices first."""
    assert segments.runs is not None
    for row in rows:
        runs = segments.runs.take(np.array([row]))
        (top, left, _), (bottom, _, right) = runs.spans.min(axis=0), runs.spans.max(axis=0)
        inside = np.zeros((bottom + 1 - top, right - left), bool)
        replace(runs, spans=runs.spans - [top, left, left]).paint(inside, np.ones(1))
        width = 1 + int(segments.radii[row] / _THICKER)
        edge = inside & ~ndimage.binary_erosion(inside, iterations=width)
        planes[segments.slices[row], top : bottom + 1, left:right][edge] = 1


def _lock(event: Any) -> None:
    event.source.editable = False
