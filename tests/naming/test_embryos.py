import numpy as np
import pytest

import nucleonym as nn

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


def test_a_specimen_gets_the_mother_or_her_daughters(atlas):
    truth = embryo(9, [True, True])
    assert list(nn.annotate_points(truth, atlas).nuclei.names) == list(truth.names)


def test_two_wrong_pins_do_not_scramble_the_other_names(atlas):
    truth = embryo(9, [True, False, True])
    far = np.argsort(truth.centres[:, 2])[[0, -1]]
    result = nn.annotate_points(
        truth, atlas, pins=dict(zip(far, truth.names[far[::-1]], strict=True))
    )
    assert np.mean(result.nuclei.names == truth.names) > 0.85
