import csv
from collections import Counter

import pytest

from nucleonym import Atlas
from nucleonym.atlas import cells

L1 = Atlas.builtin().names


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("adeshl", ("ADEshL", "AB.arppaaaa", "glia")),
        ("H0L", ("H0L", "AB.plaaappa", "hypodermis")),
        ("RIPR", ("RIPR", "AB.arappaaaa", "neuron")),
        ("YPDA", ("Y", "AB.prpppaaaa", "rectum")),
        ("P1/2L", ("P1/2L", "AB.plapaapp", "hypodermis")),
        ("CCLP", ("ccPL", "MS.apapaap", "other mesoderm")),
        ("G1", ("G1", "AB.prpaaaapa", "excretory")),
        ("G1P", ("g1P", "MS.aaaaapap", "pharynx")),
        ("HYP7ABR3", ("hyp7", "", "hypodermis")),
        ("HYP101", ("hyp10", "", "hypodermis")),
        ("HYP11", ("hyp11", "C.pappv", "hypodermis")),
        ("DL1", ("mu_bod", "", "body muscle")),
        ("IND2", ("int", "", "intestine")),
        ("DB1", ("DB1", "", "neuron")),
        ("AQR", ("AQR", "QR.ap", "neuron")),
        ("AVFL", ("AVFL", "", "neuron")),
        ("SMDV", ("SMDV", "", "neuron")),
        ("ABplapaaaapp", ("ADAL", "AB.plapaaaapp", "neuron")),
        ("ABpl", ("ABpl", "AB.pl", "other")),
        ("Eala", ("Eala", "E.ala", "intestine")),
        ("Dap", ("Dap", "D.ap", "body muscle")),
        ("M", ("M", "MS.apaapp", "other mesoderm")),
        ("D.papp", ("mu_bod", "D.papp", "body muscle")),
        ("AWCON", ("AWCON", "", "neuron")),
        ("AWCoff", ("AWCOFF", "", "neuron")),
        ("Caaaaa", ("hyp7", "C.aaaaa", "hypodermis")),
        ("Dl", ("", "", "other")),
        ("DA", ("", "", "other")),
        ("ABplapaaaappa", ("", "", "other")),
        ("", ("", "", "")),
    ],
)
def test_each_kind_of_name_gets_only_the_facts_that_are_settled(name, facts):
    assert tuple(column[0] for column in cells.cell_columns([name]).values()) == facts


def test_the_tissues_have_the_sizes_known_from_anatomy():
    sizes = Counter(map(cells.tissue, L1))
    assert sizes.keys() == set(cells.TISSUES) - {"other"}
    assert sizes["neuron"] == 222 - 20  # the rest are in the pharynx
    assert sizes["pharynx"] == 80 + 9 + 6
    assert (sizes["body muscle"], sizes["intestine"], sizes["gonad"]) == (81, 20, 4)


def test_every_l1_name_has_a_standard_one_and_most_are_leaves_of_the_lineage():
    columns = cells.cell_columns(L1, among=L1)
    assert all(columns["standard_name"])
    nodes = [node for node, _ in cells.lineage_tree(L1).walk()]
    assert all(sum(bool(child.label) for child in node.children) <= 2 for node in nodes)
    assert all(len(node.names) == (not node.children) for node in nodes)
    settled = sum(len(node.names) for node in nodes if node.label)
    assert settled == sum(columns["lineage"] != "") >= 390
    [intestine] = [node for node in nodes if node.label == "E"]
    assert sum(len(node.names) for node, _ in intestine.walk()) == 20


def test_the_tree_runs_from_the_zygote_through_blast_cells_anterior_first():
    tree = cells.lineage_tree(["Z2", "Ea", "MS", "AQR", "QR", "VA2", "DL1"])
    depths = {name: depth for node, depth in tree.walk() for name in node.names}
    assert list(depths.items()) == [("QR", 10), ("AQR", 12), ("MS", 3), ("Ea", 4), ("Z2", 5)]


def test_the_names_of_another_animal_get_no_facts():
    columns = cells.cell_columns(["M1"], among=["M1", "wing", "halter"])
    assert [column[0] for column in columns.values()] == ["", "", ""]


def test_partners_are_mutual_and_lie_on_opposite_sides():
    atlas = Atlas.builtin()
    pairs = {name: other for name in L1 if (other := cells.partner(name))}
    assert all(pairs[other] == name for name, other in pairs.items())
    assert (pairs["OLLL"], pairs["CCLA"], pairs["DL7"]) == ("OLLR", "CCRA", "DR7")
    assert not pairs.keys() & {"AVL", "PVR", "RIR", "VR20"}
    across = atlas.mean[atlas.index("V3L")] - atlas.mean[atlas.index("V3R")]
    for name in "ADAL", "CCLA", "DL7", "IML":
        assert (atlas.mean[atlas.index(name)] - atlas.mean[atlas.index(pairs[name])])[:2] @ across[
            :2
        ] > 0


def test_lineages_are_those_of_the_list_but_for_its_typing_errors(real_data):
    with (real_data / "cells" / "wormatlas.csv").open(encoding="utf-8") as file:
        listed = {(row["cell"].upper(), row["lineage"]) for row in csv.DictReader(file)}
    names = {name for name, _ in listed}.intersection(L1)
    changed = {name for name in names if (name, cells.look_up(name).lineage) not in listed}
    assert changed == {"M", "PM1VR", "PM4VR", "RIPR"}


EMBRYO = ["P2", "EMS", "MSpaapp", "Ca", "Eal", "Z2", "polar body"]


def test_an_embryos_cells_have_their_lineage_and_the_tissues_that_they_form():
    columns = cells.cell_columns(EMBRYO, among=EMBRYO)
    assert list(columns["lineage"]) == ["P0.pp", "P0.pa", "MS.paapp", "C.a", "E.al", "P4.p", ""]
    formed = dict(zip(EMBRYO, columns[cells.DESCENDANT_TISSUES], strict=True))
    assert formed["P2"] == "neuron; body muscle; hypodermis; gonad"
    assert formed["Ca"] == "neuron; body muscle; hypodermis"
    assert {"pharynx", "intestine"} < set(formed["EMS"].split("; "))
    assert [formed[name] for name in ("Eal", "Z2", "MSpaapp")] == ["intestine", "gonad", ""]
    depths = {name: n for node, n in cells.lineage_tree(EMBRYO).walk() for name in node.names}
    assert depths == {"EMS": 2, "MSpaapp": 8, "Eal": 5, "P2": 2, "Ca": 4, "Z2": 5}


def test_a_larvas_p2_is_no_blastomere():
    assert cells.cell_columns(["P2"], among=[*L1, "P2"])["lineage"][0] == ""


@pytest.mark.parametrize(
    ("term", "expected"),
    [("P2", "P2 Ca Z2"), ("EMS", "EMS MSpaapp Eal"), ("E", "Eal"), ("P1", " ".join(EMBRYO[:-1]))],
)
def test_in_an_embryo_a_name_stands_for_the_cell_and_its_descendants(term, expected):
    assert cells.cell_selection(term, EMBRYO) == (expected.split(), [])
    assert list(filter(cells.cell_search(term, among=EMBRYO), EMBRYO)) == expected.split()


def test_a_search_for_a_tissue_finds_the_cells_that_will_form_it():
    assert list(filter(cells.cell_search("gut", among=EMBRYO), EMBRYO)) == ["EMS", "Eal"]
    assert cells.select_cells("gut", EMBRYO) == ["Eal"]
