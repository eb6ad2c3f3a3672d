from dataclasses import replace

import numpy as np
import pytest

from nucleonym import Atlas
from nucleonym.atlas import identity


@pytest.fixture
def l1():
    return Atlas.builtin()


def jittered(atlas, **fields):
    noise = np.random.default_rng(0).normal(0, 0.03 * atlas.spacing, atlas.mean.shape)
    return replace(atlas, mean=(atlas.mean + noise) * (1.2, -1, 0.8), **fields)


def numbered(atlas, order):
    return replace(atlas, names=tuple(f"cell{number:03}" for number in order))


@pytest.mark.parametrize("name", ["l1", "adult-head"])
def test_the_checksum_survives_saving_and_follows_the_content(tmp_path, name):
    atlas = Atlas.builtin(name)
    atlas.save(tmp_path / "copy.atlas")
    assert identity.checksum(Atlas.load(tmp_path / "copy.atlas")) == identity.checksum(atlas)
    others = [jittered(atlas), atlas.renamed({"ADAL": "mine"})]
    assert len(set(map(identity.checksum, [atlas, *others]))) == 3


def test_exchanged_neighbours_are_other_cells(l1):
    exchanged = jittered(l1.renamed({"AMSOL": "ARCPDL", "ARCPDL": "AMSOL"}))
    assert set(l1.names) - identity.same_cells(l1, exchanged).keys() == {"AMSOL", "ARCPDL"}


def test_a_named_cell_may_lie_elsewhere_and_a_numbered_one_may_not(l1):
    moved = jittered(l1)
    moved.mean[0, 0] += 20 * l1.spacing
    assert len(identity.same_cells(l1, moved)) == 558
    assert len(identity.same_cells(numbered(l1, range(558)), numbered(moved, range(558)))) == 557


def test_numbers_along_the_body_and_other_stages_have_nothing_in_common(l1):
    ranks = l1.mean[:, 2].argsort().argsort()
    assert not identity.same_cells(numbered(l1, ranks), numbered(jittered(l1), ranks + 3))
    assert not identity.same_cells(l1, Atlas.builtin("adult-head"))


def test_a_renaming_is_followed_across_a_rebuild(l1):
    own = numbered(l1, range(558)).renamed({"cell007": "QL.a"})
    later = jittered(own).renamed({"QL.a": "QL.p", "cell008": "QR.a"})
    assert identity.new_names(own, later) == {"QL.a": "QL.p", "cell008": "QR.a"}
