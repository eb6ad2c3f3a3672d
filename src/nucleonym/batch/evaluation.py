"""Scoring a result against true names. Letter case never counts."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from nucleonym.atlas.alignment import spacing
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei

# In L1 larvae the mean radius is 7 voxels and the nearest neighbour is 14.6 away.
_RADIUS_PER_SPACING = 0.48


def typical_radius(truth: Nuclei) -> float:
    """Return about one nuclear radius, in physical units, judged from the nuclei's spacing."""
    return _RADIUS_PER_SPACING * spacing(truth.physical)


def same_names(names: Iterable[str], true_names: Iterable[str]) -> np.ndarray:
    """Return (n,) whether each row has its true name."""
    pairs = zip(names, true_names, strict=True)
    return np.array([name.casefold() == true.casefold() for name, true in pairs], bool)


def row_accuracy(names: Iterable[str], true_names: Iterable[str]) -> float:
    """Return the share of truly named rows that got their name: the score for centres."""
    true = np.array(list(true_names), object)
    return _share_of_named(same_names(names, true), true)


def named_right(found: Nuclei, truth: Nuclei, within: float | None = None) -> np.ndarray:
    """Return for each true nucleus whether its name went to a nucleus centred close to it.

    Both are in one coordinate frame, and `within` is in the physical units of `truth`. It is
    `typical_radius(truth)` by default.
    """
    within = typical_radius(truth) if within is None else within
    places = {name.casefold(): at for name, at in zip(found.names, found.centres, strict=True)}
    places.pop("", None)
    given = np.array([places.get(name.casefold(), np.full(3, np.nan)) for name in truth.names])
    return np.linalg.norm((given - truth.centres) * truth.voxel_size, axis=1) <= within


def naming_accuracy(found: Nuclei, truth: Nuclei, within: float | None = None) -> float:
    """Return the share of named true nuclei that are `named_right`: the score for images."""
    return _share_of_named(named_right(found, truth, within), truth.names)


def named_positions(names: Iterable[str], positions: np.ndarray) -> Nuclei:
    """Return an `Iteration`'s positions as nuclei to score. `names` are those of its atlas."""
    given = np.isfinite(positions).all(axis=1)
    return Nuclei.at(positions[given], names=np.array(list(names), object)[given])


def detection_f1(found: Nuclei, truth: Nuclei, within: float | None = None) -> float:
    """Return the F1 score of found centres, paired one to one with true centres.

    `within` is as in `named_right`.
    """
    within = typical_radius(truth) if within is None else within
    close = cdist(found.centres * truth.voxel_size, truth.physical) <= within
    pairs = close[linear_sum_assignment(close, maximize=True)].sum()
    return float(2 * pairs / (len(found) + len(truth)))


def shuffled_and_turned(truth: Nuclei, rng: np.random.Generator) -> Nuclei:
    """Return the nuclei in a random order and pose, with new ids, no pins and physical centres.

    Files list their nuclei in an order, and lie in a pose, that would give the names away.
    """
    rows = truth.take(rng.permutation(len(truth)))
    turn = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    return Nuclei.at(
        rows.physical @ turn.T,
        names=rows.names,
        radii=rows.radii,
        axes=rows.axes @ turn.T,
        features=rows.features,
    )


def _share_of_named(right: np.ndarray, true_names: np.ndarray) -> float:
    named = true_names != ""
    if not named.any():
        raise InputError("The truth has no names to score against.")
    return float(right[named].mean())
