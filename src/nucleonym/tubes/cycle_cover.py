"""The exact best cycle cover of a sparse graph of links.

Each tube is a path closed by a free return link, so a cover gives each segment at most one link
out and one in. That is an assignment problem, solved here by shortest augmenting paths. Leaving
a segment unlinked is always allowed, so each search ends within a few steps of where it began.
scipy's sparse solver does not exploit that, and is hundreds of times slower on large stacks.
"""

import numpy as np

from nucleonym.compiled import kernel
from nucleonym.tubes.runs import bounds_of


def best_cover(
    count: int, sources: np.ndarray, targets: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """Return the rows of the links of greatest total gain that use no source or target twice."""
    useful = np.flatnonzero(gains > 0)
    useful = useful[np.argsort(sources[useful], kind="stable")]
    sources = sources[useful]
    held = np.full(count, -1)
    _augment(
        bounds_of(np.bincount(sources, minlength=count)),
        sources,
        targets[useful],
        gains[useful].astype(float),
        held,
        np.full((3, count), -1),
        np.zeros((2, count)),
    )
    return useful[held[held >= 0]]


@kernel
def _augment(
    bounds: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    gains: np.ndarray,
    held: np.ndarray,
    integers: np.ndarray,
    floats: np.ndarray,
) -> None:
    """Fill `held` with each source's link. Prices of targets keep all reduced costs positive."""
    owner, via, reached = integers[0], integers[1], integers[2]
    price, distance = floats[0], floats[1]
    for root in range(len(held)):
        source, offset = root, 0.0
        unassigned, limit, target = root, 0.0, -1
        settled = seen = 0
        while True:
            if offset < limit:
                unassigned, limit = source, offset
            for link in range(bounds[source], bounds[source + 1]):
                head = targets[link]
                cost = offset + price[head] - gains[link]
                if via[head] < 0:
                    reached[seen] = head
                    seen += 1
                elif cost >= distance[head] - 1e-9:
                    continue
                distance[head], via[head] = cost, link
            closest = settled
            for index in range(settled, seen):
                if distance[reached[index]] < distance[reached[closest]]:
                    closest = index
            if settled == seen or distance[reached[closest]] >= limit:
                # Cheapest is for one source on the way to give up its link.
                target = targets[held[unassigned]] if unassigned != root else -1
                held[unassigned] = -1
                break
            target = reached[closest]
            reached[closest], reached[settled] = reached[settled], target
            settled += 1
            if owner[target] < 0:
                limit = distance[target]
                break
            source = owner[target]
            offset = distance[target] + gains[held[source]] - price[target]
        while target >= 0:
            link = via[target]
            source = sources[link]
            owner[target] = source
            target = targets[held[source]] if source != root else -1
            held[source] = link
        for index in range(seen):
            if index < settled:
                price[reached[index]] += limit - distance[reached[index]]
            via[reached[index]] = -1
