"""What the button does: from a layer of any kind to a result that is ready to show."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Points

from nucleonym import detection, io, naming
from nucleonym import review as reviews
from nucleonym.errors import InputError
from nucleonym.gui import review as review_views
from nucleonym.gui.hypothesis_layers import FOUND_KEY, Found
from nucleonym.gui.layer_input.reading import LayerInput, nuclei_of, path_of, pins_of
from nucleonym.masks import Masks
from nucleonym.progress import Listener, Progress, portion
from nucleonym.settings import Method
from nucleonym.specimen import Source, Specimen

if TYPE_CHECKING:
    from nucleonym.atlas import Atlas
    from nucleonym.naming import Annotation
    from nucleonym.review import Review


def home_of(viewer: ViewerModel, layer: Layer) -> Layer:
    """The layer that a result belongs to: for hypotheses their image, and otherwise the input."""
    found: Found | None = layer.metadata.get(FOUND_KEY)
    images = [x for x in viewer.layers if found is not None and x.unique_id == found.source_id]
    return images[0] if images else layer


class NamingJob:
    """Made on the GUI thread, where it takes all that it needs, and then called in a worker."""

    def __init__(
        self,
        viewer: ViewerModel,
        layer: Layer,
        source: LayerInput,
        load_atlas: Callable[[], "Atlas"],
        method: Method,
    ) -> None:
        self.layer = home_of(viewer, layer)
        self.atlas: Atlas | None = None
        """Set by the worker before the first iteration."""
        self._load_atlas, self._method = load_atlas, method
        self._title = self.layer.name
        self._found: Found | None = layer.metadata.get(FOUND_KEY)
        self.source = source if self._found is None else self._found.source
        self._picture: LayerInput | None = self.source
        self._points = self._pins = None
        if self._found is not None:
            self._points = self._found.kept_in(layer)
        elif isinstance(layer, Points):
            self._points, self._picture = nuclei_of(layer, source.voxel_size), None
        elif isinstance(layer, Labels):
            self._pins, self._picture = pins_of(layer), _image_under(viewer, layer)

    def __call__(self, on_progress: Listener) -> "Review":
        on_progress(Progress("Loading", 0))
        from nucleonym.compiled import announcing_compilation

        self.atlas = self._load_atlas()
        picture = self._picture
        image = None if picture is None else picture.volume()
        path, channel, scene = (
            (picture.path, picture.file_channel, picture.scene) if picture else (None, None, None)
        )
        with announcing_compilation(on_progress) as report:
            annotation = self._annotate(image, portion(report, 0.02, 0.95))
            report(Progress("Drawing", 0.95))
            title = "" if path else self._title
            source = Source(path, scene, channel, unit=self.source.unit)
            specimen = None if image is None else Specimen((image,))
            source = source.replace(fingerprint=specimen.fingerprint() if specimen else "")
            review = reviews.Review(replace(annotation, source=source), specimen, title=title)
            review_views.warm_up(review)
        return review

    def _annotate(self, image: np.ndarray | None, report: Listener) -> "Annotation":
        model, size = (self.atlas, self._method), self.source.voxel_size
        if self._pins is not None:
            masks = self.source.volume()
            return naming.annotate_labels(masks, size, *model, pins=self._pins, on_progress=report)
        if self._points is None:
            assert image is not None
            return naming.annotate_image(image, size, *model, on_progress=report)
        if self._found is None:
            return naming.annotate_points(self._points, *model, on_progress=report)
        choosing, outlining = portion(report, 0, 0.7), portion(report, 0.7, 1)
        named = naming.annotate_hypotheses(self._points, *model, on_progress=choosing)
        labels, nuclei = detection.segment(
            self._found.evidence, named.nuclei, on_progress=outlining
        )
        return replace(named, nuclei=nuclei, masks=Masks.from_array(labels))


def _image_under(viewer: ViewerModel, masks: Labels) -> LayerInput | None:
    """The image that masks were made from, if there is no doubt which that is."""
    images = [
        layer
        for layer in viewer.layers
        if isinstance(layer, Image) and layer.data.shape[-3:] == masks.data.shape[-3:]
    ]
    if len({path_of(layer) or layer.unique_id for layer in images}) == 1:
        with suppress(InputError):
            return LayerInput.of(images[io.nuclear_channel([layer.name for layer in images])])
    return None
