"""Whether a specimen's features agree with the atlas: as given, in part, or in another order."""

from dataclasses import replace
from itertools import compress, permutations

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logsumexp

from nucleonym.atlas.features import FeatureModel
from nucleonym.naming.parameters import VERDICT
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform
from nucleonym.nuclei import COLOURS

_MOST_REORDERED = 3
_NEAREST = 6  # names, one of which a nucleus is taken to have


def best_reading(target: Target, transform: Transform, displacements: np.ndarray) -> Target:
    """Return the target with the `feature_order` that agrees best with the atlas in this pose."""
    model, given = target.atlas.features, replace(target, feature_order=())
    if model is None or np.isnan(given.ranks).all():
        return given
    ranks, nearest = (
        given.ranks[target.landmark_rows],
        nearest_names(target, transform, displacements),
    )
    padded, own = np.column_stack([ranks, np.full(len(ranks), np.nan)]), range(len(model.names))

    def agreement(order: tuple[int, ...]) -> float:
        mean = feature_agreement(model, padded[:, list(order or own)], nearest)
        return mean - VERDICT.feature_margin * max(order.count(-1), bool(order))

    orders = [(), (-1,) * len(own), *(tuple(-1 if k == out else k for k in own) for out in own)]
    if given.has_features and len(own) <= _MOST_REORDERED:
        orders += list(permutations(own))[1:]
    best = max(orders, key=agreement)
    return target if best == target.feature_order else replace(target, feature_order=best)


def nearest_names(target: Target, transform: Transform, displacements: np.ndarray) -> np.ndarray:
    """Return (landmarks, k) the names that lie nearest to each landmark in this pose."""
    places = target.atlas.mean + displacements
    return KDTree(places).query(transform.to_atlas(target.landmarks), _NEAREST)[1]


def feature_agreement(model: FeatureModel, ranks: np.ndarray, nearest: np.ndarray) -> float:
    """Return the mean log odds, plus a constant, that (n, f) ranks are of the `nearest_names`."""
    return float(logsumexp(np.take_along_axis(model.log_odds(ranks).T, nearest, 1), axis=1).mean())


def feature_fault(target: Target) -> str:
    """Return why a body that fits is refused for its features, or else ""."""
    order, model = target.feature_order, target.atlas.features
    if model is None or not order:
        return ""
    listed = ", ".join(model.names)
    if max(order) < 0:
        return f"The nuclei lie as in the atlas, but their {listed} do not agree with it."
    if min(order) < 0:
        return ""
    given = ", ".join(model.names[index] for index in order)
    return (
        "The channels or columns seem to be mixed up: "
        f"it fits if those given as {given} are taken as {listed}."
    )


def feature_notes(target: Target) -> tuple[str, ...]:
    """Return a note on the atlas's features that the nuclei lack, and on one that was left out."""
    features = target.atlas.features.names if target.atlas.features else ()
    noise = list(compress(features, np.less(target.feature_order, 0)))
    notes = [
        f"The {name} of these nuclei does not agree with the atlas, and may be only noise. "
        "It was left out, so the names are less sure."
        for name in noise
    ]
    unknown = compress(features, np.isnan(target.ranks).all(axis=0))
    if lacking := [name for name in unknown if name not in noise]:
        rest = "position alone" if len(lacking) == len(features) else "the rest"
        note = (
            f"The atlas knows each name's {', '.join(lacking)}, but these nuclei have no such "
            f"numbers. They were named by {rest}, which is less sure."
        )
        advice = " Give a table those columns, or say which channels of an image are the colours."
        notes.append(note + advice * bool(set(lacking) & set(COLOURS)))
    return tuple(notes)
