import re
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest
import tifffile

from nucleonym import InputError, io

CZYX = np.random.default_rng(0).integers(1, 250, (2, 5, 12, 16)).astype(np.uint16)
LIBRARIES = {".czi": "bioio_czi", ".nd2": "nd2", ".lif": "liffile", ".zarr": "zarr"}
LIBRARIES |= {".ims": "h5py", ".oib": "olefile", ".oif": "oiffile"}


@pytest.fixture
def formats(real_data):
    return real_data / "formats"


@pytest.fixture
def zarr():
    return pytest.importorskip("zarr")


@pytest.mark.parametrize("suffix", LIBRARIES)
def test_without_its_library_the_message_says_what_to_install(saved, monkeypatch, suffix):
    for module in ("zeiss", "nikon", "leica", "ome_zarr", "imaris", "olympus"):
        monkeypatch.delitem(sys.modules, f"nucleonym.io.images.{module}", raising=False)
    monkeypatch.setitem(sys.modules, LIBRARIES[suffix], None)
    with pytest.raises(InputError, match=r'pip install "nucleonym\[formats\]"'):
        io.read_image(saved("data", f"worm{suffix}"))


def test_a_library_that_is_there_but_broken_is_reported_with_its_cause(saved, monkeypatch):
    monkeypatch.delitem(sys.modules, "nucleonym.io.images.zeiss", raising=False)
    monkeypatch.delitem(sys.modules, "bioio", raising=False)
    monkeypatch.syspath_prepend(saved("from json import Gone", "bioio.py").parent)
    with pytest.raises(InputError, match="cannot import name 'Gone' from 'json'"):
        io.read_image(saved("data", "worm.czi"))


@pytest.mark.parametrize("suffix", sorted(LIBRARIES.keys() - {".oif"}))
def test_a_damaged_file_is_refused(saved, suffix):
    pytest.importorskip(LIBRARIES[suffix])
    with pytest.raises(InputError, match=r"\(.+\)\. It may be damaged"):
        io.read_image(saved(bytes(range(256)), f"worm{suffix}"))


@pytest.mark.parametrize(
    ("name", "scenes", "shape", "size", "channels"),
    [
        ("calibrated.nd2", [None], (2, 10, 31, 38), [0.5, 0.1678, 0.1678], "5-FAM/pH 9.0"),
        ("uncalibrated.nd2", [None], (2, 10, 31, 38), None, "5-FAM/pH 9.0"),
        ("mixed-scenes.lif", [2], (1, 11, 64, 64), [0.5002, 0.1048, 0.1048], "Green"),
        ("xzy.lif", [1], (2, 128, 23, 128), [0.1403, 0.2291, 0.1403], "FITC"),
        ("tiles_z.czi", [None], (2, 2, 512, 510), [4, 0.8303, 0.8303], "Ch1"),
        ("xyz__multiple_images.czi", [0, 1], (1, 2, 251, 251), [0.3, 0.1956, 0.1956], "ChA"),
        ("positions_MMStack.ome.tif", [0, 1], (1, 10, 256, 256), None, "Default"),
        ("companion", [None], (1, 5, 24, 18), None, "channel 0"),
        ("companion/multifile.companion.ome", [None], (1, 5, 24, 18), None, "channel 0"),
        ("companion/multifile-Z3.ome.tiff", [None], (1, 5, 24, 18), None, "channel 0"),
    ],
)
def test_real_files_are_read_and_closed(formats, name, scenes, shape, size, channels):
    assert io.stack_scenes(formats / name) == scenes
    stacks = [io.read_image(formats / name, scene=scene) for scene in scenes]
    for stack in stacks:
        assert (stack.channels.shape, stack.channel_names[0]) == (shape, channels)
        assert stack.voxel_size == (size and pytest.approx(size, abs=1e-4))
    assert len({stack.channels.sum() for stack in stacks}) == len(stacks)
    # Windows cannot move or replace a file that is open or mapped.
    process = psutil.Process()
    held = process.open_files() + (process.memory_maps() if sys.platform != "darwin" else [])
    assert not [file.path for file in held if file.path.startswith(str(formats.resolve()))]


def test_micromanager_positions_are_scenes_with_their_own_planes(formats):
    path = formats / "positions_MMStack.ome.tif"
    stack = io.read_image(path, scene=1)
    assert stack.pixel_size == pytest.approx(5.2304)
    np.testing.assert_array_equal(stack.volume(), tifffile.imread(path)[1])


def test_micromanager_gives_the_z_step_of_its_summary(formats, saved):
    content = (formats / "positions_MMStack.ome.tif").read_bytes()
    path = saved(re.sub(rb'("z-step_um": ?)0', rb"\g<1>3", content), "worm.ome.tif")
    assert io.read_image(path, scene=0).voxel_size == pytest.approx([3, 5.2304, 5.2304])


def test_micromanager_files_of_one_position_each_are_one_input(formats, tmp_path):
    source = formats / "positions_MMStack.ome.tif"
    with tifffile.TiffFile(source) as tiff:
        stated, whole = tiff.micromanager_metadata, tiff.asarray()
    content = bytearray(source.read_bytes())
    start = int.from_bytes(content[12:16], "little") + 4  # of the index of planes
    paths = [tmp_path / f"{stated['Summary']['Prefix']}_MMStack_Pos{n}.ome.tif" for n in (0, 1)]
    for position, path in enumerate(paths):
        planes = stated["IndexMap"][stated["IndexMap"][:, 3] == position]
        index = np.append(len(planes), planes).astype("<u4").tobytes()
        content[start : start + len(index)] = index
        path.write_bytes(content)
    assert io.find_inputs([tmp_path]) == {paths[0]: "image"}
    assert io.input_files(paths[0]) == paths
    for scene in io.stack_scenes(paths[0]):
        np.testing.assert_array_equal(io.read_image(paths[0], scene=scene).volume(), whole[scene])
    assert scene == 1


def test_an_xzy_stack_is_turned_to_z_y_x_and_the_other_scenes_are_told(formats):
    import liffile

    path = formats / "xzy.lif"
    with liffile.LifFile(path) as file:
        yczx = file.images[1].asarray()
    np.testing.assert_array_equal(io.read_image(path).channels, yczx.transpose(1, 2, 0, 3))
    assert "left out: 0 (xzt), 2 (xz)" in io.read_specimen(path, scene=1).notes[0]
    with pytest.raises(InputError, match="time series"):
        io.read_image(path, scene=0)


def test_tiles_that_are_not_stitched_are_refused(formats):
    with pytest.raises(InputError, match=r"4 tiles .* not stitched"):
        io.read_image(formats / "tile-scan.lif")


def test_one_tile_keeps_its_calibration_though_z_runs_downwards(formats, saved):
    four, one = (f'DimID="10" NumberOfElements="{n}"'.encode("utf-16-le") for n in (4, 1))
    path = saved((formats / "tile-scan.lif").read_bytes().replace(four, one), "tile.lif")
    assert io.read_image(path).voxel_size == pytest.approx([6.2276, 3.9683, 3.9683], abs=1e-4)
    assert io.read_specimen(path).source.z_reversed


def test_the_direction_of_an_nd2_scan_is_read(formats, saved):
    upward = formats / "calibrated.nd2"
    assert not io.read_specimen(upward).source.z_reversed
    # In Nikon's files the kinds of z loop from 4 on run from the top to the bottom.
    data, key = bytearray(upward.read_bytes()), "iType\0".encode("utf-16-le")
    for loop in re.finditer("dZStep\0".encode("utf-16-le"), bytes(data)):
        data[data.index(key, loop.end()) + len(key)] = 6
    downward = io.read_specimen(saved(bytes(data), "downward.nd2"))
    assert downward.source.z_reversed
    assert downward.voxel_size[0] == 0.5


def test_leica_dyes_follow_the_sequence_of_scans():
    pytest.importorskip("liffile")
    from nucleonym.io.images.leica import channel_names

    scans = "".join(
        f'<ATLConfocalSettingDefinition><MultiBand Channel="{n}" DyeName="Leica/{dye}"/>'
        f'<Detector Channel="{n}" IsActive="1"/></ATLConfocalSettingDefinition>'
        for n, dye in ((2, "EGFP"), (1, "DAPI"))
    )
    image = ElementTree.fromstring(
        '<Image><ChannelDescription LUTName="Green"/><ChannelDescription LUTName="Blue"/>'
        f"<LDM_Block_Sequential_List>{scans}</LDM_Block_Sequential_List></Image>"
    )
    assert channel_names(image) == ["EGFP", "DAPI"]


def test_a_czi_that_is_cut_short_is_refused(formats, saved):
    content = (formats / "xyz__multiple_images.czi").read_bytes()
    with pytest.raises(InputError, match="cut short"):
        io.read_image(saved(content[:300_000], "cut.czi"), scene=1)


@pytest.mark.parametrize("absent", ["multifile-Z1.ome.tiff", "multifile.companion.ome"])
def test_an_ome_set_is_one_input_and_needs_all_its_files(formats, tmp_path, absent):
    for file in (formats / "companion").iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    companion = tmp_path / "multifile.companion.ome"
    assert io.find_inputs([tmp_path]) == {companion: "image"}
    assert sorted(io.input_files(companion)) == sorted(tmp_path.iterdir())
    planes = [tifffile.imread(file) for file in sorted(tmp_path.glob("*.tiff"))]
    np.testing.assert_array_equal(io.read_image(companion).volume(), planes)

    (tmp_path / absent).unlink()
    with pytest.raises(InputError, match=f"{absent}, which is not there"):
        io.read_image(tmp_path / "multifile-Z2.ome.tiff")


def test_a_renamed_ome_bigtiff_keeps_its_axes(tmp_path):
    xml = (
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">'
        '<Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="16" SizeY="12" SizeZ="5" SizeC="2" '
        'SizeT="1"><TiffData PlaneCount="10"><UUID FileName="old.ome.btf">urn:uuid:1</UUID>'
        "</TiffData></Pixels></Image></OME>"
    )
    path = tmp_path / "new.ome.btf"
    tifffile.imwrite(path, CZYX, bigtiff=True, description=xml, metadata=None)
    np.testing.assert_array_equal(io.read_image(path).channels, CZYX)


def test_lsm_gives_its_voxel_size_without_its_thumbnails(tmp_path):
    info = np.zeros(1, np.dtype(tifffile.TIFF.CZ_LSMINFO))
    stated = {"MagicNumber": 0x0400494C, "StructureSize": info.nbytes, "DimensionTime": 1}
    stated |= {"DimensionX": 16, "DimensionY": 12, "DimensionZ": 5, "DimensionChannels": 1}
    for key, value in (
        stated | {"VoxelSizeX": 1e-7, "VoxelSizeY": 1e-7, "VoxelSizeZ": 5e-7}
    ).items():
        info[key] = value
    with tifffile.TiffWriter(tmp_path / "worm.lsm") as writer:
        for plane in CZYX[0]:
            writer.write(plane, metadata=None, extratags=[(34412, 1, info.nbytes, info.tobytes())])
            writer.write(plane[::4, ::4], metadata=None, subfiletype=1)
    stack = io.read_image(tmp_path / "worm.lsm")
    np.testing.assert_array_equal(stack.channels, CZYX[:1])
    assert stack.voxel_size == pytest.approx([0.5, 0.1, 0.1])


def add_pyramid(group, voxels, scale, units, version="0.4"):
    datasets = []
    for step in (1, 2):
        group.create_array(str(step), data=voxels[..., ::step, ::step])
        scaling = {"type": "scale", "scale": [1, scale[0], scale[1] * step, scale[2] * step]}
        datasets.append({"path": str(step), "coordinateTransformations": [scaling]})
    space = [{"name": a, "type": "space", "unit": u} for a, u in zip("zyx", units, strict=True)]
    attributes = {
        "multiscales": [{"axes": [{"name": "c", "type": "channel"}, *space], "datasets": datasets}],
        "omero": {"channels": [{"label": "GFP"}, {"label": "DAPI"}]},
    }
    group.attrs.update(attributes if version == "0.4" else {"ome": attributes})


@pytest.mark.parametrize(
    ("version", "scale", "units", "size"),
    [
        ("0.4", (500, 100, 100), ["nanometer"] * 3, [0.5, 0.1, 0.1]),
        ("0.5", (5e-7, 1e-7, 1e-7), ["meter"] * 3, [0.5, 0.1, 0.1]),
        ("0.4", (1, 0.1, 0.1), [None, "micrometer", "micrometer"], None),
        ("0.4", (1, 1, 1), [None] * 3, None),
    ],
)
def test_ome_zarr_gives_full_resolution_in_microns(zarr, tmp_path, version, scale, units, size):
    path = tmp_path / "worm.ome.zarr"
    group = zarr.open_group(path, mode="w", zarr_format=2 if version == "0.4" else 3)
    add_pyramid(group, CZYX, scale, units, version)
    stack = io.read_image(path)
    np.testing.assert_array_equal(stack.channels, CZYX)
    assert stack.voxel_size == (size and pytest.approx(size))
    assert stack.channel_names == ("GFP", "DAPI")


def test_the_series_of_bioformats2raw_are_scenes(zarr, tmp_path):
    path = tmp_path / "plate.zarr"
    root = zarr.open_group(path, mode="w", zarr_format=2, attributes={"bioformats2raw.layout": 3})
    root.create_group("OME")
    for number, voxels in enumerate([CZYX, CZYX[:, :1], CZYX[::-1]]):
        add_pyramid(root.create_group(str(number)), voxels, (1, 1, 1), [None] * 3)
    (path / "OME" / "METADATA.ome.xml").write_text("<OME/>")
    assert io.find_inputs([tmp_path]) == {path: "image"}
    assert io.stack_scenes(path) == [0, 2]
    np.testing.assert_array_equal(io.read_image(path, scene=2).channels, CZYX[::-1])
    np.testing.assert_array_equal(io.read_image(path / "0").channels, CZYX)


@pytest.mark.parametrize("inner", [None, "raw"])
def test_a_plain_zarr(zarr, tmp_path, inner):
    zarr.create_array(tmp_path / "worm.zarr", name=inner, data=CZYX)
    stack = io.read_image(tmp_path / "worm.zarr")
    np.testing.assert_array_equal(stack.channels, CZYX)
    assert stack.voxel_size is None


def write_czi(path, scenes):
    """Write each (c, z, y, x, samples) array as a scene, with Zeiss's own library."""
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(path)) as file:
        for number, voxels in enumerate(scenes):
            for c, z in np.ndindex(voxels.shape[:2]):
                file.write(voxels[c, z], (100 * number, 0), {"C": c, "Z": z}, scene=number)
        file.write_metadata(scale_x=1e-7, scale_y=1e-7, scale_z=5e-7)
    return path


@pytest.mark.parametrize("scenes", [1, 2])
def test_a_czi_recording_gives_each_time_point(tmp_path, scenes):
    czi = pytest.importorskip("pylibCZIrw.czi")
    voxels = np.random.default_rng(0).integers(1, 200, (scenes, 3, 2, 4, 6, 7), np.uint8)
    with czi.create_czi(str(path := tmp_path / "movie.czi")) as file:
        for s, t, c, z in np.ndindex(voxels.shape[:4]):
            file.write(voxels[s, t, c, z, ..., None], (9 * s, 0), {"T": t, "C": c, "Z": z}, scene=s)
        file.write_metadata(scale_x=1e-7, scale_y=1e-7, scale_z=5e-7)
    specimen = io.read_specimen(path, scene=scenes - 1, time=2)
    np.testing.assert_array_equal(specimen.channels, voxels[-1, 2])


def test_a_czi_without_a_list_of_scenes_gives_them_all(tmp_path):
    scenes = [CZYX, CZYX[:, :, 2:, 3:] + 1]
    path = write_czi(tmp_path / "two.czi", [voxels[..., None] for voxels in scenes])
    assert io.stack_scenes(path) == [0, 1]
    for number, voxels in enumerate(scenes):
        stack = io.read_image(path, scene=number)
        np.testing.assert_array_equal(stack.channels, voxels)
        assert stack.voxel_size == pytest.approx([0.5, 0.1, 0.1])


@pytest.mark.parametrize("scenes", [1, 2])
def test_a_colour_czi_has_red_first_as_a_tiff_does(tmp_path, scenes):
    rgb = np.stack([CZYX[0], CZYX[1], CZYX[0] // 2], -1).astype(np.uint8)
    tifffile.imwrite(tmp_path / "colour.tif", rgb, photometric="rgb")
    path = write_czi(tmp_path / "colour.czi", [rgb[None, ..., ::-1].copy()] * scenes)
    expected = io.read_image(tmp_path / "colour.tif").channels
    np.testing.assert_array_equal(io.read_image(path, scene=scenes - 1).channels, expected)


def test_yokogawas_action_number_follows_the_channel(formats):
    stack = io.read_image(formats / "yokogawa")
    assert stack.channels.shape[:2] == (2, 4)
    (file,) = (formats / "yokogawa").glob("*A02Z03C02.tif")
    np.testing.assert_array_equal(stack.channels[1, 2], tifffile.imread(file))


def test_slices_are_ordered_by_channel_whatever_other_number_follows_it(tmp_path):
    for c, z in np.ndindex(CZYX.shape[:2]):
        tifffile.imwrite(tmp_path / f"a_{(561, 405)[c]}nm_z{z}_c{c}.tif", CZYX[c, z])
    np.testing.assert_array_equal(io.read_image(tmp_path).channels, CZYX)


@pytest.mark.parametrize("slices_of_dic", [1, 2])
def test_a_micromanager_channel_of_one_slice_is_left_out(formats, saved, slices_of_dic):
    source = formats / "positions_MMStack.ome.tif"
    with tifffile.TiffFile(source) as tiff:
        planes, whole = tiff.micromanager_metadata["IndexMap"].copy(), tiff.asarray()
    # The first position becomes DIC, and the second the stain.
    planes[:, [0, 3]] = planes[:, [3, 0]]
    planes = planes[(planes[:, 0] == 1) | (planes[:, 1] < slices_of_dic)]
    content = re.sub(rb'("Positions": ?)2', rb"\g<1>1", source.read_bytes())
    content = bytearray(content.replace(b'["Default"]', b'["DIC","D"]'))
    start = int.from_bytes(content[12:16], "little") + 4
    index = np.append(len(planes), planes).astype("<u4").tobytes()
    content[start : start + len(index)] = index
    path = saved(bytes(content), "worm_MMStack.ome.tif")
    if slices_of_dic > 1:
        with pytest.raises(InputError, match="cut short"):
            io.read_image(path)
        return
    specimen = io.read_specimen(path)
    np.testing.assert_array_equal(specimen.channels, whole[1:])
    assert specimen.channel_names == ("D",)
    assert "DIC was imaged on one slice only, and is left out." in specimen.notes


@pytest.mark.parametrize("inside", ["", "0"])
def test_the_masks_of_an_ome_zarr_are_in_its_labels_group(tmp_path, zarr, inside):
    def add(group, voxels):
        axes = [{"name": name} for name in "czyx"[-voxels.ndim :]]
        group.attrs["multiscales"] = [{"axes": axes, "datasets": [{"path": "0"}]}]
        group["0"] = voxels

    path, masks = tmp_path / "worm.zarr", (CZYX[0] // 50).astype(np.uint32)
    image = zarr.open_group(path, mode="w", zarr_format=2)
    image = image.create_group(inside) if inside else image
    add(image, CZYX)
    labels = image.create_group("labels")
    for name, voxels in {"cells": masks * 0, "nuclei": masks, "body": masks * 0}.items():
        add(labels.create_group(name), voxels)
    specimen = io.read_specimen(path, labels=True)
    np.testing.assert_array_equal(specimen.masks, masks)
    np.testing.assert_array_equal(specimen.channels, CZYX)
    np.testing.assert_array_equal(io.read_masks(path), masks)
    assert io.read_specimen(path).masks is None
    labels.attrs["labels"] = ["cells", "body"]
    with pytest.raises(InputError, match="several sets of labels: cells, body"):
        io.read_specimen(path, labels=True)
