import itertools

import numpy as np
import pytest

from nucleonym import InputError
from nucleonym.matching import Problem, solve
from nucleonym.matching.cliques import cliques_of

TERMS = {
    "assignments": [[0, 0], [1, 1]],
    "costs": [-1, -1],
    "pairs": [[0, 1]],
    "pair_costs": [0.5],
}
BLOCKS = {
    "candidates": [[0, 1], [1, -1]],
    "costs": [[-1, -2], [-3, 0]],
    "edges": [[0, 1]],
    "pair_costs": np.zeros((1, 2, 2)),
}


def test_terms_in_any_order_and_repeated_agree_with_brute_force():
    """Random pairs include reversed ones, repeats, pairs within a node and with themselves."""
    for seed in range(60):
        rng = np.random.default_rng(seed)
        assignments = rng.permutation(list(itertools.product(range(4), [0, 7, 2**40])))[:8]
        costs, pair_costs = rng.normal(-1, 1, 8), rng.normal(size=40)
        pairs = rng.integers(8, size=(40, 2))
        energies = {}
        for made in map(np.array, itertools.product([False, True], repeat=8)):
            if all(len(set(side)) == made.sum() for side in assignments[made].T):
                energies[*made] = costs[made].sum() + pair_costs[made[pairs].all(axis=1)].sum()
        solution = solve(Problem.from_terms(assignments, costs, pairs, pair_costs))
        made = solution.matches[assignments[:, 0]] == assignments[:, 1]
        assert solution.energy == pytest.approx(energies[*made], abs=1e-12)
        assert solution.energy == pytest.approx(min(energies.values()))


@pytest.mark.parametrize(
    ("problem", "matches"),
    [
        (lambda: Problem.from_terms([], [], [], []), []),
        (lambda: Problem.from_blocks([], [], [], []), []),
        (lambda: Problem.from_blocks([[], []], [[], []], [[0, 1]], []), [-1, -1]),
        (lambda: Problem.from_blocks([[-1]], [[0]], [], [], exclusive=[[0, 1]]), [-1]),
        (lambda: Problem.from_terms([[2, 0]], [1], [], []), [-1, -1, -1]),
        (lambda: Problem.from_terms([[0, 0], [1, 1]], [1, 1], [[0, 1]], [0]), [-1, -1]),
    ],
)
def test_problems_with_nothing_to_gain_match_nothing(problem, matches):
    solution = solve(problem())
    assert solution.matches.tolist() == matches
    assert solution.energy == solution.bound == 0


def test_costs_of_the_filling_are_ignored():
    filling = {"costs": [[-1, -2], [-3, np.nan]], "pair_costs": [[[0, np.nan], [0, -np.inf]]]}
    solution = solve(Problem.from_blocks(**BLOCKS | filling))
    assert solution.matches.tolist() == [0, 1]
    assert solution.energy == -4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"assignments": [[0, 0], [0, 0]]}, "Left node 0 has right node 0 as a candidate twice"),
        ({"assignments": [[0, 0], [-1, 1]]}, "assignments holds -1"),
        ({"assignments": [[0, 0], [1, 1.5]]}, "whole numbers"),
        ({"assignments": [[0, 0], [1]]}, "differ in length"),
        ({"assignments": [[0, 0], [10**12, 1]]}, "Left nodes must be numbered"),
        ({"assignments": [0, 1]}, r"shape \(any, 2\)"),
        ({"costs": [-1]}, r"costs must have the shape \(2,\)"),
        ({"costs": [-1, np.nan]}, "finite"),
        ({"costs": ["a", "b"]}, "must hold numbers"),
        ({"pairs": [[0, 2]]}, "highest allowed is 1"),
        ({"pair_costs": [np.inf]}, "finite"),
        ({"pair_costs": []}, "shape"),
    ],
)
def test_malformed_terms_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Problem.from_terms(**TERMS | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidates": [[0, 1], [-1, 1]]}, "end of a row"),
        ({"candidates": [[1, 1], [1, -1]]}, "twice"),
        ({"costs": [[np.inf, 0], [0, 0]]}, "finite"),
        ({"edges": [[1, 1]]}, "two different"),
        ({"edges": [[0, 2]]}, "highest allowed is 1"),
        ({"pair_costs": np.full((1, 2, 2), np.nan, np.float32)}, "finite"),
        ({"pair_costs": np.full((1, 2, 2), 1e300)}, "finite"),
        ({"pair_costs": np.zeros((1, 2, 3))}, "shape"),
        ({"required": [True]}, "shape"),
        ({"exclusive": [[0, -1]]}, "exclusive holds -1"),
    ],
)
def test_malformed_blocks_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Problem.from_blocks(**BLOCKS | change)


def test_a_problem_too_large_for_memory_is_refused():
    assignments = np.column_stack([np.arange(60_000) % 2, np.arange(60_000)])
    with pytest.raises(InputError, match="limit"):
        Problem.from_terms(assignments, np.zeros(60_000), [[0, 1]], [1])


def test_cliques_join_exactly_the_exclusive_pairs():
    rng = np.random.default_rng(0)
    for density in (0.05, 0.3, 0.9):
        rivals = np.triu(rng.random((30, 30)) < density, 1)
        cliques = cliques_of(np.arange(30), np.argwhere(rivals))
        expected = rivals | rivals.T | np.eye(30, dtype=bool)
        np.testing.assert_array_equal((cliques @ cliques.T).toarray(), expected)


def test_hypotheses_that_all_overlap_form_one_clique():
    pairs = np.array(list(itertools.combinations(range(6), 2)))
    assert cliques_of(np.arange(6), pairs).shape == (6, 1)
