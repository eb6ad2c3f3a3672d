"""Centres, radii, scores and names: the one table that every stage passes on."""

from __future__ import annotations

import dataclasses
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError

COLOURS = ("red", "green", "blue")
"""The features that hold a nucleus's colour."""

_COLUMNS = ("centres", "ids", "names", "pinned", "radii", "axes", "scores")


@dataclass(frozen=True, eq=False)
class Nuclei:
    """A set of nuclei, or of hypotheses of nuclei. Build one with `Nuclei.at`."""

    centres: np.ndarray
    """(n, 3) z, y, x in the input's own coordinates: voxel indices for arrays."""
    ids: np.ndarray
    """(n,) int64; the value of each nucleus in its masks."""
    names: np.ndarray
    """(n,) Python strings; an unnamed nucleus has ""."""
    pinned: np.ndarray
    """(n,) whether the name must be kept. A pinned "" must stay unnamed."""
    radii: np.ndarray
    """(n, 3) semi-axes in the unit of `voxel_size`, longest first; NaN where unknown."""
    axes: np.ndarray
    """(n, 3, 3) directions of the semi-axes: row k is the physical z, y, x of semi-axis k."""
    scores: np.ndarray
    """(n,) how well the image supports each nucleus, from 0 to 1; NaN where there is no image."""
    voxel_size: np.ndarray
    """(3,) physical length of a step of 1 in `centres`."""
    features: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Any other (n,) columns: colours, intensities, or a table's own."""

    @classmethod
    def at(
        cls,
        centres: ArrayLike,
        *,
        ids: ArrayLike | None = None,
        names: ArrayLike = "",
        pinned: ArrayLike = False,
        radii: ArrayLike = np.nan,
        axes: ArrayLike | None = None,
        scores: ArrayLike = np.nan,
        voxel_size: ArrayLike | None = None,
        features: Mapping[str, ArrayLike] | None = None,
    ) -> Nuclei:
        """Return nuclei at (n, 3) centres, numbered from 1 by default.

        The other columns are broadcast.
        """
        points = _as_centres(centres)
        count = len(points)

        def column(values: ArrayLike, dtype: type, *shape: int) -> np.ndarray:
            return np.broadcast_to(np.asarray(values, dtype), (count, *shape)).copy()

        return cls(
            centres=points,
            ids=column(np.arange(1, count + 1) if ids is None else ids, np.int64),
            names=column(names, object),
            pinned=column(pinned, bool),
            radii=column(radii, float, 3),
            axes=column(np.eye(3) if axes is None else axes, float, 3, 3),
            scores=column(scores, float),
            voxel_size=as_voxel_size(voxel_size),
            features={
                name: column(values, float if np.asarray(values).dtype.kind in "buif" else object)
                for name, values in (features or {}).items()
            },
        )

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def physical(self) -> np.ndarray:
        """(n, 3) centres in the units of `radii`."""
        return self.centres * self.voxel_size

    def take(self, rows: ArrayLike) -> Nuclei:
        """Return the nuclei at these row numbers, or where this mask is true."""
        index = np.asarray(rows) if np.size(rows) else np.empty(0, int)
        columns = {column: getattr(self, column)[index] for column in _COLUMNS}
        features = {name: values[index] for name, values in self.features.items()}
        return self.replace(**columns, features=features)

    def replace(self, **columns: Any) -> Nuclei:
        """Return a copy with the given columns replaced."""
        return dataclasses.replace(self, **columns)

    def extended(self, *others: Nuclei) -> Nuclei:
        """Return these nuclei followed by `others`, with their ids. Lacking features are blank."""
        sets = (self, *others)
        columns = {c: np.concatenate([getattr(part, c) for part in sets]) for c in _COLUMNS}
        features = {}
        for name, values in ChainMap(*(dict(part.features) for part in sets)).items():
            blank = np.array(["" if values.dtype == object else np.nan], values.dtype)
            parts = [part.features.get(name, blank.repeat(len(part))) for part in sets]
            features[name] = np.concatenate(parts)
        return self.replace(**columns, features=features)


def as_voxel_size(voxel_size: ArrayLike | None) -> np.ndarray:
    """Return a voxel size as three positive lengths, z, y, x.

    One number stands for all three, and None for 1.
    """
    try:
        size = np.broadcast_to(np.asarray(1.0 if voxel_size is None else voxel_size, float), 3)
    except (TypeError, ValueError):
        size = np.full(3, np.nan)
    if not (np.isfinite(size) & (size > 0)).all():
        raise InputError(f"The voxel size must be three positive numbers, not {voxel_size!s}.")
    return size.copy()


def _as_centres(centres: ArrayLike) -> np.ndarray:
    try:
        points = np.array(centres, float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"Centres must be numbers: {error}.") from error
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"Centres need three columns, z, y and x, not the shape {points.shape}.")
    unknown = np.flatnonzero(~np.isfinite(points).all(axis=1))
    if len(unknown):
        raise InputError(f"The centre in row {unknown[0]} is missing or not a finite number.")
    return points
