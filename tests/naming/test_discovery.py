"""Finding the cells that recur in specimens without names, when the true cells are known."""

import numpy as np
import pytest

import nucleonym as nn
from nucleonym.batch.evaluation import shuffled_and_turned
from nucleonym.naming.discovery import discover_cells
from nucleonym.naming.discovery.labelling import Labelling
from nucleonym.naming.discovery.reference import first_atlas
from nucleonym.naming.discovery.rounds import Rounds, well_fitting
from nucleonym.naming.discovery.votes import best_pairs, count_votes
from nucleonym.progress import ignore

CELLS = np.random.default_rng(0).uniform(-1, 1, (50, 3)) * [12, 20, 35]
NAMES = np.array([f"N{number}" for number in range(len(CELLS))], object)


def specimen(seed):
    rng = np.random.default_rng(seed)
    whole = nn.Nuclei.at(CELLS + rng.normal(0, 0.8, CELLS.shape), names=NAMES)
    return shuffled_and_turned(whole.take(rng.random(len(whole)) < 0.96), rng)


def test_each_true_cell_gets_one_number_and_a_stranger_is_left_out():
    truths = [specimen(seed) for seed in range(6)]
    stranger = np.random.default_rng(9).uniform(-1, 1, (50, 3)) * [12, 20, 35]
    given = [nn.Nuclei.at(points) for points in (*(t.centres for t in truths), stranger)]
    discovery = discover_cells(given, list("abcdefg"))
    assert discovery.members == list(range(6))
    found = [nuclei.names for nuclei in discovery.specimens[:6]]
    name_of = best_pairs(count_votes(found, [truth.names for truth in truths]))
    assert len(name_of) == pytest.approx(len(CELLS), abs=1)
    for cells, truth in zip(found, truths, strict=True):
        assert np.mean([name_of.get(cell) for cell in cells] == truth.names) > 0.93


def test_a_stranger_with_the_usual_number_of_nuclei_is_not_the_reference():
    stranger = np.random.default_rng(9).uniform(-1, 1, (48, 3)) * 20
    given = [nn.Nuclei.at(points) for points in (stranger, CELLS, CELLS[1:], CELLS[3:], CELLS[4:])]
    atlas = first_atlas(given, iter(NAMES))
    assert len(atlas.names) in (46, 47, 49, 50)


def test_a_specimen_is_left_out_if_it_fits_badly_or_few_of_its_names_are_sure():
    fits = [(0.9, 0.3), (0.8, 0.4), (0.9, 0.35), (0.9, 0.8), (0.4, 0.3)]
    labellings = [
        Labelling(nn.Nuclei.at(CELLS), NAMES, np.full(len(CELLS), confidence), misfit=misfit)
        for confidence, misfit in fits
    ]
    assert well_fitting(labellings).tolist() == [True, True, True, False, False]


def test_a_cell_that_was_found_twice_becomes_one():
    rng, rounds = np.random.default_rng(2), Rounds(100, ignore)
    specimens = [nn.Nuclei.at(CELLS + rng.normal(0, 0.8, CELLS.shape)) for _ in range(10)]
    labellings = [Labelling(each, NAMES, np.ones(len(CELLS)), misfit=0.3) for each in specimens]
    labellings[:4] = [labelling.renamed({"N0": "twin"}) for labelling in labellings[:4]]
    labellings = rounds.again(rounds.recounted(labellings, rounds.atlas(labellings)))[0]
    assert [labelling.cells[0] for labelling in labellings] == ["N0"] * 10


def test_an_atlas_from_unnamed_specimens_does_not_take_them_for_their_own_evidence():
    rng = np.random.default_rng(1)
    truths = [nn.Nuclei.at(CELLS + rng.normal(0, 1.9, CELLS.shape), names=NAMES) for _ in range(6)]
    built = nn.learn_atlas([nn.Nuclei.at(truth.centres) for truth in truths])
    results = [nn.annotate_points(truths[i].centres, built.atlas) for i in built.discovery.members]
    given = [result.nuclei.names for result in results]
    name_of = best_pairs(count_votes(given, [NAMES] * len(given)))
    right = [np.mean([name_of.get(cell) for cell in cells] == NAMES) for cells in given]
    claimed = [result.confidence.mean() for result in results]
    # Taken as evidence they would claim over 99%. Halves of three specimens tend to be cautious.
    assert -0.1 < np.mean(claimed) - np.mean(right) < 0.03
