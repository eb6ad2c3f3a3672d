"""Recordings in every kind of input give the same volumes, one at a time."""

from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.io import guards
from nucleonym.settings import ReadingSettings

MOVIE = np.random.default_rng(0).integers(1, 4000, (12, 2, 5, 8, 9), np.uint16)
MASKS = np.zeros((12, 5, 8, 9), np.uint16)
for time in range(12):
    MASKS[time, 1:4, 0:3, 0:3], MASKS[time, 1:4, 4:7, 0:3], MASKS[time, 1:4, 4:7, 5:8] = (
        1,
        2,
        3 + time,
    )
IMAGEJ = {"axes": "TZCYX", "finterval": 0.25, "spacing": 2, "unit": "um"}
OME = {"TimeIncrement": 250, "TimeIncrementUnit": "ms"}


def volumes(source, **reading):
    with (
        io.open_series(source, ReadingSettings(**reading)) as series,
        ThreadPoolExecutor(3) as pool,
    ):
        return list(pool.map(series.specimen, range(len(series))))


def voxels(source, **reading):
    return np.array([specimen.channels for specimen in volumes(source, **reading)])


def imagej(path, movie=MOVIE, **options):
    tifffile.imwrite(path, movie.swapaxes(1, 2), imagej=True, metadata=IMAGEJ, **options)
    return path


def ome(path, axes="TCZYX", **options):
    movie = MOVIE.transpose(["TCZYX".index(axis) for axis in axes])
    tifffile.imwrite(path, movie, ome=True, metadata={"axes": axes, **OME}, **options)
    return path


def ome_zarr(path):
    group = zarr.open_group(path, mode="w")
    group.create_array("0", data=MOVIE, chunks=(1, *MOVIE.shape[1:]))
    axes = [{"name": "t", "type": "time", "unit": "second"}, *({"name": a} for a in "czyx")]
    scale = [{"type": "scale", "scale": [0.25, 1, 1, 1, 1]}]
    datasets = [{"path": "0", "coordinateTransformations": scale}]
    group.attrs["multiscales"] = [{"axes": axes, "datasets": datasets}]
    return path


def nwb(path):
    with h5py.File(path, "w") as file:
        series = file.create_group("acquisition/CalciumImageSeries")
        series.attrs["neurodata_type"] = "MultiChannelVolumeSeries"
        series["data"], series["starting_time"] = MOVIE.transpose(0, 4, 3, 2, 1), 0
        series["starting_time"].attrs["rate"] = 4
    return path


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: imagej(folder / "a.tif"),
        lambda folder: imagej(folder / "a.tif", truncate=True, byteorder=">"),
        lambda folder: ome(folder / "a.ome.btf", bigtiff=True, compression="zlib"),
        lambda folder: ome(folder / "a.ome.tif", "CZTYX"),
        lambda folder: ome_zarr(folder / "a.zarr"),
        lambda folder: nwb(folder / "a.nwb"),
    ],
)
def test_a_movie_is_read_by_the_volume_and_only_that_counts_for_the_limit(
    tmp_path, monkeypatch, write
):
    path = write(tmp_path)
    monkeypatch.setattr(guards, "MAX_IMAGE_BYTES", MOVIE[0].nbytes)
    np.testing.assert_array_equal(voxels(path), MOVIE)
    with io.open_series(path) as series:
        assert (series.times.tolist(), series.interval) == (list(range(12)), 0.25)
    one = io.read_specimen(path, time=7)
    np.testing.assert_array_equal(io.read_source(one.source).channels, MOVIE[7])
    with pytest.raises(InputError, match=r"--time.*nucleonym track"):
        io.read_specimen(path)
    with pytest.raises(InputError, match=r"a\..*no time point 12.* from 0 to 11"):
        io.read_specimen(path, time=12)
    monkeypatch.setattr(guards, "MAX_IMAGE_BYTES", MOVIE[0].nbytes - 1)
    with pytest.raises(InputError, match="limit"):
        voxels(path)


def test_axes_without_labels_start_with_time(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", MOVIE[:3, 0])
    np.testing.assert_array_equal(voxels(tmp_path / "a.tif"), MOVIE[:3, :1])
    np.testing.assert_array_equal(voxels(da.from_array(MOVIE.swapaxes(1, 2))), MOVIE)
    series = io.TimeSeries.of_arrays([MOVIE[:, 0], MOVIE[:, 1]], masks=MASKS, channel_names="ab")
    assert series.specimen(3).channel_names == ("a", "b")
    np.testing.assert_array_equal(voxels(series), MOVIE)
    np.testing.assert_array_equal([s.masks for s in volumes(MASKS, labels=True)], MASKS)


def test_the_fingerprint_is_of_the_voxels_and_a_movie_that_is_cut_short_has_none(tmp_path):
    def fingerprint(source):
        with io.open_series(source) as series:
            return series.source.fingerprint

    path = imagej(tmp_path / "a.tif", truncate=True)
    assert fingerprint(path) == fingerprint(MOVIE) != fingerprint(MOVIE[:-1])
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(InputError, match="cut short"):
        fingerprint(path)


def test_an_error_of_the_caller_is_not_taken_for_damage(tmp_path):
    with pytest.raises(KeyError), io.open_series(imagej(tmp_path / "a.tif")):
        raise KeyError


def test_channels_and_masks_may_be_movies_of_their_own(tmp_path):
    for name, movie in {
        "w_RFP": MOVIE[:, 0],
        "w_GCaMP": MOVIE[:, 0] // 2,
        "w_masks": MASKS,
    }.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", movie, imagej=True, metadata={"axes": "TZYX"})
    last = volumes(tmp_path)[-1]
    assert last.channel_names == ("GCaMP", "RFP")
    np.testing.assert_array_equal([last.channels[1], last.masks], [MOVIE[-1, 0], MASKS[-1]])
    tifffile.imwrite(tmp_path / "short.tif", MASKS[:-1])
    with pytest.raises(InputError, match=r"12 time points and short\.tif has 11"):
        volumes({"RFP": tmp_path / "w_RFP.tif", "masks": tmp_path / "short.tif"})


@pytest.mark.parametrize(
    ("image", "masks"),
    [("w_t{}.tif", "w_t{}_masks.tif"), ("t{:03}.tif", "mask{:03}.tif"), ("{}.tif", "{}_seg.tif")],
)
def test_a_folder_of_volumes_is_in_natural_order_with_its_masks(tmp_path, image, masks):
    for time, (volume, ids) in enumerate(zip(MOVIE[:, 0], MASKS, strict=True)):
        tifffile.imwrite(tmp_path / image.format(time), volume)
        tifffile.imwrite(tmp_path / masks.format(time), ids)
    read = volumes(tmp_path)
    np.testing.assert_array_equal([s.image for s in read], MOVIE[:, 0])
    np.testing.assert_array_equal([s.masks for s in read], MASKS)


def test_two_animals_in_one_folder_are_two_recordings(tmp_path):
    for time, worm in np.ndindex(3, 2):
        tifffile.imwrite(tmp_path / f"worm{worm}_t{time}.tif", MOVIE[time, worm])
    with pytest.raises(InputError, match=r"scene 0 \(worm0\), scene 1 \(worm1\)"):
        volumes(tmp_path)
    np.testing.assert_array_equal(voxels(tmp_path, scene=1), MOVIE[:3, 1:])


def test_a_folder_of_slices_may_count_time(tmp_path):
    for time, z in np.ndindex(3, 5):
        tifffile.imwrite(tmp_path / f"z{z}_t{time}.tif", MOVIE[time, 0, z])
    np.testing.assert_array_equal(voxels(tmp_path), MOVIE[:3, :1])


TABLE = """Time (s);id;name;z;y;x;GFP
2,5;7;B;4;5;6;1
0;7;A;1;2;3,5;2
2,5;8;A;7;8;9;3
0,5;1;;0;0;0;4
"""


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_table_gives_its_own_times_in_any_order_of_rows(tmp_path, as_frame):
    (path := tmp_path / "a.csv").write_text(TABLE)
    with io.open_series(pd.read_csv(path, sep=";", decimal=",") if as_frame else path) as series:
        assert (series.times.tolist(), series.interval) == ([0, 0.5, 2.5], 1)
        last, unnamed = series.specimen(2).nuclei, series.specimen(1).nuclei
    assert (last.names.tolist(), last.ids.tolist()) == (["B", "A"], [7, 8])
    assert unnamed.names.tolist() == [""]
    assert {name: values.tolist() for name, values in last.features.items()} == {"GFP": [1, 3]}
    assert io.read_specimen(path, time=0).nuclei.centres.tolist() == [[1, 2, 3.5]]


def test_a_row_without_a_time_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("t,z,y,x\n1,1,2,3\n,1,2,3\n2,1,2,3\n")
    with pytest.raises(InputError, match="In row 3, t is empty"):
        volumes(path)


def test_the_frame_tells_the_volumes_apart_where_a_clock_runs_between_slices(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "time,frame,z,y,x\n.1,1,1,2,3\n.2,1,2,2,3\n.6,2,1,2,3\n"
    )
    assert [len(specimen.nuclei) for specimen in volumes(path)] == [2, 1]


def test_acetree_has_the_proportions_of_its_companion(real_data):
    read = volumes(real_data / "formats" / "acetree")
    assert "ABa" in read[3].nuclei.names
    assert read[3].source.time == 4
    np.testing.assert_allclose(read[3].nuclei.voxel_size, [5.7471, 1, 1])
