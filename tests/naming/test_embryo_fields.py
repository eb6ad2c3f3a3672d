"""Embryos in images, and several that touch."""

import numpy as np
import pytest

import nucleonym as nn
from nucleonym.batch.evaluation import naming_accuracy
from nucleonym.naming.bodies.eggs import in_eggs
from nucleonym.simulation import sample_embryo, simulate_embryo
from nucleonym.simulation.embryo import lay_out
from nucleonym.specimen import Specimen


@pytest.mark.parametrize("stages", [(190,), (8,), (340, 12), (50, 50, 26, 100)])
def test_touching_embryos_are_told_apart_by_their_eggs_at_any_scale(stages):
    rng = np.random.default_rng(0)
    embryos = lay_out([sample_embryo(cells, rng) for cells in stages], rng)
    owners = np.repeat(range(len(stages)), list(map(len, embryos)))
    eggs = in_eggs(9 * np.vstack([embryo.centres for embryo in embryos]), 1.6)
    assert len(eggs) == len(stages)
    assert min(np.bincount(owners[rows]).max() / len(rows) for rows in eggs) > 0.9


def test_each_embryo_of_an_image_gets_its_names_and_its_stage():
    stack = simulate_embryo(cells=(14, 46))
    assert np.count_nonzero(stack.nuclei.names == "") == 4  # the polar bodies
    specimen = Specimen((stack.image,), voxel_size=stack.voxel_size)
    results = sorted(nn.annotate(specimen, nn.Atlas.builtin("embryo")), key=lambda r: r.stage.cells)
    for result, truth in zip(results, stack.embryos, strict=True):
        assert naming_accuracy(result.nuclei, truth) > 0.9
        assert result.stage.cells == pytest.approx(len(truth), abs=1)


def test_polar_bodies_among_the_centres_of_a_young_embryo_get_no_name():
    embryo = sample_embryo(7, np.random.default_rng(0))
    centres = np.vstack([embryo.centres, [[1, 2, 25], [-1, -1, 23]]])
    [result] = nn.annotate(Specimen(nuclei=nn.Nuclei.at(centres)), nn.Atlas.builtin("embryo"))
    assert list(result.nuclei.names) == [*embryo.names, "", ""]
