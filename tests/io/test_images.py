import contextlib
import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from nucleonym import InputError, io

CZYX = np.random.default_rng(0).integers(1, 250, (2, 5, 12, 16)).astype(np.uint16)
ZYX, ZCYX = CZYX[0], CZYX.swapaxes(0, 1)
SHAPES = arrays.array_shapes(min_dims=3, max_dims=3, min_side=2, max_side=5)

TIFFS = {
    "plain": (ZYX, {"metadata": None}),
    "shaped": (ZYX, {}),
    "compressed": (ZYX, {"compression": "zlib"}),
    "big-endian BigTIFF": (ZYX, {"bigtiff": True, "byteorder": ">"}),
    "unlabelled CZYX": (CZYX, {}),
    "unlabelled ZCYX": (ZCYX, {}),
    "unlabelled ZYXC": (np.moveaxis(CZYX, 0, -1), {"photometric": "minisblack"}),
    "ImageJ": (ZCYX, {"imagej": True, "metadata": {"axes": "ZCYX"}}),
    "ImageJ, one directory": (ZCYX, {"imagej": True, "truncate": True}),
    "OME": (CZYX[None], {"ome": True, "metadata": {"axes": "TCZYX"}}),
}


def vaa3d_bytes(voxels, order="<", counts="I"):
    header = struct.pack(f"{order}H4{counts}", voxels.itemsize, *voxels.shape[::-1])
    data = voxels.astype(voxels.dtype.newbyteorder(order)).tobytes()
    return b"raw_image_stack_by_hpeng" + (b"L" if order == "<" else b"B") + header + data


@pytest.fixture
def tiff(tmp_path):
    def write(voxels, **options):
        tifffile.imwrite(tmp_path / "worm.tif", voxels, **options)
        return tmp_path / "worm.tif"

    return write


@pytest.mark.parametrize("kind", TIFFS)
def test_tiffs_give_channels_then_z_y_x(tiff, kind):
    voxels, options = TIFFS[kind]
    stack = io.read_image(tiff(voxels, **options))
    np.testing.assert_array_equal(stack.channels, CZYX if voxels.ndim > 3 else CZYX[:1])
    assert stack.channels.dtype == np.uint16
    assert stack.voxel_size is None


@pytest.mark.parametrize("kind", TIFFS)
def test_a_truncated_tiff_is_refused_unless_every_voxel_is_there(tiff, kind, capfd):
    voxels, options = TIFFS[kind]
    path = tiff(voxels, **options)
    whole, content, refused = io.read_image(path).channels, path.read_bytes(), 0
    for length in np.linspace(1, len(content) - 1, 25).astype(int):
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(io.read_image(path).channels, whole)
        except InputError as error:
            refused += "cut short" in str(error)
    assert refused >= 23
    assert not capfd.readouterr().err


@pytest.mark.parametrize("slices", [3, 4, 5])
def test_a_few_slices_are_not_channels(tiff, slices):
    voxels = np.zeros((slices, 32, 32), np.uint8)
    as_tifffile_guesses = {"photometric": "rgb", "planarconfig": "separate"} if slices < 5 else {}
    assert io.read_image(tiff(voxels, **as_tifffile_guesses)).channels.shape == (1, slices, 32, 32)


def test_slices_appended_one_by_one_are_a_stack(tiff):
    for plane in ZYX:
        path = tiff(plane, append=True)
    np.testing.assert_array_equal(io.read_image(path).volume(), ZYX)


def test_a_thumbnail_is_ignored_but_an_odd_slice_is_not(tiff):
    tiff(ZYX, metadata=None)
    path = tiff(ZYX[0, :3, :4], metadata=None, append=True)
    np.testing.assert_array_equal(io.read_image(path).volume(), ZYX)
    with pytest.raises(InputError, match="slices differ"):
        io.read_image(tiff(ZYX[0, 1:], metadata=None, append=True))


@pytest.mark.parametrize(
    ("metadata", "size", "unit"),
    [
        ({"spacing": 2, "unit": "micron"}, [2, 0.25, 0.5], "µm"),
        ({"spacing": 2, "unit": "\\u00B5m"}, [2, 0.25, 0.5], "µm"),
        ({"spacing": 300, "unit": "um", "zunit": "nm"}, [0.3, 0.25, 0.5], "µm"),
        ({"unit": "um"}, None, ""),
        ({"spacing": -2, "unit": "um"}, [2, 0.25, 0.5], "µm"),
        ({"spacing": 2}, [2, 0.25, 0.5], ""),
        ({"unit": "inch"}, None, ""),
    ],
)
def test_imagej_voxel_sizes(tiff, metadata, size, unit):
    path = tiff(ZYX, imagej=True, resolution=(2, 4), metadata={"axes": "ZYX", **metadata})
    stated = io.read_metadata(path)
    assert stated.voxel_size == (size and pytest.approx(size))
    assert (stated.unit, stated.axes, stated.shape) == (unit, "ZYX", ZYX.shape)


def test_a_pixel_size_without_a_z_step_is_told_unless_a_voxel_size_is_given(tiff):
    path = tiff(ZYX, imagej=True, resolution=(4, 4), metadata={"axes": "ZYX", "unit": "um"})
    assert "pixels of 0.25 µm but no z step" in io.read_specimen(path).notes[0]
    assert not io.read_specimen(path, voxel_size=(1, 0.25, 0.25)).notes


def test_pixels_per_centimetre_stay_so_whatever_imagejs_unit(tiff):
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 0.5}
    path = tiff(ZYX, imagej=True, resolution=(5e4, 5e4), resolutionunit=3, metadata=metadata)
    assert io.read_image(path).voxel_size == pytest.approx([0.5, 0.2, 0.2])


def test_ome_gives_the_voxel_size_and_the_nuclear_channel(tiff):
    sizes = {"PhysicalSizeZ": 500, "PhysicalSizeZUnit": "nm", "PhysicalSizeY": 0.2}
    metadata = {"axes": "CZYX", "PhysicalSizeX": 0.1, "Channel": {"Name": ["GFP", "DAPI"]}}
    path = tiff(CZYX, ome=True, metadata=metadata | sizes)
    specimen = io.read_specimen(path)
    assert specimen.voxel_size == pytest.approx([0.5, 0.2, 0.1])
    assert specimen.channel_names == ("GFP", "DAPI")
    assert specimen.source.channel is None
    np.testing.assert_array_equal(io.read_image(path).volume(), CZYX[1])

    chosen = io.read_specimen(path, channel=0, voxel_size=(3, 2, 1))
    np.testing.assert_array_equal(chosen.image, CZYX[0])
    assert chosen.voxel_size.tolist() == [3, 2, 1]
    with pytest.raises(InputError, match=r"worm\.tif: There is no channel 2.*0 to 1"):
        io.read_specimen(path, channel=2)


def test_one_of_several_images_must_be_chosen(tmp_path):
    path = tmp_path / "two.ome.tif"
    with tifffile.TiffWriter(path) as writer:
        for name, voxels in zip("ab", CZYX, strict=True):
            writer.write(voxels, metadata={"axes": "ZYX", "Name": name})
    assert io.scene_names(path) == ("a", "b")
    np.testing.assert_array_equal(io.read_image(path, scene=1).volume(), CZYX[1])
    with pytest.raises(InputError, match=r"2 images.*0 \(a\), 1 \(b\)"):
        io.read_image(path)


@pytest.mark.parametrize(
    ("voxels", "options", "cause"),
    [
        (ZYX[0], {}, "2D.*3D stack"),
        (ZYX[:1], {}, "2D.*3D stack"),
        (np.zeros((9, 9, 3), np.uint8), {"photometric": "rgb"}, "2D.*3D stack"),
        (ZYX, {"imagej": True, "metadata": {"axes": "CYX"}}, "5 channels.*really slices"),
        (ZYX, {"imagej": True, "metadata": {"axes": "TYX"}}, "time series"),
        (CZYX, {"ome": True, "metadata": {"axes": "TZYX"}}, "time series"),
        (ZYX.astype(np.complex64), {}, "real numbers"),
    ],
)
def test_what_is_not_one_stack_is_refused(tiff, voxels, options, cause):
    with pytest.raises(InputError, match=cause):
        io.read_image(tiff(voxels, **options))


@pytest.mark.parametrize(
    ("kind", "true", "false"),
    [
        ("ImageJ", b"images=10\nchannels=2\nslices=5", b"images=18\nchannels=2\nslices=9"),
        (
            "ImageJ, one directory",
            b"images=10\nchannels=2\nslices=5",
            b"images=18\nchannels=2\nslices=9",
        ),
        ("OME", b'SizeZ="5"', b'SizeZ="9"'),
        ("shaped", b"[5, 12, 16]", b"[9, 12, 16]"),
        ("compressed", b"[5, 12, 16]", b"[9, 12, 16]"),
    ],
)
def test_a_tiff_that_claims_more_slices_than_it_holds_is_refused(tiff, kind, true, false):
    path = tiff(TIFFS[kind][0], **TIFFS[kind][1])
    assert true in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(true, false))
    with pytest.raises(InputError, match="cut short"):
        io.read_image(path)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(("length", "cause"), [(1000, "cut short"), (2**31 - 1, "limit is 8 GB")])
def test_a_tiff_that_claims_larger_slices_is_refused(tiff, compression, length, cause):
    path = tiff(ZYX, metadata=None, compression=compression)
    with tifffile.TiffFile(path, mode="r+") as file:
        for page in file.pages:
            page.tags["ImageLength"].overwrite(length)
    with pytest.raises(InputError, match=cause):
        io.read_image(path)


@given(
    voxels=arrays.arrays(st.sampled_from([np.uint8, np.uint16, np.float32]), SHAPES),
    order=st.sampled_from("<>"),
    counts=st.sampled_from("HI"),
    data=st.data(),
)
def test_vaa3d_images_of_every_kind_and_their_truncations(scratch, voxels, order, counts, data):
    path, channels = scratch / "worm.raw", np.stack([voxels, voxels[::-1]])
    content = vaa3d_bytes(channels, order, counts)
    path.write_bytes(content)
    stack = io.read_image(path)
    np.testing.assert_array_equal(stack.channels, channels, strict=True)

    io.write_v3draw(stack.channels, path)
    assert path.read_bytes() == vaa3d_bytes(channels)

    path.write_bytes(content[: data.draw(st.integers(25, len(content) - 1))])
    with pytest.raises(InputError, match="cut short"):
        io.read_image(path)


def test_vaa3d_headers_that_lie_or_pass_the_limit(saved):
    header = b"raw_image_stack_by_hpengL" + struct.pack("<H4I", 1, 3000, 3000, 1000, 1)
    with pytest.raises(InputError, match=r"claims 3000 × 3000 × 1000 × 1 voxels.*holds 53 bytes"):
        io.read_image(saved(header + bytes(10), "worm.v3draw"))
    with pytest.raises(InputError, match="not a Vaa3D image"):
        io.read_image(saved(bytes(100), "camera.raw"))


@pytest.mark.parametrize("suffix", [".tif", ".v3draw"])
@given(changes=st.lists(st.tuples(st.integers(0, 260), st.integers(0, 255)), max_size=4))
def test_a_damaged_header_is_read_or_refused_but_never_crashes(scratch, suffix, changes):
    path = scratch / f"damaged{suffix}"
    (io.write_labels if suffix == ".tif" else io.write_v3draw)(ZYX, path)
    content = bytearray(path.read_bytes())
    for position, value in changes:
        content[position] = value
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        assert io.read_image(path).channels.ndim == 4


@given(
    masks=SHAPES.flatmap(
        lambda shape: arrays.arrays(
            np.int64, shape, elements=st.sampled_from([0, 1, 255, 256, 2**16, 2**31 + 7, 2**40])
        )
    ),
    size=st.none() | st.tuples(*[st.floats(0.01, 50)] * 3),
)
def test_masks_keep_their_ids_and_voxel_size(scratch, masks, size):
    io.write_labels(masks, scratch / "masks.tif", size)
    specimen = io.read_specimen(scratch / "masks.tif", labels=True)
    assert specimen.masks.tolist() == masks.tolist()
    assert specimen.voxel_size == (size and pytest.approx(size))


@pytest.mark.parametrize("value", [1.5, -1])
def test_float_masks_must_be_whole(tiff, value):
    masks = ZYX.astype(np.float32)
    np.testing.assert_array_equal(io.read_masks(tiff(masks)), ZYX.astype(np.uint8), strict=True)
    masks[2, 3, 4] = value
    with pytest.raises(InputError, match=f"whole numbers from 0 up, and these hold {value}"):
        io.read_masks(tiff(masks))


@pytest.mark.parametrize("suffix", [".tif", ".PNG"])
def test_a_folder_of_slices_goes_by_number_and_channel(tmp_path, suffix):
    for channel, z in np.ndindex(CZYX.shape[:2]):
        Image.fromarray(CZYX[channel, z]).save(tmp_path / f"w7_z{z + 8}_ch{channel}{suffix}")
    (tmp_path / f"._w7_z8_ch0{suffix}").write_bytes(b"what macOS leaves")
    np.testing.assert_array_equal(io.read_image(tmp_path).channels, CZYX)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "holds no TIFF"),
        ({"z1": ZYX[0]}, "2D"),
        ({"z1": ZYX[0], "z2": ZYX[0], "z4": ZYX[0]}, "after number 2 is missing"),
        ({"z1": ZYX[0], "z2": ZYX[0, 1:]}, r"z2\.tif is 11 × 16"),
        ({"z1": ZYX[0], "overview": ZYX[0]}, "do not look like slices"),
        ({"z1_c0": ZYX[0], "z1_c1": ZYX[0], "z2_c0": ZYX[0]}, "exactly one file"),
        ({"t1": ZYX[0], "t2": ZYX[0]}, "time series"),
        ({"w1": ZYX, "w2": ZYX}, "whole stack"),
    ],
)
def test_folders_that_are_not_one_stack(tmp_path, files, cause):
    for name, voxels in files.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", voxels)
    with pytest.raises(InputError, match=cause):
        io.read_image(tmp_path)


@pytest.mark.parametrize(
    ("name", "shape", "z_step"),
    [
        ("L1DS1_crop_straight_crop.v3draw", (2, 6, 61, 51), None),
        ("L1DS1_crop_straight_crop_ch1.v3draw", (1, 6, 61, 51), None),
        ("xyz_8bit__mitotic_plate_calibrated.tif", (1, 6, 263, 263), 3),
        ("xyz_8bit__nuclei_autothresh.tif", (1, 37, 118, 132), 4),
        ("xyzc_16bit__spots.tif", (2, 17, 88, 89), 0.4),
    ],
)
def test_real_images(real_data, name, shape, z_step):
    stack = io.read_image(real_data / "formats" / name)
    assert stack.channels.shape == shape
    assert (stack.voxel_size[0] if stack.unit == "µm" else None) == pytest.approx(z_step)


@pytest.mark.parametrize(
    ("labels", "names"),
    [(["GFP", "DAPI"] * 3, ("GFP", "DAPI")), (list("abcdef"), ("channel 0", "channel 1"))],
)
def test_imagej_labels_that_repeat_in_every_slice_name_the_channels(tmp_path, labels, names):
    metadata = {"axes": "ZCYX", "Labels": labels}
    tifffile.imwrite(
        tmp_path / "a.tif", np.ones((3, 2, 8, 8), "u1"), imagej=True, metadata=metadata
    )
    assert io.read_specimen(tmp_path / "a.tif").channel_names == names
