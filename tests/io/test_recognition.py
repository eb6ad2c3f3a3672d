import numpy as np
import pytest
import tifffile

from nucleonym import Nuclei, io

NUCLEI = Nuclei.at([[1, 2, 3]], names="ADAL")


@pytest.mark.parametrize("suffix", [".csv", ".TSV", ".xlsx", ".apo", ".ano.ano.txt"])
def test_our_tables_are_claimed(tmp_path, suffix):
    io.write_nuclei(NUCLEI, tmp_path / f"w{suffix}")
    assert io.is_ours(tmp_path / f"w{suffix}")


def test_a_vano_worm_is_claimed_whole_or_in_parts(tmp_path):
    io.write_vano(tmp_path / "w.ano", NUCLEI, np.ones((2, 3, 4), np.uint8))
    assert [io.is_ours(file) for file in tmp_path.iterdir()] == [True] * 4


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("shapes.csv", "index,shape-type,vertex-index,axis-0,axis-1,axis-2\n"),
        ("orders.csv", "name,price\nagar,12\n"),
        ("matrix.txt", "1,2,3,4,5,6,7,8,9,10,11,12\n"),
        ("notes.txt", "The name of each x y z position is in the other file.\n"),
        ("camera.raw", bytes(100)),
        ("neuron.ano", "RAWIMG=a.v3draw\nSWCFILE=a.swc\n"),
        ("binary.csv", bytes(range(256))),
        ("broken.xlsx", "PK"),
        ("empty.apo", ""),
    ],
)
def test_other_files_are_left_alone(saved, name, content):
    assert not io.is_ours(saved(content, name))


def test_folders_and_missing_files_are_not_claimed(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    assert not io.is_ours(tmp_path / "folder.csv")
    assert not io.is_ours(tmp_path / "gone.ano")
    assert not io.is_stack_folder(tmp_path / "gone")


@pytest.mark.parametrize(
    ("shape", "tables", "is_stack"), [((8, 8), 1, True), ((5, 8, 8), 0, False), ((8, 8), 2, False)]
)
def test_a_folder_of_slices_differs_from_a_folder_of_worms(tmp_path, shape, tables, is_stack):
    for number in range(10):
        tifffile.imwrite(tmp_path / f"{number}.tif", np.zeros(shape, np.uint8))
    for number in range(tables):
        io.write_nuclei(NUCLEI, tmp_path / f"{number}.csv")
    assert io.is_stack_folder(tmp_path) == is_stack


@pytest.mark.parametrize("specimen", ["worm.czi", "worm.tif", "plate"])
def test_pictures_do_not_make_a_folder_of_specimens_a_stack(tmp_path, specimen):
    for picture in ("a.png", "z.png"):
        (tmp_path / picture).touch()
    if specimen == "plate":
        (tmp_path / specimen).mkdir()
    else:
        tifffile.imwrite(tmp_path / specimen, np.zeros((5, 8, 8), np.uint8))
    assert not io.is_stack_folder(tmp_path)


@pytest.mark.parametrize(("pictures", "tables"), [(2, 1), (2, 3), (12, 12)])
def test_pictures_do_not_hide_tables_without_names(tmp_path, pictures, tables):
    for number in range(pictures):
        (tmp_path / f"worm{number}.png").touch()
    for number in range(tables):
        (tmp_path / f"worm{number}.csv").write_text("z,y,x\n1,2,3\n")
    assert not io.is_stack_folder(tmp_path)


def test_pictures_without_numbers_are_not_slices(tmp_path):
    for picture in ("plate.png", "setup.jpg"):
        (tmp_path / picture).touch()
    assert not io.is_stack_folder(tmp_path)
