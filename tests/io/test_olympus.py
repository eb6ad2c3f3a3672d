"""Olympus files, written here in the layout that oiffile reads."""

import struct
from io import BytesIO

import numpy as np
import pytest
import tifffile

from nucleonym import InputError, io

oiffile = pytest.importorskip("oiffile")

CZYX = np.random.default_rng(0).integers(1, 4000, (2, 5, 12, 16)).astype(np.uint16)
SECTOR, END, FREE = 4096, 0xFFFFFFFE, 0xFFFFFFFF


def settings(sections):
    lines = (
        line
        for title, entries in sections.items()
        for line in (f"[{title}]", *(f"{key}={value}" for key, value in entries.items()))
    )
    return "\ufeff".encode("utf-16-le") + "\r\n".join(lines).ljust(SECTOR).encode("utf-16-le")


def members(second_axis="Z"):
    """The main settings, and then the planes and a reference image."""
    axes = {"X": 16, "Y": 12, "C": 2, second_axis: 5}
    sections = {
        "ProfileSaveInfo": {"Name": '"worm"', "Version": '"1.2.6.0"'},
        "Reference Image Parameter": {
            **{"WidthConvertValue": 0.1, "WidthUnit": '"um"'},
            **{"HeightConvertValue": 0.2, "HeightUnit": '"um"'},
        },
        "Channel 1 Parameters": {"DyeName": '"DAPI"', "CH Name": '"CH1"'},
        "Channel 2 Parameters": {"DyeName": '"(null)"', "CH Name": '"TD1"'},
    }
    for number, (code, size) in enumerate(axes.items()):
        axis = {"AxisCode": f'"{code}"', "MaxSize": size, "Interval": 500.0, "PixUnit": '"nm"'}
        sections[f"Axis {number} Parameters Common"] = axis
    planes = {f"s_C{c + 1:03}{second_axis}{z + 1:03}.tif": CZYX[c, z] for c, z in np.ndindex(2, 5)}
    files = {"worm.oif": settings(sections)}
    for name, plane in (planes | {"s_C001-R001.tif": CZYX[0, 0, :5]}).items():
        tifffile.imwrite(stream := BytesIO(), plane, metadata=None)
        files[name] = stream.getvalue()
    return files


def write_oif(folder, files):
    (folder / "worm.oif.files").mkdir(parents=True)
    for name, content in files.items():
        (folder / ("" if name == "worm.oif" else "worm.oif.files") / name).write_bytes(content)
    return folder / "worm.oif"


def write_oib(folder, files):
    """A compound file of version 4 with one sector of entries, whose streams fill whole sectors."""
    index = {f"Stream{number:05}": name for number, name in enumerate(files)}
    streams = {key: files[name] for key, name in index.items()}
    streams["OibInfo.txt"] = settings({"OibSaveInfo": {"MainFileName": "Stream00000"} | index})

    def entry(name, kind, right, child, start, size):
        text = (name + "\0").encode("utf-16-le")
        fields = text, len(text), kind, 1, FREE, right, child, start, size
        return struct.pack("<64sHBBIII36xIQ", *fields)

    table, body, entries = [0xFFFFFFFD, END], b"", entry("Root Entry", 5, FREE, 1, END, 0)
    for number, (name, content) in enumerate(sorted(streams.items()), 1):
        count = -(-len(content) // SECTOR)
        right = number + 1 if number < len(streams) else FREE
        entries += entry(name, 2, right, FREE, len(table), max(len(content), SECTOR))
        table += [*range(len(table) + 1, len(table) + count), END]
        body += content.ljust(count * SECTOR, b"\0")
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x10I", 0x3E, 4, 0xFFFE, 12, 6, 1, 1, 1, 0, SECTOR, END, 0, END, 0, 0
    )
    sectors = (
        header.ljust(512, b"\xff").ljust(SECTOR, b"\0"),
        np.array(table, "<u4").tobytes().ljust(SECTOR, b"\xff"),
        entries.ljust(SECTOR, b"\0"),
    )
    folder.mkdir(exist_ok=True)
    (folder / "worm.oib").write_bytes(b"".join(sectors) + body)
    return folder / "worm.oib"


@pytest.mark.parametrize("write", [write_oif, write_oib])
def test_it_is_one_input_with_its_dyes_and_voxel_size(tmp_path, write):
    np.testing.assert_array_equal(oiffile.imread(write(tmp_path / "a", members())), CZYX)
    path = write(tmp_path / "day [2]", members())
    stack = io.read_image(path)
    np.testing.assert_array_equal(stack.channels, CZYX)
    assert (stack.channel_names, stack.unit) == (("DAPI", "TD1"), "µm")
    assert stack.voxel_size == pytest.approx([0.5, 0.2, 0.1])
    for given in ([path.parent], path.parent.iterdir()):
        assert io.find_inputs(given) == {path: "image"}
    assert len(io.input_files(path)) == (12 if write is write_oif else 1)


@pytest.mark.parametrize("write", [write_oif, write_oib])
@pytest.mark.parametrize("lost", ["C002Z003", "Z005", "C002"])
def test_lost_planes_are_noticed(tmp_path, write, lost):
    files = {name: content for name, content in members().items() if lost not in name}
    with pytest.raises(InputError, match="planes are missing"):
        io.read_image(write(tmp_path, files))


def test_a_recording_gives_each_time_point(tmp_path):
    files = {name: content for name, content in members().items() if "Z" not in name}
    for c, z, time in np.ndindex(2, 5, 3):
        tifffile.imwrite(stream := BytesIO(), CZYX[c, z] + time, metadata=None)
        files[f"s_C{c + 1:03}Z{z + 1:03}T{time + 1:03}.tif"] = stream.getvalue()
    specimen = io.read_specimen(write_oif(tmp_path, files), time=2)
    np.testing.assert_array_equal(specimen.channels, CZYX + 2)


def test_a_film_and_a_file_without_its_folder_are_refused(tmp_path):
    path = write_oif(tmp_path, members("T"))
    with pytest.raises(InputError, match="time series"):
        io.read_image(path)
    with pytest.raises(InputError, match=r"other.oif.files, which is not there"):
        io.read_image(path.rename(tmp_path / "other.oif"))


@pytest.mark.parametrize("fault", ["cut", "no table of sectors"])
def test_a_damaged_oib_is_refused(tmp_path, fault):
    content = (path := write_oib(tmp_path, members())).read_bytes()
    zeroed = content[:SECTOR] + bytes(SECTOR) + content[2 * SECTOR :]
    path.write_bytes(content[: -3 * SECTOR] if fault == "cut" else zeroed)
    with pytest.raises(InputError, match="damaged"):
        io.read_image(path)
