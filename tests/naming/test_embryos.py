import numpy as np
import pytest

import nucleonym as nn
from nucleonym.naming.divisions import families
from nucleonym.naming.target import Target
from nucleonym.naming.trials import best_trial

CELLS = np.random.default_rng(0).uniform(-1, 1, (60, 3)) * [15, 20, 35]
HALF_GAP = np.array([0, 0, 2])


def embryo(seed, divided):
    """The first cells are each replaced by two daughters, if `divided` says so."""
    places = {f"C{number:02}": place for number, place in enumerate(CELLS)}
    for number in np.flatnonzero(divided):
        mother = places.pop(f"C{number:02}")
        places |= {f"C{number:02}a": mother - HALF_GAP, f"C{number:02}p": mother + HALF_GAP}
    noise = np.random.default_rng(seed).normal(0, 0.5, (len(places), 3))
    return nn.Nuclei.at(list(places.values()) + noise, names=list(places))


@pytest.fixture(scope="module")
def atlas():
    return nn.Atlas.train([embryo(seed, np.arange(4) % 2 == seed % 2) for seed in range(6)])


def test_daughters_are_expected_together_and_without_their_mother(atlas):
    assert [atlas.names[row] for row in families(atlas)[0]] == ["C00", "C00a", "C00p"]
    assert len(families(atlas)) == 4
    fit = best_trial(Target(embryo(9, [True, True]), atlas), False)
    presence = dict(zip(atlas.names, fit.target.presence, strict=True))
    assert presence["C00"] < 0.1 < 0.9 < min(presence["C00p"], presence["C01p"])
    assert presence["C03a"] < 0.1


def test_a_larva_has_no_such_families():
    assert len(families(nn.Atlas.builtin())) == len(families(nn.Atlas.builtin("adult-head"))) == 0


def test_two_wrong_pins_do_not_scramble_the_other_names(atlas):
    truth = embryo(9, [True, False, True])
    far = np.argsort(truth.centres[:, 2])[[0, -1]]
    result = nn.annotate_points(
        truth, atlas, pins=dict(zip(far, truth.names[far[::-1]], strict=True))
    )
    assert np.mean(result.nuclei.names == truth.names) > 0.85
