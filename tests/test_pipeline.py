import numpy as np
import pytest
import tifffile
from pydantic import ValidationError
from scipy import ndimage

import nucleonym as nn
from nucleonym import detection
from nucleonym.review import Review
from nucleonym.simulation import simulate_worm


@pytest.fixture(scope="module")
def worm():
    return simulate_worm(scale=0.4)


def test_every_scene_is_named_and_knows_its_source(worm, tmp_path):
    path = tmp_path / "two.ome.tif"
    with tifffile.TiffWriter(path) as tiff:
        for masks in (worm.labels, worm.labels[::-1]):
            tiff.write(masks, metadata={"axes": "ZYX"})
    first, second = nn.annotate(path)
    assert [(r.source.path, r.source.scene) for r in (first, second)] == [(path, 0), (path, 1)]
    assert first.mirrored != second.mirrored
    assert first.source.fingerprint != second.source.fingerprint


@pytest.mark.parametrize("direction", [1, -1])
def test_mirrored_allows_for_the_direction_of_the_scan(worm, tmp_path, direction):
    path, stated = tmp_path / "masks.tif", {"spacing": direction, "unit": "um", "axes": "ZYX"}
    tifffile.imwrite(path, worm.labels[::direction], imagej=True, metadata=stated)
    [result] = nn.annotate(path, settings=nn.Settings(mirrored=False, voxel_size=(0.3,) * 3))
    assert result.mirrored == result.source.z_reversed == (direction < 0)
    assert np.mean(result.nuclei.names == worm.nuclei.names) > 0.95


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_masks_given_as_an_image_keep_their_ids(worm, dtype):
    result = nn.annotate_image(3 * worm.labels.astype(dtype), worm.voxel_size)
    assert np.array_equal(result.labels, 3 * worm.labels)
    assert np.mean(result.nuclei.names == worm.nuclei.names) > 0.95


def test_the_radius_reaches_detection(worm):
    specimen = nn.Specimen((worm.image,), voxel_size=worm.voxel_size)
    with pytest.raises(nn.InputError, match=r"radius of 0\.01"):
        nn.annotate(specimen, settings=nn.Settings(radius=0.01))


def test_a_result_says_which_method_gave_its_names(worm):
    review = Review(nn.annotate_points(worm.nuclei.centres, method="paper-hungarian"))
    assert review.annotation.settings.naming.method == "paper-hungarian"
    review.confirm(1)
    assert review.annotation.settings.naming.method == "auto"
    review.undo()
    assert review.annotation.settings.naming.method == "paper-hungarian"


def test_settings_round_trip_and_refuse_unknown_keys():
    settings = nn.Settings(channel=1, radius=0.9, naming={"method": "paper"})
    assert (settings.reading.channel, settings.detection.radius) == (1, 0.9)
    assert nn.Settings.model_validate_json(settings.model_dump_json()) == settings
    with pytest.raises(ValidationError):
        nn.Settings(chanel=1)


def test_masks_on_another_image_are_not_measured_in_silence(worm):
    def notes(*channels):
        specimen = nn.Specimen(channels, masks=worm.labels, voxel_size=worm.voxel_size)
        return " ".join(nn.annotate(specimen.with_channel(0))[0].notes)

    other = worm.image[::-1, ::-1]
    assert "another specimen's" in notes(other)
    assert "another specimen's" not in notes(other, worm.image)
    assert notes(worm.image) == ""


@pytest.mark.parametrize(
    ("step", "advice"),
    [(0.3, None), (300, "meant in nm, give it as 0.3 0.3 0.3."), (3e-7, "meant in m,")],
)
def test_a_voxel_size_in_the_wrong_unit_is_questioned(worm, step, advice):
    specimen = nn.Specimen(masks=worm.labels)
    [result] = nn.annotate(specimen, settings=nn.Settings(voxel_size=(step,) * 3))
    assert [advice in note for note in result.notes] == [True] * bool(advice)


@pytest.mark.parametrize("count", [2, 3])
def test_channels_on_alternate_pages_are_given_as_the_cause(worm, tmp_path, count):
    others = [worm.image * (worm.labels % 3 == n) for n in range(1, count)]
    pages = np.stack([worm.image, *others], axis=1).reshape(-1, *worm.image.shape[1:])
    tifffile.imwrite(tmp_path / "pages.tif", pages, metadata=None)
    try:
        [result] = nn.annotate(tmp_path / "pages.tif")
        said = " ".join(result.notes)
    except nn.InputError as error:
        said = str(error)
    assert f"{count} channels and {len(worm.image)} slices" in said


@pytest.mark.parametrize("slices", [12, 48, 400])
def test_a_stack_that_flickers_is_not_taken_for_two_channels(worm, slices):
    part = worm.image[:, :, :150].astype(float) + 100
    image = ndimage.zoom(part, (slices / len(part), 1, 1), order=1)
    image[::2] *= 1.1
    assert detection.interleaving_notes(nn.Specimen((image,))) == ()
