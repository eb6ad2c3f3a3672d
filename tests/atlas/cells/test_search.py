import pytest

from nucleonym import Atlas, InputError
from nucleonym.atlas import cells

L1, HEAD = Atlas.builtin().names, Atlas.builtin("adult-head").names


def found(query, names=L1, sets=None):
    return set(filter(cells.cell_search(query, sets), names))


@pytest.fixture
def sets_file(tmp_path, monkeypatch):
    monkeypatch.setenv("NUCLEONYM_CELL_SETS", str(tmp_path / "new" / "sets.json"))
    return tmp_path / "new" / "sets.json"


@pytest.mark.parametrize(
    ("query", "count"),
    [("seam", 20), ("int", 20), ("BWM", 81), ("hyp7", 23), ("Neurons", 222), ("", 558), ("(", 0)],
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


@pytest.mark.parametrize(
    ("query", "count"),
    {
        **{"P0": 558, "E": 20, "e": 20, "neuron": 222, "body-wall muscles": 81, "muscle": 122},
        **{"pm": 37, "pharyngeal muscle": 37, "pharyngeal neurons": 20, "vpi": 6, "e2": 3},
        **{"mc": 9, "MC": 2, "g1": 3, "G1": 1, "g2": 2, "pharyngeal glands": 5, "arcade cells": 9},
        **{"V": 12, "H": 6, "P": 12, "Q": 2, "seam cells": 20, "cc": 4, "IL": 12, "I": 8},
        **{"DA": 9, "DB": 7, "GLR": 6, "SAB": 3, "hyp": 46, "hyp1": 3, "glia": 40},
        **{"mu int": 2, "rect": 3, "exc gl": 2},
    }.items(),
)
def test_a_founder_class_or_tissue_gives_its_whole_set(query, count):
    names, notes = cells.cell_selection(query, L1)
    assert (len(names), notes) == (count, [])


@pytest.mark.parametrize(
    ("founder", "born", "muscles"),
    [
        ("AB", 389, 1),
        ("MS", 80, 28),
        ("C", 47, 32),
        ("D", 20, 20),
        ("EMS", 100, 28),
        ("Da", 10, 10),
    ],
)
def test_the_muscles_that_a_founder_gives_are_counted_in_a_note(founder, born, muscles):
    names, [note] = cells.cell_selection(founder, L1)
    assert len(names) == born - muscles
    assert note.startswith(f"{founder} gives {muscles} of 81 nuclei (body muscle), but")
    assert cells.cell_selection(f"{founder}, BWM", L1).notes == []


def test_the_embryos_p_cells_are_told_from_the_larvas():
    names, notes = cells.cell_selection("P2", L1)
    assert len(names) == 47 - 32 + 2
    assert "embryo's blastomere" in notes[0]
    assert cells.select_cells("P4", L1) == ["Z2", "Z3"]
    assert cells.cell_selection("P2", HEAD) == (["AS2", "VA2", "VB3"], [])
    note = "P6 can be either of P5/6L and P5/6R, so both are taken."
    assert cells.cell_selection("P6", L1) == (["P5/6L", "P5/6R"], [note])


def test_every_cell_of_the_adult_head_has_a_founder():
    assert cells.cell_selection("AB, MS", HEAD) == (list(HEAD), [])
    assert cells.select_cells("MS", HEAD) == ["HMC", "I3", "I4", "I6", "M1", "M4", "M5"]
    assert set(HEAD) - set(cells.select_cells("neuron", HEAD)) == {"AMSOL", "AMSOR", "HMC"}
    assert cells.select_cells("Q", HEAD) == ["AQR"]


def test_awc_on_and_off_are_of_their_class():
    assert cells.select_cells("AWC", ["AWCON", "AWCOFF", "AWAL"]) == ["AWCON", "AWCOFF"]
    assert cells.select_cells("AWCON", HEAD) == ["AWCL", "AWCR"]


@pytest.mark.parametrize(
    ("query", "names", "message"),
    [("D", L1, "D gives 20 of 81"), ("E", HEAD, "has no cell of"), ("AV", L1, "No cell, tissue")],
)
def test_a_selection_without_cells_says_why(query, names, message):
    with pytest.raises(InputError, match=message):
        cells.select_cells(query, names)
