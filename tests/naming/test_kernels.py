from itertools import permutations

import numpy as np
import pytest

import nucleonym as nn
from nucleonym.naming.loop import field_kernels as kernels
from nucleonym.naming.loop.costs import find_candidates
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform


def test_candidates_hold_the_nearest_points_by_each_names_own_covariance():
    atlas, none = nn.Atlas.builtin(), np.full(558, -1)
    target = Target(nn.Nuclei.at(atlas.sample(np.random.default_rng(0))), atlas)
    costs = FieldFit.from_matches(target, Transform(np.eye(4)), np.arange(558)).costs
    offsets = costs.points - costs.expected[:, None]
    squared = (offsets @ np.linalg.inv(costs.search) * offsets).sum(axis=2)
    candidates = find_candidates(costs, target, none)
    assert (candidates[:, 0] == squared.argmin(axis=1)).all()
    assert (np.take_along_axis(squared, candidates, 1)[candidates >= 0] <= costs.reach).all()


def test_the_chain_visits_matchings_as_often_as_their_energy_says():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(9, 9))
    precision = np.eye(9) + root @ root.T / 9
    blocks = precision.reshape(3, 3, 3, 3).transpose(0, 2, 1, 3)
    offsets = 0.5 * rng.normal(size=(3, 5, 3))  # three names, four points, and none

    exact = np.zeros((3, 4))
    for matching in permutations(range(4), 3):
        displacements = offsets[range(3), matching].ravel()
        exact[range(3), matching] += np.exp(-displacements @ precision @ displacements / 2)

    rows = np.tile(np.arange(4), (3, 1))
    columns = np.tile(np.arange(3, dtype=np.uint32), 3)
    matrix = kernels.BlockMatrix(
        np.arange(4) * 3, columns, blocks.reshape(9, 3, 3).astype(np.float32)
    )
    own = np.linalg.inv(blocks[range(3), range(3)])
    no_ties = np.zeros(4, int), np.empty(0, int), np.empty(0)
    energy = kernels.Energy(matrix, kernels.column_lookup(matrix), own, 1.0, 1e9, *no_ties)
    choices = kernels.Candidates(rows, offsets, np.full((3, 4), -40.0), np.arange(5), np.arange(4))
    state = kernels.ChainState(
        slots=np.arange(3),
        owners=np.array([0, 1, 2, -1]),
        displacements=np.zeros((3, 3)),
        gradients=np.zeros((3, 3)),
        own_costs=np.zeros(3),
        visits=np.zeros((3, 5)),
        margins=np.zeros((3, 5)),
    )
    proposals, sweeps = rng.dirichlet(np.full(5, 3.0), 3), 30_000
    attempts, starters = np.array([1, 2, 3]), np.array([0, 1, 1, 2, 2, 2])
    cooling = np.ones(sweeps), rng.random(1_500_007)
    schedule = attempts, np.arange(3), starters, *cooling
    kernels.metropolis_hastings(energy, choices, state, proposals, *schedule, kernels.empty_move())
    assert state.visits[:, :4] / sweeps == pytest.approx(exact / exact[0].sum(), abs=0.02)
