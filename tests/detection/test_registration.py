"""Slices out of register: finding the shifts, and results that stay in the file's coordinates."""

import numpy as np
import pytest
from scipy import ndimage

import nucleonym as nn
from nucleonym import detection, measurement, review
from nucleonym.batch.evaluation import naming_accuracy
from nucleonym.batch.gallery.storage import read_crop, write_crops
from nucleonym.masks import Masks
from nucleonym.review.straightened import straightened
from nucleonym.simulation import simulate_worm
from nucleonym.slice_shifts import SliceShifts, image_in_register

MARGIN = 24


def moved(image, offsets):
    margins, background = [(0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)], np.median(image[:, 0])
    padded = np.pad(image, margins, constant_values=background)
    return np.stack([np.roll(*pair, (0, 1)) for pair in zip(padded, offsets, strict=True)])


def movement(kind, count):
    rng, slices = np.random.default_rng(0), np.arange(count) - count // 2
    return {
        "none": np.zeros((count, 2), int),
        "jitter": rng.integers(-3, 4, (count, 2)),
        "wander": rng.integers(-2, 3, (count, 2)).cumsum(axis=0),
        "jump": np.outer(slices > -5, [4, -7]),
        "drift": np.outer(slices, [1, 0]),
    }[kind]


@pytest.mark.parametrize("kind", ["jitter", "wander", "jump", "drift"])
@pytest.mark.parametrize("look", [np.asarray, lambda image: 1e-6 * (300.0 - image)])
def test_the_steps_between_slices_are_found(phantom, kind, look):
    offsets = movement(kind, len(phantom.image))
    shifts = detection.find_slice_shifts(look(moved(phantom.image, offsets)))
    errors = np.diff(shifts.offsets - offsets, axis=0)[15:45]
    assert np.abs(errors).max() <= 1
    assert np.abs(errors.mean(axis=0)).max() < 0.25  # A slope so slight may be the body's own.


@pytest.mark.parametrize(
    "change",
    [
        np.asarray,
        lambda image: image[::5],
        lambda image: ndimage.rotate(image, 35, (0, 2), order=1, cval=3),
        lambda image: np.where(np.arange(image.shape[2]) < 30, np.nan, image),
        lambda image: np.random.default_rng(0).poisson(5, image.shape),
        np.zeros_like,
        lambda image: np.full(image.shape, np.nan),
    ],
    ids=["clean", "coarse", "tilted", "part imaged", "noise", "blank", "not imaged"],
)
def test_slices_in_register_are_left_alone(phantom, change):
    assert detection.find_slice_shifts(change(phantom.image)) is None


def test_a_still_animal_is_not_shaken_for_the_sake_of_one_that_moves(phantom):
    count = len(phantom.image)
    animals = [moved(phantom.image, movement(kind, count)) for kind in ("jitter", "none", "jitter")]
    assert detection.find_slice_shifts(np.concatenate(animals, axis=1)) is None


def test_masks_and_points_move_with_their_voxels_and_back(phantom):
    offsets = movement("jitter", len(phantom.labels))
    shifts = SliceShifts(tuple(map(tuple, offsets.tolist())), depth=6)
    still, stored = moved(phantom.labels, 0 * offsets), moved(phantom.labels, offsets)
    assert np.array_equal(image_in_register(stored, shifts), still)
    assert shifts.masks_in_file(Masks.from_array(still)) == Masks.from_array(stored)
    assert shifts.masks_in_register(Masks.from_array(stored)) == Masks.from_array(still)
    before, after = (detection.measure_masks(each)[1].centres for each in (still, stored))
    assert shifts.points_in_file(before) == pytest.approx(after, abs=0.5)
    assert shifts.points_in_register(shifts.points_in_file(before)) == pytest.approx(before)


@pytest.fixture(scope="module")
def living():
    """A wandering worm with a reporter, its result, its true masks, and its result when still."""
    worm = simulate_worm(scale=0.5, reporter=True)
    offsets = movement("wander", len(worm.image))
    specimen, still = (
        nn.Specimen((moved(worm.image, by), moved(worm.reporter, by)), ("DAPI", "GFP"))
        for by in (offsets, 0 * offsets)
    )
    truth = detection.measure_masks(moved(worm.labels, offsets))[1].replace(names=worm.nuclei.names)
    specimen = detection.interpret(specimen)
    return specimen, nn.annotate(specimen)[0], truth, nn.annotate(still)[0]


def levels(result, channel):
    own = measurement.intensities_of(result.nuclei)[channel].level
    return dict(zip(result.nuclei.names, own, strict=True))


def test_a_living_worm_is_named_and_measured_in_the_files_coordinates(living):
    specimen, result, truth, still = living
    assert naming_accuracy(result.nuclei, truth) > 0.93
    assert "out of register" in result.notes[0]
    assert still.slice_shifts is None
    stain = measurement.intensities_of(result.nuclei)["DAPI"].mean
    assert ndimage.mean(specimen.image, result.labels, result.nuclei.ids) == pytest.approx(
        stain, rel=0.02
    )
    ours, theirs = levels(result, "GFP"), levels(still, "GFP")
    errors = [ours[name] - theirs[name] for name in ours.keys() & theirs.keys()]
    assert np.quantile(np.abs(errors), 0.95) < 0.05 * max(theirs.values())


def test_its_review_goes_on_in_register_after_it_is_saved(living, tmp_path):
    specimen, result, truth, _ = living
    review.save_project(review.Review(result, specimen), tmp_path / "worm.nucleonym")
    opened = review.load_project(tmp_path / "worm.nucleonym")
    assert review.attach_if_own(opened, specimen)
    assert levels(opened.annotation, "GFP") == pytest.approx(levels(result, "GFP"))
    id, name, centre = (getattr(result.nuclei, key)[200] for key in ("ids", "names", "centres"))
    opened.delete(id)
    added = opened.add(centre)
    assert opened.now.names[added] == name
    old, new = result.masks.voxels(id), opened.now.masks.voxels(added)
    assert len(np.intersect1d(old, new)) > 0.6 * len(np.union1d(old, new))
    assert opened.annotation.slice_shifts == result.slice_shifts
    assert np.array_equal(opened.now.nuclei.centres[:200], result.nuclei.centres[:200])
    assert naming_accuracy(opened.now.nuclei, truth) > 0.93


def test_its_straightened_stack_and_its_crops_show_whole_nuclei(living, tmp_path):
    specimen, result, _, _ = living
    nuclei, (stain, _), labels = straightened(review.Review(result, specimen))
    assert np.mean(labels[*np.rint(nuclei.centres).astype(int).T] == nuclei.ids) > 0.95
    assert stain[labels > 0].mean() == pytest.approx(specimen.image[result.labels > 0].mean(), 0.1)
    assert write_crops(result, specimen, tmp_path / "none", tmp_path / "crops")
    crops = [read_crop(tmp_path / "crops", int(id)).stain for id in result.nuclei.ids[::20]]
    middles = [crop[len(crop) // 2, len(crop) // 2] for crop in crops]
    means = measurement.intensities_of(result.nuclei)["DAPI"].mean[::20]
    assert np.median(middles / means) > 0.9
