import io

import pytest

from nucleonym import Atlas, InputError, Nuclei
from nucleonym.atlas.model import builtin_path
from nucleonym.atlas.numbering import cell_numbers, is_numbered
from nucleonym.batch.atlases import rename_cells


@pytest.fixture
def numbered():
    atlas = Atlas.builtin()
    return atlas.renamed(dict(zip(atlas.names, cell_numbers(558), strict=True)))


def test_numbers_pass_over_those_in_use():
    assert cell_numbers(3, ["Cell002", "ADAL"]) == ["cell001", "cell003", "cell004"]
    assert cell_numbers(1200)[0] == "cell0001"
    assert [is_numbered(name) for name in ("cell007", "cell7", "ADAL")] == [True, False, False]


def test_a_number_still_finds_its_cell_after_two_renamings_and_saving(numbered):
    file = io.BytesIO()
    numbered.renamed({"cell003": "QL"}).renamed({"ql": " QL.a "}).write(file)
    file.seek(0)
    atlas = Atlas.load(file)
    assert atlas.names[2] == "QL.a"
    assert atlas.index("cell003") == 2


def test_adapting_takes_a_pinned_former_number_for_its_cell(numbered):
    corrected = Nuclei.at(numbered.mean, names=numbered.names, pinned=True)
    atlas = numbered.renamed({"cell003": "QL"})
    assert atlas.adapted([corrected]).names == atlas.names


def test_names_can_be_exchanged_but_not_shared_or_blank(numbered):
    exchanged = numbered.renamed({"cell001": "cell002", "cell002": "cell001"})
    assert exchanged.index("cell001") == 1
    for new, message in ("CELL002", "Two cells"), (" ", "cannot be called"):
        with pytest.raises(InputError, match=message):
            numbered.renamed({"cell001": new})


def test_a_file_keeps_the_names_that_it_got_since_it_was_opened(numbered, tmp_path):
    numbered.save(path := tmp_path / "lab.atlas")
    rename_cells(path, {"cell001": "A"})
    rename_cells(path, {"cell002": "B"}, like=numbered)
    assert Atlas.load(path).names[:3] == ("A", "B", "cell003")
    with pytest.raises(InputError, match="does not hold"):
        rename_cells(path, {"ADAL": "C"}, like=Atlas.builtin("adult-head"))
    with pytest.raises(InputError, match="built-in"):
        rename_cells(builtin_path("l1"), {"ADAL": "C"})
