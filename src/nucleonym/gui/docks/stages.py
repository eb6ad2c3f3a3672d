"""A magicgui dock for each stage alone: find hypotheses, load an atlas, match."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from magicgui.widgets import ComboBox, Container, FileEdit, PushButton
from napari import Viewer
from napari.layers import Image, Labels, Layer, Points
from qtpy.QtWidgets import QSizePolicy

from nucleonym import atlas as atlases
from nucleonym import detection
from nucleonym.atlas.info import BUILTIN_ATLASES
from nucleonym.errors import InputError
from nucleonym.gui.atlas_drawings import drawing_of, show_drawing
from nucleonym.gui.atlas_layers import ATLAS_KEY, atlas_layers
from nucleonym.gui.docks.annotate import AnnotateDock
from nucleonym.gui.ellipsoids import Ellipsoids
from nucleonym.gui.hypothesis_layers import (
    SEARCH_KEY,
    HypothesisSearch,
    best_first,
    hypothesis_layers,
)
from nucleonym.gui.layer_input.placement import add_on
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.outlines import SliceOutlines, show_only_in_3d
from nucleonym.gui.readers import read_atlas
from nucleonym.gui.viewer_hooks import remove_layers, watch
from nucleonym.gui.widgets.choosers import BUILTIN_KEY
from nucleonym.gui.widgets.forms import SettingsForm
from nucleonym.gui.widgets.input_form import InputForm
from nucleonym.gui.widgets.jobs import MAIN_BUTTON_STYLE, JobPanel
from nucleonym.progress import Listener, portion
from nucleonym.settings import DetectionSettings
from nucleonym.slice_shifts import image_in_register
from nucleonym.specimen import Specimen


class HypothesesDock(Container):
    """The dock for the generalised Hough transform alone, which gives scored ellipsoids."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(labels=False)
        self._viewer = unwrapped(napari_viewer)
        self.input = InputForm(self._viewer, lambda layer: isinstance(layer, Image))
        self.settings = SettingsForm(DetectionSettings, exclude=("colours",))
        self.input.add_settings(self.settings)
        self.button = PushButton(text="Find hypotheses")
        self.button.native.setStyleSheet(MAIN_BUTTON_STYLE)
        self.jobs = JobPanel(self.button.native)
        self.append(self.button)
        self.native.layout().insertWidget(0, self.input)
        self.native.layout().addWidget(self.jobs)
        self.button.clicked.connect(self._run)

    def _run(self) -> None:
        with self.jobs.reporting():
            image, load = self.input.value("a 3D image")
            work = partial(_find, load, self.settings.value, image.name, image.unique_id)
            self.jobs.start(work, partial(self._show, image))

    def _show(self, image: Layer, layers: list[Layer]) -> Iterator[None]:
        if image not in self._viewer.layers:
            raise InputError(f"{image.name} was closed during the run, so its hypotheses are too.")
        surface, points = layers
        hypotheses = points.metadata[SEARCH_KEY].specimen.hypotheses
        show_only_in_3d(self._viewer, surface)
        add_on(self._viewer, image, surface)
        yield
        add_on(self._viewer, image, points)
        yield
        ellipsoids, name = Ellipsoids.of(hypotheses), f"{points.name}: outlines"
        SliceOutlines(self._viewer, image, ellipsoids, points.face_color, name)
        self._viewer.layers.selection.active = points
        self.jobs.say(
            f"Found {len(hypotheses):,} hypotheses; the yellower, the better the image supports "
            "one. Zoom in to see those that overlap. Match to atlas chooses among them."
        )


def _find(
    load: Callable[[], Specimen],
    settings: DetectionSettings,
    name: str,
    id: object,
    on_progress: Listener,
) -> list[Layer]:
    from nucleonym.compiled import announcing_compilation

    with announcing_compilation(on_progress) as report:
        specimen = load()
        if specimen.image is None or specimen.masks is not None:
            raise InputError(f"{name} holds masks, which Segment and name takes as they are.")
        shifts = detection.find_slice_shifts(specimen.image)
        evidence = detection.prepare(
            image_in_register(specimen.image, shifts),
            specimen.voxel_size,
            settings,
            on_progress=portion(report, 0, 0.3),
        )
        hypotheses = detection.find_hypotheses(evidence, on_progress=portion(report, 0.3, 1))
        hypotheses = best_first(hypotheses)
        hypotheses = shifts.nuclei_in_file(hypotheses) if shifts else hypotheses
    layers = [Layer.create(*data) for data in hypothesis_layers(hypotheses, f"{name} hypotheses")]
    searched = specimen.replace(hypotheses=hypotheses)
    layers[-1].metadata[SEARCH_KEY] = HypothesisSearch(searched, evidence.radius, id)
    return layers


class LoadAtlasDock(Container):
    """The dock that draws a built-in atlas or a file as layers. The other docks then choose it."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = unwrapped(napari_viewer)
        watch(self._viewer)
        choices = [(title, name) for name, title in BUILTIN_ATLASES.items()]
        self.builtin = ComboBox(label="Built in", choices=choices)
        self.file = FileEdit(label="Or a file", filter="Atlases (*.atlas);;All files (*)")
        self.button = PushButton(text="Load atlas")
        self.button.native.setStyleSheet(MAIN_BUTTON_STYLE)
        self.jobs = JobPanel(self.button.native)
        self.extend([self.builtin, self.file, self.button])
        self.native.layout().addWidget(self.jobs)
        self.file.changed.connect(self._on_file_changed)
        self.button.clicked.connect(self._run)

    def _on_file_changed(self) -> None:
        self.builtin.enabled = not self.file.line_edit.value.strip()

    def _run(self) -> None:
        text, builtin = self.file.line_edit.value.strip(), self.builtin.value

        def work(_: Listener) -> list[Layer]:
            if text:
                layers = read_atlas(Path(text).expanduser())
            else:
                layers = atlas_layers(atlases.Atlas.builtin(builtin), name=BUILTIN_ATLASES[builtin])
                layers[-1][1]["metadata"][BUILTIN_KEY] = builtin
            return [Layer.create(*data) for data in layers]

        self.jobs.start(work, self._show, "Loading the atlas")

    def _show(self, layers: list[Layer]) -> Iterator[None]:
        atlas = layers[-1].metadata[ATLAS_KEY]
        remove_layers(self._viewer, drawing_of(self._viewer, atlas))
        has_data = any(ATLAS_KEY not in layer.metadata for layer in self._viewer.layers)
        yield from show_drawing(self._viewer, layers)
        stage = f", of which one stage's {len(layers[-1].data)} are drawn" * bool(atlas.development)
        place = "The atlas lies below your data, and is not fitted to them. " * has_data
        self.jobs.say(
            f"Loaded {len(atlas.names):,} cells{stage}. {place}"
            "In the Atlas browser, click on a cell to read its name."
        )


class _Matching(AnnotateDock):
    action = "Match"
    kinds = (Labels, Points)
    wanted = "hypotheses, masks or centres"


class MatchDock(Container):
    """The dock for active graph matching alone, on hypotheses, masks or centres."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(labels=False)
        self.panel = _Matching(napari_viewer)
        self.margins = (0, 0, 0, 0)
        self.native.layout().addWidget(self.panel)
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
