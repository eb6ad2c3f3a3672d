import dataclasses

import numpy as np
import pytest

from nucleonym import InputError
from nucleonym.masks import Masks
from nucleonym.review import Review


def nearest_pair(review):
    return 1, int(
        review.now.nuclei.ids[np.argsort(review.now.distances(review.now.position(1)))[1]]
    )


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def loneliest(review):
    now = review.now
    return max(now.rows, key=lambda id: np.sort(now.distances(now.position(id)))[1])


def test_a_click_beside_a_deleted_nucleus_snaps_back_to_it_and_its_name(review, tail):
    id = loneliest(review)
    centre, name, before = review.now.position(id), review.now.names[id], review.now
    review.delete(id)
    assert name in review.now.annotation.missing
    assert id not in review.annotation.labels
    new = review.add(centre + np.array([0, 1.5, 1.5]))
    assert new == before.last_id + 1
    assert np.linalg.norm(review.now.position(new) - centre) < 1.5
    assert overlap(review.annotation.labels == new, tail.labels == id) > 0.5
    assert review.now.names[new] == name


def test_a_merged_pair_splits_back_into_the_two(review, tail):
    id, other = nearest_pair(review)
    review.merge(id, other)
    assert np.array_equal(review.annotation.labels == id, np.isin(tail.labels, [id, other]))
    new = review.split(id)
    halves = [review.annotation.labels == each for each in (id, new)]
    for true in (id, other):
        assert max(overlap(half, tail.labels == true) for half in halves) > 0.7


def test_a_merge_keeps_the_one_pinned_name(review):
    id, other = nearest_pair(review)
    name = review.now.names[other]
    review.confirm(other)
    review.merge(id, other)
    assert review.now.names[id] == name
    assert review.now.pinned(id)


def test_a_moved_nucleus_takes_its_mask_along(review):
    id = loneliest(review)
    before = np.argwhere(review.annotation.labels == id).mean(axis=0)
    review.move(id, review.now.position(id) + np.array([0, 0, 2]))
    after = np.argwhere(review.annotation.labels == id).mean(axis=0)
    assert after - before == pytest.approx([0, 0, 2], abs=0.2)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda review: review.merge(1, 1), "itself"),
        (lambda review: review.merge(1, 0), "background"),
        (lambda review: review.delete(999), "no nucleus 999"),
        (lambda review: review.add([-50, 0, 0]), "outside"),
        (lambda review: review.add(review.now.position(1)), "taken"),
        (lambda review: review.move(1, review.now.position(2)), "taken"),
        (lambda review: review.add([np.nan, 0, 0]), "finite"),
        (lambda review: review.take_labels(np.zeros((2, 2, 2), int)), "shape"),
        (lambda review: review.take_labels(0 * review.annotation.labels), "last nucleus"),
    ],
)
def test_a_bad_edit_is_refused_with_nothing_changed(review, edit, message):
    before = review.now
    with pytest.raises(InputError, match=message):
        edit(review)
    assert review.now is before


@pytest.mark.parametrize(("dtype", "largest"), [("u1", 255), ("u2", 65535), ("u4", 2**32 - 1)])
def test_ids_are_kept_and_widen_for_a_new_nucleus(annotation, dtype, largest):
    labels = annotation.labels.astype(dtype)
    labels[labels == 48] = largest
    nuclei = annotation.nuclei.replace(ids=np.array([*range(1, 48), largest]))
    review = Review(dataclasses.replace(annotation, nuclei=nuclei, masks=Masks.from_array(labels)))
    assert review.add([2, 2, 2]) == largest + 1
    assert np.unique(review.annotation.labels).tolist() == [*range(48), largest, largest + 1]


def test_the_id_of_a_deleted_nucleus_is_not_used_again(review):
    review.delete(48)
    assert review.add([2, 2, 2]) == 49


def test_painting_adds_reshapes_and_erases_in_one_step(review, tail):
    labels = review.annotation.labels
    labels[labels == 1] = 0
    labels[:2, :2, :2] = 70
    labels[tuple(np.argwhere(labels == 2)[::2].T)] = 0
    review.take_labels(labels)
    assert np.array_equal(review.annotation.labels, labels)
    assert review.now.position(70) == pytest.approx([0.5, 0.5, 0.5])
    assert review.now.position(2) == pytest.approx(np.argwhere(labels == 2).mean(axis=0))
    assert 1 not in review.now.rows
    review.undo()
    assert np.array_equal(review.annotation.labels, tail.labels)


def test_an_edit_shares_the_masks_that_it_leaves_alone(review):
    before, labels = review.now.masks, review.annotation.labels
    labels[0, 0, 0] = 1
    review.take_labels(labels)
    assert [id for id, runs in review.now.masks.runs.items() if runs is not before.runs[id]] == [1]


def test_points_are_added_moved_and_deleted_in_one_step(points):
    ids, centres = points.now.nuclei.ids, points.now.nuclei.centres.copy()
    centres[1] += 1
    points.take_points([*ids[1:], 48], [*centres[1:], [0, 0, 0]])
    assert list(points.now.rows) == [*range(2, 50)]
    assert np.array_equal(points.now.nuclei.centres, [*centres[1:], [0, 0, 0]])
    with pytest.raises(InputError, match="no masks"):
        points.split(2)
