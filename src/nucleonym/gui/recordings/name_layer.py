"""The layer that rings and names the nuclei of the present volume."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.components.overlays import TextOverlay
from napari.utils.color import ColorValue

from nucleonym.gui import camera
from nucleonym.gui.recordings import wording
from nucleonym.gui.recordings.timeline import Timeline, step_shown
from nucleonym.gui.recordings.view_state import RecordingState
from nucleonym.gui.review.marks import (
    CROSS,
    RING,
    SELECTED_RANK,
    Marks,
    depths,
    is_dark,
    laid_out,
    lies_on_image,
)
from nucleonym.gui.review.name_layer import draw_marks, marks_style
from nucleonym.gui.review.nucleus_layers import Points
from nucleonym.gui.review.view_state import ALTERNATIVE, EXPECTED
from nucleonym.gui.widgets.plots import ORANGE
from nucleonym.recordings.queue import SURE
from nucleonym.recordings.tracks import NO_TRACK
from nucleonym.review.colours import UNNAMED, confidence_colours

_HELP = "<N> next, <Y> confirm, <Shift>-click the selected neuron, <K> all keys"
_OVERLAY = "nucleonym volume"
_CLICK_PIXELS = 8
_FAINT = 0.35


class NameLayer:
    """A Points layer that holds only what is in view, since napari is slow with every volume."""

    def __init__(
        self, viewer: ViewerModel, state: RecordingState, timeline: Timeline, place: dict[str, Any]
    ) -> None:
        self._viewer, self._state = viewer, state
        centres = state.recording.volumes.nuclei.centres
        ends = np.column_stack([timeline.steps[[0, -1]], [centres.min(0), centres.max(0)]])
        self._drawn = self._corners = Marks.blank(ends)
        """Two unseen points, by which the sliders span the recording even without its movie."""
        name = f"{state.corrections.title} names"
        self.layer = Points(ends, name=name, **marks_style(), **place)

    def update(self) -> None:
        viewer, state = self._viewer, self._state
        is_shown = self.layer.visible and self.layer in viewer.layers
        self._write_fault(wording.fault(state.recording, state.volume) if is_shown else "")
        if not is_shown:
            return
        marks = self._nuclei() + self._expected()
        radius = state.radius / state.recording.volumes.nuclei.voxel_size[-1]
        marks.sizes *= radius
        # With time along the canvas, there is no one volume to name.
        is_one_volume = viewer.dims.ndim - 4 not in viewer.dims.displayed
        marks = laid_out(viewer, self.layer, marks.take(np.full(len(marks.sizes), is_one_volume)))
        marks.centres = np.insert(marks.centres, 0, step_shown(viewer.dims, self.layer), axis=1)
        if not all(map(np.array_equal, vars(marks).values(), vars(self._drawn).values())):
            self._drawn = marks
            draw_marks(self.layer, self._corners + marks, radius, _HELP)

    def stop(self) -> None:
        self._write_fault("")

    def row_under(self, position: Sequence[float]) -> int | None:
        """Return the point in view that is nearest on the canvas to a position of the viewer."""
        viewer, state = self._viewer, self._state
        rows = state.recording.volumes.rows(state.volume)
        nuclei = state.recording.volumes.nuclei
        pointer = camera.world_on_screen(viewer, np.array(position[-3:]))
        pixels = camera.on_screen(viewer, self.layer, nuclei.centres[rows])
        radii = camera.on_screen(viewer, self.layer, np.diag(state.radius / nuclei.voxel_size))
        reach = max(np.ptp(radii, axis=0).max(), _CLICK_PIXELS)
        distances = np.where(self._depths() < 1, np.linalg.norm(pixels - pointer, axis=1), np.inf)
        if distances.min(initial=np.inf) > reach:
            return None
        return int(rows.start + distances.argmin())

    def _nuclei(self) -> Marks:
        state, recording = self._state, self._state.recording
        rows = np.r_[recording.volumes.rows(state.volume)]
        ids, depth, selected = recording.tracks.ids[rows], self._depths(), rows == state.row
        names = recording.names
        marks = Marks.blank(recording.volumes.nuclei.centres[rows])
        doubts = np.where(names.confidence < SURE, "?", "").astype(object)
        marks.texts[:] = np.append("", np.array(names.labels, object) + doubts)[ids]
        # The order is the same in every volume, so that names do not flicker.
        marks.ranks = ids / (len(names.names) + 1) + np.append(True, names.names == "")[ids]
        marks.ranks[selected] = SELECTED_RANK
        marks.sizes = np.where(selected, RING, 2 * np.sqrt(np.clip(1 - depth**2, 0.1, 1)))
        marks.borders[:, :3] = confidence_colours(recording.tracks.confidence[rows])
        marks.borders[ids == NO_TRACK, :3], marks.borders[:, 3] = UNNAMED, 1
        if not lies_on_image(self._viewer):
            marks.faces[:] = marks.borders * [1, 1, 1, _FAINT]
        elif self._viewer.dims.ndisplay == 3:  # where all rings at once would hide the unsure ones
            marks.borders[recording.tracks.confidence[rows] >= SURE, 3] = _FAINT
        ink = ColorValue("white" if is_dark(self._viewer) else "black")
        marks.text_colours[:] = marks.borders[selected] = ink
        if (row := state.row) is not None and (other := recording.tracks.alternatives[row]):
            marks.text_colours[ids == other] = ColorValue(ALTERNATIVE)
            marks.ranks[ids == other] = -1
        return marks.take((depth < 1) | selected & (depth < RING))

    def _expected(self) -> Marks:
        """Return a cross where the selected track should be, if it has no point in this volume."""
        state, place = self._state, self._state.place
        if state.row is not None or place is None:
            return Marks.blank(np.empty((0, 3)))
        cross = Marks.blank(place[None], "cross")
        cross.texts[:] = f"{state.recording.names.labels[state.track - 1]}?"
        cross.faces[:] = cross.text_colours[:] = ColorValue(EXPECTED)
        cross.sizes[:], cross.ranks[:] = 2 * CROSS, SELECTED_RANK
        return cross

    def _depths(self) -> np.ndarray:
        """Return how far each nucleus of the volume is from the slice: below 1 if that cuts it."""
        viewer, state, volumes = self._viewer, self._state, self._state.recording.volumes
        nuclei = volumes.nuclei.take(np.r_[volumes.rows(state.volume)])
        if (axis := camera.sliced_axis(viewer)) is None:
            return np.zeros(len(nuclei))
        position = np.full(3, camera.slice_position(viewer, self.layer, axis))
        return depths(nuclei, state.radius, position, np.eye(3)[axis])

    def _write_fault(self, text: str) -> None:
        overlays = self._viewer.canvas.overlays
        if text and _OVERLAY not in overlays:
            overlays[_OVERLAY] = TextOverlay(position="top_center", font_size=12, color=ORANGE)
        if _OVERLAY in overlays:
            overlays[_OVERLAY].text, overlays[_OVERLAY].visible = text, bool(text)
