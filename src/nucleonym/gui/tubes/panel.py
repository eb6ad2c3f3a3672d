"""The panel in which linked tubes are inspected, corrected and saved."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from qtpy.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QHBoxLayout,
    QPushButton,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from nucleonym.errors import InputError, describe_failure
from nucleonym.gui.review.mouse import is_click
from nucleonym.gui.tubes.layers import TubeLayers
from nucleonym.gui.tubes.plots import CyclePlots, DriftPlot
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.table_model import Column, Table
from nucleonym.review.tube_autosave import TubeAutosave
from nucleonym.review.tube_edits import TubeEdits
from nucleonym.review.tube_files import length_unit, save_tube_table, save_tubes
from nucleonym.tubes.spectrum import Spectrum


class TubePanel(QWidget):
    """The panel of one result. It owns the selection, which layers, table and plots follow."""

    def __init__(
        self, viewer: ViewerModel, layers: TubeLayers, job: JobPanel, unit: str, source: Path | None
    ) -> None:
        super().__init__()
        self._viewer, self._job, self._unit, self._source = viewer, job, unit, source
        self.layers, self.edits = layers, TubeEdits(layers.tubes)
        self.selected: list[int] = []
        self.autosave = TubeAutosave(self.edits)
        self._spectrum: Spectrum | None = None
        self.table, self.cycles, self.drift = Table(), CyclePlots(viewer), DriftPlot(viewer)
        self.solving = JobPanel()
        self.solving.setParent(self)
        self.solving.hide()
        self.tabs = QTabWidget()
        self.tabs.addTab(self.table, "Tubes")
        self.tabs.addTab(self.cycles, "Cycles")
        self.tabs.addTab(self.drift, "Drift")
        self.by_length = QCheckBox("Colour by length")
        self.by_length.setToolTip("From violet for the shortest tube to yellow for the longest.")
        self.buttons: dict[str, QPushButton] = {}
        editing, saving = QHBoxLayout(), QHBoxLayout()
        saving.addWidget(self.by_length)
        for row, text, action, tooltip in (
            (editing, "Cut", self.cut, "The selected tube becomes a new one from this slice on."),
            (editing, "Join", self.join, "Click one tube, Shift-click another, then join them."),
            (editing, "Undo", self.undo, "Take back the last cut or join."),
            (editing, "Redo", self.redo, "Make it again."),
            (editing, "Recover", self.recover, "Bring back the unsaved corrections to this stack."),
            (saving, "Table…", self._ask_for_table, "Export the table as CSV."),
            (saving, "Save…", self._ask_to_save, "Save the masks, and the table beside them."),
        ):
            self.buttons[text] = button = QPushButton(text)
            button.setToolTip(tooltip)
            button.clicked.connect(action)
            row.addWidget(button)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.tabs, 1)
        column.addLayout(editing)
        column.addLayout(saving)

        self.table.picked.connect(self._go_to)
        self.cycles.picked.connect(lambda tube: self._go_to([tube]))
        self.tabs.currentChanged.connect(self._show_cycles)
        self.by_length.toggled.connect(self._recolour)
        # On the viewer, so that a click selects whichever layer is active.
        viewer.mouse_drag_callbacks.append(self._on_mouse)
        self._forget_mouse = partial(_discard, viewer.mouse_drag_callbacks, self._on_mouse)
        self.destroyed.connect(self._forget_mouse)
        self.drift.show_tubes(layers.tubes)
        self._refresh([1])
        self._keep_safe()

    def offer_to_save(self) -> None:
        """Ask until the corrections are saved or discarded: deleting a layer cannot be refused."""
        question, save = "Save your corrections to the tubes?", dialogs.Button.Save
        while (
            self.edits.unsaved
            and dialogs.ask(question, save | dialogs.Button.Discard, save) == save
        ):
            self._ask_to_save()
            self._job.wait()
        self.autosave.discard()

    def close_result(self) -> None:
        """Clear the selection, stop listening to the viewer, and delete the panel."""
        self.solving.cancel()
        self.layers.mark([])
        self._forget_mouse()
        self.hide()
        self.deleteLater()

    def select(self, tubes: list[int]) -> None:
        """Select one tube, or the two that are to be joined."""
        self.selected = tubes[-2:]
        self.layers.mark(self.selected)
        self.table.mark(self.selected)
        history = self.edits.history
        usable = {
            "Cut": len(self.selected) == 1,
            "Undo": history.can_undo,
            "Redo": history.can_redo,
        }
        for text, enabled in usable.items():
            self.buttons[text].setEnabled(enabled)
        self._show_cycles()

    def cut(self) -> None:
        with self._job.reporting():
            if self._viewer.dims.ndisplay == 3:
                raise InputError(
                    "Switch to the 2D view, and go to the slice where the new tube starts."
                )
            tube, at = self.selected[0], round(self._position()[self._axis])
            new = self.edits.cut(tube, at)
            self._edited([new], f"Tube {new} now starts at slice {at}, where tube {tube} was cut.")

    def join(self) -> None:
        with self._job.reporting():
            if len(self.selected) != 2:
                raise InputError("Click one tube, then Shift-click the one to join to it.")
            tube, other = sorted(self.selected)
            self.edits.join(tube, other)
            self._edited([tube], f"Tube {other} is now a part of tube {tube}.")

    def undo(self) -> None:
        self.edits.undo()
        self._edited(self.selected, "Undone.")

    def redo(self) -> None:
        self.edits.redo()
        self._edited(self.selected, "Redone.")

    def recover(self) -> None:
        with self._job.reporting():
            self.autosave.recover()
            self._edited([], "Your corrections are back. Undo takes them off again.")

    def save(self, path: Path) -> None:
        """Write the masks, or the points, and the table."""
        tubes, unit = self.edits.tubes, self._unit

        def write() -> tuple[Path, ...]:
            files = save_tubes(tubes, path, unit, source=self._source)
            self.edits.saved_ids = tubes.ids
            return files

        self._write(write)

    def export_table(self, path: Path) -> None:
        tubes, unit = self.edits.tubes, self._unit
        self._write(lambda: (save_tube_table(tubes, path, unit, source=self._source),))

    def _write(self, write: Callable[[], tuple[Path, ...]]) -> None:
        def report(files: tuple[Path, ...]) -> None:
            self._job.say(f"Saved {' and '.join(file.name for file in files)}.")
            self._keep_safe()

        self._job.start(lambda _: write(), report, "Saving")

    def _keep_safe(self) -> None:
        """Autosave, and show what is unsaved or can be recovered."""
        self.buttons["Save…"].setText("Save… *" if self.edits.unsaved else "Save…")
        self.buttons["Recover"].setVisible(self.autosave.earlier is not None)
        try:
            self.autosave.update()
        except OSError as error:
            self._job.warn(f"Autosave failed. {describe_failure(error)} Save your corrections.")

    def _ask_to_save(self) -> None:
        self._ask(".csv" if self.edits.tubes.segments.runs is None else ".tif", self.save)

    def _ask_for_table(self) -> None:
        self._ask(".csv", self.export_table)

    def _ask(self, suffix: str, write: Callable[[Path], None]) -> None:
        proposed = self._source.with_suffix(f".tubes{suffix}") if self._source else f"tubes{suffix}"
        dialog = QFileDialog(self, "Save the tubes", str(proposed), f"*{suffix}")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)
        if dialog.exec():
            write(Path(dialog.selectedFiles()[0]))

    @property
    def _axis(self) -> int:
        return self.edits.tubes.segments.geometry.axis

    def _position(self) -> np.ndarray:
        return np.array(self.layers.main.world_to_data(self._viewer.dims.point))

    def _edited(self, selected: list[int], message: str) -> None:
        self.layers.show(self.edits.tubes)
        self._refresh(selected)
        self._job.say(message)
        self._keep_safe()

    def _recolour(self) -> None:
        self.layers.by_length = self.by_length.isChecked()
        self.layers.recolour()
        self._refresh(self.selected)

    def _refresh(self, selected: list[int]) -> None:
        tubes = self.edits.tubes
        rows = tubes.table.set_axis(tubes.table["id"].tolist())
        rows["colour"] = self.layers.colours(rows.index).tolist()
        self.table.show_rows(rows, _columns(length_unit(tubes, self._unit)))
        self.select([tube for tube in selected if tube in tubes.ids])

    def _go_to(self, tubes: list[int]) -> None:
        """Select these tubes, and bring the last of them into view."""
        self.select(tubes)
        if not tubes:
            return
        viewer, lines = self._viewer, self.edits.tubes.centre_lines
        centres = lines.loc[lines["id"] == tubes[-1], ["z", "y", "x"]].to_numpy()
        centre = centres[np.argmin(np.abs(centres - self._position())[:, self._axis])]
        world = np.array(viewer.dims.point)
        world[-3:] = self.layers.main.data_to_world(centre)
        viewer.dims.set_point(viewer.dims.ndim - 3 + self._axis, world[self._axis - 3])
        camera, shown = viewer.scene.camera, world[list(viewer.dims.displayed)]
        offset = np.abs(shown - camera.center[-len(shown) :]).max() * camera.zoom
        if offset > min(viewer.canvas.size) / 2:
            camera.center = tuple(shown)

    def _show_cycles(self) -> None:
        if self.tabs.currentWidget() is not self.cycles:
            return
        self.solving.cancel()
        if not self.selected:
            self.cycles.clear("Click a tube to see its cycle.")
            return
        tubes, tube = self.edits.tubes, self.selected[-1]

        def show(spectrum: Spectrum) -> None:
            self._spectrum = spectrum
            self.cycles.show_tube(self.edits.tubes, spectrum, tube, self.layers.colours)

        known = self._spectrum
        if known is not None and known.holds(tubes.rows_of(tube)).all():
            show(known)
        else:
            self.cycles.caption.setText(f"Solving the eigenvectors around tube {tube}…")
            self.solving.start(lambda _: tubes.spectrum_around(tube), show)

    def _on_mouse(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        if (yield from is_click(event)) and self.layers.main.visible:
            tube = self.layers.tube_at(event)
            kept = self.selected[:1] if "Shift" in event.modifiers else []
            self.select(kept if tube is None or tube in kept else [*kept, tube])


def _columns(unit: str) -> list[Column]:
    return [
        Column("id", "Tube", str, "Its value in the masks"),
        Column("first_slice", "First", str, "Its first slice"),
        Column("last_slice", "Last", str, "Its last slice"),
        Column("length", f"Length\n({unit})", "{:.4g}".format, "Along its centre line"),
        Column("mean_radius", f"Radius\n({unit})", "{:.3g}".format, "Its mean radius"),
        Column("tilt", "Tilt\n(°)", "{:.0f}".format, "Degrees from the stack axis"),
        Column("gaps", "Gaps", str, "Slices from which it is missing"),
    ]


def _discard(callbacks: list, callback: Callable, *_: object) -> None:
    if callback in callbacks:
        callbacks.remove(callback)
