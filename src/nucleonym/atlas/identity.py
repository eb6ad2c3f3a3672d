"""Knowing an atlas by its content, and which cells two atlases have in common."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
from pydantic import BaseModel
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import can_align, fit_affine_robustly, transform
from nucleonym.atlas.info import AtlasInfo
from nucleonym.atlas.model import Atlas
from nucleonym.atlas.numbering import is_numbered
from nucleonym.atlas.specimens import name_key

_NEIGHBOURS = 9  # whose median offset takes up the differences in proportions around a cell
_LEAST_AGREEMENT = 0.75  # the share of common names that must agree; fewer may do so by chance


@lru_cache(maxsize=16)
def checksum(atlas: Atlas) -> str:
    """Return 16 hex digits that change with the model and its names, but not with its title."""
    return hashlib.sha256(b"".join(_content(atlas))).hexdigest()[:16]


def differ_only_in_names(one: Atlas, other: Atlas) -> bool:
    """Return whether two atlases are the same model, whatever their cells are called."""
    return np.array_equal(one.mean, other.mean)


def same_cells(one: Atlas, other: Atlas) -> dict[str, str]:
    """Return the name in `other` of each cell of `one` that is known to be there too.

    A cell is looked for under its name, and then under the number that it once had. A number
    counts only if both atlases have it in the same place. A name counts unless the other atlas
    has another cell in its place, since a cell may really lie elsewhere in another strain.
    """
    if differ_only_in_names(one, other):
        return dict(zip(one.names, other.names, strict=True))
    spelled = {name_key(name): name for name in other.names} | other.renamed_numbers
    numbers = {name: old for old, name in one.renamed_numbers.items()}
    claimed = {
        name: match
        for name in one.names
        if (match := spelled.get(name_key(name)) or spelled.get(numbers.get(name, "")))
    }
    placed = cells_in_same_place(one, other, claimed)
    confirmed = {name for name, match in claimed.items() if placed.get(name) == match}
    if len(confirmed) < max(_LEAST_AGREEMENT * len(claimed), 1):
        return {}
    occupied = set(placed.values())
    return {
        name: match
        for name, match in claimed.items()
        if name in confirmed
        or (
            (name_key(name) == name_key(match) and not is_numbered(name))
            and not (name in placed or match in occupied)
        )
    }


def cells_in_same_place(one: Atlas, other: Atlas, anchors: Mapping[str, str]) -> dict[str, str]:
    """Pair the cells that are each other's nearest, once the `anchors` are laid over each other.

    Both mappings lead from names of `one` to names of `other`.
    """
    rows = [one.index(name) for name in anchors]
    targets = other.mean[[other.index(name) for name in anchors.values()]]
    if len(rows) < _NEIGHBOURS or not can_align(one.mean[rows], targets):
        return {}
    moved = transform(fit_affine_robustly(one.mean[rows], targets), one.mean)
    near = KDTree(moved[rows]).query(moved, _NEIGHBOURS)[1]
    moved += np.median((targets - moved[rows])[near], axis=1)
    there, back = KDTree(other.mean).query(moved)[1], KDTree(moved).query(other.mean)[1]
    return {one.names[row]: other.names[to] for row, to in enumerate(there) if back[to] == row}


def new_names(own: Atlas, later: Atlas) -> dict[str, str]:
    """Return the cells of `own` that `later` calls otherwise, for `Atlas.renamed`.

    A name that `own` uses for a cell which `later` lacks is not given to a second one.
    """
    same = same_cells(own, later)
    others = {name_key(name) for name in own.names if name not in same}
    return {old: new for old, new in same.items() if old != new and name_key(new) not in others}


def _content(value: object) -> Iterator[bytes]:
    if isinstance(value, AtlasInfo):
        yield repr(value.inpainted).encode()
    elif isinstance(value, BaseModel):
        yield json.dumps(value.model_dump(mode="json"), sort_keys=True).encode()
    elif isinstance(value, np.ndarray):
        yield repr(value.shape).encode() + value.astype("<f8").tobytes()
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            # Results folders hold checksums of static atlases that were taken without this field.
            if (part := getattr(value, field.name)) is not None or field.name != "development":
                yield from _content(part)
    elif isinstance(value, tuple) and value and not isinstance(value[0], str):
        for part in value:
            yield from _content(part)
    else:
        yield json.dumps(value).encode()
