import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

import nucleonym as nn
from nucleonym.batch.evaluation import detection_f1, naming_accuracy
from nucleonym.simulation import simulate_worm


@pytest.fixture(scope="module")
def sample():
    return simulate_worm(3, scale=0.4)


def test_an_image_gives_named_masks(sample):
    result = nn.annotate_image(sample.image, sample.voxel_size)
    assert naming_accuracy(result.nuclei, sample.nuclei) > 0.88
    assert result.labels.shape == sample.image.shape
    assert set(np.unique(result.labels)) == {0, *result.nuclei.ids}
    at_centres = result.labels[tuple(result.nuclei.centres.round().astype(int).T)]
    assert np.mean(at_centres == result.nuclei.ids) > 0.98


def test_cells_that_blur_merges_are_not_silently_missing(sample):
    assert nn.annotate_image(sample.image, sample.voxel_size).notes == ()
    blurred = ndimage.gaussian_filter(sample.image, (2.6, 0, 0))
    result = nn.annotate_image(blurred, sample.voxel_size)
    assert len(result.missing) > 40
    assert f"No nucleus was found for {len(result.missing)} cells" in result.notes[-1]


def test_masks_keep_their_ids_and_their_pins(sample):
    masks = sample.labels.astype(np.uint32) * 7
    result = nn.annotate_labels(masks, pins={14: "ADAR"})
    np.testing.assert_array_equal(result.labels, masks)
    assert result.table.set_index("id").loc[14, ["name", "pinned"]].tolist() == ["ADAR", True]
    assert naming_accuracy(result.nuclei, sample.nuclei) > 0.92
    with pytest.raises(nn.InputError, match="id 15"):
        nn.annotate_labels(masks, pins={15: "ADAR"})


def test_a_refusal_says_what_was_odd_about_the_input():
    masks = np.zeros((40, 80, 80), bool)
    masks[tuple(np.random.default_rng(0).integers(4, (36, 76, 76), (60, 3)).T)] = True
    with pytest.raises(nn.PoorFitError, match="masks have only one value"):
        nn.annotate_labels(ndimage.binary_dilation(masks, iterations=2))


def test_half_an_image_is_named_and_the_rest_is_out_of_view(sample):
    cut = sample.image.shape[2] // 2
    result = nn.annotate_image(sample.image[..., :cut])
    along = sample.nuclei.centres[:, 2]
    assert naming_accuracy(result.nuclei, sample.nuclei.take(along < cut)) > 0.85
    assert set(sample.nuclei.names[along > cut + 15]) <= set(result.out_of_view)
    assert not set(sample.nuclei.names[along < cut - 15]) & set(result.out_of_view)


@pytest.mark.parametrize(("method", "least"), [("auto", 0.958), ("paper", 0.83)])
def test_a_real_worm_is_named_from_its_image(real_data, method, least):
    folder = real_data / "l1-images"
    table = pd.read_csv(folder / "aha-1_truth.csv")
    truth = nn.Nuclei.at(table[["z", "y", "x"]], names=table["name"])
    result = nn.annotate_image(tifffile.imread(folder / "aha-1.tif"), method=method)
    assert naming_accuracy(result.nuclei, truth, within=7) >= least
    assert detection_f1(result.nuclei, truth, within=7) >= 0.95


def test_only_the_borders_of_a_stack_put_names_out_of_view(sample):
    nuclei = sample.nuclei
    cut = int(np.quantile(nuclei.centres[:, 0], 0.88))
    top = set(nuclei.names[nuclei.centres[:, 0] > cut + 3])
    left = np.isin(sample.labels, nuclei.ids[nuclei.centres[:, 0] < cut])
    mutant, short = (
        nn.annotate_labels(stack) for stack in (sample.labels * left, sample.labels[:cut])
    )
    assert len(top & set(mutant.missing)) > 0.7 * len(top)
    assert len(short.missing) <= 5
    assert len(top & set(short.out_of_view)) > 0.7 * len(top)


@pytest.mark.parametrize(("smudge", "least_missing"), [(4, 12), (17, 9)])
def test_lost_cells_are_missing_and_not_invented(sample, smudge, least_missing):
    rng = np.random.default_rng(0)
    lost = sample.nuclei.take(rng.choice(len(sample.nuclei), 12, replace=False))
    own = np.isin(sample.labels, lost.ids)
    gap = own | (ndimage.binary_dilation(own, iterations=2) & (sample.labels == 0))
    image = sample.image.copy()
    image[gap] = rng.poisson(smudge, gap.sum())
    result = nn.annotate_image(image, sample.voxel_size)
    # A neighbour may take a lost cell's name, and its own is then the missing one.
    assert len(result.missing) >= least_missing
    assert len(set(lost.names) & set(result.missing)) >= 8
    invented = own[tuple(result.nuclei.centres.round().astype(int).T)]
    assert (result.confidence[invented] <= 0.5).all()
