import itertools

import numpy as np
import pytest

from nucleonym import InputError
from nucleonym.matching import Problem, solve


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
