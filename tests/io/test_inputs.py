import os
import unicodedata

import numpy as np
import pytest
import tifffile

from nucleonym import InputError, Nuclei, io

TABLE = "z,y,x\n1,2,3\n"


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(TABLE)


def found(folder, *others, **options):
    inputs = io.find_inputs([folder, *others], **options)
    return {path.relative_to(folder).as_posix(): kind for path, kind in inputs.items()}


def test_each_input_is_found_once_in_order_with_its_kind(tmp_path):
    make(tmp_path, "w10.TIF", "w2.csv", "b/deep.txt", "w3.vsi", "w4.nii.gz", "plot.pdf")
    (tmp_path / "notes.txt").write_text("Fixed on Monday")
    io.write_vano(tmp_path / "a.ano", Nuclei.at([[1, 2, 3]]))
    (tmp_path / "slices").mkdir()
    for z in range(3):
        tifffile.imwrite(tmp_path / f"slices/z{z}.tif", np.zeros((4, 4), np.uint8))
    assert list(found(tmp_path, tmp_path / "w2.csv", tmp_path / "b/..").items()) == [
        ("a.ano", "link"),
        ("b/deep.txt", "table"),
        ("slices", "image"),
        ("w2.csv", "table"),
        ("w3.vsi", "unreadable"),
        ("w4.nii.gz", "unreadable"),
        ("w10.TIF", "image"),
    ]


def test_the_search_can_be_narrowed_and_widened(tmp_path):
    make(tmp_path, "a.csv", "a.nucleonym", "old/b.csv", "new/c.csv")
    assert list(found(tmp_path, skip=lambda path: path.name == "old")) == ["a.csv", "new/c.csv"]
    wider = found(tmp_path, other_suffixes=(".nucleonym",), recursive=False)
    assert wider == {"a.csv": "table", "a.nucleonym": "other"}


def test_what_windows_macos_and_excel_leave_is_no_input(tmp_path):
    make(tmp_path, "w.csv", "~$w.xlsx", "__MACOSX/._w.csv", "$Recycle.Bin/old.csv", "Thumbs.db")
    assert list(found(tmp_path)) == ["w.csv"]


def test_a_folder_that_cannot_be_listed_is_not_passed_over(tmp_path, monkeypatch):
    make(tmp_path, "locked/w.csv")
    scandir = os.scandir

    def refusing(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Access is denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert found(tmp_path) == {"locked": "unreadable"}


def test_a_link_finds_a_file_whose_accents_macos_stored_apart(tmp_path):
    make(tmp_path, unicodedata.normalize("NFD", "würm.csv"))
    (tmp_path / "w.ano").write_bytes("ANOFILE=würm.csv\r\n".encode("cp1252"))
    assert found(tmp_path) == {"w.ano": "link"}
    assert len(io.read_nuclei(tmp_path / "w.ano")) == 1


def test_two_spellings_of_one_file_are_one_input(tmp_path):
    make(tmp_path, "worm.csv")
    if not (tmp_path / "WORM.csv").exists():
        os.link(tmp_path / "worm.csv", tmp_path / "WORM.csv")  # as on a drive that ignores case
    assert len(io.find_inputs([tmp_path / "worm.csv", tmp_path / "WORM.csv"])) == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("w.nrrd", "NRRD files are not read"),
        ("w.nii.gz", "NIfTI files are not read"),
        ("w_seg.npy", "Save the masks as TIFF"),
        ("w.pdf", "This kind of file cannot be read"),
    ],
)
def test_a_format_without_a_reader_is_named(saved, name, cause):
    with pytest.raises(InputError, match=cause):
        io.read_specimen(saved("data", name))


@pytest.mark.parametrize("name", ["w.1.ome.btf", "w.1.companion.ome", "w.1.nii.gz", "w.1.ome.zarr"])
def test_stems(tmp_path, name):
    assert io.input_stem(tmp_path / name) == "w.1"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("worm_masks.tif", True),
        ("worm.labels.ome.tif", True),
        ("Worm SEG.TIF", True),
        ("mask.v3draw", True),
        ("worm_labeled_DAPI.tif", False),
        ("L1_segregant3.tif", False),
        ("worm_mask_off.tif", False),
        ("unmask.tif", False),
        ("worm_labels.csv", False),
    ],
)
def test_a_mask_file_is_an_image_whose_name_ends_so(tmp_path, name, expected):
    assert io.is_mask_file(tmp_path / name) is expected
