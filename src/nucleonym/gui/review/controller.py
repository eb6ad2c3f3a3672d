"""One review in one viewer: what connects the model to its layers, keys and mouse."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer
from qtpy.QtCore import QObject, QTimer, Signal
from superqt.utils import qthrottled

from nucleonym.errors import InputError
from nucleonym.gui import camera
from nucleonym.gui.layer_input.placement import TRANSFORMS, placement
from nucleonym.gui.review import saving, wording
from nucleonym.gui.review.commands import Commands
from nucleonym.gui.review.foresight import Foresight
from nucleonym.gui.review.frames import Frame, InputFrame, StraightFrame
from nucleonym.gui.review.image_layers import ChannelLayers
from nucleonym.gui.review.keys import Binding, bind_keys
from nucleonym.gui.review.mouse import Mouse
from nucleonym.gui.review.name_layer import NameLayer
from nucleonym.gui.review.nucleus_layers import MaskLayer, PointLayer
from nucleonym.gui.review.solver import BackgroundSolver
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.viewer import open_dock
from nucleonym.gui.review.whole_result import WholeResult
from nucleonym.gui.specimen_layers import calibrated
from nucleonym.gui.viewer_hooks import remove_layers
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.review import Autosave, Review

_PATIENCE_MILLISECONDS = 200  # the wait for the solver, before an edit is drawn without it


class ReviewController(QObject):
    """The controller that keeps the layers, the autosave and the solver in step with a review.

    It may `start` without `add_layers`, which then waits until the review becomes the current one.
    """

    closed = Signal(object)
    """A signal that carries the controller, once its layer of nuclei has been deleted."""

    def __init__(
        self, viewer: ViewerModel, review: Review, source: Layer | None, channels: ChannelLayers
    ) -> None:
        super().__init__()
        self.viewer, self.review, self.state = viewer, review, ViewState(review)
        self.channels, self.source_layer = channels, source
        self.autosave, self.solver = Autosave(review), BackgroundSolver(self.state)
        self._foresight = Foresight(self.state)
        self._question: tuple = ()
        self._opacity: float | None = None
        self._hidden: list[Layer] | None = None
        self._input_place = unplaced(review) if source is None else placement(source)
        place = self.state.frame.placement(self._input_place)
        kind = PointLayer if review.now.masks is None else MaskLayer
        self.nuclei = kind(self.state, viewer.dims, place)
        self.names = NameLayer(viewer, self.state, self.nuclei.layer, place)
        self.layers = self.nuclei.layer, self.names.layer
        for layer in self.layers:
            layer.contents = WholeResult(self.state, lambda: self._input_place)
        self.commands = Commands(self.state, self.names)
        self.mouse = Mouse(viewer, self.state, self.nuclei.layer, self.commands.click)
        self.is_held = True
        """Whether the review is open, but its layers have not been added yet."""
        self._followed = review.now
        self._show_soon = qthrottled(self._show, _PATIENCE_MILLISECONDS, leading=False, parent=self)

    @property
    def straightened(self) -> bool:
        return isinstance(self.state.frame, StraightFrame)

    @property
    def is_open(self) -> bool:
        return self.is_held or self.nuclei.layer in self.viewer.layers

    def add_layers(self) -> Iterator[None]:
        """Add the review's layers, pausing wherever the window should get to repaint."""
        self.is_held = False
        self._set_opacity()
        yield from self.nuclei.fill()
        for layer in self.layers:
            self.viewer.add_layer(layer)
            yield

    def start(self) -> None:
        """Begin to follow the review."""
        self.review.solves_at_once = False
        self.review.changed.connect(self._on_review_changed)
        self.state.changed.connect(self._redraw)
        self.state.question_changed.connect(self._redraw_question)
        self.viewer.layers.selection.events.active.connect(self._set_opacity)
        self.state.selection.changed.connect(self._on_selected)
        self.viewer.layers.events.connect(self._on_layer_event)
        self.viewer.dims.events.ndisplay.connect(self._set_opacity)
        bind_keys(self.nuclei.layer, {"results"}, self._on_key)
        bind_keys(self.names.layer, {"results", "names"}, self._on_key)
        self._on_review_changed()

    def take_input(self) -> None:
        """Show this review's names, and have the viewer's keys and mouse act on it."""
        if self.is_held:
            list(self.add_layers())
        self.solver.prepare_edits()
        bind_keys(self.viewer, {"viewer"}, self._on_key)
        self.viewer.mouse_drag_callbacks.append(self.mouse.on_drag)
        self.viewer.mouse_move_callbacks.append(self.mouse.on_move)
        self.names.start()

    def release_input(self) -> None:
        bind_keys(self.viewer, {"viewer"}, None)
        self.viewer.mouse_drag_callbacks.remove(self.mouse.on_drag)
        self.viewer.mouse_move_callbacks.remove(self.mouse.on_move)
        if self.state.marks_hidden:
            self.state.marks_hidden = False
            self._follow_marks()
        self.names.stop()
        if self.straightened:  # napari may be in the middle of changing its list of layers
            QTimer.singleShot(0, lambda: self.straighten(False))

    def remove_layers(self) -> None:
        """Remove the review's layers, which closes the review."""
        if self.is_held:
            self._close()
        self.channels.show_as_they_lie()
        remove_layers(self.viewer, reversed(self.layers))
        if self.source_layer is not None and not isinstance(self.source_layer, Image):
            self.source_layer.visible = True

    def show_image(self) -> None:
        """Add the review's channels under its layers, with the stain as their source."""
        self.straighten(False)
        self.channels.add_lacking(self._input_place, self.viewer.layers.index(self.nuclei.layer))
        self.source_layer = self.channels.stain
        self._on_review_changed()

    def straighten(self, wanted: bool) -> None:
        """Show the worm straightened in place of all other layers, or again as it lies."""
        if wanted == self.straightened or not self.is_open:
            return
        if wanted:
            frame, volumes = wait_for(self._straightened, "Straightening")
        else:
            frame = InputFrame(self.review.now)
        was_active = self.viewer.layers.selection.active
        self.state.marks_hidden = False  # or the layers of the other frame would come back
        self._follow_marks()
        with self.names.updating_once():
            if wanted:
                self.channels.show_straightened(
                    volumes, frame.placement(self._input_place), self.layers
                )
                self.viewer.dims.order = tuple(range(self.viewer.dims.ndim))
                self.viewer.scene.camera.angles = (0, 0, 0)
            else:
                self.channels.show_as_they_lie()
            if was_active in self.viewer.layers:
                self.viewer.layers.selection.active = was_active
            self._take_frame(frame)
            self.state.changed.emit()
            if self.names.is_shown:
                self.look_at_worm()

    def look_at(self, point: np.ndarray) -> None:
        """Bring a place in the input's coordinates to the middle of the canvas."""
        frame = self.state.frame
        radius = self.review.now.radius / frame.voxel_size[2]
        with self.names.updating_once():
            camera.go_to(self.viewer, self.nuclei.layer, frame.from_input(point), radius)

    def look_at_worm(self) -> None:
        """Show the selection if there is one, and else the whole worm."""
        now, item = self.review.now, self.state.selection.item
        with self.names.updating_once():
            if item is None:
                camera.fit(self.viewer, self.nuclei.layer, self.state.frame.nuclei(now).centres)
            else:
                self.look_at(now.position(item))

    def _straightened(self, _: object) -> tuple[Any, dict[int, np.ndarray]]:
        now = self.review.now
        frame = StraightFrame(now)
        if now.masks is not None:
            frame.masks(now.masks)
        return frame, self.channels.straighten(frame)

    def _take_frame(self, frame: Frame) -> None:
        self.state.frame = frame
        self._place_layers()

    def _place_layers(self) -> None:
        for layer in self.layers:
            for name, value in self.state.frame.placement(self._input_place).items():
                setattr(layer, name, value)

    def _show(self) -> None:
        self.state.changed.emit()

    def _redraw(self) -> None:
        if not self.is_held:
            self._follow_marks()
            self.nuclei.update()
            self.names.update()

    def _redraw_question(self) -> None:
        """Draw the marks again, unless only the buttons have more to say."""
        question = self.state.in_question, self.state.previewed
        if question != self._question:
            self.names.update()
        self._question = question

    def _set_opacity(self) -> None:
        """Give the nuclei the opacity that suits the view, but leave the user's own until then."""
        is_active = self.viewer.layers.selection.active is self.nuclei.layer
        if (opacity := self.nuclei.opacity(is_active)) != self._opacity:
            self.nuclei.layer.opacity = self._opacity = opacity

    def _follow_marks(self) -> None:
        """Hide or show all layers that lie over the data. Without an image, that is the nuclei."""
        if self.state.marks_hidden and self._hidden is None:
            kept = self.layers if self.review.image is None else [self.names.layer]
            over = (each for each in self.viewer.layers if not isinstance(each, Image))
            self._hidden = [layer for layer in over if layer.visible and layer not in kept]
        for layer in self._hidden or ():
            layer.visible = not self.state.marks_hidden
        if not self.state.marks_hidden:
            self._hidden = None
        self._set_opacity()

    def _on_key(self, binding: Binding) -> None:
        open_dock(self.viewer)
        self.commands.run(binding)

    def _on_review_changed(self) -> None:
        now, state, before = self.review.now, self.state, self._followed
        self._followed = now
        self.solver.update()
        state.forget_lost_channels()
        try:
            self.autosave.update()
            state.autosave_error = ""
        except InputError as error:
            state.autosave_error = str(error)
        if not state.frame.suits(now):
            self.straighten(False)
            self._take_frame(InputFrame(now))
        if now.solved or now is before:
            self._show_soon.cancel()
            state.changed.emit()
        else:
            # Drawing takes as long as solving, so it is mostly done once, with the new names.
            self._show_soon()
            if not self.is_held:
                self.nuclei.update_data()
        if now.edit is not before.edit or now.knock_on or state.autosave_error:
            state.say(wording.outcome(now))

    def _on_selected(self, go: bool) -> None:
        item, self._question = self.state.selection.item, (self.state.in_question, {})
        with self.names.updating_once():
            if item is not None and go:
                self.look_at(self.review.now.position(item))
        if isinstance(item, int) and isinstance(self.nuclei, MaskLayer):
            self.nuclei.layer.selected_label = item  # for napari's brush
        if item is not None:
            self.names.activate()
        self.state.selected.emit()

    def _on_layer_event(self, event: Any) -> None:
        """Follow changes to the layers, whose events the list of layers passes on."""
        if event.type in ("contrast_limits", "colormap") and self.nuclei.layer not in event.sources:
            self.state.contrast_changed.emit()
        elif (
            event.type in TRANSFORMS
            and self.source_layer is not None
            and self.source_layer in event.sources
        ):
            self._input_place = placement(self.source_layer)
            if not self.straightened:
                self._place_layers()
        elif event.type == "metadata":  # there may be new captions
            self.names.update()
        elif event.type == "removed" and event.value is self.source_layer:
            self.source_layer = None
            if self.is_held:
                self._close()
        elif event.type == "removed" and event.value is self.nuclei.layer:
            self._close()

    def _close(self) -> None:
        self.is_held = False
        saving.after_layers_deleted(self.state, self.autosave)
        self.review.changed.disconnect(self._on_review_changed)
        self.review.solves_at_once = True
        self.viewer.layers.events.disconnect(self._on_layer_event)
        self.viewer.dims.events.ndisplay.disconnect(self._set_opacity)
        self.viewer.layers.selection.events.active.disconnect(self._set_opacity)
        self._show_soon.cancel()
        self._foresight.cancel()
        self.autosave.close()
        self.closed.emit(self)
        # napari may be in the middle of removing several.
        QTimer.singleShot(0, lambda: self.remove_layers())


def unplaced(review: Review) -> dict[str, Any]:
    """Return the keywords that place the input of a review that lies on no layer."""
    upright = {"translate": np.zeros(3), "affine": np.eye(4)}
    return calibrated(review.now.nuclei.voxel_size, review.source.unit) | upright
