"""From the model's probabilities to the confidences and alternatives that a user sees."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import expit

from nucleonym.naming.annotation import ALTERNATIVES
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.parameters import STAGING, VERDICT
from nucleonym.naming.sampling.marginals import Marginals
from nucleonym.naming.stage_atlas import StageAtlas
from nucleonym.naming.verdict.rivals import Doubt

_WORTH_SHOWING = 1e-4
_DISTRUST, _MOST_DISTRUST = 2.5, 0.7  # lost for each unit of a patch's excess misfit, and in all


class Names(NamedTuple):
    """The columns of an `Annotation` that say what some rows are called."""

    names: np.ndarray
    confidence: np.ndarray
    alternatives: np.ndarray
    alternative_probabilities: np.ndarray


def names_of(rows: np.ndarray, marginals: Marginals, matches: np.ndarray, doubt: Doubt) -> Names:
    """Return the names of these rows under a matching."""
    target = marginals.fit.target
    atlas, names = target.atlas, np.array([*target.atlas.names, ""], object)
    names[[atlas.index(placeholder) for placeholder in atlas.info.inpainted]] = ""
    given = np.full(len(target.nuclei), -1)
    given[matches[matches >= 0]] = np.flatnonzero(matches >= 0)
    given = np.where(names[given] == "", -1, given)

    real = sparse.diags_array(1.0 * (names[:-1] != ""))
    table = _calibrated(real @ marginals.beliefs, given, marginals.fit)
    # A nucleus is no easier to name in a rival pose than in this one.
    surest, table = sparse.diags_array(table.max(axis=0).toarray()), doubt.probability * table
    for chance, rival in doubt.rivals:
        table += chance * real @ marginals.of_matches(rival) @ surest
    table = table[:, rows].tocoo()
    name, row, totals, given = table.row, table.col, table.sum(axis=0), given[rows]
    probability, own = table.data / np.maximum(totals, 1)[row], name == given[row]
    confidence = np.where(given >= 0, np.bincount(row, probability * own, len(rows)), 1 - totals)
    confidence *= _trust(marginals.fit)[rows] * doubt.genuine
    if isinstance(atlas, StageAtlas):
        # Where most names are in doubt, the true one is seldom among those that were sampled.
        (middle, width), claims = STAGING.lost, marginals.labels[1]
        confidence *= expit((claims.sum() / max(np.count_nonzero(claims), 1) - middle) / width)
    if target.probabilities is not None:
        # Where the image does not support a nucleus, its name rests on the atlas alone.
        unsupported = (given >= 0) & (target.probabilities[rows] < 0.5)
        confidence[unsupported] = confidence[unsupported].clip(max=0.5)

    shown = np.flatnonzero(~own & (probability >= _WORTH_SHOWING))
    shown = shown[np.lexsort((-probability[shown], row[shown]))]
    rank = np.arange(len(shown)) - np.searchsorted(row[shown], row[shown])
    shown, rank = shown[rank < ALTERNATIVES], rank[rank < ALTERNATIVES]
    alternatives = np.full((len(rows), ALTERNATIVES), "", object)
    chances = np.zeros(alternatives.shape)
    alternatives[row[shown], rank] = names[name[shown]]
    chances[row[shown], rank] = probability[shown]
    confidence = np.where(target.nuclei.pinned[rows], 1.0, confidence.clip(0, 1))
    return Names(names[given], confidence, alternatives, chances)


def _calibrated(table: sparse.csr_array, given: np.ndarray, fit: FieldFit) -> sparse.csr_array:
    """Return (N, n) probabilities, with each row's `given` name as sure as such names proved to be.

    The row's other names share what is left, in their old proportions.
    """
    entries, target = table.tocoo(), fit.target
    name, row, probability = entries.row, entries.col, entries.data
    own = name == given[row]
    if VERDICT.calibrated:
        claimed = np.bincount(row, probability * own, len(given))
        reliability = target.atlas.reliability(target.landmarks * target.nuclei.voxel_size)
        believed = np.minimum(target.expectation.believed(claimed), reliability[given])
        believed = np.where((given < 0) | target.nuclei.pinned, claimed, believed)
        rest = (1 - believed) / np.maximum(1 - claimed, 1e-3)
        probability = np.where(own, believed[row], probability * rest[row])
    return sparse.csr_array((probability, (name, row)), table.shape)


def _trust(fit: FieldFit) -> np.ndarray:
    """Return the (n,) probability that the pose is right around each row.

    Sampling cannot see that it is wrong in one region, but the nuclei there fit far worse.
    """
    named = fit.matches >= 0
    if named.sum() <= VERDICT.patch:
        return np.ones(len(fit.points))
    tree = KDTree(fit.points[fit.matches[named]])
    patches = fit.misfits[tree.query(tree.data, VERDICT.patch)[1]].mean(axis=1)
    excess = patches[tree.query(fit.points)[1]] - np.quantile(patches, 0.25)
    return 1 - (_DISTRUST * (excess - VERDICT.patch_excess)).clip(0, _MOST_DISTRUST)
