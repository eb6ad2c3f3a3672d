import dataclasses

import numpy as np
import pytest

from nucleonym import InputError
from nucleonym.masks import Masks
from nucleonym.review import Review


@pytest.fixture
def renumbered(annotation):
    """The same result from a run that numbers its nuclei the other way round."""
    labels = np.where(annotation.labels > 0, 49 - annotation.labels, 0)
    nuclei = annotation.nuclei.replace(ids=49 - annotation.nuclei.ids)
    return Review(dataclasses.replace(annotation, nuclei=nuclei, masks=Masks.from_array(labels)))


def test_a_new_run_keeps_every_correction_and_can_be_undone(review, renumbered, fingerprint):
    gone, absent = review.now.position(5), review.now.names[5]
    review.swap(1, 2)
    review.reject(3)
    review.delete(5)
    review.mark_absent(absent)
    halves = [6, review.split(6)]
    added = review.add([3, 3, 3])
    before, state = review.now, fingerprint(review)

    review.rerun(renumbered)
    now = review.now
    assert len(now.nuclei) == len(now.rows) == len(before.nuclei)
    assert now.masks.runs.keys() == now.rows.keys()
    assert np.array_equal(now.masks.to_array() > 0, before.masks.to_array() > 0)
    for id in (1, 2, 3, *halves, added):
        assert now.masks.runs[id] == before.masks.runs[id]
    for id in (1, 2, 3):
        assert now.names[id] == before.names[id]
        assert now.states[now.row(id)] == before.states[before.row(id)]
    assert now.distances(gone).min() > now.radius
    assert now.annotation.absent == {absent}
    review.undo()
    assert fingerprint(review) == state


def test_an_atlas_without_a_pinned_name_is_refused(review, annotation):
    review.confirm(1)
    names = tuple(n + "x" * (n == review.now.names[1]) for n in annotation.atlas.names)
    other = dataclasses.replace(
        annotation,
        atlas=dataclasses.replace(annotation.atlas, names=names),
        nuclei=annotation.nuclei.take(annotation.nuclei.ids != 1),
    )
    before = review.now
    with pytest.raises(InputError, match=review.now.names[1]):
        review.rerun(Review(other))
    assert review.now is before
