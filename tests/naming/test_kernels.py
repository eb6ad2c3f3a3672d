from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nucleonym.naming.loop import field_kernels as kernels
from nucleonym.naming.loop.proximity import mahalanobis_neighbours


@given(st.integers(0, 2**32))
def test_nearest_agrees_with_measuring_every_distance(seed):
    rng = np.random.default_rng(seed)
    centres, points = rng.normal(size=(9, 3)), rng.normal(size=(40, 3))
    roots = rng.normal(size=(9, 3, 3))
    covariances = roots @ roots.mT + 0.01 * np.eye(3)
    offsets = points - centres[:, None]
    squared = (offsets @ np.linalg.inv(covariances) * offsets).sum(axis=2)
    order = np.argsort(squared)[:, :5]
    expected = np.where(np.take_along_axis(squared, order, 1) < 3, order, -1)
    np.testing.assert_array_equal(
        mahalanobis_neighbours(centres, covariances, points, 3, 5)[0], expected
    )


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
    energy = kernels.Energy(matrix, kernels.column_lookup(matrix), own, 1.0, 1e9)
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
