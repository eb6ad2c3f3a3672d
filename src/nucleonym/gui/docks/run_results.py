"""Putting the results of a run into the viewer, each in place of the last one of its animal."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym.errors import InputError
from nucleonym.gui import camera
from nucleonym.gui import review as review_views
from nucleonym.gui.atlas_layers import ATLAS_KEY

if TYPE_CHECKING:
    from nucleonym.review import Review

_SHOWN_AT_ONCE = 4  # napari takes longer over each layer the more it has


def show_results(
    viewer: ViewerModel, on: Layer, reviews: list["Review"]
) -> Generator[None, None, list["Review"]]:
    """Show a run's reviews, pausing for repaints.

    Return the open reviews of animals that it lacks.
    """
    from nucleonym.gui.review.wording import title
    from nucleonym.pipeline import same_animal

    show_as_they_lie(viewer)
    shown: list[Review] = []
    refusals: list[InputError] = []
    for review in review_views.reviews_of(viewer, on):
        if _is_outdated(review, reviews):
            review_views.close_review(viewer, review)
    earlier = review_views.reviews_of(viewer, on)
    for fresh in reviews:
        same = [old for old in earlier if same_animal(old.now.annotation, fresh.now.annotation)]
        if same:
            earlier.remove(same[0])
            try:
                same[0].rerun(fresh)
            except InputError as error:  # The other animals are shown all the same.
                refusals.append(InputError(f"{title(same[0])}: {error}"))
        elif len(shown) >= _SHOWN_AT_ONCE:
            review_views.hold_review(viewer, fresh, on)
            yield
        else:
            yield from review_views.show_review_in_steps(viewer, fresh, on, raise_dock=False)
            _put_atlases_aside(viewer, on)
        shown.append(same[0] if same else fresh)
    yield
    camera.bring_into_view(viewer, on, np.vstack([each.now.nuclei.centres for each in shown]))
    open_reviews = review_views.ViewerReviews.of(viewer)
    if (first := open_reviews.controller_of(shown[0])) is not None:
        open_reviews.make_current(first)
        first.names.activate()
    if refusals:
        raise refusals[0]
    return earlier


def show_as_they_lie(viewer: ViewerModel) -> None:
    """Leave any straightened view, before something is drawn in the input's coordinates."""
    for controller in review_views.ViewerReviews.of(viewer).controllers:
        controller.straighten(False)


def _is_outdated(old: "Review", reviews: list["Review"]) -> bool:
    """Return whether a review has no corrections, and either no names or data that have gone."""
    is_current = any(
        old.source.fingerprint == new.source.fingerprint or old.is_of_same_specimen(new)
        for new in reviews
    )
    return not (old.now.corrected or (old.now.annotation.fitted and is_current))


def _put_atlases_aside(viewer: ViewerModel, named: Layer) -> None:
    """Hide any open atlas, which lies in its own frame, over the specimen or far from it."""
    shown = [layer for layer in viewer.layers if ATLAS_KEY in layer.metadata and layer.visible]
    for layer in shown:
        layer.visible = False
    if shown:
        viewer.fit_to_view(layers=[named])
