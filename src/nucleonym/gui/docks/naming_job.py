"""What the button does in a worker: from a layer's specimen to results that are ready to show."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Layer

from nucleonym import detection
from nucleonym.errors import PoorFitError
from nucleonym.gui import review as review_views
from nucleonym.gui.composite import composite
from nucleonym.gui.hypothesis_layers import HypothesisSearch
from nucleonym.left_out import LeftOut
from nucleonym.progress import Listener, Progress, portion
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

if TYPE_CHECKING:
    from nucleonym.atlas import Atlas
    from nucleonym.naming import Annotation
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
    earlier: Sequence["Annotation"] = ()
    """The layer's present results. The midlines that the user gave them are used again."""
    left_out: Sequence[LeftOut] = ()
    """What those leave out."""
    midline: np.ndarray | None = None
    """Set to name only the animal that lies along it."""
    loaded: tuple[Specimen, "Atlas"] | None = None
    """Set before the first iteration, for the live plot."""
    composite: np.ndarray | None = None
    """Set if the image's colours were used."""
    refusal: PoorFitError | None = None
    """Set if the atlas does not fit, so that the one result has no names."""

    def __call__(self, on_progress: Listener) -> list["Review"]:
        on_progress(Progress("Loading", 0))
        from nucleonym.compiled import announcing_compilation
        from nucleonym.review import Review

        with announcing_compilation(on_progress) as report:
            self.loaded = specimen, atlas = self.load_specimen(), self.load_atlas()
            results = self._annotate(specimen, atlas, portion(report, 0.02, 0.95))
            report(Progress("Drawing", 0.95))
            colours = detection.colour_channels(specimen, self.settings.detection)
            if colours and specimen.channels and atlas.colours is not None:
                self.composite = composite([specimen.channels[number] for number in colours])
            reviews = [Review(annotation, specimen) for annotation in results]
            for review in reviews:
                if self.search is not None and specimen.hypotheses is not None:
                    for id in self.search.deleted_among(review.now.nuclei, specimen.hypotheses):
                        review.delete(id)
                review_views.warm_up(review)
        return reviews

    def _annotate(self, specimen: Specimen, atlas: "Atlas", report: Listener) -> list["Annotation"]:
        from nucleonym import pipeline

        def along(midline: np.ndarray) -> "Annotation":
            return pipeline.annotate_along(
                specimen, midline, atlas, self.settings, on_progress=report
            )

        if self.midline is not None:
            return _joined(along(self.midline), self.earlier, self.left_out)[-1:]
        given = []
        for old in self.earlier:
            if old.given_midline is not None:
                with suppress(PoorFitError):
                    given.append(along(old.given_midline))
        try:
            results = pipeline.annotate(specimen, atlas, self.settings, on_progress=report)
            left_out = results[0].left_out
        except PoorFitError as refusal:
            results, left_out = [], refusal.left_out
            if not given and any(old.fitted for old in self.earlier):
                raise
            if not given:
                self.refusal = refusal
                unnamed = pipeline.segment(specimen, atlas, self.settings, on_progress=report)
                return [replace(unnamed, left_out=left_out)]
        for result in given:
            results = _joined(result, results, left_out)
            left_out = results[-1].left_out
        return results


def _joined(
    new: "Annotation", results: Sequence["Annotation"], left_out: Sequence[LeftOut]
) -> list["Annotation"]:
    """The results with `new` last, which takes the place and the number of whatever it lies on."""
    from nucleonym import pipeline

    named = [old for old in results if old.fitted]
    others = [old for old in named if not pipeline.same_animal(old, new)]
    remaining = tuple(each for each in left_out if not _lies_on(each, new))
    numbers = [old.source.animal for old in named if old not in others]
    numbers += [each.animal for each in left_out if each not in remaining and each.animal]
    taken = [old.source.animal or 1 for old in others] + [each.animal or 0 for each in remaining]
    number = numbers[0] if numbers else max(taken) + 1 if any(taken) else None
    joined = [*others, replace(new, source=new.source.replace(animal=number))]
    return [replace(result, left_out=remaining) for result in joined]


def _lies_on(left_out: LeftOut, result: "Annotation") -> bool:
    if left_out.centre is None:
        return False
    posture = result.posture
    z, y, x = posture.from_input(np.array(left_out.centre))
    return bool(np.hypot(z, y) < posture.radii.max() and 0 < x < posture.length)
