from nucleonym.atlas import Atlas
from nucleonym.atlas.cells import cell_search, select_cells, written_names


def test_each_nucleus_has_a_written_name_of_its_own_that_finds_it():
    names = Atlas.builtin().names
    written = written_names(names)
    examples = ["AMSOL", "G2R", "HYP102", "HYP7LC1", "EXC DUCT", "DL8", "G2"]
    assert " ".join(map(written.get, examples)) == "AMsoL g2R hyp10 (2) hyp7LC1 exc_duct DL8 G2"
    assert len({text.casefold() for text in written.values()}) == len(names)
    assert select_cells("hyp10 (2), exc_duct", names) == ["EXC DUCT", "HYP102"]
    assert all(cell_search(text)(name) for name, text in written.items())


def test_names_stay_if_they_are_no_larvas_or_would_be_written_alike():
    for names in (["ABplpaapapa", "Ealap", "MS"], ["G2R", "hair 1", "hair 2"], ["DEP", "mu_anal"]):
        assert list(written_names(names).values()) == names
