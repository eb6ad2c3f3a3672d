import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage
from scipy.spatial import KDTree

from nucleonym import detection
from nucleonym.batch.evaluation import detection_f1
from nucleonym.detection.grid import resample
from nucleonym.detection.hough import hough_ellipsoids
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.settings import DetectionSettings
from nucleonym.simulation import simulate_worm


def assert_same_places(found, expected, within):
    distances, rows = KDTree(found).query(expected)
    assert len(found) == len(expected) == len(set(rows))
    assert distances.max() < within


def test_centres_radii_and_axes_are_recovered(phantom, detect):
    found, truth = detect(phantom.image), phantom.truth
    assert_same_places(found.centres, truth.centres, 1)
    found = found.take(KDTree(found.centres).query(truth.centres)[1])
    np.testing.assert_allclose(found.radii, truth.radii, rtol=0.2)
    assert np.median(np.abs(np.sum(found.axes[:, 0] * truth.axes[:, 0], axis=1))) > 0.95
    assert found.scores.min() > 0.9


def test_hough_runs_find_every_nucleus_and_overlap(phantom, evidence):
    seeds = evidence.on_grid(phantom.truth)[:, 0]
    near = KDTree(hough_ellipsoids(evidence)[:, 0]).query_ball_point(seeds, 2, return_length=True)
    assert near.min() >= 2


def test_size_comes_from_the_image_and_is_physical(phantom, evidence):
    assert evidence.radius == pytest.approx(6.1, rel=0.1)
    assert evidence.voxel_size.tolist() == [1, 1, 1]
    assert detection.prepare(phantom.image, 1e-7).radius == pytest.approx(evidence.radius * 1e-7)


def test_a_given_radius_is_used(phantom):
    settings = DetectionSettings(radius=5)
    assert detection.prepare(phantom.image, settings=settings).radius == pytest.approx(5)


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), 0), ((2, 0, 1), (1, 2)), ((1, 0, 2), ())])
def test_flips_and_transposes_change_nothing(phantom, detect, order, flips):
    expected = detect(phantom.image).centres[:, order]
    image = np.flip(phantom.image.transpose(order), flips)
    for axis in np.atleast_1d(flips).astype(int):
        expected[:, axis] = image.shape[axis] - 1 - expected[:, axis]
    assert_same_places(detect(image).centres, expected, 1e-3)


@pytest.mark.parametrize(
    "recode",
    [
        lambda image: image.astype(np.uint16) * 7 + 100,
        lambda image: (image / 255).astype(np.float32),
        lambda image: (image.astype(int) - 1000).astype(">i2"),
        lambda image: image * 1e-9,
    ],
)
def test_intensity_range_changes_nothing(phantom, detect, recode):
    assert_same_places(detect(recode(phantom.image)).centres, detect(phantom.image).centres, 0.1)


def with_specks(image):
    image = image.astype(np.uint16)
    image[3, 5, 60], image[55:58, 72:75, 8:11] = 65535, 30000
    return image


@pytest.mark.parametrize(
    "spoil",
    [
        with_specks,
        lambda image: image * np.linspace(1, 0.3, len(image))[:, None, None],
        lambda image: image + np.random.default_rng(0).normal(0, 25, image.shape),
        lambda image: image + np.linspace(0, 30, image.shape[2]),
        lambda image: np.pad(image + 400.0, [(0, 12), (0, 12), (0, 0)]),
    ],
    ids=["specks", "fading", "noise", "uneven background", "padding"],
)
def test_faults_of_the_microscope_have_no_effect(phantom, detect, spoil):
    assert_same_places(detect(spoil(phantom.image)).centres, phantom.truth.centres, 2)


@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize("calibrated", [True, False])
def test_every_third_slice(phantom, detect, axis, calibrated):
    size = np.where(np.arange(3) == axis, 3, 1)
    image = phantom.image[tuple(slice(None, None, step) for step in size)]
    found = detect(image, size if calibrated else None)
    np.testing.assert_allclose(found.voxel_size, size, rtol=0.25)
    assert_same_places(found.centres * size, phantom.truth.centres, 1.5)


def test_nuclei_of_under_three_voxels(phantom, detect):
    image = ndimage.uniform_filter(phantom.image, 2)[::2, ::2, ::2]
    assert_same_places(detect(image).centres * 2, phantom.truth.centres, 2)


def test_a_second_look_finds_the_nucleus_or_says_there_is_none(phantom, evidence):
    places = phantom.truth.centres + np.array([2, -2, 2])
    found = detection.look_near(evidence, [*places, [3, 3, 3]])
    assert np.abs(found.centres[:-1] - phantom.truth.centres).max() < 1
    assert found.scores[:-1].min() > 0.9
    assert found.scores[-1] < 0.1
    assert len(detection.look_near(evidence, np.empty((0, 3)))) == 0


def test_progress_rises_and_a_listener_can_cancel(evidence):
    steps = []
    detection.find_hypotheses(evidence, on_progress=steps.append)
    fractions = [step.fraction for step in steps]
    assert len(fractions) > 4
    assert fractions == sorted(fractions)

    def cancel(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        detection.find_hypotheses(evidence, on_progress=cancel)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.ones((40, 40)), "3D stack"),
        (np.ones((1, 40, 40)), "several slices"),
        (np.ones((3, 20, 20, 20)), "one time point"),
        (np.full((20, 20, 20), 7), "blank"),
        (np.full((20, 20, 20), np.nan), "blank"),
        (np.ones((9, 9, 9), complex), "real numbers"),
        (np.broadcast_to(np.uint8(0), (2000, 2000, 2000)), "crop or bin"),
        (np.random.default_rng(0).normal(size=(40, 50, 60)), "nuclear stain"),
        (np.random.default_rng(0).random((2, 2, 2)), "nuclear stain"),
    ],
)
def test_unusable_images_are_refused_with_the_cause(detect, image, message):
    with pytest.raises(InputError, match=message):
        detect(image)


def test_a_simulated_worm(detect):
    worm = simulate_worm(3, scale=0.4)
    assert detection_f1(detect(worm.image), worm.nuclei) > 0.97


def test_the_real_worm(real_data):
    truth = Nuclei.at(pd.read_csv(real_data / "l1-images/aha-1_truth.csv")[["z", "y", "x"]])
    evidence = detection.prepare(tifffile.imread(real_data / "l1-images/aha-1.tif"))
    hypotheses = detection.find_hypotheses(evidence)
    assert np.mean(KDTree(hypotheses.centres).query(truth.centres)[0] <= 7) >= 0.99
    assert detection_f1(hypotheses.take(detection.thin(hypotheses)), truth, 7) > 0.965


def test_the_large_germ_nucleus_is_one_mask(real_data):
    table = pd.read_csv(real_data / "l1-images/aha-1_truth.csv")
    z2 = table[table["name"].str.upper() == "Z2"].iloc[0]
    box = np.s_[..., z2["x"] - 250 : z2["x"] + 250]
    true = tifffile.imread(real_data / "l1-images/aha-1_masks.tif")[box] == z2["id"]
    evidence = detection.prepare(tifffile.imread(real_data / "l1-images/aha-1.tif")[box])
    hypotheses = detection.find_hypotheses(evidence)
    labels, _ = detection.segment(evidence, hypotheses.take(detection.thin(hypotheses)))
    shares = np.sort(np.bincount(labels[true])[1:]) / true.sum()
    assert shares[-1] > 0.7
    assert shares[-2] < 0.05


def test_resampling_does_not_depend_on_the_order_of_memory():
    mirrored = np.random.default_rng(0).random((6, 7, 40), np.float32)[..., ::-1]
    positions, blur = [np.arange(5.0), np.arange(6.0), np.arange(7.3, 30, 1.7)], np.full(3, 1.2)
    expected = resample(mirrored.copy(), positions, blur)
    assert resample(mirrored, positions, blur) == pytest.approx(expected, abs=1e-6)
