"""What the button does in a worker: from a layer's specimen to results that are ready to show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from napari.layers import Layer

from nucleonym.gui import review as review_views
from nucleonym.gui.hypothesis_layers import HypothesisSearch
from nucleonym.progress import Listener, Progress, portion
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

if TYPE_CHECKING:
    from nucleonym.atlas import Atlas
    from nucleonym.review import Review


@dataclass(eq=False)
class NamingJob:
    layer: Layer
    """The one that the results will lie on."""
    load_specimen: Callable[[], Specimen]
    load_atlas: Callable[[], "Atlas"]
    settings: Settings
    search: HypothesisSearch | None = None
    """Set if the specimen's hypotheses come from a layer."""
    loaded: tuple[Specimen, "Atlas"] | None = None
    """Set before the first iteration, for the live plot."""

    def __call__(self, on_progress: Listener) -> list["Review"]:
        on_progress(Progress("Loading", 0))
        from nucleonym import pipeline
        from nucleonym.compiled import announcing_compilation
        from nucleonym.review import Review

        with announcing_compilation(on_progress) as report:
            self.loaded = specimen, atlas = self.load_specimen(), self.load_atlas()
            naming = portion(report, 0.02, 0.95)
            results = pipeline.annotate(specimen, atlas, self.settings, on_progress=naming)
            report(Progress("Drawing", 0.95))
            reviews = [Review(annotation, specimen) for annotation in results]
            for review in reviews:
                if self.search is not None and specimen.hypotheses is not None:
                    for id in self.search.deleted_among(review.now.nuclei, specimen.hypotheses):
                        review.delete(id)
                review_views.warm_up(review)
        return reviews
