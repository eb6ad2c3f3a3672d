"""One odd object, margin or setting must not spoil the rest of an image."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from nucleonym import detection
from nucleonym.errors import InputError

rng = np.random.default_rng


def found_share(found, truth):
    return np.mean(KDTree(found.centres).query(truth.centres)[0] < 2)


def with_bead(phantom, radius, level):
    image = np.pad(phantom.image, [(0, 0), (0, 0), (0, 2 * radius + 8)], "constant").astype(float)
    image[..., -2 * radius - 8 :] = rng(0).poisson(3, (*image.shape[:2], 2 * radius + 8))
    offsets = np.indices(image.shape).T - [30, 40, image.shape[2] - radius - 4]
    ball = radius > np.linalg.norm(offsets, axis=-1).T
    return image + level * ndimage.gaussian_filter(1.0 * ball, 1)


def with_margin(image, value):
    return np.pad(image.astype(np.float32), [(0, 9), (0, 25), (0, 0)], constant_values=value)


SPOILERS = {
    "a bead": lambda p: with_bead(p, 12, 2000),
    "a large bead": lambda p: with_bead(p, 21, 4000),
    "a large, less bright bead": lambda p: with_bead(p, 21, 600),
    "two bright nuclei": lambda p: p.image * np.where(np.isin(p.labels, [4, 17]), 10, 1),
    "NaN margins": lambda p: with_margin(p.image, np.nan),
    "infinite margins": lambda p: with_margin(p.image, -np.inf),
    "white margins": lambda p: with_margin(p.image, 255),
    "dark nuclei": lambda p: 255 - p.image,
    "dark nuclei and black margins": lambda p: with_margin(255 - p.image, 0),
    "flicker": lambda p: (p.image + 100.0) * rng(0).normal(1, 0.05, (len(p.image), 1, 1)),
}


@pytest.mark.parametrize("kind", SPOILERS)
def test_every_nucleus_is_still_found(phantom, detect, kind):
    found = detect(SPOILERS[kind](phantom))
    within = (found.centres < phantom.image.shape).all(axis=1)
    assert found_share(found, phantom.truth) == 1
    assert within.sum() == len(phantom.truth)
    assert found.voxel_size.tolist() == [1, 1, 1]


def test_inversion_is_said(phantom, evidence):
    assert "inverted" in detection.prepare(255 - phantom.image).notes[0]
    assert evidence.notes == ()


def test_a_smudge_is_no_nucleus_though_a_dim_nucleus_is(phantom, detect):
    stain = np.r_[0, 6, 30, [110] * 28][phantom.labels]
    image = rng(0).poisson(ndimage.gaussian_filter(1.0 * stain, 1.2) + 3)
    evidence = detection.prepare(image)
    hypotheses = detection.find_hypotheses(evidence)
    distances = KDTree(hypotheses.centres).query(phantom.truth.centres[:2])[0]
    assert distances[0] > 6
    assert distances[1] < 2
    assert detection.look_near(evidence, phantom.truth.centres[:1], hypotheses).scores[0] == 0


def test_an_estimated_voxel_size_is_said(phantom):
    evidence = detection.prepare(phantom.image[::2])
    np.testing.assert_allclose(evidence.voxel_size, [2, 1, 1], rtol=0.15)
    assert "unknown" in evidence.notes[0]


def test_a_doubtful_voxel_size_is_kept_and_questioned_and_costs_no_nucleus(phantom, detect):
    evidence = detection.prepare(phantom.image[::2], 0.2)
    assert evidence.voxel_size.tolist() == [0.2] * 3
    assert "Check the voxel size" in evidence.notes[0]
    found = detect(phantom.image[::2], 0.2)
    assert found_share(found.replace(centres=found.centres * [2, 1, 1]), phantom.truth) == 1


@pytest.mark.parametrize(
    ("step", "size", "shape"), [(1, (1, 0.2, 0.2), "longer"), (4, 1, "flatter")]
)
def test_an_impossible_voxel_size_is_named_as_the_cause(phantom, step, size, shape):
    evidence = detection.prepare(phantom.image[::step], size)
    with pytest.raises(InputError, match=f"voxel size .* {shape} along z"):
        detection.check_voxel_size(evidence.apparent_radii, evidence.voxel_size)


def jittered(image, reach):
    shifts = rng(0).integers(-reach, reach + 1, (len(image), 2))
    return np.stack([np.roll(*pair, (0, 1)) for pair in zip(image, shifts, strict=True)])


@pytest.mark.parametrize("reach", [1, 3, 5])
def test_slices_out_of_register_are_not_blamed_on_the_voxel_size(phantom, reach):
    evidence = detection.prepare(jittered(phantom.image, reach), 1)
    detection.check_voxel_size(evidence.apparent_radii, evidence.voxel_size)
    assert all("out of register" in note for note in evidence.notes)


def test_slices_out_of_register_do_not_hide_a_wrong_voxel_size(phantom):
    evidence = detection.prepare(jittered(phantom.image[::3], 3), 1)
    assert "out of register" in evidence.notes[0]
    assert "Check the voxel size" in evidence.notes[1]


@pytest.mark.parametrize("blur", [7, 10])
def test_heavy_blur_is_not_refused_and_no_voxel_size_is_suggested(phantom, blur):
    padded = np.pad(1.0 * phantom.image, [(15, 15), (0, 0), (0, 0)], constant_values=3)
    evidence = detection.prepare(rng(0).poisson(ndimage.gaussian_filter1d(padded, blur, 0)), 1)
    detection.check_voxel_size(evidence.apparent_radii, evidence.voxel_size)
    [note] = evidence.notes
    assert "Blur can do that, and so can a wrong voxel size" in note
    assert "×" not in note


def test_a_wrong_voxel_size_of_a_slightly_blurred_image_is_still_questioned(phantom):
    image = ndimage.gaussian_filter1d(1.0 * phantom.image, 2, 0)
    [note] = detection.prepare(image, (3, 1, 1)).notes
    assert "voxel size" in note
