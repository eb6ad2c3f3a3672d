"""The fields of an `Atlas` that follow from a development."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.body import Body
from nucleonym.atlas.calibration import Calibration
from nucleonym.atlas.development.model import Development
from nucleonym.atlas.development.scatter import stage_covariance
from nucleonym.atlas.presence import Census
from nucleonym.atlas.random_field import GaussianRandomField, field_of

_PARENTS = 24
_MODES, _MODE_RANGE = 150, 2.5
_OWN_SCATTER = 0.25  # in spacings, of a cell that is shown apart from any stage


def still_fields(development: Development, stage: int, cells: np.ndarray) -> dict[str, Any]:
    """Return the statistics of some cells at one stage."""
    mean, minutes = development.centres[stage, cells].astype(float), development.times[stage]
    covariance = stage_covariance(development, stage, cells, development.spacing_at(stage))
    blocks = np.ascontiguousarray(covariance.transpose(0, 2, 1, 3)).reshape(-1, 3, 3)

    def among(groups: np.ndarray) -> np.ndarray:
        picked = blocks.take(groups[:, :, None] * len(cells) + groups[:, None], axis=0)
        return picked.transpose(0, 1, 3, 2, 4).reshape(len(groups), 3 * groups.shape[1], -1)

    usual = development.expectation_at(minutes)
    own, pairs = np.arange(len(cells)), _neighbours(mean)
    scatter, shared = covariance[own, :, own].astype(float), covariance[pairs[:, 0], :, pairs[:, 1]]
    offsets = scatter[pairs].sum(axis=1) - shared - shared.mT
    return _described(mean, _main_modes(covariance), scatter, pairs, offsets) | {
        "names": tuple(development.names[cell] for cell in cells),
        "field": field_of(among, mean, _PARENTS),
        "calibration": Calibration(with_features=usual, by_position=usual),
    }


def overview_fields(development: Development) -> dict[str, Any]:
    """Return the statistics of all cells together, each in the middle of its life.

    They serve to list and show the cells. Naming uses `still_fields`.
    """
    middles = development.lives.clip(*development.times[[0, -1]]).mean(axis=1)
    stages, cells = list(map(development.nearest_stage, middles)), np.arange(len(middles))
    mean = development.centres[stages, cells].astype(float)
    spacings = np.array([development.spacing_at(k) for k in range(len(development.times))])
    deviations = (_OWN_SCATTER * spacings[stages])[:, None, None]
    weights, scatter = (np.eye(3) / deviations)[:, None], np.eye(3) * deviations**2
    modes, pairs = development.all_modes[stages, cells].swapaxes(0, 1), _neighbours(mean, 1)
    fields = _described(mean, modes, scatter, pairs, scatter[pairs].sum(axis=1))
    most = round(development.counts.max())
    return fields | {
        "names": development.names,
        "field": GaussianRandomField(cells[:, None].astype(np.int32), weights.astype("f4")),
        "body": Body.of(development.names, mean).model_copy(update={"plan": "developing"}),
        "census": Census(fewest=max(round(development.counts.min()), 1), most=most, nameless=0),
    }


def _described(
    mean: np.ndarray, modes: np.ndarray, scatter: np.ndarray, pairs: np.ndarray, offsets: np.ndarray
) -> dict[str, Any]:
    """Return the paper's statistics as fields. The sizes of the nuclei are not known."""
    return {
        "mean": mean,
        "presence": np.ones(len(mean)),
        "modes": modes,
        "mode_range": np.tile([-_MODE_RANGE, _MODE_RANGE], (len(modes), 1)),
        "position_covariances": scatter,
        "neighbours": pairs,
        "offset_covariances": offsets,
        "radii": np.full_like(mean, np.nan),
        "shape_covariances": np.tile(np.eye(3), (len(mean), 1, 1)),
    }


def _neighbours(mean: np.ndarray, count: int = 6) -> np.ndarray:
    """Return the (pairs, 2) of each cell with its `count` nearest."""
    nearest = KDTree(mean).query(mean, range(2, min(count + 2, len(mean) + 1)))[1]
    pairs = np.column_stack([np.indices(nearest.shape)[0].ravel(), nearest.ravel()])
    return np.unique(np.sort(pairs), axis=0)


def _main_modes(covariance: np.ndarray) -> np.ndarray:
    """Return (modes, n, 3) principal components by Nyström's method, which never exceeds them."""
    matrix = covariance.reshape(3 * len(covariance), -1)
    count = min(_MODES, len(covariance))
    span = np.random.default_rng(0).standard_normal((len(matrix), count), "f4")
    for _ in range(2):
        span = np.linalg.qr(matrix @ span)[0]
    image = (matrix @ span).astype(float)
    factors = np.linalg.solve(np.linalg.cholesky(span.T @ image), image.T)
    return (np.linalg.eigh(factors @ factors.T)[1].T[::-1] @ factors).reshape(count, -1, 3)
