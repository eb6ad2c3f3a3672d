"""The main dock: one button from an image, masks or centres to named nuclei."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer, Points
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QFrame, QPushButton, QScrollArea, QVBoxLayout, QWidget
from superqt.utils import qdebounced

from nucleonym.errors import InputError
from nucleonym.gui import review as review_views
from nucleonym.gui.atlas_layers import ATLAS_KEY
from nucleonym.gui.docks.naming_job import NamingJob
from nucleonym.gui.docks.result_view import ResultView
from nucleonym.gui.hypothesis_layers import SEARCH_KEY
from nucleonym.gui.widgets.choosers import AtlasChoice, LayerChoice
from nucleonym.gui.widgets.forms import SettingsForm
from nucleonym.gui.widgets.input_form import InputForm
from nucleonym.gui.widgets.jobs import ACCENT, JobPanel
from nucleonym.progress import Iteration, Progress
from nucleonym.settings import DetectionSettings, ReadingSettings, Settings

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
        self.settings = SettingsForm(Settings, exclude=ReadingSettings.model_fields)
        self.truth = LayerChoice(viewer, _has_names, none="none")
        self.truth.setToolTip("Named points to score the result against. Naming never sees them.")
        self.input.add_row("Atlas", self.atlas)
        self.input.add_row("True names", self.truth)
        self.input.add_more_settings(self.settings)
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
        self._show_chosen_soon = qdebounced(self._show_chosen, timeout=0)
        for event in (viewer.layers.events.inserted, viewer.layers.events.removed):
            event.connect(self._show_chosen_soon.throttle)
        self.button.clicked.connect(self.run)
        self.input.changed.connect(self._on_input_changed)
        self.jobs.progressed.connect(self._on_progress)
        self.jobs.busy_changed.connect(self._on_busy_changed)
        self._on_input_changed()

    def run(self) -> None:
        """Name the chosen layer, as the button does."""
        with self.jobs.reporting():
            job = self._job_as_entered()
            self._pair_sample_with_its_truth()
            self.result.follow(None, None)
            self.jobs.start(job, partial(self._show, job))
            self._job, self._history = job, []

    def sizeHint(self) -> QSize:
        return QSize(330, 600)  # a worm is long, so the canvas needs all the width it can get

    def _job_as_entered(self) -> NamingJob:
        layer, load = self.input.value(self.wanted)
        stages: dict[str, Any] = {"reading": self.input.reading}
        if (search := layer.metadata.get(SEARCH_KEY)) is not None:
            stages = {"detection": DetectionSettings(radius=search.radius)}
            edited = search.as_edited(layer)
            load = lambda: edited  # noqa: E731
        settings = self.settings.value.model_copy(update=stages)
        return NamingJob(self._result_layer(layer), load, self.atlas.loader, settings, search)

    def _is_input(self, layer: Layer) -> bool:
        return isinstance(layer, self.kinds) and not _is_ours(layer)

    def _on_progress(self, step: Progress) -> None:
        job = self._job
        if step.iteration is not None and job is not None and job.loaded is not None:
            specimen, atlas = job.loaded
            self._history.append(step.iteration)
            self.result.draw_run(job.layer, self._history, atlas.names, specimen.voxel_size)

    def _show(self, job: NamingJob, reviews: list["Review"]) -> Iterator[object]:
        if job.layer not in self._viewer.layers:
            raise InputError(f"{job.layer.name} was closed during the run, so its result is too.")
        earlier = _paired(reviews, review_views.reviews_of(self._viewer, job.layer))
        for number, fresh in enumerate(reviews):
            if number in earlier:
                earlier[number].rerun(fresh)
                continue
            if len(reviews) > 1:
                fresh.title = f"{fresh.title or job.layer.name} {number + 1}"
            yield from review_views.show_review_in_steps(
                self._viewer, fresh, job.layer, raise_dock=False
            )
            self._put_atlases_aside(job.layer)
        if earlier:
            self.jobs.say("Any corrections are kept. Undo, in Review, brings back the last result.")
        elif len(reviews) > 1:
            self.jobs.say(f"{len(reviews)} animals are named, each in layers of its own.")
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
        return None if layer is None else self._result_layer(layer)

    def _result_layer(self, layer: Layer) -> Layer:
        """The layer that a result lies on: for hypotheses their image, and otherwise the input."""
        search = layer.metadata.get(SEARCH_KEY)
        return next(
            (x for x in self._viewer.layers if search and x.unique_id == search.image_id), layer
        )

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


def _paired(fresh: list["Review"], earlier: list["Review"]) -> dict[int, "Review"]:
    """The earlier review of each animal that has one, by where the animals lie."""
    from scipy.optimize import linear_sum_assignment

    new, old = (
        np.reshape([review.now.nuclei.centres.mean(axis=0) for review in reviews], (-1, 3))
        for reviews in (fresh, earlier)
    )
    pairs = linear_sum_assignment(np.linalg.norm(new[:, None] - old, axis=2))
    return {int(row): earlier[column] for row, column in zip(*pairs, strict=True)}


def _is_ours(layer: Layer) -> bool:
    return ATLAS_KEY in layer.metadata or review_views.is_result(layer)


def _has_names(layer: Layer) -> bool:
    if not isinstance(layer, Points) or layer.ndim != 3 or _is_ours(layer):
        return False
    return any(str(column).strip().lower() == "name" for column in layer.features)
