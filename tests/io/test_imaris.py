"""Imaris files, written here to Bitplane's description of the format."""

import numpy as np
import pytest

from nucleonym import InputError, io

h5py, hdf5plugin = pytest.importorskip("h5py"), pytest.importorskip("hdf5plugin")

CZYX = np.random.default_rng(0).integers(1, 4000, (11, 5, 12, 18)).astype(np.uint16)


def describe(group, **texts):
    for name, text in texts.items():
        group.attrs[name] = np.frombuffer(str(text).encode(), "S1")


def write(path, steps=(0.5, 0.2, 0.1), times=1, stated_shape=CZYX.shape[1:], **options):
    with h5py.File(path, "w") as file:
        image = file.create_group("DataSetInfo/Image")
        describe(image, Unit="um", **dict(zip("ZYX", stated_shape, strict=True)))
        for axis, (step, length) in enumerate(zip(steps[::-1], stated_shape[::-1], strict=True)):
            describe(image, **{f"ExtMin{axis}": -30, f"ExtMax{axis}": -30 + step * length})
        for c, volume in enumerate(CZYX):
            name = f"Dye {c} µ" if c else "(name not specified)"
            describe(file.create_group(f"DataSetInfo/Channel {c}"), Name=name)
            for level, time in np.ndindex(2, times):
                where = f"DataSet/ResolutionLevel {level}/TimePoint {time}/Channel {c}"
                group = file.create_group(where)
                sizes = zip("ZYX", np.array(stated_shape) >> level, strict=True)
                describe(group, **{f"ImageSize{axis}": length for axis, length in sizes})
                padded = np.pad(volume[:: level + 1] + time, [(0, 3), (0, 4), (0, 14)])
                group.create_dataset("Data", data=padded, chunks=(4, 8, 8), **options)
    return path


@pytest.mark.parametrize("options", [{"compression": "gzip"}, hdf5plugin.LZ4()])
def test_it_is_read_at_full_resolution_without_its_padding(tmp_path, options):
    stack = io.read_image(write(tmp_path / "worm.ims", **options))
    np.testing.assert_array_equal(stack.channels, CZYX)
    assert (stack.voxel_size, stack.unit) == (pytest.approx([0.5, 0.2, 0.1]), "µm")
    assert stack.channel_names[::10] == ("channel 0", "Dye 10 µ")


def test_a_recording_gives_each_time_point_and_their_interval(tmp_path):
    with h5py.File(path := write(tmp_path / "worm.ims", times=2), "a") as file:
        dates = {"TimePoint1": "2024-05-01 10:00:00.000", "TimePoint2": "2024-05-01 10:00:00.250"}
        describe(file.create_group("DataSetInfo/TimeInfo"), **dates)
    with io.open_series(path) as series:
        np.testing.assert_array_equal(series.specimen(1).channels, CZYX + 1)
        assert series.interval == 0.25


def test_the_default_voxel_size_is_unknown(tmp_path):
    assert io.read_image(write(tmp_path / "worm.ims", steps=(1, 1, 1))).voxel_size is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": 2}, "time series"),
        ({"stated_shape": (500, 4000, 4000)}, "the limit is 8 GB"),
        ({"stated_shape": (50, 12, 18)}, "less than its header claims"),
    ],
)
def test_what_is_not_one_whole_stack_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        io.read_image(write(tmp_path / "worm.ims", **options))


def test_a_cut_file_and_another_hdf5_file_are_refused(tmp_path):
    path = write(tmp_path / "worm.ims")
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="cut short"):
        io.read_image(path)
    h5py.File(path, "w").close()
    with pytest.raises(InputError, match="no Imaris image"):
        io.read_image(path)
