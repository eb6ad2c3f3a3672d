"""The lower half of the main dock: a run as it goes, and then its result."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from napari import Viewer
from napari.layers import Layer
from qtpy.QtWidgets import QCheckBox, QPushButton, QWidget
from superqt.utils import qdebounced

from nucleonym.gui import review as review_views
from nucleonym.gui.docks.run_results import show_as_they_lie
from nucleonym.gui.docks.summary import summarise
from nucleonym.gui.fitted_atlas import FittedAtlas
from nucleonym.gui.layer_input.placement import to_world
from nucleonym.gui.layer_input.tables import nuclei_of
from nucleonym.gui.widgets.choosers import LayerChoice
from nucleonym.gui.widgets.energy_plot import EnergyPlot
from nucleonym.gui.widgets.focus import frame_of
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.gui.widgets.sides_question import SidesQuestion
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.progress import Step

if TYPE_CHECKING:
    from nucleonym.review import Review


class ResultView(QWidget):
    """The summary and plots of one review, which follow its corrections and the true names."""

    def __init__(self, viewer: Viewer, truth: LayerChoice, jobs: JobPanel) -> None:
        super().__init__()
        self._viewer, self._truth, self._jobs = viewer, truth, jobs
        self._review: Review | None = None
        self._layer: Layer | None = None
        self._fitted: FittedAtlas | None = None
        self._stale = False

        self.headline, self.details = plain_label(), plain_label()
        self.headline.setStyleSheet("font-weight: bold")
        self.sides = SidesQuestion()
        self.plot = EnergyPlot(viewer)
        self.review_button = QPushButton("Review the names")
        self.review_button.setToolTip("Go through the least certain names, and save or export.")
        self.atlas_box = QCheckBox("Fitted atlas")
        self.atlas_box.setToolTip("Draw where the atlas expects each cell in this worm.")

        self._result = QWidget()
        actions = row(self.review_button, self.atlas_box, stretching=self.review_button)
        column(self._result, actions, self.headline, self.details, self.sides)
        column(self, self._result, self.plot)
        self._result.hide()

        self._refresh_soon = qdebounced(self._refresh, timeout=0)
        truth.changed.connect(self._refresh)
        self.review_button.clicked.connect(self._open_review)
        self.atlas_box.toggled.connect(self._toggle_atlas)
        jobs.busy_changed.connect(self._on_busy_changed)

    def follow(self, review: "Review | None", layer: Layer | None) -> None:
        """Show the review of `layer`, or nothing."""
        if review is not self._review:
            self.atlas_box.setChecked(False)
        self._review, self._layer = review, layer
        self._refresh()

    def draw_run(
        self,
        layer: Layer,
        steps: Sequence[Step],
        names: Sequence[str],
        voxel_size: np.ndarray | None,
        of_result: float | None = None,
    ) -> None:
        """Plot the steps of a run on `layer`, whose atlas has these names.

        `of_result` is the accuracy of the result, once there is one.
        """
        accuracies = []
        if steps and (truth := self._true_nuclei(layer, voxel_size, steps[-1].positions)):
            from nucleonym.batch.evaluation import named_positions, naming_accuracy, typical_radius

            within = typical_radius(truth)
            named = (named_positions(names, step.positions) for step in steps)
            accuracies = [naming_accuracy(nuclei, truth, within) for nuclei in named]
            accuracies += [] if of_result is None else [of_result]
        self.plot.draw(steps, accuracies)

    def refresh_soon(self) -> None:
        """Refresh once this view is visible.

        Edits are made in another dock, and must feel instant.
        """
        self._stale = True
        self.update()

    def paintEvent(self, event: object) -> None:
        # A dock that comes to the front of its tabs is sent no show event.
        if self._stale:
            self._refresh_soon()

    def _on_frame_shown(self, shown: bool) -> None:
        if not shown:  # the review needs the layers that the fitted atlas hides
            self.atlas_box.setChecked(False)

    def _refresh(self) -> None:
        self._stale = False
        review, layer = self._review, self._layer
        self._result.setVisible(review is not None)
        self.sides.follow(review)
        if review is None or layer is None:
            self.plot.draw(())
            return
        annotation = review.now.dropping(review.now.rejected).annotation
        nuclei, accuracy = annotation.nuclei, None
        if (truth := self._true_nuclei(layer, nuclei.voxel_size, nuclei.centres)) is not None:
            from nucleonym.batch.evaluation import naming_accuracy

            accuracy = naming_accuracy(nuclei, truth)
        self.atlas_box.setVisible(annotation.fitted)
        headline, *details = summarise(review, accuracy)
        self.headline.setText(headline)
        self.details.setText("\n".join(details))
        self.details.setVisible(bool(details))
        self.draw_run(
            layer, annotation.descent, annotation.atlas.names, nuclei.voxel_size, accuracy
        )

    def _true_nuclei(
        self, layer: Layer, voxel_size: np.ndarray | None, near: np.ndarray
    ) -> Nuclei | None:
        """Return the true nuclei of the animal at these centres, in `layer`'s coordinates."""
        points = self._truth.layer
        if points is None or not len(points.data):
            return None
        from scipy.spatial import KDTree

        truth = nuclei_of(points)
        matrix = np.linalg.inv(to_world(layer)) @ to_world(points)
        centres = truth.centres @ matrix[:3, :3].T + matrix[:3, 3]
        truth = truth.replace(centres=centres, voxel_size=as_voxel_size(voxel_size))
        distances = KDTree(near[np.isfinite(near[:, 0])]).query(centres)[0]
        truth = truth.take(np.argsort(distances))
        truth = truth.take(np.unique(truth.names.astype(str), return_index=True)[1])
        return truth if len(truth) > 1 else None

    def _open_review(self) -> None:
        self.atlas_box.setChecked(False)
        review_views.open_dock(self._viewer)

    def _on_busy_changed(self, busy: bool) -> None:
        self.atlas_box.setEnabled(not busy)

    def _toggle_atlas(self, wanted: bool) -> None:
        if self._fitted is not None:
            fitted, self._fitted = self._fitted, None
            fitted.remove(self._viewer)
        if wanted and self._review is not None:
            annotation = self._review.now.annotation
            self._jobs.start(lambda _: FittedAtlas(annotation), self._add_atlas, "Drawing")

    def _add_atlas(self, fitted: FittedAtlas) -> Iterator[None]:
        if self.atlas_box.isChecked() and self._layer is not None:
            self._fitted = fitted
            show_as_they_lie(self._viewer)
            if (frame := frame_of(self)) is not None:
                frame.visibilityChanged.connect(self._on_frame_shown)
            yield from fitted.add(self._viewer, self._layer)
