"""Pairing two sets of names by the nuclei that bear both."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

Pair = tuple[str, str]


def count_votes(first: Iterable[np.ndarray], second: Iterable[np.ndarray]) -> Counter[Pair]:
    """Count the nuclei with each pair of names, from each specimen's (n,) names of both kinds."""
    specimens = zip(first, second, strict=True)
    return Counter(pair for both in specimens for pair in zip(*both, strict=True) if all(pair))


def best_pairs(votes: Mapping[Pair, float]) -> dict[str, str]:
    """Return the one-to-one pairs with the most votes in all."""
    if not votes:
        return {}
    (firsts, rows), (seconds, columns) = (
        np.unique(np.array(side, object), return_inverse=True) for side in zip(*votes, strict=True)
    )
    weights = sparse.csr_array((np.array(list(votes.values())) + 1.0, (rows, columns)))
    unpaired = sparse.eye_array(len(firsts))
    pairs = min_weight_full_bipartite_matching(sparse.hstack([weights, unpaired]).tocsr(), True)
    return {firsts[r]: seconds[c] for r, c in zip(*pairs, strict=True) if c < len(seconds)}


def agreements(first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
    """Return for each nucleus 1 if the other specimens pair its two names, else 0; NaN for none.

    Its own vote is left out, or a few specimens would always seem to agree.
    """
    votes = count_votes(first, second)
    seen, runner_up = set[str](), dict[str, int]()
    for (name, _), count in votes.most_common():
        if name in seen:
            runner_up.setdefault(name, count)
        seen.add(name)

    def agrees(name: str, other: str) -> float:
        if not (name or other):
            return np.nan
        return float(votes[name, other] - 1 >= runner_up.get(name, 1))

    return [np.array(list(map(agrees, *both))) for both in zip(first, second, strict=True)]
