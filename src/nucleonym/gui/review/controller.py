"""One review in one viewer: what connects the model to its layers, keys and mouse."""

from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QObject, QTimer, Signal

from nucleonym.errors import InputError
from nucleonym.gui.layer_input.placement import keep_on, placement
from nucleonym.gui.review import saving, wording
from nucleonym.gui.review.camera import go_to
from nucleonym.gui.review.commands import Commands
from nucleonym.gui.review.image_layers import image_layer
from nucleonym.gui.review.keys import Binding, bind_keys
from nucleonym.gui.review.mouse import Mouse
from nucleonym.gui.review.name_layer import NameLayer
from nucleonym.gui.review.nucleus_layers import MaskLayer, PointLayer
from nucleonym.gui.review.solver import BackgroundSolver
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.viewer import open_dock
from nucleonym.gui.specimen_layers import calibrated
from nucleonym.review import Autosave, Review


class ReviewController(QObject):
    """Keeps the layers, the autosave and the solver in step with a review."""

    closed = Signal(object)
    """Carries the controller, once its layer of nuclei has been deleted."""

    def __init__(self, viewer: ViewerModel, review: Review, source_layer: Layer | None) -> None:
        super().__init__()
        self.viewer, self.review, self.state = viewer, review, ViewState(review)
        self.owns_source = False
        self.autosave, self.solver = Autosave(review), BackgroundSolver(self.state)
        unplaced = calibrated(review.now.nuclei.voxel_size, review.source.unit)
        place = unplaced if source_layer is None else placement(source_layer)
        self.nuclei = (PointLayer if review.now.masks is None else MaskLayer)(self.state, place)
        self.names = NameLayer(viewer, self.state, self.nuclei.layer, place)
        self.layers = self.nuclei.layer, self.names.layer
        self.commands = Commands(self.state, self.names)
        self._mouse = Mouse(viewer, self.state, self.nuclei.layer, self.commands.click)
        self._reported_edit = review.now.edit
        self._lie_on(source_layer)

    def start(self) -> None:
        """Begin to follow the review, once the layers are in the viewer."""
        self.review.solves_at_once = False
        self.review.changed.connect(self._on_review_changed)
        self.state.changed.connect(self._redraw)
        self.state.selection.changed.connect(self._on_selected)
        self.viewer.layers.events.removed.connect(self._on_layer_removed)
        bind_keys(self.nuclei.layer, {"results"}, self._on_key)
        bind_keys(self.names.layer, {"results", "names"}, self._on_key)
        self.names.start()
        self._on_review_changed()

    def take_input(self) -> None:
        """Have the viewer's keys and mouse act on this review."""
        bind_keys(self.viewer, {"viewer"}, self._on_key)
        self.viewer.mouse_drag_callbacks.append(self._mouse.on_drag)
        self.viewer.mouse_move_callbacks.append(self._mouse.on_move)

    def release_input(self) -> None:
        bind_keys(self.viewer, {"viewer"}, None)
        self.viewer.mouse_drag_callbacks.remove(self._mouse.on_drag)
        self.viewer.mouse_move_callbacks.remove(self._mouse.on_move)

    def may_close(self) -> bool:
        """Ask about unsaved corrections, unless the layers have been deleted already."""
        is_open = self.nuclei.layer in self.viewer.layers
        return not is_open or saving.offer_to_save(self.state, self.autosave)

    def remove_layers(self) -> None:
        for layer in reversed(self.layers):
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)
        if self.source_layer is not None:
            self.source_layer.visible = True

    def show_image(self) -> None:
        """Add the review's image under its layers, as their source."""
        layer, self.owns_source = image_layer(self.review, placement(self.nuclei.layer)), True
        self.viewer.layers.insert(self.viewer.layers.index(self.nuclei.layer), layer)
        self._lie_on(layer)
        self.state.changed.emit()

    def _lie_on(self, source_layer: Layer | None) -> None:
        self.source_layer = source_layer
        for layer in self.layers:
            if source_layer is not None:
                keep_on(source_layer, layer)

    def _redraw(self) -> None:
        self.nuclei.update()
        self.names.update()

    def _on_key(self, binding: Binding) -> None:
        open_dock(self.viewer)
        self.commands.run(binding)

    def _on_review_changed(self) -> None:
        now, state = self.review.now, self.state
        try:
            self.autosave.update()
            state.autosave_error = ""
        except InputError as error:
            state.autosave_error = str(error)
        state.changed.emit()
        if now.edit is not self._reported_edit or now.knock_on or state.autosave_error:
            self._reported_edit = now.edit
            state.say(wording.outcome(now))
        self.solver.update()

    def _on_selected(self, go: bool) -> None:
        item = self.state.selection.item
        with self.names.updating_once():
            if item is not None and go:
                go_to(self.viewer, self.nuclei.layer, self.review.now, item)
        if isinstance(item, int) and isinstance(self.nuclei, MaskLayer):
            self.nuclei.layer.selected_label = item  # for napari's brush
        if item is not None:
            self.names.activate()
        self.state.selected.emit()

    def _on_layer_removed(self, event: Any) -> None:
        if event.value is self.source_layer:
            self.source_layer = None
        elif event.value is self.nuclei.layer:
            saving.after_layers_deleted(self.state, self.autosave)
            self.review.changed.disconnect(self._on_review_changed)
            self.review.solves_at_once = True
            self.viewer.layers.events.removed.disconnect(self._on_layer_removed)
            self.names.stop()
            self.autosave.close()
            self.closed.emit(self)
            # napari may be in the middle of removing several.
            QTimer.singleShot(0, lambda: self.remove_layers())
