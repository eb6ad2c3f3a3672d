import numpy as np
import pytest
from skimage.measure import label

import nucleonym as nn
from nucleonym import detection
from nucleonym.batch.evaluation import naming_accuracy
from nucleonym.simulation import simulate_worm
from nucleonym.specimen import Specimen


def with_specks(labels, count):
    labels = labels.astype(np.uint32)
    places = np.random.default_rng(0).choice(np.flatnonzero(labels == 0), count, replace=False)
    labels.flat[places] = 1000 + np.arange(count)
    return labels


def assert_the_true_nuclei(found, phantom):
    centres = found.nuclei.centres[~found.specks]
    distances = np.linalg.norm(centres[:, None] - phantom.truth.centres, axis=2)
    assert len(centres) == len(phantom.truth)
    assert distances.min(axis=0).max() < 0.5


def test_clean_masks_are_left_alone(phantom):
    found = detection.nuclei_in_masks(phantom.labels)
    assert found.labels is phantom.labels
    assert (found.notes, found.specks.any()) == ((), False)


@pytest.mark.parametrize("count", [10, 5000])
def test_specks_are_told_from_nuclei_however_many(phantom, count):
    found = detection.nuclei_in_masks(with_specks(phantom.labels, count))
    assert found.specks.tolist() == [False] * 30 + [True] * count


def test_specks_stay_unnamed_and_change_no_name():
    worm = simulate_worm(3, scale=0.4)
    clean, result = (nn.annotate_labels(m) for m in (worm.labels, with_specks(worm.labels, 1000)))
    assert result.nuclei.names.tolist() == [*clean.nuclei.names, *[""] * 1000]
    assert naming_accuracy(result.nuclei, worm.nuclei) > 0.92


def test_one_id_on_distant_nuclei_is_told_apart_and_never_wraps(phantom):
    labels = np.where(np.isin(phantom.labels, [1, 30]), 255, phantom.labels).astype(np.uint8)
    found = detection.nuclei_in_masks(labels)
    assert_the_true_nuclei(found, phantom)
    assert found.nuclei.ids.tolist() == [*range(2, 30), 255, 256]
    assert "255" in found.notes[0]
    assert labels.max() == 255


def test_a_nucleus_with_a_missing_slice_stays_one(phantom):
    labels = phantom.labels.copy()
    labels[20] = 0
    assert len(detection.nuclei_in_masks(labels).nuclei) == 30


@pytest.mark.parametrize(
    "recode",
    [
        lambda labels: np.uint8(255) * (labels > 0),
        lambda labels: np.uint8(255) * (labels == 0),
        lambda labels: labels + 1,
        lambda labels: np.where(labels, labels.astype(int), -1),
        lambda labels: np.where(labels, labels, np.nan),
    ],
    ids=["binary", "inverted binary", "ground 1", "ground -1", "ground NaN"],
)
def test_masks_as_other_tools_save_them_are_taken_as_masks(phantom, recode):
    specimen = detection.interpret(Specimen((recode(phantom.labels),)))
    assert_the_true_nuclei(detection.nuclei_in_masks(specimen.masks), phantom)


def test_binary_masks_that_touch_are_refused_with_the_way_on(phantom):
    binary = phantom.labels > 0
    binary[18:22, 18:62, 20] = binary[18:22, 38:42, 20:100] = True
    with pytest.raises(nn.InputError, match=r"binary.*Name the image itself"):
        detection.nuclei_in_masks(binary)


def test_masks_numbered_in_each_slice_are_refused_with_the_way_on(phantom):
    rng = np.random.default_rng(0)
    labels = np.stack([np.r_[0, rng.permutation(30) + 1][label(plane)] for plane in phantom.labels])
    with pytest.raises(nn.InputError, match=r"each slice along z.*tubes"):
        detection.nuclei_in_masks(labels)


def test_the_voxel_size_of_masks_is_estimated_or_checked(phantom):
    found = detection.nuclei_in_masks(phantom.labels[::3])
    np.testing.assert_allclose(found.nuclei.voxel_size, [3, 1, 1], rtol=0.1)
    with pytest.raises(nn.InputError, match="longer along z"):
        detection.nuclei_in_masks(phantom.labels, (1, 0.2, 0.2))


@pytest.mark.parametrize("end", [1, -1])
def test_caps_that_were_split_off_are_no_nuclei(phantom, end):
    labels = phantom.labels[::2].copy()
    for id in range(1, 11):
        cap = np.unique(np.nonzero(labels == id)[0])[::end][:2]
        labels[cap] = np.where(labels[cap] == id, 100 + id, labels[cap])
    found = detection.nuclei_in_masks(labels, (2, 1, 1))
    assert found.nuclei.ids[found.specks].tolist() == list(range(101, 111))
    assert "top or the bottom of another" in found.notes[-1]


def test_a_small_nucleus_that_lies_on_another_is_no_cap(phantom):
    labels, (z, y, x) = phantom.labels.copy(), np.indices(phantom.labels.shape)
    top = np.argwhere(labels == 1)[0]
    labels[np.linalg.norm([z - top[0] + 2, y - top[1], x - top[2]], axis=0) < 3.3] = 99
    assert not detection.nuclei_in_masks(labels).specks.any()
