"""Worms that were named with different atlases, in one results folder."""

from dataclasses import replace

import pytest

from nucleonym import Atlas, io
from nucleonym.atlas import identity
from nucleonym.batch import read_expression


@pytest.fixture(scope="module")
def retrained(sparse_worm):
    return Atlas.train([sparse_worm(seed) for seed in range(200, 220)])


@pytest.fixture
def pooled(out, run, write_field):
    """Name two worms with the usual atlas and one with another. Gives the rows that all share."""

    def pooled(atlas):
        run([write_field("a.csv", [1]), write_field("b.csv", [2])])
        notes = run(write_field("c.csv", [3]), atlas=atlas).notes
        levels = io.read_csv(out / "summary/GFP.csv", text=("cell",)).set_index("cell")
        for tidy in (io.read_csv(out / "summary/cells.csv"), read_expression(out).table):
            assert set(tidy["cell"]) == set(levels.index)
        return set(levels.dropna().index), " ".join(notes)

    return pooled


def test_atlases_of_the_same_cells_are_pooled(pooled, retrained):
    shared, notes = pooled(retrained)
    assert shared == set(retrained.names)
    assert "different atlases" in notes
    assert "not pooled" not in notes


def test_two_exchanged_names_are_kept_apart_under_one_title(out, pooled, retrained):
    first, second, *others = retrained.names
    exchanged = replace(retrained, names=(second, first, *others))
    shared, notes = pooled(exchanged)
    assert shared == set(others)
    assert f"other cells by {second}, {first}, which are not pooled" in notes
    levels = io.read_csv(out / "summary/GFP.csv").set_index("cell")
    assert levels["c"][f"{second}@{identity.checksum(exchanged)[:6]}"] == 300


def test_a_retitled_atlas_is_the_same_atlas(run, write_centres, sparse_atlas):
    run(write_centres("a.csv"))
    retitled = replace(sparse_atlas, info=sparse_atlas.info.model_copy(update={"title": "Mine"}))
    assert str(run(write_centres("a.csv"), atlas=retitled)) == "1 unchanged"
