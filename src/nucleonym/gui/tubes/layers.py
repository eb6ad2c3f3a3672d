"""The layers that show tubes: their masks or points, their centre lines, and the selection."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels, Layer, Points, Tracks, Vectors
from napari.utils.colormaps import Colormap, DirectLabelColormap

from nucleonym.gui.id_colours import BY_ID, shade_of
from nucleonym.tubes import Tubes

_TAIL = 8  # Slices of a centre line that 2D shows. More would bury a deep stack in lines.
_BY_LENGTH = Colormap(["#6a5acd", "#2fa8c8", "#6fd060", "#fde725"], name="tube length")


class TubeLayers:
    """Views of `Tubes`. It touches no viewer, so a worker may build it."""

    def __init__(self, tubes: Tubes, name: str) -> None:
        self.tubes, self.by_length = tubes, False
        self._shades = pd.Series()
        self.main: Labels | Points
        if tubes.segments.geometry.shape is None:
            centres = tubes.points[["z", "y", "x"]].to_numpy()
            self.main = Points(centres, name=f"{name}: tubes", size=tubes.spacing / 2)
        else:
            # Its own copy, since edits repaint it in place.
            self.main = Labels(replace(tubes).labels, name=f"{name}: tubes", opacity=0.6)
        # Tracks run along a layer's first axis only.
        self.lines: Tracks | Vectors
        if tubes.segments.geometry.axis == 0:
            self.lines = Tracks(tubes.centre_lines.to_numpy(), tail_length=_TAIL, tail_width=2)
        else:
            self.lines = Vectors(ndim=3, vector_style="line", edge_width=0.7)
        self.lines.name = f"{name}: centre lines"
        self.marks = Points(
            ndim=3, name=f"{name}: selection", face_color="transparent", border_color="white"
        )
        for layer in self.all:
            # What is painted here would not be saved, and napari unlocks layers by itself.
            layer.editable = False
            layer.events.editable.connect(_lock)
        self.recolour()

    @property
    def all(self) -> list[Layer]:
        """From bottom to top."""
        return [self.lines, self.marks, self.main]

    def colours(self, ids: Any) -> np.ndarray:
        """(n, 4) the colours of these tubes."""
        return (_BY_LENGTH if self.by_length else BY_ID).map(self._shades[ids].to_numpy())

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
        self._shades = pd.Series(shades if self.by_length else shade_of(ids), ids)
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
            self.lines.colormaps_dict = {"shade": _BY_LENGTH if self.by_length else BY_ID}
            self.lines.color_by = "shade"
        else:
            centres, within = lines[["z", "y", "x"]].to_numpy(), np.diff(lines["id"]) == 0
            self.lines.data = np.stack([centres[:-1], np.diff(centres, axis=0)], axis=1)[within]
            if within.any():
                self.lines.edge_color = self.colours(lines["id"][1:][within])

    def mark(self, selected: list[int]) -> None:
        """Ring these tubes in each of their slices."""
        lines, segments = self.tubes.centre_lines, self.tubes.segments
        self.marks.data = lines.loc[lines["id"].isin(selected), ["z", "y", "x"]].to_numpy()
        if selected:
            radius = np.median(segments.radii[np.isin(self.tubes.ids, selected)])
            self.marks.size = 2.4 * (radius or self.tubes.spacing / 4) + 3
            self.marks.border_width = 0.1
        self.marks.selected_data = set()

    def tube_at(self, event: Any) -> int | None:
        """The tube under the mouse."""
        value = self.main.get_value(
            event.position,
            view_direction=event.view_direction,
            dims_displayed=event.dims_displayed,
            world=True,
        )
        if isinstance(self.main, Labels):
            return int(value) if value else None
        return None if value is None else int(self.tubes.points["id"].iloc[value])


def _lock(event: Any) -> None:
    event.source.editable = False
