import numpy as np
import pytest

from nucleonym import detection
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def test_masks_match_the_nuclei(phantom, evidence):
    labels, nuclei = detection.segment(evidence, phantom.truth)
    assert min(overlap(labels == id, phantom.labels == id) for id in nuclei.ids) > 0.75


def test_masks_and_centres_follow_the_image_rather_than_the_ellipsoid(phantom, evidence):
    shifted = phantom.truth.replace(centres=phantom.truth.centres + np.array([0, 0, 1]))
    _, nuclei = detection.segment(evidence, shifted)
    assert np.mean(nuclei.centres[:, 2] - phantom.truth.centres[:, 2]) < 0.9


@pytest.mark.parametrize("ids", [[7, 2], [70_000, 2**40]])
def test_overlapping_ellipsoids_share_the_voxels_and_keep_their_ids(phantom, evidence, ids):
    centres = phantom.truth.centres[0] + [[0, 0, -2], [0, 0, 2]]
    labels, nuclei = detection.segment(evidence, Nuclei.at(centres, ids=ids))
    assert nuclei.ids.tolist() == ids
    left, right = (np.argwhere(labels == id) for id in ids)
    assert min(len(left), len(right)) > 200
    assert left[:, 2].max() <= right[:, 2].min()


def test_a_nucleus_at_a_corner_or_smaller_than_a_voxel_still_gets_a_mask(evidence):
    chosen = Nuclei.at([[0, 0, 0], [30.5, 5.5, 5.5]], radii=[[6], [0.1]])
    assert np.unique(detection.segment(evidence, chosen)[0]).tolist() == [0, 1, 2]


def test_no_nuclei_give_empty_masks(phantom, evidence):
    assert not detection.segment(evidence, phantom.truth.take([]))[0].any()


def test_a_click_snaps_to_the_nucleus(phantom):
    centre = phantom.truth.centres[11]
    found, box, mask = detection.snap(phantom.image[::2], centre / (2, 1, 1) + 1.5, (2, 1, 1), 6)
    assert np.linalg.norm(found.physical[0] - centre) < 1
    assert overlap(mask, phantom.labels[::2][box] == 12) > 0.7


@pytest.mark.parametrize("noise", [0, 5])
def test_a_click_on_nothing_gives_a_ball(noise):
    image = np.random.default_rng(0).normal(100, noise, (40, 40, 40))
    found, _, mask = detection.snap(image, [20, 20, 20], None, 5)
    assert found.centres.tolist() == [[20, 20, 20]]
    assert mask.sum() == pytest.approx(4 / 3 * np.pi * 5**3, rel=0.05)


def test_a_click_outside_the_image_is_refused(phantom):
    with pytest.raises(InputError, match="outside"):
        detection.snap(phantom.image, [-5, 20, 20], None, 6)


def test_measured_ellipsoids_are_physical(phantom):
    _, nuclei = detection.measure_masks(phantom.labels[::2], (1, 0.5, 0.5))
    np.testing.assert_allclose(2 * nuclei.physical, phantom.truth.centres, atol=0.3)
    np.testing.assert_allclose(2 * nuclei.radii, phantom.truth.radii, rtol=0.08)
    assert np.abs(np.sum(nuclei.axes[:, 0] * phantom.truth.axes[:, 0], axis=1)).min() > 0.95


@pytest.mark.parametrize("dtype", [np.uint64, np.float64])
def test_sparse_and_huge_ids_are_kept(dtype):
    masks = np.zeros((3, 4, 5), dtype)
    masks[0, 0, 4], masks[0, 1], masks[2, 3, :2] = 1, 1, 2**31 + 5
    labels, nuclei = detection.measure_masks(masks)
    assert labels.dtype.kind == "u"
    assert (labels == masks).all()
    assert nuclei.ids.tolist() == [1, 2**31 + 5]
    np.testing.assert_allclose(nuclei.centres, [[0, 5 / 6, 14 / 6], [2, 3, 0.5]])


@pytest.mark.parametrize(
    ("value", "message"),
    [(1.5, "hold 1.5"), (-1, "hold -1"), (np.inf, "inf"), (0, "empty")],
)
def test_unusable_masks_are_refused_with_the_cause(value, message):
    with pytest.raises(InputError, match=message):
        detection.measure_masks(np.pad([[[value]]], 2))
