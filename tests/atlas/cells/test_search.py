import pytest

from nucleonym import Atlas, InputError
from nucleonym.atlas import cells

L1 = Atlas.builtin().names


def found(query, names=L1, sets=None):
    return set(filter(cells.cell_search(query, sets), names))


@pytest.fixture
def sets_file(tmp_path, monkeypatch):
    monkeypatch.setenv("NUCLEONYM_CELL_SETS", str(tmp_path / "new" / "sets.json"))
    return tmp_path / "new" / "sets.json"


@pytest.mark.parametrize(
    ("query", "count"),
    [("seam", 20), ("int", 20), ("BWM", 81), ("hyp7", 23), ("Neurons", 202), ("", 558), ("(", 0)],
)
def test_tissues_and_groups_are_found_whole(query, count):
    assert len(found(query)) == count


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("adal", "ADAL ADAR"),
        ("pha", "PHAL PHAR"),
        ("mu int", "IML IMR"),
        ("ccAL", "CCLA CCRA"),
        ("germ line, AVG", "Z2 Z3 AVG"),
        ("ABplapaaaap", "ADAL ADEL"),
        ("ab.plapaaaap", "ADAL ADEL"),
        ("Caap", "DVC PVR"),
        ("Ea", ""),
    ],
)
def test_names_partners_and_ancestors_are_found(query, names):
    assert found(query) == set(names.split())


def test_an_ancestor_finds_its_descendants_in_embryos_and_adults():
    names = ["ABpr", "ABprap", "ABplap", "AQR", "PQR", "VA2", "DVC", "DB1"]
    assert found("ABpr", names) == {"ABpr", "ABprap", "AQR"}
    assert found("P2", names) == {"VA2"}


def test_a_saved_set_is_kept_and_found_under_other_spellings(sets_file):
    cells.save_cell_set("Tail, µ", ["Y", "DL1", "", "DL1"])
    cells.save_cell_set("Head", ["ADAL"])
    assert found("tail, µ", sets=cells.load_cell_sets()) == {"YPDA", "DL1"}
    with pytest.raises(InputError, match="already"):
        cells.save_cell_set("head", ["AVG"])
    cells.save_cell_set("head", ["AVG"], replace=True)
    cells.delete_cell_set("Tail, µ")
    assert cells.load_cell_sets() == {"head": ("AVG",)}


def test_a_damaged_file_of_sets_is_never_overwritten(sets_file):
    sets_file.parent.mkdir()
    sets_file.write_text('{"Head": ["ADAL"')
    with pytest.raises(InputError, match=r"sets\.json is damaged"):
        cells.save_cell_set("Tail", ["PVT"])
    assert sets_file.read_text() == '{"Head": ["ADAL"'


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("adal", "ADAL"),
        ("M1, M2", "M1 M2L M2R"),
        ("ADA, rme", "ADAL ADAR RMED RMEL RMER RMEV"),
        ("CEP", "CEPDL CEPDR CEPVL CEPVR"),
        ("DD", "DD1 DD2 DD3 DD4 DD5 DD6"),
        ("RMD", "RMDDL RMDDR RMDL RMDR RMDVL RMDVR"),
        ("Y", "YPDA"),
        ("gonad", "Z1 Z2 Z3 Z4"),
        ("ABplapaaaap", "ADAL ADEL"),
        ("mine, U", "AVG U"),
    ],
)
def test_a_selection_takes_only_what_whole_terms_mean(query, names):
    assert cells.select_cells(query, L1, {"Mine": ["avg"]}) == names.split()


def test_a_selection_refuses_a_term_that_means_nothing():
    assert len(cells.select_cells("hypodermis", L1)) > len(cells.select_cells("hyp7", L1)) == 23
    with pytest.raises(InputError, match="Is it intestine"):
        cells.select_cells("ADAL, intestin", L1)
