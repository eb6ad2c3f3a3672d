"""The main dock: one button from an image, masks or centres to named nuclei."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from napari import Viewer
from napari.layers import Image, Labels, Layer, Points
from qtpy.QtWidgets import QPushButton
from superqt.utils import qdebounced, qthrottled

from nucleonym.atlas.info import BUILTIN_ATLASES
from nucleonym.errors import InputError
from nucleonym.gui import review as review_views
from nucleonym.gui.atlas_layers import ATLAS_KEY
from nucleonym.gui.composite import show_composite
from nucleonym.gui.docks.animals import AnimalsPanel
from nucleonym.gui.docks.naming_job import NamingJob
from nucleonym.gui.docks.result_view import ResultView
from nucleonym.gui.docks.run_results import show_results
from nucleonym.gui.docks.summary import in_brief
from nucleonym.gui.hypothesis_layers import SEARCH_KEY
from nucleonym.gui.layer_input.origin import COMPOSITE_KEY
from nucleonym.gui.making_room import make_room_for_files
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.widgets.choosers import AtlasChoice, LayerChoice
from nucleonym.gui.widgets.colour_choice import ColourChoice
from nucleonym.gui.widgets.forms import SettingsForm
from nucleonym.gui.widgets.input_form import InputForm
from nucleonym.gui.widgets.jobs import MAIN_BUTTON_STYLE, JobPanel
from nucleonym.gui.widgets.layouts import ScrollingDock
from nucleonym.progress import Progress, Step
from nucleonym.settings import DetectionSettings, ReadingSettings, Settings

if TYPE_CHECKING:
    from nucleonym.animal_numbers import KnownAnimal
    from nucleonym.pipeline import SceneResult
    from nucleonym.review import Review

_PLOT_MILLISECONDS = 250  # drawing takes time from the naming


class AnnotateDock(ScrollingDock):
    """The dock that names the nuclei of the chosen layer. A second run keeps every correction."""

    action = "Segment and name"
    kinds: tuple[type[Layer], ...] = (Image, Labels, Points)
    wanted = "a 3D image of worms, its masks or its nuclei's centres"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer = unwrapped(napari_viewer)
        self._job: NamingJob | None = None
        self._descent: tuple[Step, ...] = ()
        """The steps so far of the animal that is plotted while the job runs."""
        self._plot_soon = qthrottled(self._plot, _PLOT_MILLISECONDS)
        self._scenes: dict[object, SceneResult] = {}
        """The last run on each layer, under its `unique_id` and without its results."""

        self.input = InputForm(viewer, self._is_input)
        self.input.results_on = partial(_result_layers, viewer)
        self.atlas = AtlasChoice(viewer)
        self.settings = SettingsForm(Settings, exclude=[*ReadingSettings.model_fields, "colours"])
        self.truth = LayerChoice(viewer, _has_names, none="none")
        self.truth.setToolTip("Named points to score the result against. Naming never sees them.")
        self.input.add_row("Atlas", self.atlas)
        self.colours = ColourChoice(self.input, self.atlas)
        self.input.add_row("True names", self.truth)
        self.input.add_more_settings(self.settings)
        self.button = QPushButton(self.action)
        self.button.setStyleSheet(MAIN_BUTTON_STYLE)
        self.other_atlas_button = QPushButton()
        self.other_atlas_button.setStyleSheet(MAIN_BUTTON_STYLE)
        self._offer_atlas("")
        self.animals = AnimalsPanel(viewer)
        self.jobs = JobPanel(self.button, self.animals)
        self.result = ResultView(viewer, self.truth, self.jobs)

        parts = self.input, self.button, self.jobs, self.other_atlas_button, self.animals
        self.lay_out(review_views.RecoveryBanner(viewer), *parts, self.result)

        # Layers come and go in groups, and a review is known only once all of its layers are there.
        self._show_chosen_soon = qdebounced(self._show_chosen, timeout=0)
        for event in (viewer.layers.events.inserted, viewer.layers.events.removed):
            event.connect(self._show_chosen_soon.throttle)
        review_views.ViewerReviews.of(viewer).changed.connect(self._show_chosen_soon.throttle)
        self.button.clicked.connect(self.run)
        self.other_atlas_button.clicked.connect(self._run_with_offered_atlas)
        self.atlas.changed.connect(lambda: self._offer_atlas(""))
        self.animals.editor.submitted.connect(self._run_along_midline)
        self.animals.chosen.connect(self._show_animal)
        self.animals.edited.connect(self.result.refresh_soon)
        self.input.changed.connect(self._on_input_changed)
        make_room_for_files(viewer)
        self.jobs.progressed.connect(self._on_progress)
        self.jobs.busy_changed.connect(self._on_busy_changed)
        self._on_input_changed()

    def run(self) -> None:
        """Name the chosen layer, as the button does."""
        with self.jobs.reporting():
            self.animals.editor.stop()
            self._start(self._job_as_entered())

    def _offer_atlas(self, name: str) -> None:
        """Show the button that runs again with this built-in atlas, or hide it for no name."""
        self._offered_atlas = name
        self.other_atlas_button.setText(f"Use the atlas {BUILTIN_ATLASES.get(name, '')}")
        self.other_atlas_button.setVisible(bool(name))

    def _run_with_offered_atlas(self) -> None:
        self.atlas.choose_builtin(self._offered_atlas)
        self.run()

    def _run_along_midline(self) -> None:
        """Name the animal along the drawn midline, with the data, atlas and settings of the others.

        A project may have set those, so they can differ from the form's.
        """
        with self.jobs.reporting():
            job = replace(self._job_as_entered(), midline=self.animals.editor.vertices)
            named = [review for review in self.animals.reviews if review.now.annotation.fitted]
            if named and (specimen := named[0].specimen) is not None:
                model = named[0].now
                job.load_specimen, job.load_atlas = lambda: specimen, lambda: model.annotation.atlas
                job.settings = self.settings.value_over(model.run_settings.model_dump())
            self._start(job)

    def _start(self, job: NamingJob) -> None:
        self._pair_sample_with_its_truth()
        self._show_chosen()
        job.earlier, job.left_out = self._known_animals(job.layer), self.animals.left_out
        self.result.follow(None, None)
        self.jobs.start(job, partial(self._show, job))
        self._job, self._descent = job, ()

    def _known_animals(self, layer: Layer) -> list["KnownAnimal"]:
        """Return the animals under review as they are now, and the others of the last run."""
        from nucleonym.animal_numbers import KnownAnimal

        last, results = self._scenes.get(layer.unique_id), self.animals.reviews
        known = [replace(animal, given_midline=None) for animal in last.known] if last else []
        if results and not last:
            known = KnownAnimal.unresolved(self.animals.left_out, results[0].source.fingerprint)
        known += [KnownAnimal.of(each.annotation) for each in results if each.annotation.fitted]
        return list({animal.number: animal for animal in known}.values()) if results else []

    def _job_as_entered(self) -> NamingJob:
        layer, load = self.input.value(self.wanted)
        entered: dict[str, Any] = {"reading": self.input.reading, "colours": self.colours.value}
        settings = self.settings.value_over(entered)
        self.colours.remember()
        if (search := layer.metadata.get(SEARCH_KEY)) is not None:
            stages = {
                "reading": ReadingSettings(),
                "detection": DetectionSettings(radius=search.radius),
            }
            settings = settings.model_copy(update=stages)
            edited = search.as_edited(layer)
            load = lambda: edited  # noqa: E731
        return NamingJob(self._result_layer(layer), load, self.atlas.loader, settings, search)

    def _is_input(self, layer: Layer) -> bool:
        return isinstance(layer, self.kinds) and not _is_ours(layer)

    def _on_progress(self, progress: Progress) -> None:
        """Follow the first animal that reports, since several may be named at once."""
        if progress.descent and progress.descent[0] is (self._descent or progress.descent)[0]:
            self._descent = progress.descent
            self._plot_soon()

    def _plot(self) -> None:
        if (job := self._job) is not None and job.loaded is not None:
            specimen, atlas = job.loaded
            self.result.draw_run(job.layer, self._descent, atlas.names, specimen.voxel_size)

    def _show(self, job: NamingJob, reviews: list["Review"]) -> Iterator[None]:
        if job.layer not in self._viewer.layers:
            raise InputError(f"{job.layer.name} was closed during the run, so its result is too.")
        self.animals.editor.stop()
        if job.composite is not None:
            show_composite(self._viewer, job.layer, job.composite)
            yield
        assert job.scene is not None
        self._scenes[job.layer.unique_id] = replace(job.scene, animals=(), unnamed=None)
        corrected = any(
            old.now.corrected for old in review_views.reviews_of(self._viewer, job.layer)
        )
        earlier = yield from show_results(self._viewer, job.layer, reviews)
        self._list_animals()
        yield
        if job.scene.refusal is not None:
            self.jobs.warn(str(job.scene.refusal))
        elif earlier and job.midline is None:
            titles = ", ".join(in_brief(old)[0] for old in earlier)
            self.jobs.warn(f"Not named this time, and left as before: {titles}.")
        elif corrected:
            self.jobs.say(
                "Your corrections are kept. Undo, in Review, brings back the last result."
            )
        elif job.layer is not self._chosen():
            self.jobs.say(f"{job.layer.name} is named.")

    def _chosen(self) -> Layer | None:
        layer = self.input.layers.layer
        return None if layer is None else self._result_layer(layer)

    def _result_layer(self, layer: Layer) -> Layer:
        """Return the layer that a result lies on: the input, or the image of its hypotheses."""
        search = layer.metadata.get(SEARCH_KEY)
        return next(
            (x for x in self._viewer.layers if search and x.unique_id == search.image_id), layer
        )

    def _show_chosen(self) -> None:
        layer = self._chosen()
        is_sample = layer is not None and layer.source.sample  # a sample brings its own true names
        self.input.show_row(self.truth, self.truth.count() > 1 and not is_sample)
        if self._job is None:
            self._list_animals()

    def _list_animals(self) -> None:
        layer = self._chosen()
        last = None if layer is None else self._scenes.get(layer.unique_id)
        self.animals.follow(layer, last.left_out if last else None)

    def _show_animal(self) -> None:
        if self._job is None:
            self.result.follow(self.animals.review, self.animals.layer)

    def _on_busy_changed(self, busy: bool) -> None:
        job = self._job
        refusal = job.scene.refusal if job and job.scene and job.layer is self._chosen() else None
        self._offer_atlas(refusal.fitting_atlas if refusal and not busy else "")
        if not busy:
            self._job = None
            self._show_chosen()

    def _on_input_changed(self) -> None:
        if not self.jobs.busy:
            self.truth.layer = None
            self._offer_atlas("")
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


def _result_layers(viewer: Viewer, layer: Layer) -> list[Layer]:
    controllers = review_views.ViewerReviews.of(viewer).on_layer(layer)
    return [result for controller in controllers for result in controller.layers]


def _is_ours(layer: Layer) -> bool:
    return bool({ATLAS_KEY, COMPOSITE_KEY} & layer.metadata.keys()) or review_views.is_result(layer)


def _has_names(layer: Layer) -> bool:
    if not isinstance(layer, Points) or layer.ndim != 3 or _is_ours(layer):
        return False
    return any(str(column).strip().lower() == "name" for column in layer.features)
