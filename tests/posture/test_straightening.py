import numpy as np
import pytest
import tifffile

import nucleonym as nn
from nucleonym import io
from nucleonym.masks import Masks
from nucleonym.posture import Posture, Straightening
from nucleonym.review import Review, export, exported_files
from nucleonym.simulation import simulate_field

SHAPE, VOXEL_SIZE = (12, 90, 100), np.array([2.0, 1, 1])


def ring(turn):
    """A straightening along an arc of radius 30."""
    angles = np.linspace(0, turn, 200)
    midline = np.column_stack(
        [np.full(200, 5.5), 45 + 30 * np.sin(angles), 50 + 30 * np.cos(angles)]
    )
    return Straightening.of(Posture.along(midline, VOXEL_SIZE, radii=5))


@pytest.mark.parametrize("dtype", ["u2", ">i4", "f4", "f8"])
def test_each_voxel_has_the_value_at_its_place_in_the_input(dtype):
    straightening, slope = ring(4), np.array([30, 7, 11])
    image = (np.moveaxis(np.indices(SHAPE), 0, -1) @ slope).astype(dtype)
    straight = straightening.image(image)
    voxels = np.argwhere(np.ones(straightening.shape))
    places = straightening.to_input(voxels)
    assert straight.dtype == image.dtype
    assert straight.ravel() == pytest.approx(places @ slope, abs=0.51)
    assert straightening.from_input(places) == pytest.approx(voxels, abs=0.01)


def test_what_lies_beyond_the_stack_is_black():
    straightening = ring(4)
    straight = straightening.image(np.ones((12, 90, 50), np.uint8))
    x = straightening.to_input(np.argwhere(np.ones(straightening.shape)))[:, 2]
    assert np.array_equal(straight.ravel(), x < 49.5)


def test_a_mask_is_shown_once_where_the_body_touches_itself():
    straightening, labels = ring(2 * np.pi - 0.05), np.zeros(SHAPE, np.uint32)
    labels[5:7, 45:49, 78:82] = 70_000
    x = np.nonzero(straightening.labels(Masks.from_array(labels)) == 70_000)[2]
    assert len(x) == pytest.approx(4 * 4 * 4, rel=0.3)
    assert x.max() < 10


@pytest.fixture(scope="module")
def review():
    field = simulate_field(1, eggs=0, debris=0, scale=0.3)
    channels = (field.image, 255 - field.image)
    source = nn.Source(channel=0, unit="µm")
    specimen = nn.Specimen(channels, ("DAPI", "GFP"), field.labels, None, field.voxel_size, source)
    return Review(nn.annotate(specimen)[0], specimen)


def test_the_export_is_calibrated_with_the_head_left_and_dorsal_up(review, tmp_path):
    path = tmp_path / "worm.straight.tif"
    export(review, path)
    assert sorted(tmp_path.iterdir()) == sorted(exported_files(review, path))
    stack, masks = io.read_specimen(path), io.read_masks(tmp_path / "worm.straight.labels.tif")
    nuclei = nn.read_nuclei(tmp_path / "worm.straight.csv")
    assert (stack.source.unit, stack.voxel_size) == ("µm", pytest.approx([0.4] * 3))
    with tifffile.TiffFile(path) as tiff:
        assert tiff.imagej_metadata["Labels"][:3] == ["DAPI", "GFP", "DAPI"]
    assert masks.shape[2] > 12 * masks.shape[1]
    assert np.mean(masks[tuple(nuclei.centres.round().astype(int).T)] == nuclei.ids) > 0.98
    assert stack.channels[0][masks > 0].mean() > 4 * stack.channels[0][masks == 0].mean()
    at = dict(zip(nuclei.names, nuclei.centres, strict=True))
    assert at["BAGL"][2] < at["PHAL"][2]
    assert at["CEPDL"][1] + at["CEPDR"][1] < at["CEPVL"][1] + at["CEPVR"][1]


def test_vano_gets_a_bent_worm_straightened(review, tmp_path):
    export(review, tmp_path / "worm.ano")
    specimen = io.read_specimen(tmp_path / "worm.ano")
    assert specimen.masks.shape == Straightening.of(review.annotation.posture).shape
    [again] = nn.annotate(specimen)
    assert again.mirrored == review.annotation.mirrored
    assert np.mean(again.nuclei.names == review.annotation.nuclei.names) > 0.95
