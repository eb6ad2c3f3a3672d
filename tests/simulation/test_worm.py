import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from nucleonym import Atlas, Nuclei
from nucleonym.atlas.cells import tissue
from nucleonym.simulation import simulate_worm


@pytest.fixture(scope="module")
def worm():
    return simulate_worm(seed=1, scale=0.4, reporter=True)


@pytest.fixture(scope="module")
def few():
    """Two neurons that press on each other, a gut nucleus and a muscle nucleus."""
    centres = [(0, 0, 0), (0, 0, 11), (0, 5, 60), (3, 0, 100)]
    return Nuclei.at(centres, names=["ADAL", "ADEL", "inD3", "DL5"])


def test_every_name_of_the_atlas_has_a_mask_around_its_centre(worm):
    assert tuple(worm.nuclei.names) == Atlas.builtin().names
    assert worm.image.shape == worm.labels.shape
    assert worm.image.dtype == np.uint8
    at_centres = worm.labels[tuple(worm.nuclei.centres.round().astype(int).T)]
    assert at_centres.tolist() == worm.nuclei.ids.tolist()


def test_nuclei_are_crowded_but_have_room(worm):
    centres = worm.nuclei.centres / 0.4
    nearest = KDTree(centres).query(centres, k=2)[0][:, 1]
    assert nearest.min() > 7.5
    assert 13 < np.median(nearest) < 16.5


def test_brightness_follows_the_tissue(worm):
    means = ndimage.mean(worm.image, worm.labels, worm.nuclei.ids)
    classes = np.array([tissue(name) for name in worm.nuclei.names])
    order = ["intestine", "hypodermis", "body muscle", "neuron"]
    assert (np.diff([np.median(means[classes == tissue]) for tissue in order]) > 5).all()


def test_the_reporter_shows_its_levels(worm):
    means = ndimage.mean(worm.reporter, worm.labels, worm.nuclei.ids)
    assert np.corrcoef(means, worm.levels)[0, 1] > 0.95


def test_given_nuclei_keep_their_order_and_pose_at_any_scale(few):
    worm = simulate_worm(nuclei=few, scale=0.5)
    assert worm.voxel_size == pytest.approx([0.24] * 3)
    assert np.diff(worm.nuclei.centres, axis=0) == pytest.approx(np.diff(few.centres, axis=0) / 2)


def test_gut_nuclei_are_hollow_and_touching_nuclei_do_not_add_up(few):
    worm = simulate_worm(nuclei=few)
    smooth = ndimage.gaussian_filter(worm.image.astype(float), 1.5)
    first, second, gut, _ = worm.nuclei.centres
    levels = ndimage.map_coordinates(smooth, np.c_[first, (first + second) / 2, second, gut])
    assert levels[1] < levels[[0, 2]].mean()
    assert levels[3] < 0.6 * smooth[worm.labels == 3].max()


def test_a_seed_gives_one_image(few):
    first, again, other = (simulate_worm(seed, nuclei=few).image for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
