"""The main dock: one button from an image, masks or centres to named nuclei."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from napari import Viewer
from napari.layers import Image, Labels, Layer, Points
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtWidgets import QFrame, QPushButton, QScrollArea, QVBoxLayout, QWidget

from nucleonym.errors import InputError
from nucleonym.gui import review as review_views
from nucleonym.gui.atlas_layers import ATLAS_KEY
from nucleonym.gui.docks.naming_job import NamingJob, home_of
from nucleonym.gui.docks.result_view import ResultView
from nucleonym.gui.layer_input.reading import convert_if_masks
from nucleonym.gui.widgets.choosers import AtlasChoice, LayerChoice
from nucleonym.gui.widgets.forms import SettingsForm
from nucleonym.gui.widgets.input_form import InputForm
from nucleonym.gui.widgets.jobs import ACCENT, JobPanel
from nucleonym.progress import Iteration, Progress
from nucleonym.settings import NamingSettings

if TYPE_CHECKING:
    from nucleonym.review import Review

_MAIN_BUTTON = f"""
QPushButton {{ background: {ACCENT}; color: white; font-weight: bold; padding: 8px; }}
QPushButton:hover {{ background: #2f8adf; }}
QPushButton:pressed {{ background: #1862a6; }}
QPushButton:disabled {{ background: rgba(128, 128, 128, 70); color: gray; }}
"""


class AnnotateDock(QScrollArea):
    """Names the nuclei of the chosen layer. Run again, it keeps every correction."""

    action = "Segment and name"
    kinds: tuple[type[Layer], ...] = (Image, Labels, Points)
    wanted = "a 3D image of a straightened larva, its masks or its nuclei's centres"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer = inspect.unwrap(napari_viewer)
        self._job: NamingJob | None = None
        self._history: list[Iteration] = []

        self.input = InputForm(viewer, self._is_input)
        self.atlas = AtlasChoice(viewer)
        self.settings = SettingsForm(NamingSettings)
        self.truth = LayerChoice(viewer, _has_names, none="none")
        self.truth.setToolTip("Named points to score the result against. Naming never sees them.")
        self.input.add_row("Atlas", self.atlas)
        self.input.add_settings(self.settings)
        self.input.add_row("True names", self.truth)
        self.button = QPushButton(self.action)
        self.button.setStyleSheet(_MAIN_BUTTON)
        self.jobs = JobPanel(self.button)
        self.result = ResultView(viewer, self.truth, self.jobs)

        page = QWidget()
        column = QVBoxLayout(page)
        column.addWidget(review_views.RecoveryBanner(viewer))
        for widget in (self.input, self.button, self.jobs, self.result):
            column.addWidget(widget)
        column.addStretch()
        self.setWidget(page)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(300)

        # Layers come and go in groups, and a review is known only once all of its are there.
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._show_chosen)
        for event in (viewer.layers.events.inserted, viewer.layers.events.removed):
            event.connect(self._on_layers_changed)
        self.button.clicked.connect(self.run)
        self.input.changed.connect(self._on_input_changed)
        self.jobs.progressed.connect(self._on_progress)
        self.jobs.busy_changed.connect(self._on_busy_changed)
        self._on_input_changed()

    def run(self) -> None:
        """Name the chosen layer, as the button does."""
        with self.jobs.reporting():
            layer, source = self.input.value(self.wanted)
            if (masks := convert_if_masks(self._viewer, layer)) is not None:
                self.input.layers.layer = layer = masks
            method = self.settings.value.method
            job = NamingJob(self._viewer, layer, source, self.atlas.loader, method)
            self._pair_sample_with_its_truth()
            self.result.follow(None, None)
            self.jobs.start(job, partial(self._show, job))
            self._job, self._history = job, []

    def sizeHint(self) -> QSize:
        return QSize(330, 600)  # a worm is long, so the canvas needs all the width it can get

    def _is_input(self, layer: Layer) -> bool:
        return isinstance(layer, self.kinds) and not _is_ours(layer)

    def _on_progress(self, step: Progress) -> None:
        job = self._job
        if step.iteration is not None and job is not None and job.atlas is not None:
            self._history.append(step.iteration)
            self.result.draw_run(job.layer, self._history, job.atlas.names, job.source.voxel_size)

    def _show(self, job: NamingJob, fresh: "Review") -> Iterator[object]:
        if job.layer not in self._viewer.layers:
            raise InputError(f"{job.layer.name} was closed during the run, so its result is too.")
        earlier = review_views.review_of(self._viewer, job.layer)
        if earlier is None:
            yield from review_views.show_review_in_steps(
                self._viewer, fresh, job.layer, raise_dock=False
            )
            self._put_atlases_aside(job.layer)
        else:
            earlier.rerun(fresh)
            self.jobs.say("Any corrections are kept. Undo, in Review, brings back the last result.")
        if job.layer is not self._chosen():
            self.jobs.say(f"{job.layer.name} is named.")

    def _put_atlases_aside(self, named: Layer) -> None:
        """An atlas that was opened lies in its own frame, over the specimen or far from it."""
        shown = [x for x in self._viewer.layers if ATLAS_KEY in x.metadata and x.visible]
        for layer in shown:
            layer.visible = False
        if shown:
            self._viewer.fit_to_view(layers=[named])

    def _chosen(self) -> Layer | None:
        layer = self.input.layers.layer
        return None if layer is None else home_of(self._viewer, layer)

    def _show_chosen(self) -> None:
        self.input.show_row(self.truth, self.truth.count() > 1)
        if self._job is None:
            layer = self._chosen()
            review = None if layer is None else review_views.review_of(self._viewer, layer)
            self.result.follow(review, layer)

    def _on_busy_changed(self, busy: bool) -> None:
        if not busy:
            self._job = None
            self._show_chosen()

    def _on_layers_changed(self) -> None:
        self._soon.start(0)

    def _on_input_changed(self) -> None:
        if not self.jobs.busy:
            self.truth.layer = None
            hint = f"Open {self.wanted}. Or try File > Open Sample > nucleonym."
            self.jobs.say(hint if self.input.layers.layer is None else "")
        self._show_chosen()

    def _pair_sample_with_its_truth(self) -> None:
        layer = self._chosen()
        if layer is not None and layer.source.sample and self.truth.layer is None:
            later = list(self._viewer.layers)[self._viewer.layers.index(layer) :]
            self.truth.layer = next(
                (x for x in later if x.source == layer.source and _has_names(x)), None
            )


def _is_ours(layer: Layer) -> bool:
    return ATLAS_KEY in layer.metadata or review_views.is_result(layer)


def _has_names(layer: Layer) -> bool:
    if not isinstance(layer, Points) or layer.ndim != 3 or _is_ours(layer):
        return False
    return any(str(column).strip().lower() == "name" for column in layer.features)
