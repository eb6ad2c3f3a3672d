"""Recordings in napari: opening them, taking their layers, and naming one time point."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
from napari.layers import Layer

from nucleonym import io
from nucleonym.gui.docks.annotate import AnnotateDock
from nucleonym.gui.layer_input.recordings import series_of
from nucleonym.gui.readers import read
from nucleonym.gui.review import is_result, review_of

MOVIE = np.random.default_rng(0).integers(0, 255, (4, 2, 5, 32, 33), np.uint8)


@pytest.fixture
def movie(tmp_path):
    metadata = {"axes": "TZCYX", "spacing": 0.5, "unit": "um", "finterval": 0.2}
    path = tmp_path / "movie.tif"
    tifffile.imwrite(path, MOVIE.swapaxes(1, 2), imagej=True, resolution=(8, 8), metadata=metadata)
    return path


def opened(viewer, path):
    return [viewer.add_layer(Layer.create(*layer)) for layer in read(path)]


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_movie_gives_its_series_and_the_volume_at_the_slider(viewer_model, load, movie, is_ours):
    layers = opened(viewer_model, movie) if is_ours else viewer_model.open(movie, plugin="napari")
    assert not is_ours or [type(layer.data) for layer in layers] == [da.Array] * 2
    series = series_of(viewer_model, layers[0])
    assert (len(series), series.interval, series.source.path) == (4, 0.2, movie)
    np.testing.assert_array_equal(series.specimen(3).channels, MOVIE[3])
    np.testing.assert_allclose(series.specimen(3).voxel_size, (0.5, 0.125, 0.125))

    counts = []
    for time in (2, 1, 2):
        viewer_model.dims.set_point(0, time)
        specimen = load()
        np.testing.assert_array_equal(specimen.channels, MOVIE[time])
        np.testing.assert_array_equal(io.read_source(specimen.source).channels, MOVIE[time])
        np.testing.assert_allclose(specimen.voxel_size, (0.5, 0.125, 0.125))
        counts.append(len(viewer_model.layers) - len(layers))
    assert counts == [2, 4, 4]


def test_a_folder_of_volumes_opens_as_a_movie(viewer_model, tmp_path):
    for time, volume in enumerate(MOVIE[:, 0]):
        tifffile.imwrite(tmp_path / f"t{time}.tif", volume)
    [layer] = viewer_model.open(tmp_path, plugin="nucleonym")
    np.testing.assert_array_equal(layer.data, MOVIE[:, 0])


def test_masks_bring_the_movie_under_them(viewer_model):
    viewer_model.add_image(MOVIE[:, 0])
    volume = series_of(viewer_model, viewer_model.add_labels(MOVIE[:, 1] // 64)).specimen(1)
    np.testing.assert_array_equal([volume.image, volume.masks], [MOVIE[1, 0], MOVIE[1, 1] // 64])


def test_the_names_of_a_time_point_show_only_at_its_time(viewer, finish, small_worm, tmp_path):
    centres = small_worm.nuclei.centres
    rows = [[t, *(centre + 10 * t)] for t in (0.5, 2.5, 7) for centre in centres]
    pd.DataFrame(rows, columns=list("tzyx")).to_csv(tmp_path / "movie.csv", index=False)
    opened(viewer, tmp_path / "movie.csv")
    viewer.window.add_dock_widget(dock := AnnotateDock(viewer))
    viewer.dims.set_point(0, 1)
    dock.run()
    assert finish(dock.jobs) == ""
    review = review_of(viewer, viewer.layers["movie_t2.5"])
    assert (review.title, review.source.time, viewer.dims.point[0]) == ("movie_t2.5", 2.5, 1)
    np.testing.assert_allclose(review.now.nuclei.centres, centres + 25)
    results = list(filter(is_result, viewer.layers))
    for volume in (0, 1):
        viewer.dims.set_point(0, volume)
        assert [layer.visible for layer in results] == [volume == 1] * 2
