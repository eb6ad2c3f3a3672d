import dask.array as da
import numpy as np
import pytest
import tifffile
from napari.layers import Image, Labels, Points

from nucleonym.errors import InputError
from nucleonym.gui.layer_input.placement import add_on
from nucleonym.gui.layer_input.reading import LayerInput, nuclei_of, pins_of

CHANNELS = np.random.default_rng(0).integers(0, 255, (2, 5, 32, 33), np.uint8)
CORNERS = np.array([[0, 0, 0], [4, 31, 0], [1, 2, 32]])


def opened(viewer, tmp_path, voxels, **options):
    """The layer that napari's own reader makes of a TIFF."""
    path = tmp_path / ("worm.ome.tif" if options.get("ome") else "worm.tif")
    tifffile.imwrite(path, voxels, **options)
    (layer,) = viewer.open(path, plugin="napari")
    return layer


@pytest.mark.filterwarnings("ignore:Non-orthogonal slicing")
@pytest.mark.parametrize(
    "transform",
    [
        {"scale": (5, 1.5, 1.5), "translate": (7, -30, 2)},
        {"scale": (5, 1.5, 1.5), "rotate": 30},
        {"scale": (5, -1.5, 1.5), "rotate": (10, 20, 30), "translate": (1, 2, 3)},
        {"affine": np.diag([5, 1.5, 1.5, 1])},
    ],
)
def test_results_lie_on_the_image_and_sizes_are_physical(viewer_model, transform):
    image, result = viewer_model.add_image(CHANNELS[0], **transform), Points(CORNERS)
    add_on(viewer_model, image, result)
    np.testing.assert_allclose(LayerInput.of(image).voxel_size, (5, 1.5, 1.5))
    for _ in range(2):
        for corner in CORNERS:
            np.testing.assert_allclose(
                result.data_to_world(corner), image.data_to_world(corner), atol=1e-8
            )
        image.translate, image.scale = (3, 3, 3), (2, 1, 1)


def test_a_result_is_sliced_with_a_calibrated_image(viewer_model):
    image = viewer_model.add_image(CHANNELS[0], scale=(0.5, 0.1, 0.1), units=("um",) * 3)
    points = Points([[3, 9, 9]])
    add_on(viewer_model, image, points)
    viewer_model.dims.set_point(0, 1.5)
    assert points.get_value((1.5, 0.9, 0.9), world=True) == 0


def test_an_unscaled_layer_leaves_the_voxel_size_open():
    assert LayerInput.of(Image(CHANNELS[0])).voxel_size is None


def test_units_become_micrometres():
    source = LayerInput.of(Image(CHANNELS[0], scale=(0.5, 100, 100), units=("um", "nm", "nm")))
    np.testing.assert_allclose(source.voxel_size, (0.5, 0.1, 0.1))
    assert source.unit == "µm"


@pytest.mark.parametrize(
    "make",
    [
        lambda: Image(CHANNELS),
        lambda: Image(CHANNELS[None]),
        lambda: Image(np.moveaxis(CHANNELS, 0, -1)),
        lambda: Image(np.moveaxis(CHANNELS[[0, 1, 0]], 0, -1), rgb=True),
        lambda: Image(CHANNELS.swapaxes(0, 1), axis_labels=("z", "channel", "y", "x")),
        lambda: Image(da.from_array(CHANNELS)),
        lambda: Image([CHANNELS, CHANNELS[..., ::2, ::2]], multiscale=True),
    ],
)
def test_the_chosen_channel_comes_at_full_resolution(make):
    layer = make()
    np.testing.assert_array_equal(LayerInput.of(layer).volume(1), CHANNELS[1])
    assert layer.data.shape[: layer.ndim][-3:] == CHANNELS[1].shape


def test_a_hyperstack_from_naparis_reader_gets_its_axes_and_voxel_size(viewer_model, tmp_path):
    metadata = {"axes": "ZCYX", "spacing": 0.5, "unit": "um"}
    voxels = CHANNELS[[0, 1, 0, 0, 0, 0]].swapaxes(0, 1)  # more channels than slices
    layer = opened(
        viewer_model, tmp_path, voxels, imagej=True, resolution=(8, 8), metadata=metadata
    )
    for _ in range(2):
        source = LayerInput.of(layer)
        np.testing.assert_array_equal(source.volume(1), CHANNELS[1])
        np.testing.assert_allclose(source.voxel_size, (0.5, 0.125, 0.125))
    assert viewer_model.dims.nsteps == (6, 5, 32, 33)
    layer.scale = (1, 3, 1, 1)
    np.testing.assert_allclose(LayerInput.of(layer).voxel_size, (3, 1, 1))


def test_an_ome_tiff_names_its_nuclear_channel(viewer_model, tmp_path):
    metadata = {"axes": "TCZYX", "Channel": {"Name": ["GFP", "DAPI"]}}
    source = LayerInput.of(
        opened(viewer_model, tmp_path, CHANNELS[None], ome=True, metadata=metadata)
    )
    assert source.channel_names == ("GFP", "DAPI")
    np.testing.assert_array_equal(source.volume(), CHANNELS[1])


@pytest.mark.parametrize("slices", [3, 5])
def test_a_bare_tiff_has_slices_and_not_channels(viewer_model, tmp_path, slices):
    voxels = CHANNELS[0, :slices]
    layer = opened(viewer_model, tmp_path, voxels, photometric="minisblack", metadata=None)
    np.testing.assert_array_equal(LayerInput.of(layer).volume(), voxels)


def test_a_film_is_refused_until_its_frames_are_called_slices(viewer_model, tmp_path):
    layer = opened(viewer_model, tmp_path, CHANNELS[0], imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(InputError, match="time series"):
        LayerInput.of(layer)
    layer.axis_labels = ("z", "y", "x")
    assert LayerInput.of(layer).axes == "ZYX"


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (lambda: Image(CHANNELS[0, 0]), "2D"),
        (lambda: Image(CHANNELS[0, :1]), "2D"),
        (lambda: Image(CHANNELS, axis_labels=tuple("tzyx")), "time series"),
        (lambda: Points(ndim=3), "empty"),
        (lambda: Points([[1, 2]]), "2D"),
        (lambda: Points([[0, 1, 2, 3], [1, 1, 2, 3]]), "several times"),
    ],
)
def test_what_is_not_one_stack_is_refused(layer, message):
    with pytest.raises(InputError, match=message):
        LayerInput.of(layer())


def test_features_carry_ids_names_and_pins():
    features = {"ID": [4, 9, 2], "Name": ["ADAL ", None, "F"], "pinned": [True, False, False]}
    nuclei = nuclei_of(Points(np.c_[[1, 1, 1], CORNERS], features=features))
    np.testing.assert_array_equal(nuclei.centres, CORNERS)
    assert nuclei.ids.tolist() == [4, 9, 2]
    assert nuclei.names.tolist() == ["ADAL", "", "F"]
    assert nuclei.pinned.tolist() == [True, False, False]
    features = {"index": [4, 9], "name": ["ADAL", "F"], "pinned": [False, True]}
    assert pins_of(Labels(CHANNELS[0], features=features)) == {9: "F"}
