"""Channels and masks in separate files."""

import numpy as np
import pytest
import tifffile

from nucleonym import InputError, io, pipeline
from nucleonym.simulation import simulate_worm

SHAPE = (5, 8, 9)


@pytest.fixture
def write(tmp_path):
    """Write stacks whose voxels all hold their place in the list, from 1."""

    def write(*names, shape=SHAPE):
        paths = [tmp_path / name for name in names]
        for number, path in enumerate(paths, 1):
            path.parent.mkdir(exist_ok=True)
            tifffile.imwrite(path, np.full(shape, number, np.uint8), ome=False)
        return paths

    return write


def grouped(paths, notes=None):
    sets = io.join_by_names(paths, (notes if notes is not None else []).append)
    return [[path.name for path in each.paths] for each in sets]


@pytest.mark.parametrize(
    ("files", "stem", "channels"),
    [
        ("exp_w1DAPI_s1.TIF exp_w2GFP_s1.TIF", "exp_s1", "DAPI GFP"),
        ("exp_w1CSU-488.stk exp_w2CSU-405.TIF", "exp", "CSU-488 CSU-405"),
        ("C1-worm.tif C2-worm.tif C3-worm.tif", "worm", "C1 C2 C3"),
        ("C1-N2_GFP.tif C2-N2_GFP.tif", "N2_GFP", "C1 C2"),
        ("worm_dapi.tif worm_Cy5.tif worm_GFP.tif", "worm", "DAPI Cy5 GFP"),
        ("GFP_1_Hoechst.tif GFP_1_GFP.tif", "GFP_1", "Hoechst GFP"),
        ("DAPI-w3.ome.tif mCherry-w3.ome.tif", "w3", "DAPI mCherry"),
        ("a_405_b.tif a_488_b.tif", "a_b", "405 488"),
        ("C3_DAPI.tif C3_GFP.tif", "C3", "DAPI GFP"),
        ("a_GFP_c1.tif a_GFP_c2.tif", "a_GFP", "c1 c2"),
        ("a_ch00.tif a_ch01.tif", "a", "ch00 ch01"),
        ("a_ch1_GFP.tif a_ch2_DAPI.tif", "a", "GFP DAPI"),
        ("worm7/DAPI.tif worm7/GFP.tif", "worm7", "DAPI GFP"),
    ],
)
def test_any_one_file_gives_all_channels_in_one_order(write, files, stem, channels):
    paths = write(*files.split())
    for given in (*paths, paths[::-1], paths[0].parent):
        specimen = io.read_specimen(given)
        assert specimen.channel_names == tuple(channels.split())
        assert [channel.max() for channel in specimen.channels] == [*range(1, len(paths) + 1)]
        assert io.file_set(given).name == stem
    assert len(io.read_specimen(paths[1], separate=True).channels) == 1


@pytest.mark.parametrize(
    "files",
    [
        "worm1.tif worm2.tif",
        "exp_w1.tif exp_w2.tif",
        "exp_w1young.tif exp_w2old.tif",
        "exp_w1DAPI.tif exp_w2DAPI.tif",
        "exp_w1_DAPI.tif exp_w2_GFP.tif",
        "exp_w1DAPI_s1.tif exp_w2GFP_s2.tif",
        "B1-worm.tif C1-worm.tif C2-worm.tif",
        "C1-a_DAPI.tif C2-a_DAPI.tif C1-a_GFP.tif C2-a_GFP.tif",
        "c1_a_GFP.tif c2_a_GFP.tif",
        "plate_C01.tif plate_C02.tif",
        "N2_GFP_DAPI.tif N2_mCherry_DAPI.tif",
        "N2_DAPI.tif N2_Hoechst.tif",
        "N2.tif N2_GFP.tif",
        "worm_404.tif worm_405.tif worm_488.tif",
        "a/worm_DAPI.tif b/worm_GFP.tif",
        "a/worm.tif b/worm_masks.tif",
        "worm1.tif worm11_masks.tif",
    ],
)
def test_names_that_may_be_of_two_worms_are_not_joined(write, files):
    paths = write(*files.split())
    assert grouped(paths) == [[path.name] for path in paths]
    with pytest.raises(InputError, match="do not say that they are one specimen"):
        io.read_specimen(paths)


@pytest.mark.parametrize(
    ("name", "shape", "cause"),
    [
        ("a_GFP.tif", (5, 8, 10), "their sizes differ"),
        ("a_GFP.tif", (2, *SHAPE), "a_GFP.tif has several channels"),
        ("a_DAPI_masks.tif", (6, 8, 9), "their sizes differ"),
    ],
)
def test_files_that_do_not_fit_stay_apart_with_the_cause(write, name, shape, cause):
    notes = []
    assert len(grouped(write("a_DAPI.tif") + write(name, shape=shape), notes)) == 2
    assert [cause in note for note in notes] == [True]


def test_masks_join_only_an_image_that_is_given_with_them(write):
    paths = write("a_DAPI.tif", "a_GFP.tif", "a_DAPI_cp_masks.tif", "b.tif", "b_seg.tif")
    names = [path.name for path in paths]
    assert grouped(paths) == [names[:3], names[3:]]
    assert grouped(paths[:2] + write("a_GFP_masks.tif")) == [names[:2], ["a_GFP_masks.tif"]]
    assert grouped(paths[3:4]) == [["b.tif"]]
    assert len(grouped(paths[3:] + write("b_masks.tif"))) == 3  # Which masks are meant is unclear.


def test_a_wavelength_of_one_plane_is_left_out_and_a_damaged_one_is_told(write):
    stain, reporter = write("e_w2DAPI.TIF", "e_w3GFP.TIF")
    write("e_w1DIC.TIF", shape=SHAPE[1:])
    specimen = io.read_specimen(stain)
    assert specimen.channel_names == ("DAPI", "GFP")
    assert "e_w1DIC.TIF is not one 3D stack, and is left out." in specimen.notes
    reporter.write_bytes(reporter.read_bytes()[:300])
    with pytest.raises(InputError, match=r"^e_w3GFP.TIF: .*cut short"):
        io.read_specimen(stain)


def test_words_join_files_and_folders_of_any_name(write):
    paths = write("1a.tif", "1b.tif", "1cells.tif", "2a.tif", "2b.tif", "2cells.tif", "3a.tif")
    sets, others = io.join_by_words(paths, "GFP=b, DAPI=a, masks=cells")
    assert ([each.name for each in sets], others) == (["1", "2"], paths[6:])
    specimen = io.read_specimen(sets[1])
    assert specimen.channel_names == ("GFP", "DAPI")
    assert [each.max() for each in (*specimen.channels, specimen.masks)] == [5, 4, 6]
    (only,), _ = io.join_by_words(write("nuc/w.tif", "rep/w.tif"), "nuc,rep")
    assert (only.name, io.read_specimen(only).channel_names) == ("w", ("nuc", "rep"))
    for words, message in (("a", "a different word"), ("x9, y9", "No image"), ("1a, 9z", "match")):
        with pytest.raises(InputError, match=message):
            io.join_by_words(paths, words)


def test_the_contents_overrule_the_names_but_not_the_user(tmp_path):
    worm, other = simulate_worm(0, scale=0.4, reporter=True), simulate_worm(1, scale=0.4)
    common = tuple(map(slice, np.minimum(worm.image.shape, other.image.shape)))
    first, second, outline = (tmp_path / name for name in ("C1-a.tif", "C2-a.tif", "a_mask.tif"))
    tifffile.imwrite(first, worm.reporter[common])
    io.write_image([worm.image[common]], second, worm.voxel_size, "µm")
    body = np.zeros_like(worm.image[common])
    body[5:-5, 5:-5, 5:-5] = 255
    tifffile.imwrite(outline, body)
    specimen = pipeline.load([first, second, outline])
    assert (specimen.source.channel_name, specimen.masks) == ("C2", None)
    assert "a_mask.tif does not hold masks of nuclei, and was not used." in specimen.notes
    np.testing.assert_allclose(specimen.voxel_size, worm.voxel_size, rtol=1e-4)

    tifffile.imwrite(first, other.image[common])
    with pytest.raises(InputError, match="their nuclei lie in different places"):
        io.read_specimen(first)
    assert io.read_specimen({"a": first, "b": second}).channel_names == ("a", "b")
