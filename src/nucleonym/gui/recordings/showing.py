"""Putting a recording into a viewer: one that was just tracked, opened or recovered."""

from collections.abc import Sequence
from pathlib import Path

from napari.components import ViewerModel
from napari.layers import Layer, Points
from qtpy.QtWidgets import QApplication, QFileDialog

from nucleonym.gui import camera
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.recordings import wording
from nucleonym.gui.recordings.controller import RecordingController
from nucleonym.gui.recordings.movie import (
    Movie,
    find_movie,
    layers_tracked,
    moved_to,
    movie_layers,
    open_movies,
)
from nucleonym.gui.recordings.registry import ViewerRecording
from nucleonym.gui.recordings.timeline import Timeline
from nucleonym.gui.recordings.track_layer import WholeRecording
from nucleonym.gui.recordings.view_state import RecordingState
from nucleonym.gui.review.viewer import open_dock
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.recordings.corrections import Corrections


def show_recording(
    viewer: ViewerModel, corrections: Corrections, sources: Sequence[Layer]
) -> RecordingController:
    """Show a recording and its dock on the layers that were tracked, in place of any other."""
    viewer = unwrapped(viewer)
    registry = ViewerRecording.of(viewer)
    registry.take(None)
    controller = RecordingController(viewer, corrections, sources)
    controller.start()
    _hide_points(sources)
    controller.state.say(wording.summary(corrections.recording))
    registry.take(controller)
    registry.guard.watch(open_dock(viewer, name=wording.DOCK))
    camera.restore_margin(viewer, (*sources, controller.names.layer)[0])  # beside the dock
    return controller


def show_saved(viewer: ViewerModel, corrections: Corrections, movie: Movie) -> RecordingController:
    """Show a recording with its movie, if that was found, and hide all other data."""
    ViewerRecording.of(viewer).take(None)
    controller = show_recording(viewer, corrections, _shown_alone(viewer, movie))
    if movie.problem:
        controller.state.say(movie.problem, warning=True)
    if not movie.layers:
        viewer.fit_to_view()
    return controller


def open_saved(path: Path, viewer: ViewerModel | None) -> list[LayerData]:
    """Open a saved recording for correction. Without a viewer, return it as plain layers."""
    viewer = unwrapped(viewer)
    if viewer is not None and not ViewerRecording.of(viewer).may_replace():
        return []
    candidates = [] if viewer is None else open_movies(viewer)

    def load(_: object) -> tuple[Corrections, Movie]:
        corrections = Corrections.open(path)
        return corrections, find_movie(corrections, candidates)

    corrections, movie = wait_for(load, f"Opening {path.name}")
    if viewer is not None:
        show_saved(viewer, corrections, movie)
        return []
    timeline = Timeline(corrections.recording, None)
    whole = WholeRecording(RecordingState(corrections), timeline, lambda: timeline.placement(None))
    plain = (whole.as_layer(f"{corrections.title} {kind}", kind) for kind in ("tracks", "points"))
    return [*movie.to_add, *plain]


def locate_movie(controller: RecordingController) -> None:
    """Show the movie that was tracked: one that has been opened since, or else the user's file."""
    corrections, candidates = controller.state.corrections, open_movies(controller.viewer)
    movie = Movie(wait_for(lambda _: layers_tracked(corrections, candidates), "Reading"))
    if not movie.layers:
        folder = str(corrections.path.parent if corrections.path else Path.home())
        window = QApplication.activeWindow()
        path, _ = QFileDialog.getOpenFileName(window, "Where is the movie?", folder)
        if not path:
            return
        source = moved_to(corrections.source, Path(path).absolute())
        movie = Movie(to_add=wait_for(lambda _: movie_layers(corrections, source), "Reading"))
        corrections.relocate(source)
    sources = _shown_alone(controller.viewer, movie, controller.layers)
    _hide_points(sources)
    controller.lay_on(sources)
    controller.activate()
    controller.state.say("Save the recording to remember where its movie is." * bool(movie.to_add))


def _shown_alone(viewer: ViewerModel, movie: Movie, kept: Sequence[Layer] = ()) -> list[Layer]:
    """Return the layers of a movie, which are added if need be. All others are hidden."""
    own = [*movie.layers, *(viewer.add_layer(Layer.create(*data)) for data in movie.to_add)]
    for layer in viewer.layers:
        layer.visible = layer in own or layer in kept
    return own


def _hide_points(sources: Sequence[Layer]) -> None:
    """Hide a table's own points, whose dots and names would cover ours."""
    for layer in sources:
        if isinstance(layer, Points):
            layer.visible = False
