"""Adding cells to an atlas that is adapted, such as the daughters of one that has divided."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import align, padded, spacing
from nucleonym.atlas.random_field import GaussianRandomField

_NEIGHBOURS = 6
_PRIOR_SCATTER, _PRIOR_SPECIMENS = 0.45, 3  # in spacings, about a cell's neighbours
_REPLACED = 2.5  # spacings from a new cell, within which an old one may have given way to it
_LIKE_NEIGHBOURS = "position_covariances", "shape_covariances"


def with_added_cells(
    fields: dict[str, Any], names: tuple[str, ...], centres: np.ndarray
) -> dict[str, Any]:
    """Return an `Atlas`'s fields with the further `names` that (specimens, names, 3) centres have.

    Each new cell moves with its nearest neighbours, and scatters about them.
    """
    mean, field, old = fields["mean"], fields["field"], len(fields["mean"])
    added = old + np.flatnonzero(np.isfinite(centres[:, old:, 0]).any(axis=0))
    if not len(added):
        return fields
    aligned = np.array([align(specimen, padded(mean, len(names))) for specimen in centres])
    count = min(_NEIGHBOURS, field.parents.shape[1] - 1)
    near = KDTree(mean).query(np.nanmean(aligned[:, added], axis=0), count)[1]
    shifts = np.ma.masked_invalid(aligned[:, near] - mean[near]).mean(axis=2).filled(0)
    places = aligned[:, added] - shifts
    has, middles, unit = np.isfinite(places[..., 0]), np.nanmean(places, axis=0), spacing(mean)
    errors = np.nan_to_num(places - middles)
    scatter = np.einsum("sna,snb->nab", errors, errors)
    scatter += _PRIOR_SPECIMENS * (_PRIOR_SCATTER * unit) ** 2 * np.eye(3)
    scatter /= (has.sum(axis=0) + _PRIOR_SPECIMENS - 1)[:, None, None]

    rows = old + np.arange(len(added))
    parents = np.repeat(rows[:, None], field.parents.shape[1], axis=1).astype(np.int32)
    weights = np.zeros((*parents.shape, 3, 3), np.float32)
    weights[:, -1] = np.linalg.inv(np.linalg.cholesky(scatter))
    parents[:, :count], weights[:, :count] = near, -weights[:, -1:] / count

    # A cell that is lacking just where a new one is there has given way to it.
    close = np.linalg.norm(mean[:, None] - middles, axis=2) < _REPLACED * unit
    replaced = np.isnan(aligned[:, :old, 0]) & (has @ close.T)
    presence = np.append(fields["presence"] * (1 - replaced.mean(axis=0)), has.mean(axis=0))

    def extended(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, values[near].mean(axis=1)])

    features, pairs = fields["features"], np.column_stack([near.ravel(), rows.repeat(count)])
    return fields | {
        **{name: extended(fields[name]) for name in (*_LIKE_NEIGHBOURS, "radii")},
        "names": fields["names"] + tuple(names[column] for column in added),
        "mean": np.vstack([mean, middles]),
        "presence": presence.clip(0.02, 1),
        "modes": extended(fields["modes"].swapaxes(0, 1)).swapaxes(0, 1),
        "neighbours": np.vstack([fields["neighbours"], pairs]),
        "offset_covariances": np.concatenate(
            [fields["offset_covariances"], 2 * scatter.repeat(count, axis=0)]
        ),
        "field": GaussianRandomField(
            np.vstack([field.parents, parents]), np.concatenate([field.weights, weights])
        ),
        "features": features
        and replace(
            features, means=extended(features.means), covariances=extended(features.covariances)
        ),
        "consistency": None,
    }
