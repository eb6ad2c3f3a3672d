"""What the button does in a worker: from a layer's specimen to results that are ready to show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Layer

from nucleonym import detection
from nucleonym.gui import review as review_views
from nucleonym.gui.composite import composite
from nucleonym.gui.hypothesis_layers import HypothesisSearch
from nucleonym.left_out import LeftOut
from nucleonym.progress import Listener, Progress, portion
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

if TYPE_CHECKING:
    from nucleonym.animal_numbers import KnownAnimal
    from nucleonym.atlas import Atlas
    from nucleonym.pipeline import SceneResult
    from nucleonym.review import Review


@dataclass(eq=False)
class NamingJob:
    layer: Layer
    """The layer that the results will lie on."""
    load_specimen: Callable[[], Specimen]
    load_atlas: Callable[[], "Atlas"]
    settings: Settings
    search: HypothesisSearch | None = None
    """The search that the specimen's hypotheses come from, if they are a layer."""
    earlier: Sequence["KnownAnimal"] = ()
    """The animals that the layer has or had, which keep their numbers and given midlines."""
    left_out: Sequence[LeftOut] = ()
    """The groups of nuclei that the layer's last run left out."""
    midline: np.ndarray | None = None
    """The midline of the only animal to name, if the user drew one."""
    loaded: tuple[Specimen, "Atlas"] | None = None
    """The specimen and the atlas, which are set before the first iteration for the live plot."""
    composite: np.ndarray | None = None
    """The RGB composite of the image, if its colours were used."""
    scene: "SceneResult | None" = None
    """The result, once the run has ended."""

    def __call__(self, on_progress: Listener) -> list["Review"]:
        on_progress(Progress("Loading", 0))
        from nucleonym.compiled import announcing_compilation
        from nucleonym.review import Review

        with announcing_compilation(on_progress) as report:
            self.loaded = specimen, atlas = self.load_specimen(), self.load_atlas()
            self.scene = scene = self._annotate(specimen, atlas, portion(report, 0.02, 0.95))
            if scene.refusal is not None and not scene.results:
                raise scene.refusal
            report(Progress("Drawing", 0.95))
            colours = detection.colour_channels(specimen, scene.results[0].settings.detection)
            if colours and specimen.channels and atlas.colours is not None:
                self.composite = composite([specimen.channels[number] for number in colours])
            start = Review if self.midline is None else Review.along_drawn_midline
            reviews = [start(annotation, specimen) for annotation in scene.results]
            for review in reviews:
                if self.search is not None and specimen.hypotheses is not None:
                    for id in self.search.deleted_among(review.now.nuclei, specimen.hypotheses):
                        review.delete(id)
                review_views.warm_up(review)
        return reviews

    def _annotate(self, specimen: Specimen, atlas: "Atlas", report: Listener) -> "SceneResult":
        from nucleonym import pipeline

        if self.midline is None:
            return pipeline.annotate_scene(
                specimen, atlas, self.settings, earlier=self.earlier, on_progress=report
            )
        return pipeline.annotate_one_more(
            specimen,
            self.midline,
            atlas,
            self.settings,
            earlier=self.earlier,
            left_out=self.left_out,
            on_progress=report,
        )
