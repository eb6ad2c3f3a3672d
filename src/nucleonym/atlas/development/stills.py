"""The fields of an `Atlas` that follow from a development."""

from typing import Any

import numpy as np

from nucleonym.atlas.body import Body
from nucleonym.atlas.calibration import Calibration
from nucleonym.atlas.development.model import Development
from nucleonym.atlas.development.scatter import stage_covariance
from nucleonym.atlas.presence import Census
from nucleonym.atlas.random_field import GaussianRandomField, field_of
from nucleonym.atlas.training import local_covariances, principal_modes

_PARENTS = 24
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
    return _described(mean, development.all_modes[stage, cells]) | {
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
    fields = _described(mean, development.all_modes[stages, cells])
    spacings = np.array([development.spacing_at(k) for k in range(len(development.times))])
    weights = np.eye(3) / (_OWN_SCATTER * spacings[stages])[:, None, None, None]
    most = round(development.counts.max())
    return fields | {
        "names": development.names,
        "field": GaussianRandomField(cells[:, None].astype(np.int32), weights.astype("f4")),
        "body": Body.of(development.names, mean).model_copy(update={"plan": "developing"}),
        "census": Census(fewest=max(round(development.counts.min()), 1), most=most, nameless=0),
    }


def _described(mean: np.ndarray, modes: np.ndarray) -> dict[str, Any]:
    """Return the paper's statistics for (n, 3) centres with (n, k, 3) modes. Sizes are unknown."""
    count, samples = len(mean), modes.swapaxes(0, 1) * np.sqrt(modes.shape[1] - 0.5, dtype=float)
    samples = np.concatenate([samples, -samples])
    principal = principal_modes(samples)
    return local_covariances(mean, samples, np.ones(count)) | {
        **{name: values[: modes.shape[1]] for name, values in principal.items()},
        "mean": mean,
        "presence": np.ones(count),
        "radii": np.full((count, 3), np.nan),
        "shape_covariances": np.tile(np.eye(3), (count, 1, 1)),
    }
