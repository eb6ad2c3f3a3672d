"""One review in one viewer: the hub between the model and its views."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QObject, QTimer, Signal

from nucleonym import detection
from nucleonym.errors import InputError
from nucleonym.gui.layer_input.placement import keep_on, placement
from nucleonym.gui.review import saving, wording
from nucleonym.gui.review.appearance import Appearance
from nucleonym.gui.review.camera import go_to
from nucleonym.gui.review.commands import Commands
from nucleonym.gui.review.desk import Desk
from nucleonym.gui.review.keys import Keys
from nucleonym.gui.review.mouse import Mouse
from nucleonym.gui.review.name_layer import NameLayer
from nucleonym.gui.review.nucleus_layers import MaskLayer, PointLayer
from nucleonym.gui.review.source_layer import image_layer
from nucleonym.gui.specimen_layers import calibrated
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.review import Autosave, Review, Selection, Snapshot
from nucleonym.review.model import solved

_YIELD_MILLISECONDS = 80
_loaded: set[str] = set()


class OpenReview(QObject):
    """Keeps the layers, the autosave and the solver in step with a review."""

    changed = Signal()
    """The review, or how it is coloured."""
    selected = Signal()
    said = Signal(str, bool)
    """A message, and whether it is a warning."""
    asked = Signal(str)
    """A command that the dock carries out."""

    def __init__(self, viewer: ViewerModel, review: Review, source: Layer | None) -> None:
        super().__init__()
        self.viewer, self.review, self.source = viewer, review, source
        self.owns_source = False
        self.autosave_error = ""
        self.selection = Selection(review)
        self.appearance = Appearance()
        self.autosave = Autosave(review)
        unplaced = calibrated(review.now.nuclei.voxel_size, review.source.unit)
        place = unplaced if source is None else placement(source)
        self.nuclei = (PointLayer if review.now.masks is None else MaskLayer)(self, place)
        self.names = NameLayer(self, place)
        self.commands = Commands(self)
        self.keys = Keys(self)
        self.mouse = Mouse(self)
        self._solver = JobPanel()
        # After a confirmation the next nucleus matters more than the solver, so it is drawn first.
        self._solve_soon = QTimer(self)
        self._solve_soon.setSingleShot(True)
        self._solve_soon.setInterval(_YIELD_MILLISECONDS)
        self._solve_soon.timeout.connect(self._solve)
        self._told = review.now.edit
        self._follow_source()

    @property
    def layers(self) -> tuple[Layer, Layer]:
        return self.nuclei.layer, self.names.layer

    @property
    def solving(self) -> bool:
        return self._solver.busy or self._solve_soon.isActive()

    def start(self) -> None:
        """Begin to follow the review, once the layers are in the viewer."""
        self.review.solves_at_once = False
        self.review.changed.connect(self._on_review_changed)
        self.selection.changed.connect(self._on_selected)
        self.viewer.layers.events.removed.connect(self._on_layer_removed)
        self.viewer.mouse_drag_callbacks.append(self.mouse.on_drag)
        self.viewer.mouse_move_callbacks.append(self.mouse.on_move)
        self.names.start()
        Desk.of(self.viewer).add(self)
        self._on_review_changed()

    def close(self) -> None:
        """Stop following. Unsaved corrections stay in the autosave, to be recovered."""
        self._solver.cancel()
        self._solve_soon.stop()
        self.review.changed.disconnect(self._on_review_changed)
        self.review.solves_at_once = True
        self.viewer.layers.events.removed.disconnect(self._on_layer_removed)
        self.viewer.mouse_drag_callbacks.remove(self.mouse.on_drag)
        self.viewer.mouse_move_callbacks.remove(self.mouse.on_move)
        self.names.stop()
        self.autosave.close()
        Desk.of(self.viewer).remove(self)

    def load_kernels(self) -> None:
        """Solve and snap once in the background, so that the first edit is as quick as any."""
        now, image = self.review.now, self.review.image

        def work(_: object) -> None:
            if "snap" not in _loaded and image is not None:
                _loaded.add("snap")
                detection.snap(image, now.nuclei.centres[0], now.nuclei.voxel_size, now.radius)
            if "solve" not in _loaded:
                _loaded.add("solve")
                solved(now)

        if not self.solving:
            self._solver.start(work, lambda _: None)

    def remove_layers(self) -> None:
        for layer in reversed(self.layers):
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)
        if self.source is not None:
            self.source.visible = True

    def show_image(self) -> None:
        """Add the review's image under its layers, as their source."""
        self.source, self.owns_source = image_layer(self.review), True
        for name, value in placement(self.nuclei.layer).items():
            setattr(self.source, name, value)
        self.viewer.layers.insert(self.viewer.layers.index(self.nuclei.layer), self.source)
        self._follow_source()
        self.say("")
        self.redraw()

    def redraw(self) -> None:
        self.nuclei.update()
        self.names.update()
        self.changed.emit()

    def say(self, text: str, warning: bool = False) -> None:
        """Show a message. While autosave fails, every message says so."""
        self.said.emit(
            f"{text} {self.autosave_error}".strip(), warning or bool(self.autosave_error)
        )

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show why an edit was refused."""
        try:
            yield
        except InputError as error:
            self.say(str(error), warning=True)

    def _follow_source(self) -> None:
        if self.source is not None:
            for layer in self.layers:
                keep_on(self.source, layer)

    def _on_review_changed(self) -> None:
        now = self.review.now
        try:
            self.autosave.update()
            self.autosave_error = ""
        except InputError as error:
            self.autosave_error = str(error)
        self.redraw()
        if now.edit is not self._told or now.knock_on or self.autosave_error:
            self._told = now.edit
            self.say(wording.outcome(now))
        self._solve_soon.stop()
        if now.solved:
            self._solver.cancel()
        elif now.names == now.edit.names_before:
            self._solve_soon.start()
        else:
            self._solve()

    def _solve(self) -> None:
        now = self.review.now
        self._solver.start(lambda _: _solution_or_error(now), self._on_solved)

    def _on_solved(self, solution: Snapshot | Exception) -> None:
        if isinstance(solution, Exception):
            self.say(f"The edit is kept, but the rest was not solved again: {solution}", True)
        else:
            self.review.accept(solution)

    def _on_selected(self, go: bool) -> None:
        item = self.selection.item
        with self.names.updating_once():
            if item is not None and go:
                go_to(self.viewer, self.nuclei.layer, self.review.now, item)
        if item is not None:
            self.nuclei.select(item)
            self.names.activate()
        self.selected.emit()

    def _on_layer_removed(self, event: Any) -> None:
        if event.value is self.source:
            self.source = None
        elif event.value is self.nuclei.layer:
            saving.before_losing(self)
            self.close()
            # napari may be in the middle of removing several.
            QTimer.singleShot(0, lambda: self.remove_layers())


def _solution_or_error(now: Snapshot) -> Snapshot | Exception:
    try:
        return solved(now)
    except Exception as error:
        return error
