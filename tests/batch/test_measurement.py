import numpy as np
import pytest

from nucleonym import InputError, Nuclei
from nucleonym.batch import measure_nuclei


@pytest.fixture
def two_cubes():
    labels = np.zeros((12, 12, 60), np.int64)
    labels[4:8, 4:8, 4:8], labels[4:6, 4:6, 50:52] = 7, 2**33
    return Nuclei.at([[5.5, 5.5, 5.5], [4.5, 4.5, 50.5]], ids=[7, 2**33]), labels


def test_each_nucleus_is_measured_against_its_own_background(two_cubes):
    nuclei, labels = two_cubes
    image = np.full(labels.shape, 10, np.uint8)
    image[..., 30:] = 40
    image[labels > 0] = 250
    table = measure_nuclei(nuclei, labels, [image], ["GFP"])
    assert table.loc[:, :"on"].to_dict("list") == {
        "id": [7, 2**33],
        "voxels": [64, 8],
        "channel": ["GFP", "GFP"],
        "mean": [250, 250],
        "total": [16000, 2000],
        "background": [10, 40],
        "spill": [0, 0],
        "on": [1, 1],
        "corrected_mean": [240, 210],
        "corrected_total": [240 * 64, 210 * 8],
    }


def test_a_nucleus_without_a_mask_has_no_values(two_cubes):
    _, labels = two_cubes
    table = measure_nuclei(Nuclei.at([[5, 5, 30]], ids=[3]), labels, [np.ones(labels.shape)])
    assert table.drop(columns=["id", "channel"]).isna().all(axis=None)


def test_channels_of_the_same_name_stay_apart(two_cubes):
    nuclei, labels = two_cubes
    table = measure_nuclei(nuclei, labels, np.ones((3, *labels.shape)), ["GFP", "GFP", ""])
    assert list(table["channel"].unique()) == ["GFP 0", "GFP 1", "channel 2"]


def test_an_image_of_another_shape_is_refused(two_cubes):
    with pytest.raises(InputError, match="shape"):
        measure_nuclei(*two_cubes, [np.ones((3, 4, 5))])


def test_known_levels_are_recovered_through_a_sloping_background(imaged_worm):
    worm = imaged_worm
    image = worm.reporter + np.linspace(0, 150, worm.reporter.shape[2])
    table = measure_nuclei(worm.nuclei, worm.labels, [image])
    assert np.corrcoef(table["corrected_mean"], worm.levels)[0, 1] > 0.98
    assert np.corrcoef(table["mean"], worm.levels)[0, 1] < 0.95
