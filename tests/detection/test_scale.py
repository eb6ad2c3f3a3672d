"""The size of nuclei is found where the sharpest or the brightest thing in an image is not one."""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks import microscopes
from nucleonym import detection
from nucleonym.batch.evaluation import detection_f1
from nucleonym.nuclei import Nuclei

rng = np.random.default_rng


def balls(counts, spacing, radius):
    """Return the masks and the centres of balls near the points of a lattice."""
    centres = (np.indices(counts).reshape(3, -1).T + 1.0) * spacing
    centres += rng(0).uniform(-0.1, 0.1, centres.shape) * spacing
    marks = np.zeros((np.array(counts) + 1) * spacing, int)
    marks[tuple(centres.round().astype(int).T)] = np.arange(len(centres)) + 1
    distances, nearest = ndimage.distance_transform_edt(marks == 0, return_indices=True)
    return marks[tuple(nearest)] * (distances <= radius), Nuclei.at(centres)


def test_clumps_of_chromatin_are_not_taken_for_nuclei(detect):
    labels, truth = balls((2, 2, 3), 32, 12)
    grain = ndimage.gaussian_filter(rng(1).normal(size=labels.shape), 1.3)
    stain = 60 * (labels > 0) * np.exp(0.7 * grain / grain.std())
    found = detect(rng(2).poisson(ndimage.gaussian_filter(stain, 0.7) + 3))
    assert detection_f1(found, truth, 4) == 1
    np.testing.assert_allclose(np.median(found.radii), 12, rtol=0.15)


def test_glowing_cells_are_not_taken_for_their_nuclei(detect):
    labels, truth = balls((1, 3, 4), 34, 6)
    stain = 1.0 * (labels > 0) + 0.25 * (balls((1, 3, 4), 34, 17)[0] > 0)
    light = sum(
        share * ndimage.gaussian_filter(stain, blur)
        for share, blur in [(1, (2, 1, 1)), (2, (7, 4, 4)), (4, (20, 12, 12))]
    )
    found = detect(rng(0).poisson(400 * light + 20), 1)
    assert detection_f1(found, truth, 4) == 1
    assert np.median(found.radii) < 9


def test_nuclei_that_leave_little_background_are_found(detect):
    labels, truth = balls((3, 4, 4), 20, 12.2)
    seams = ndimage.maximum_filter(labels, 3) != ndimage.minimum_filter(labels, 3)
    stain = ndimage.gaussian_filter(60.0 * ~seams * (labels > 0), 1)[10:-10, 10:-10, 10:-10]
    found = detect(rng(0).poisson(stain + 3), 1)
    assert detection_f1(found, truth.replace(centres=truth.centres - 10), 5) > 0.95


@pytest.fixture(scope="module")
def thick_slices():
    """Small neurons of uneven brightness in every fourth slice, with the background set to zero."""
    labels, truth = balls((2, 4, 8), 13, 2.4)
    stain = np.r_[0, rng(1).permutation(np.geomspace(60, 600, len(truth)))][labels]
    image = ndimage.gaussian_filter(stain, (3.5, 1, 1))[::4]
    size = (4, 1, 1)
    return (image - 3).clip(0).round(), Nuclei.at(truth.centres / size, voxel_size=size)


def test_dim_neurons_are_found_among_bright_ones_in_thick_slices(thick_slices, detect):
    image, truth = thick_slices
    assert detection_f1(detect(image, truth.voxel_size), truth, 4) > 0.95


def test_thick_slices_cast_no_doubt_on_a_true_voxel_size(thick_slices):
    image, truth = thick_slices
    assert detection.prepare(image, truth.voxel_size).notes == ()


@pytest.mark.parametrize("every", [2, 3, 5])
def test_many_very_bright_nuclei_hide_none_of_the_rest(phantom, detect, every):
    bright = (phantom.labels > 0) & (phantom.labels % every == 0)
    found = detect(phantom.image * (1 + 14 * ndimage.gaussian_filter(1.0 * bright, 0.7)))
    assert detection_f1(found, phantom.truth, 3) == 1


def test_an_image_that_no_size_explains_gets_a_note():
    field = ndimage.gaussian_filter(rng(0).normal(size=(40, 90, 90)), 2)
    notes = detection.prepare(np.exp(0.4 * field / field.std()), 1).notes
    assert any("Few nuclei are clear" in note for note in notes)


def test_a_real_textured_embryo_has_its_nuclei_counted(real_data):
    [case] = microscopes.light_sheet_cases([2])
    assert abs(len(microscopes.detect(case)[0]) - 350) <= 10


def test_real_chromatin_is_found_in_widefield_haze(real_data):
    case = microscopes.widefield_case()
    found, _ = microscopes.detect(case)
    assert detection_f1(found, case.truth, microscopes.WITHIN_WIDEFIELD) >= 0.85
