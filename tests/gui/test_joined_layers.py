"""A stain, a reporter and masks that were opened as separate layers."""

import numpy as np
import pytest
import tifffile

from nucleonym import InputError, io, pipeline
from nucleonym.simulation import simulate_worm


@pytest.fixture(scope="module")
def worm():
    return simulate_worm(scale=0.3, reporter=True)


@pytest.fixture
def files(tmp_path, worm):
    stacks = {"w_GFP": worm.reporter, "w_DAPI": worm.image, "w_masks": worm.labels}
    for name, voxels in stacks.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", voxels)
    return [tmp_path / f"{name}.tif" for name in stacks]


@pytest.mark.parametrize("reader", ["napari", "nucleonym"])
def test_three_files_give_what_the_command_reads(viewer_model, form, load, files, worm, reader):
    if reader == "napari":
        layers = [viewer_model.open(file, plugin="napari")[0] for file in files]
    else:
        from napari.layers import Layer

        from nucleonym.gui.readers import read

        layers = [viewer_model.add_layer(Layer.create(*x)) for file in files for x in read(file)]
    for layer in layers:
        specimen = load(layer)
        assert specimen.channel_names == ("DAPI", "GFP")
        assert specimen.source == pipeline.load(files[0]).source
        assert (specimen.masks is not None) == (layer is layers[2])
        np.testing.assert_array_equal(io.read_source(specimen.source).channels[1], worm.reporter)


def test_masks_take_only_the_channels_of_their_own_worm(viewer_model, load, worm):
    for name in ("a", "b"):
        viewer_model.add_image(worm.image + (name == "b"), name=f"{name}_DAPI")
        viewer_model.add_image(worm.reporter.copy(), name=f"{name}_GFP")
    specimen = load(viewer_model.add_labels(worm.labels, name="a_masks"))
    np.testing.assert_array_equal(specimen.channels, [worm.image, worm.reporter])
    specimen = load(viewer_model.add_labels(worm.labels, name="cells"))
    assert not specimen.channels
    assert specimen.notes[-1].startswith("Not measured: a_DAPI, a_GFP, b_DAPI and 1 more.")


def test_a_channel_that_is_opened_later_joins_the_chosen_layer(viewer_model, form, worm):
    stain = viewer_model.add_image(worm.image, name="w_DAPI")
    viewer_model.add_image(worm.reporter, name="w_GFP")
    assert (form.layers.layer, form.channel_names) == (stain, ("DAPI", "GFP"))


def test_layers_of_other_names_are_joined_only_once_ticked(viewer_model, form, load, worm):
    first = viewer_model.add_image(worm.image, name="one")
    assert form.joined.isHidden()
    second = viewer_model.add_image(worm.reporter, name="two")
    assert len(load(first).channels) == 1
    assert not form.joined.isHidden()
    assert "Not measured: two." in load().notes[-1]
    form.joined.tick(second)
    assert form.channel_names == ("one", "two")
    assert (load().source.channel_name, load(channel=1).source.channel_name) == ("one", "two")
    viewer_model.layers.remove(second)
    assert form.joined.isHidden()
    assert len(load().channels) == 1


def test_two_worms_that_are_named_as_channels_are_refused(viewer_model, form, load):
    images = [simulate_worm(seed, scale=0.4).image for seed in (0, 1)]
    common = tuple(map(slice, np.minimum(*(image.shape for image in images))))
    viewer_model.add_image(images[0][common], name="C1-a")
    second = viewer_model.add_image(images[1][common], name="C2-a")
    with pytest.raises(InputError, match="different places"):
        load()
    form.joined.tick(second, False)
    assert (len(load().channels), load().notes) == (1, ())
