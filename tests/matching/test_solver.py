import itertools
import runpy

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from nucleonym import InputError
from nucleonym.matching import Problem, solve
from nucleonym.matching.dual import Dual


def random_blocks(seed, *, density=0.7, constrained=False):
    """Arguments of a problem that is small enough to enumerate."""
    rng = np.random.default_rng(seed)
    nodes, rights, width = rng.integers(2, 7), rng.integers(3, 8), 3
    candidates = np.array([rng.permutation(rights)[:width] for _ in range(nodes)])
    candidates[np.arange(width) >= rng.integers(0, 7, (nodes, 1))] = -1
    edges = [pair for pair in itertools.combinations(range(nodes), 2) if rng.random() < density]
    rivals = itertools.combinations(range(rights), 2)
    return {
        "candidates": candidates,
        "costs": rng.normal(-1, 1, (nodes, width)),
        "edges": [pair[:: rng.choice([1, -1])] for pair in edges],
        "pair_costs": rng.normal(0, 1, (len(edges), width, width)),
        "required": (rng.random(nodes) < 0.25) & constrained,
        "exclusive": [pair for pair in rivals if constrained and rng.random() < 0.25],
    }


def point_clouds(seed, count=200, noise=0.03):
    """Springs between the points of a cloud, to match to a bent and shuffled copy of it."""
    rng = np.random.default_rng(seed)
    left = rng.uniform(0, count ** (1 / 3), (count, 3))
    order = rng.permutation(count)
    right = (left + 0.4 * np.sin(left[:, ::-1] / 3) + rng.normal(0, noise, left.shape))[order]
    candidates = KDTree(right).query(left, 20)[1]
    neighbours = KDTree(left).query(left, 5)[1][:, 1:]
    edges = np.column_stack([np.repeat(np.arange(count), 4), neighbours.ravel()])
    moves = right[candidates] - left[:, None]
    stretch = moves[edges[:, 0], :, None] - moves[edges[:, 1], None, :]
    blocks = {
        "candidates": candidates,
        "costs": np.full(candidates.shape, -150.0),
        "edges": edges,
        "pair_costs": 50 * (stretch**2).sum(axis=-1),
    }
    return blocks, np.argsort(order)


def energy_by_definition(matches, candidates, costs, edges, pair_costs, required, exclusive):
    """Infinite for a matching that is not allowed."""
    used = [right for right in matches if right >= 0]
    if (
        len(set(used)) < len(used)
        or any(a in used and b in used for a, b in exclusive)
        or any(needed and right < 0 for needed, right in zip(required, matches, strict=True))
    ):
        return np.inf
    place = {i: list(candidates[i]).index(right) for i, right in enumerate(matches) if right >= 0}
    return sum(costs[i, s] for i, s in place.items()) + sum(
        block[place[i], place[j]]
        for (i, j), block in zip(edges, pair_costs, strict=True)
        if i in place and j in place
    )


def brute_force(blocks):
    options = [{-1, *row} for row in blocks["candidates"].tolist()]
    return min(energy_by_definition(matches, **blocks) for matches in itertools.product(*options))


@pytest.mark.parametrize("density", [0, 0.7], ids=["no edges", "edges"])
@pytest.mark.parametrize("constrained", [False, True], ids=["free", "constrained"])
def test_agrees_with_brute_force(density, constrained):
    for seed in range(100):
        blocks = random_blocks(seed, density=density, constrained=constrained)
        optimum = brute_force(blocks)
        if np.isinf(optimum):
            with pytest.raises(InputError, match="required"):
                solve(Problem.from_blocks(**blocks))
            continue
        solution = solve(Problem.from_blocks(**blocks))
        assert solution.energy == pytest.approx(energy_by_definition(solution.matches, **blocks))
        assert solution.energy == pytest.approx(optimum), seed
        assert solution.bound <= optimum + 1e-12


def test_bound_is_valid_and_tight_on_trees():
    """With no right node shared, the relaxation of a tree is exact."""
    rng = np.random.default_rng(0)
    for _ in range(20):
        blocks = {
            "candidates": np.arange(15).reshape(5, 3),
            "costs": rng.normal(-1, 1, (5, 3)),
            "edges": [(node, rng.integers(node)) for node in range(1, 5)],
            "pair_costs": rng.normal(0, 1, (4, 3, 3)),
            "required": [False] * 5,
            "exclusive": [],
        }
        solution = solve(Problem.from_blocks(**blocks), effort=100)
        assert solution.bound == pytest.approx(brute_force(blocks), abs=1e-3)


def test_dual_never_passes_the_optimum():
    """`solve` caps the bound at its energy, which would hide a fault here."""
    for seed in range(100):
        blocks = random_blocks(seed, constrained=seed % 2 == 1)
        dual = Dual(Problem.from_blocks(**blocks))
        dual.ascend(30)
        assert dual.bound <= brute_force(blocks) + 1e-12


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_scale_of_costs_does_not_matter(scale):
    blocks, truth = point_clouds(0)
    blocks["costs"] *= scale
    blocks["pair_costs"] *= scale
    np.testing.assert_array_equal(solve(Problem.from_blocks(**blocks)).matches, truth)


def test_prohibitive_costs_do_not_blunt_the_search():
    blocks, truth = point_clouds(1)
    wrong = blocks["candidates"] != truth[:, None]
    blocks["costs"][wrong & (np.arange(20) > 6)] = 1e20
    blocks["pair_costs"][blocks["pair_costs"] > 100] = 1e20
    solution = solve(Problem.from_blocks(**blocks))
    np.testing.assert_array_equal(solution.matches, truth)
    assert solution.bound == pytest.approx(solution.energy, rel=1e-3)


def test_pins_and_exclusions_hold_in_a_large_problem():
    blocks, truth = point_clouds(2)
    pinned = np.arange(200) < 3
    blocks["candidates"][pinned] = -1
    blocks["candidates"][pinned, 0] = truth[-3:]  # wrong, so the costs oppose them
    exclusive = np.random.default_rng(0).choice(truth[:-3], (100, 2))
    problem = Problem.from_blocks(**blocks, required=pinned, exclusive=exclusive)
    solution = solve(problem, start=truth, effort=3)
    energy = energy_by_definition(solution.matches, **blocks, required=pinned, exclusive=[])
    assert solution.energy == pytest.approx(energy)
    np.testing.assert_array_equal(solution.matches[pinned], truth[-3:])
    distinct = exclusive[exclusive[:, 0] != exclusive[:, 1]]
    assert not np.isin(distinct, solution.matches).all(axis=1).any()
    assert (solution.matches == truth).sum() > 100


def test_a_start_is_never_made_worse():
    problem = Problem.from_blocks(**point_clouds(3, noise=0.4)[0])
    cold, good = solve(problem, effort=1), solve(problem)
    assert good.energy < cold.energy
    assert solve(problem, start=good.matches, effort=1).energy <= good.energy


def test_an_infeasible_start_is_mended():
    rng = np.random.default_rng(0)
    for seed in range(50):
        blocks = random_blocks(seed, constrained=True)
        if np.isfinite(brute_force(blocks)):
            start = rng.integers(-1, 9, len(blocks["costs"]))
            solution = solve(Problem.from_blocks(**blocks), start=start, effort=1)
            energy = energy_by_definition(solution.matches, **blocks)
            assert solution.energy == pytest.approx(energy)


def test_solving_twice_gives_the_same_result():
    problem = Problem.from_blocks(**point_clouds(4, noise=0.4)[0])
    first, second = solve(problem, effort=1), solve(problem, effort=1)
    np.testing.assert_array_equal(first.matches, second.matches)
    assert first.bound == second.bound


def test_without_edges_it_is_the_hungarian_optimum():
    costs = np.random.default_rng(0).normal(size=(80, 60))
    solution = solve(Problem.from_blocks(np.tile(np.arange(60), (80, 1)), costs, [], []))
    gains = np.minimum(costs, 0)
    assert solution.energy == solution.bound
    assert solution.energy == pytest.approx(gains[linear_sum_assignment(gains)].sum())


@pytest.mark.parametrize("name", ["opengm1.dd", "qap_000.dd"])
def test_reaches_the_published_optimum(name, real_data, pytestconfig):
    dd = runpy.run_path(pytestconfig.rootpath / "benchmarks" / "dd.py")
    solution = solve(Problem.from_terms(*dd["read_dd"](real_data / "matching-problems" / name)))
    assert solution.energy == pytest.approx(dd["OPTIMA"][name], abs=1e-4)
    assert 1.1 * solution.energy < solution.bound < solution.energy


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"effort": 0}, "effort"),
        ({"effort": 1.5}, "effort"),
        ({"start": [0, 1]}, r"start must have the shape \(1,\)"),
        ({"start": [-2]}, "lowest allowed is -1"),
    ],
)
def test_bad_options_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        solve(Problem.from_terms([[0, 0]], [-1], [], []), **arguments)
