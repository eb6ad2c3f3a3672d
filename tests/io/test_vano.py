import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from nucleonym import InputError, Nuclei, io

IMAGE = np.arange(2 * 4 * 5 * 7).reshape(2, 4, 5, 7).astype(np.uint8)
LINK = "GRAYIMG=w.raw\nMASKIMG=w.mask.raw\nANOFILE=w.ano.ano.txt\n"


@pytest.fixture
def segments():
    masks = np.zeros(IMAGE.shape[1:], np.uint16)
    masks[1, 2, 4], masks[2, 1, 1], masks[2, 3, 6], masks[3, 4, 2], masks[0, 0, 5] = 7, 3, 5, 2, 9
    return masks


@pytest.fixture
def worm(saved, vano_text, segments, tmp_path):
    io.write_v3draw(IMAGE, tmp_path / "w.raw")
    io.write_v3draw(segments, tmp_path / "w.mask.raw")
    saved(vano_text, "w.ano.ano.txt")
    return saved(LINK, "w.ano")


def test_a_link_opens_image_masks_and_names_without_rejected_segments(worm):
    specimen = io.read_specimen(worm, channel=1)
    np.testing.assert_array_equal(specimen.image, IMAGE[1])
    assert np.unique(specimen.masks).tolist() == [0, 2, 5, 7]
    assert specimen.masks[tuple(specimen.nuclei.centres.astype(int).T)].tolist() == [7, 5, 2]
    assert specimen.notes == ()
    assert io.read_nuclei(worm).names.tolist() == ["ADAL", "F", ""]


def test_a_link_from_another_computer_finds_its_files_beside_it(worm, saved):
    link = saved("\ufeff# moved\r\n" + LINK.lower().replace("=", " = D:\\worms\\"), "moved.ano")
    assert io.linked_files(link) == io.linked_files(worm)


def test_absent_images_are_reported_and_an_absent_table_is_refused(worm):
    worm.with_name("w.raw").unlink()
    specimen = io.read_specimen(worm)
    assert specimen.image is None
    assert "w.raw could not be found" in specimen.notes[0]
    worm.with_name("w.ano.ano.txt").unlink()
    with pytest.raises(InputError, match=r"^w\.ano: It names w\.ano\.ano\.txt, which is not there"):
        io.read_specimen(worm)


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ("SWCFILE=neuron.swc\n", "not a VANO link"),
        (LINK + "ANOFILE=other.txt\n", "ANOFILE twice"),
        ("ANOFILE=w.ano\n", "another link"),
    ],
)
def test_bad_links(worm, link, cause):
    worm.write_text(link)
    with pytest.raises(InputError, match=cause):
        io.read_specimen(worm)


def test_masks_must_fit_the_image(worm, segments):
    io.write_v3draw(segments[1:], worm.with_name("w.mask.raw"))
    with pytest.raises(InputError, match="4 × 5 × 7 voxels, but its masks are 3 × 5 × 7"):
        io.read_specimen(worm)


def test_a_worm_written_again_keeps_its_rejected_rows_and_segments(worm, vano_text, segments):
    specimen, copy = io.read_specimen(worm), worm.with_name("copy.ano")
    io.write_vano(copy, specimen.nuclei, masks=specimen.masks, source=worm)
    image, masks, table = io.linked_files(copy)
    np.testing.assert_array_equal(io.read_image(image).channels, IMAGE)
    assert table.read_text() == vano_text
    np.testing.assert_array_equal(io.read_masks(masks), segments)


def test_a_new_nucleus_may_take_the_id_of_a_rejected_segment(worm):
    specimen = io.read_specimen(worm)
    specimen.masks[0, 1, 1] = 3
    nuclei = specimen.nuclei.extended(Nuclei.at([[0, 1, 1]], ids=3, names="Z4"))
    io.write_vano(worm, nuclei, masks=specimen.masks, source=worm)
    again = io.read_specimen(worm)
    np.testing.assert_array_equal(again.masks, specimen.masks)
    assert io.read_masks(io.linked_files(worm)[1])[2, 1, 1] in io.read_table(worm).rejected.values()


@given(
    masks=arrays.arrays(np.int64, IMAGE.shape[1:], elements=st.sampled_from([0, 4, 300, 65535])),
    stem=st.text("ab 7.µ=#", min_size=1, max_size=5).filter(lambda s: s[0] not in ". "),
)
def test_any_worm_reads_back(scratch, masks, stem):
    nuclei = Nuclei.at(np.eye(3) * 1.2, ids=[4, 300, 65535], names=["K'", "", "z4"], pinned=True)
    io.write_vano(scratch / f"{stem}.ano", nuclei, IMAGE, masks)
    specimen = io.read_specimen(scratch / f"{stem}.ano")
    np.testing.assert_array_equal(specimen.channels, IMAGE)
    np.testing.assert_array_equal(specimen.masks, masks)
    np.testing.assert_array_equal(specimen.nuclei.centres, np.eye(3))
    assert specimen.nuclei.names.tolist() == ["K'", "", "z4"]
    assert specimen.nuclei.pinned.all()


def test_ids_that_vano_cannot_hold_are_refused_before_anything_is_written(tmp_path):
    masks = np.full(IMAGE.shape[1:], 70_000)
    with pytest.raises(InputError, match="65,535"):
        io.write_vano(tmp_path / "w.ano", Nuclei.at([[1, 1, 1]], ids=70_000), IMAGE, masks)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "lines",
    [
        "RAWIMG=w.raw\nLABELFIELD=w.mask.raw\nPOINTCLOUDFILE=w.ano.ano.txt\n",
        "APOFILE=cloud.apo\n" + LINK,
        LINK + "MARKERFILE=cloud.apo\n",
        LINK.upper(),
    ],
)
def test_links_as_vaa3d_and_windows_write_them(worm, saved, lines):
    worm.write_text(lines)
    other = saved("1,1,AVAL,,1,1,1\n", "cloud.apo")
    specimen = io.read_specimen(worm)
    assert specimen.nuclei.names.tolist() == ["ADAL", "F", ""]
    assert np.unique(specimen.masks).tolist() == [0, 2, 5, 7]
    assert len(specimen.channels) == 2
    assert ("cloud.apo, which is not used" in str(specimen.notes)) == (other.name in lines)
    assert (other in io.find_inputs([worm.parent])) == (other.name not in lines)


def read_whole_set(link):
    """The specimen, once it is known that VANO can open it and finds each nucleus on its mask."""
    image, masks, _ = io.linked_files(link)
    assert io.read_image(image).channels.dtype == np.uint8
    assert io.read_masks(masks).dtype == np.uint16
    specimen = io.read_specimen(link)
    at_centres = tuple(specimen.nuclei.centres.astype(int).T)
    assert specimen.masks[at_centres].tolist() == specimen.nuclei.ids.tolist()
    assert specimen.image[at_centres].all()
    return specimen


@pytest.mark.parametrize(
    ("scale", "shift", "kept"),
    [(1, 0, True), (0.12, 0, False), (1, -20, False), (0.1, 50_000, False), (120, 0, False)],
    ids=["voxels", "µm", "negative", "stage", "nm"],
)
def test_centres_alone_are_drawn_on_a_grid_that_keeps_them_apart(tmp_path, scale, shift, kept):
    lattice = np.argwhere(np.ones((2, 2, 3))) * 10 + 4.2
    nuclei = Nuclei.at(lattice * scale + shift, ids=np.arange(12), names=list("ABCDEGHIJKLM"))
    io.write_vano(tmp_path / "w.ano", nuclei)
    specimen, link = read_whole_set(tmp_path / "w.ano"), (tmp_path / "w.ano").read_text()
    centres = specimen.nuclei.centres
    assert specimen.nuclei.names.tolist() == nuclei.names.tolist()
    assert specimen.nuclei.ids.tolist() == [12, *range(1, 12)]
    assert "Nucleus 12 had the id 0" in link
    assert np.array_equal(centres, nuclei.centres.round()) == kept == ("multiplied" not in link)
    assert np.corrcoef((centres - centres[0]).ravel(), lattice.ravel())[0, 1] > 0.999
    assert np.bincount(specimen.masks.ravel())[1:].min() > 100


def test_masks_alone_get_an_image(tmp_path, worm):
    specimen = io.read_specimen(worm)
    io.write_vano(tmp_path / "new.ano", specimen.nuclei, masks=specimen.masks)
    np.testing.assert_array_equal(
        read_whole_set(tmp_path / "new.ano").image > 0, specimen.masks > 0
    )


@pytest.mark.parametrize(("dtype", "dark", "bright"), [("u2", 100, 900), ("f4", 0.1, 0.2)])
def test_a_wide_image_is_stretched_over_8_bits(tmp_path, dtype, dark, bright):
    image = np.full((20, 30, 40), dark, dtype)
    image[8:12, 8:12, 8:32] = bright
    image[0, 0, 0] = 60_000 if dtype == "u2" else np.nan
    io.write_vano(tmp_path / "w.ano", Nuclei.at([[10, 10, 10], [10, 10, 30]]), image)
    grey = read_whole_set(tmp_path / "w.ano").image
    assert (grey[1, 1, 1], grey[10, 10, 10]) == (0, 255)


@pytest.mark.parametrize(
    ("centres", "cause"),
    [([[1, 1, 1], [1, 1, -4]], "1 of the 2 lie outside"), (np.eye(3) / 2, "within two voxels")],
)
def test_centres_that_are_not_the_images_voxels_are_refused(tmp_path, centres, cause):
    with pytest.raises(InputError, match=cause):
        io.write_vano(tmp_path / "w.ano", Nuclei.at(centres), IMAGE)
    assert not list(tmp_path.iterdir())


def test_writing_onto_the_source_costs_its_image_nothing(worm):
    specimen, gray = io.read_specimen(worm), worm.with_name("w.ano.gray.raw")
    for _ in range(2):  # the second time, the link names the file that is written
        io.write_vano(worm, specimen.nuclei, IMAGE[0] if gray.exists() else None, source=worm)
    np.testing.assert_array_equal(io.read_image(gray).channels, IMAGE)
    io.write_v3draw(IMAGE * np.uint16(9), gray)
    with pytest.raises(InputError, match="cut to 8 bits"):
        io.write_vano(worm, specimen.nuclei, source=worm)
    assert io.read_image(gray).channels.dtype == np.uint16


def test_a_real_table_keeps_its_rows_and_gains_masks(real_data, tmp_path):
    table = min(real_data.glob("l1-tables/dev/*"))
    io.write_vano(tmp_path / "w.ano", io.read_nuclei(table), source=table)
    assert len(read_whole_set(tmp_path / "w.ano").nuclei) == 558
    assert (tmp_path / "w.ano.ano.txt").read_bytes() == table.read_bytes()


def test_the_real_example_has_nine_pins(real_data):
    specimen = io.read_specimen(next(real_data.glob("l1-tables/vano-example/*.ano")))
    assert (len(specimen.nuclei), specimen.nuclei.pinned.sum()) == (558, 9)
    assert " and " in specimen.notes[0]
