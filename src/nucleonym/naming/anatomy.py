"""The body axes of an atlas. Its x axis is the longest, but its signs and roll are arbitrary."""

import re
from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import is_elongated
from nucleonym.atlas.specimens import name_key
from nucleonym.atlas.symmetry import named_partners

_NEIGHBOURS, _CROSSWISE = 2.5, -0.7  # spacings; cosine
# C. elegans: the sensory cells of the nose, and pairs such as CEPDL and CEPVL, or DL12 and VL12.
_NOSE = re.compile(r"(il[12]|olq|oll|ur[aby]|bag)[dv]?[lr]")
_DORSAL = re.compile(r"(.*)d([lr]\d*)")


def is_slender(atlas: Atlas) -> bool:
    """Whether the body is long enough to have a midline, to bend and to be seen in part."""
    return is_elongated(atlas.mean)


@lru_cache(4)
def body_axes(atlas: Atlas) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors toward the head and toward the dorsal side, from the names.

    Without such names, the head is the more crowded end, and dorsal is -y.
    """
    keys = {name_key(name): place for name, place in zip(atlas.names, atlas.mean, strict=True)}
    along = atlas.mean[:, 2]
    nose = [place[2] for key, place in keys.items() if _NOSE.fullmatch(key)]
    ahead = np.median(nose or along) - (along.min() + along.max()) / 2
    dorsal = np.array([0, -1e-9, 0])
    for key, place in keys.items():
        if (parts := _DORSAL.fullmatch(key)) and (ventral := parts.expand(r"\1v\2")) in keys:
            dorsal[:2] += (place - keys[ventral])[:2]
    return np.array([0, 0, np.copysign(1, ahead)]), dorsal / np.linalg.norm(dorsal)


def sagittal_reflection(atlas: Atlas) -> np.ndarray:
    """The (4, 4) map that exchanges left and right."""
    lateral = np.append(np.cross(*body_axes(atlas)), 0)
    return np.eye(4) - 2 * np.outer(lateral, lateral)


@lru_cache(4)
def crosswise_pairs(atlas: Atlas) -> np.ndarray:
    """(pairs, 2) neighbours that lie the other way round from their left or right partners.

    In a bilateral animal, this suggests that one side's two labels were exchanged in training.
    """
    partners = named_partners(atlas.names)
    pairs = KDTree(atlas.mean).query_pairs(_NEIGHBOURS * atlas.spacing, output_type="ndarray")
    mirror = sagittal_reflection(atlas)[:3, :3]
    offsets, opposite = (
        np.diff(atlas.mean[names], axis=1)[:, 0] for names in (pairs, partners[pairs])
    )
    cosines = (offsets * (opposite @ mirror)).sum(axis=1)
    lengths = np.linalg.norm(offsets, axis=1) * np.linalg.norm(opposite, axis=1)
    paired = (partners[pairs] != pairs).all(axis=1) & (partners[pairs[:, 0]] != pairs[:, 1])
    return pairs[paired & (cosines < _CROSSWISE * lengths)]
