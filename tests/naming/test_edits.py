from dataclasses import replace

import numpy as np
import pytest

import nucleonym as nn
from nucleonym.review import Review


@pytest.fixture(scope="module")
def result(worm):
    return nn.annotate_points(worm.centres)


def along(result):
    """Each nucleus's share of the length."""
    return result.posture.from_input(result.nuclei.centres)[:, 2] / result.posture.length


def test_an_edit_leaves_the_far_end_of_the_body_as_it_was(result):
    row = np.where(along(result) > 0.7, result.confidence, 1).argmin()
    review, far = Review(result), along(result) < 0.45
    review.rename(int(result.nuclei.ids[row]), result.alternatives[row, 0])
    edited = review.now.annotation
    assert np.count_nonzero(edited.nuclei.names != result.nuclei.names) >= 2
    np.testing.assert_array_equal(edited.nuclei.names[far], result.nuclei.names[far])
    np.testing.assert_allclose(edited.confidence[far], result.confidence[far], atol=0.01)


def test_confirming_one_of_two_confusable_nuclei_settles_the_other(worm):
    first, second = (list(worm.names).index(name) for name in ("AVAL", "AVEL"))
    centres = worm.centres.copy()
    centres[[first, second]] = centres[[first, second]].mean(axis=0) + np.array([[0.0], [1e-3]])
    review = Review(nn.annotate_points(centres))
    id = int(review.now.nuclei.ids[first])
    review.confirm(id)
    assert review.now.annotation.confidence[second] > 0.8
    review.unpin(id)
    assert review.now.annotation.confidence[[first, second]].max() < 0.8


def test_one_correction_mends_a_long_shifted_chain(worm, result):
    chain = [list(worm.names).index(f"DL{number}") for number in range(12, 19)]
    names = worm.names.copy()
    names[chain] = np.roll(names[chain], 1)
    review = Review(replace(result, nuclei=result.nuclei.replace(names=names)))
    review.rename(int(result.nuclei.ids[chain[3]]), "DL15")
    assert list(review.now.nuclei.names[chain]) == list(worm.names[chain])


def test_a_deleted_nucleus_leaves_its_name_missing_and_gets_it_back(result):
    review, row = Review(result), int(result.confidence.argmax())
    review.delete(int(result.nuclei.ids[row]))
    assert result.nuclei.names[row] in review.now.annotation.missing
    id = review.add(result.nuclei.centres[row])
    assert review.now.names[id] == result.nuclei.names[row]
