"""Scripted reviewers, who know the true names and work through the queue as the dock does."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.images import WITHIN
from nucleonym.batch.evaluation import naming_accuracy, row_accuracy, same_names
from nucleonym.review import least_confident_first
from nucleonym.review.model import solved

CLICK_ERROR = 1.5  # voxels, per axis


def review_names(review, true_names, steps, rng=None, solving=True):
    """Accuracy before and after each nucleus. With `rng` they come in random order."""
    review.solves_at_once = False
    ids = review.now.nuclei.ids.tolist()
    order = None if rng is None else iter(rng.permutation(ids).tolist())
    curve = [row_accuracy(review.now.nuclei.names, true_names)]
    id = None
    for _ in range(steps):
        id = id or (next(order) if order else _first_nucleus(review))
        name = true_names[ids.index(id)]
        right = same_names([review.now.names[id]], [name])[0]
        review.rename(id, name)
        # Confirming moves on at once, before the solver has answered.
        id = _first_nucleus(review) if right and not order else None
        if solving and not (right and order):
            review.accept(solved(review.now))
        curve.append(row_accuracy(review.now.nuclei.names, true_names))
    return curve


def review_image(review, truth, steps, rng):
    """Accuracy before and after each action. Looking at an item costs one."""
    curve = [naming_accuracy(review.now.nuclei, truth, WITHIN)]
    for _ in range(steps):
        _act(review, least_confident_first(review.now)[0], truth, rng)
        curve.append(naming_accuracy(review.now.nuclei, truth, WITHIN))
    return curve


def _first_nucleus(review):
    return next(item for item in least_confident_first(review.now) if isinstance(item, int))


def _act(review, item, truth, rng):
    now = review.now
    true_rows = _true_rows(now, truth)
    found_as = {row: id for id, row in true_rows.items()}
    if isinstance(item, str):
        row = [name.casefold() for name in truth.names].index(item.casefold())
        if row not in found_as:
            review.add(_click(truth, row, rng), item)
            return
        item = found_as[row]
    if item not in true_rows:
        distances = np.linalg.norm(truth.centres - now.position(item), axis=1)
        distances[list(found_as)] = np.inf
        if distances.min() < 2 * WITHIN:
            review.move(item, _click(truth, distances.argmin(), rng))
        else:
            review.delete(item)
    else:
        review.rename(item, now.spelled(truth.names[true_rows[item]]), force=True)


def _click(truth, row, rng):
    return truth.centres[row] + rng.normal(0, CLICK_ERROR, 3)


def _true_rows(now, truth):
    """The true nucleus that each found one stands for, one to one."""
    distances = cdist(now.nuclei.centres, truth.centres)
    folded = [[name.casefold() for name in names] for names in (now.nuclei.names, truth.names)]
    costs = np.where(distances <= WITHIN, distances - WITHIN * np.equal.outer(*folded), 1e3)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {int(now.nuclei.ids[i]): j for i, j in pairs if distances[i, j] <= WITHIN}
