import dask.array as da
import numpy as np
import pytest
import tifffile
from napari.layers import Image, Labels, Layer, Points
from napari.layers.utils.stack_utils import stack_to_images

from nucleonym import io, pipeline
from nucleonym.errors import InputError
from nucleonym.gui.layer_input.placement import add_on
from nucleonym.gui.layer_input.tables import nuclei_of, table_of
from nucleonym.gui.readers import read
from nucleonym.nuclei import Nuclei
from nucleonym.settings import ReadingSettings

CHANNELS = np.random.default_rng(0).integers(0, 255, (2, 5, 32, 33), np.uint8)
CORNERS = np.array([[0, 0, 0], [4, 31, 0], [1, 2, 32]])


def hyperstack(axes):
    metadata = {"axes": axes, "spacing": 0.5, "unit": "um"}
    return {"imagej": True, "resolution": (8, 8), "metadata": metadata}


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
def test_results_lie_on_the_image_and_sizes_are_physical(viewer_model, load, transform):
    image, result = viewer_model.add_image(CHANNELS[0], **transform), Points(CORNERS)
    add_on(viewer_model, image, result)
    np.testing.assert_allclose(load(image).voxel_size, (5, 1.5, 1.5))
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


@pytest.mark.parametrize("place", [{}, {"scale": (1, 0.1, 0.1), "units": ("pixel", "um", "um")}])
def test_an_unknown_voxel_size_stays_unknown(viewer_model, load, place):
    specimen = load(viewer_model.add_image(CHANNELS[0], **place))
    assert (specimen.voxel_size, specimen.source.unit) == (None, "")


def test_units_become_micrometres(viewer_model, load):
    viewer_model.add_image(CHANNELS[0], scale=(0.5, 100, 100), units=("um", "nm", "nm"))
    np.testing.assert_allclose(load().voxel_size, (0.5, 0.1, 0.1))
    assert load().source.unit == "µm"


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
def test_the_chosen_channel_comes_at_full_resolution(viewer_model, form, load, make):
    layer = viewer_model.add_layer(make())
    data = layer.data
    np.testing.assert_array_equal(load(channel=1).image, CHANNELS[1])
    assert layer.data is data
    under_results = form.layers.layer
    assert under_results.data.shape[: under_results.ndim][-3:] == CHANNELS[1].shape


def test_a_layer_with_channels_after_z_is_left_alone_and_shown_again(viewer_model, form, load):
    voxels = np.random.default_rng(0).random((20, 2, 30, 40))
    layer = viewer_model.add_image(voxels, scale=(3, 1, 2, 2), translate=(7, 0, -4, 5))
    assert list(viewer_model.layers) == [layer]
    for _ in range(2):
        specimen = load(channel=1)
        np.testing.assert_array_equal(specimen.channels, voxels.swapaxes(0, 1))
        assert (specimen.source.channel, specimen.voxel_size.tolist()) == (1, [3, 2, 2])
    assert len(viewer_model.layers) == 3
    assert (layer.data is voxels, layer.visible, layer.scale.tolist()) == (True, True, [3, 1, 2, 2])
    add_on(viewer_model, form.layers.layer, result := Points(CORNERS))
    z, _, y, x = layer.data_to_world((4, 0, 5, 6))
    np.testing.assert_allclose(result.data_to_world((4, 5, 6)), (z, y, x))


def test_a_hyperstack_from_naparis_reader_gets_its_axes_and_voxel_size(
    viewer_model, load, tmp_path
):
    voxels = CHANNELS[[0, 1, 0, 0, 0, 0]].swapaxes(0, 1)  # more channels than slices
    opened(viewer_model, tmp_path, voxels, **hyperstack("ZCYX"))
    for _ in range(2):
        specimen = load(channel=1)
        np.testing.assert_array_equal(specimen.image, CHANNELS[1])
        np.testing.assert_allclose(specimen.voxel_size, (0.5, 0.125, 0.125))
        assert (specimen.source.path, specimen.source.unit) == (tmp_path / "worm.tif", "µm")


@pytest.mark.parametrize(("scale", "unit"), [((0.5, 0.125, 0.125), "µm"), ((3, 1, 1), "")])
def test_a_scale_that_repeats_the_files_is_in_its_unit(viewer_model, load, tmp_path, scale, unit):
    opened(viewer_model, tmp_path, CHANNELS[0], **hyperstack("ZYX")).scale = scale
    np.testing.assert_allclose(load().voxel_size, scale)
    assert load().source.unit == unit


@pytest.mark.parametrize("first_is_deleted", [False, True])
@pytest.mark.parametrize("by", ["channel_axis", "Split Stack", "nucleonym"])
def test_a_channel_that_was_split_off_is_known_and_calibrated(
    viewer_model, form, load, tmp_path, by, first_is_deleted
):
    path = tmp_path / "worm.tif"
    tifffile.imwrite(path, CHANNELS.swapaxes(0, 1), **hyperstack("ZCYX"))
    if by == "Split Stack":
        (stack,) = viewer_model.open(path, plugin="napari")
        first, second = stack_to_images(stack, 1)
        viewer_model.layers.remove(stack)
        viewer_model.layers.extend([first, second])
    elif by == "channel_axis":
        first, second = viewer_model.open(path, plugin="napari", channel_axis=1)
    else:
        layers = [viewer_model.add_layer(Layer.create(*data)) for data in read(path)]
        first, second = sorted(layers, key=lambda layer: layer.name)
    assert form.channels.currentText() == "automatic"
    viewer_model.layers.reverse()
    if first_is_deleted:
        viewer_model.layers.remove(first)
    form.layers.layer = second
    form.layers.activated.emit(form.layers.currentIndex())
    specimen = load()
    assert specimen.source == pipeline.load(path, ReadingSettings(channel=1)).source
    np.testing.assert_array_equal(specimen.channels, CHANNELS)
    np.testing.assert_allclose(specimen.voxel_size, (0.5, 0.125, 0.125))


def test_specimens_cut_from_one_array_are_not_channels(viewer_model, load):
    for volume in CHANNELS:
        viewer_model.add_image(volume)
    np.testing.assert_array_equal(load().channels, CHANNELS[1:])


def test_an_ome_tiff_names_its_nuclear_channel(viewer_model, load, tmp_path):
    metadata = {"axes": "TCZYX", "Channel": {"Name": ["GFP", "DAPI"]}}
    opened(viewer_model, tmp_path, CHANNELS[None], ome=True, metadata=metadata)
    assert load().channel_names == ("GFP", "DAPI")
    np.testing.assert_array_equal(load().image, CHANNELS[1])


@pytest.mark.parametrize("slices", [3, 5])
def test_a_bare_tiff_has_slices_and_not_channels(viewer_model, load, tmp_path, slices):
    voxels = CHANNELS[0, :slices]
    opened(viewer_model, tmp_path, voxels, photometric="minisblack", metadata=None)
    np.testing.assert_array_equal(load().image, voxels)


def test_a_film_is_refused_until_its_frames_are_called_slices(viewer_model, load, tmp_path):
    layer = opened(viewer_model, tmp_path, CHANNELS[0], imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(InputError, match="time series"):
        load()
    layer.axis_labels = ("z", "y", "x")
    np.testing.assert_array_equal(load().image, CHANNELS[0])


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (lambda: Image(CHANNELS[0, 0]), "2D"),
        (lambda: Image(CHANNELS[0, :1]), "2D"),
        (lambda: Image(CHANNELS[0, :3].T, rgb=True), "2D"),
        (lambda: Image(CHANNELS[:, 0], axis_labels=tuple("tyx")), "time series in 2D"),
        (lambda: Points(ndim=3), "empty"),
        (lambda: Points([[1, 2]]), "2D"),
        (lambda: Points([[0, 0, 1, 2, 3], [1, 0, 1, 2, 3]]), "several times"),
    ],
)
def test_what_is_not_one_stack_is_refused(viewer_model, load, layer, message):
    viewer_model.add_layer(layer())
    with pytest.raises(InputError, match=message):
        load()


def test_features_carry_ids_names_and_pins():
    features = {"ID": [4, 9, 2], "Name": ["ADAL ", None, "F"], "pinned": [True, False, False]}
    nuclei = nuclei_of(Points(np.c_[[1, 1, 1], CORNERS], features=features))
    np.testing.assert_array_equal(nuclei.centres, CORNERS)
    assert nuclei.ids.tolist() == [4, 9, 2]
    assert nuclei.names.tolist() == ["ADAL", "", "F"]
    assert nuclei.pinned.tolist() == [True, False, False]
    features = {"index": [4, 9], "name": ["ADAL", "F"], "pinned": [False, True]}
    table = table_of(Labels(CHANNELS[0], features=features))
    assert (table.ids[table.pinned].tolist(), table.names[table.pinned].tolist()) == ([9], ["F"])


def test_an_edited_table_keeps_its_source_ids_and_sizes(viewer_model, load, tmp_path):
    radii = np.arange(1.0, 4)[:, None]
    table = Nuclei.at(CORNERS, ids=[4, 9, 2], names=["ADAL", "F", "U"], pinned=True, radii=radii)
    io.write_nuclei(table, path := tmp_path / "worm.csv")
    (layer,) = viewer_model.open(path, plugin="nucleonym")
    layer.selected_data = {0}
    layer.remove_selected()
    layer.selected_data = {0}  # napari gives its features to the next point
    layer.add([1, 1, 1])
    specimen = load()
    assert specimen.source == pipeline.load(path).source
    assert specimen.nuclei.ids.tolist() == [9, 2, 10]
    assert specimen.nuclei.pinned.tolist() == [True, True, False]
    np.testing.assert_array_equal(specimen.nuclei.radii[:, 0], [2, 3, np.nan])


def test_a_hyperstack_that_is_split_is_shown_at_its_middle_slice(viewer_model, load, tmp_path):
    channels = np.random.default_rng(0).integers(0, 255, (2, 21, 30, 40), np.uint8)
    io.write_image(list(channels), tmp_path / "worm.tif")
    load(viewer_model.open(tmp_path / "worm.tif", plugin="napari")[0])
    assert viewer_model.layers[-1].world_to_data(viewer_model.dims.point)[0] == 10
