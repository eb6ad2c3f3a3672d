"""What the comparison of groups needs to know of one worm, besides its table of cells."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from nucleonym.batch.results.worms import UnnamedNucleus
from nucleonym.naming.annotation import Annotation

_LEAST_RIVAL_CHANCE = 0.05
_CERTAIN = 0.995
_BESIDE_A_CUT = 8  # nearest cells, of which one that is out of view puts a cell at the edge


def evidence_of(annotation: Annotation) -> dict[str, Any]:
    """Return those fields of a `WormResult` that follow from the names and the measurements."""
    nuclei = annotation.nuclei
    radii = np.cbrt(nuclei.radii.prod(axis=1))
    has_slices = annotation.masks is not None and np.isfinite(radii).any()
    as_given = annotation.settings.for_scan(annotation.source.z_reversed)
    stages = as_given.model_dump(mode="json", exclude_defaults=True).values()
    return {
        "options": {key: value for stage in stages for key, value in stage.items()},
        "lacking": sorted({*annotation.missing, *annotation.absent}),
        "support": _support(annotation),
        "at_edge": _at_edge(annotation),
        "rivals": _rivals(annotation),
        "unnamed": _unnamed(annotation),
        "channels": dict(annotation.channels),
        "sampling": tuple(nuclei.voxel_size[::2] / np.nanmedian(radii)) if has_slices else None,
    }


def _support(annotation: Annotation) -> dict[str, float]:
    names = np.append(annotation.nuclei.names, annotation.alternatives)
    chances = np.append(annotation.confidence, annotation.alternative_probabilities)
    total = pd.Series(chances).groupby(names).sum().drop(["", *annotation.absent], errors="ignore")
    given = total.index.isin(annotation.nuclei.names)
    return total[(total < _CERTAIN) | ~given].clip(upper=1).round(3).to_dict()


def _at_edge(annotation: Annotation) -> list[str]:
    atlas, names = annotation.atlas, np.array(annotation.atlas.names)
    if not annotation.out_of_view:
        return []
    nearest = KDTree(atlas.mean).query(atlas.mean, min(_BESIDE_A_CUT + 1, len(names)))[1]
    is_out = np.isin(names, annotation.out_of_view)
    return names[is_out[nearest].any(axis=1) & ~is_out].tolist()


def _rivals(annotation: Annotation) -> dict[str, list[str]]:
    names, others = annotation.nuclei.names, annotation.alternatives
    likely = (annotation.alternative_probabilities >= _LEAST_RIVAL_CHANCE) & (others != "")
    rows = np.flatnonzero(likely.any(axis=1) & (names != ""))
    return {names[row]: others[row, likely[row]].tolist() for row in rows}


def _unnamed(annotation: Annotation) -> list[UnnamedNucleus]:
    is_known = np.isin(annotation.nuclei.names, annotation.atlas.names)
    known, others = annotation.nuclei.take(is_known), annotation.nuclei.take(~is_known)
    if not (annotation.fitted and len(known)):
        return []
    beside = known.names[KDTree(known.physical).query(others.physical)[1]]
    rows = zip(others.ids.tolist(), others.centres.round(1).tolist(), beside, strict=True)
    return [UnnamedNucleus(id, z, y, x, cell) for id, (z, y, x), cell in rows]
