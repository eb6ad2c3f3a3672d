"""Trial detections, which say how well one choice of grey levels and scale explains an image."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nucleonym.detection.evidence import Resampling
from nucleonym.detection.grid import RADIUS
from nucleonym.detection.hypotheses import find_hypotheses
from nucleonym.detection.levels import symmetric_sample
from nucleonym.detection.selection import thin
from nucleonym.errors import InputError

MARGIN = 1.1
"""The factor by which a less likely choice must find more, in order to be taken."""

# A trial detection uses at most this many voxels of the working grid: room for one larva.
_TRIAL_VOXELS = 6_000_000
_THINNEST_SLAB = 30  # radii
# Troughs in the background that are this deep, as a share of the contrast, make it a texture.
_TEXTURE = 0.7
_PACKED = 0.7  # the share of sure nuclei that tells packed tissue from such a texture
_LARGEST = 3  # the multiple of the median area at which a bead is counted
_SURE = 0.9, 0.98  # probabilities between which a nucleus comes to count as sure


class Trial(NamedTuple):
    """What a trial detection found."""

    area: float
    """How much of the stack is clear nuclei: the sum of their squared radii, in voxels."""
    radii: np.ndarray
    """(3,) the median reach of the nuclei along each axis, in voxels."""
    nuclei: int
    """The number of nuclei that were found."""
    clarity: float
    """The share of the nuclei that are sure, from 0 to 1, lowered for a rough background."""


def trial(stack: np.ndarray, resampling: Resampling, may_be_packed: bool = False) -> Trial:
    """Detect nuclei under this resampling, in as much of the stack as is quick.

    If they `may_be_packed` with no background between, deep troughs alone do not rule them out.
    """
    part, share = _middle_part(stack, resampling)
    nothing = Trial(0.0, resampling.radii, 0, 0.0)
    try:
        evidence = replace(resampling, region=None).evidence(part)
        # Texture, as in transmitted light, has troughs as deep as its peaks are high, and gives
        # many blobs but few sure ones.
        trough = -np.quantile(symmetric_sample(evidence.volume), 0.001)
        if trough > _TEXTURE and not may_be_packed:
            return nothing
        hypotheses = find_hypotheses(evidence)
    except InputError:
        return nothing
    found = hypotheses.take(thin(hypotheses))
    areas = (found.radii.prod(axis=1) / found.voxel_size.prod()) ** (2 / 3)
    areas = areas.clip(max=_LARGEST * np.median(areas))
    sure = np.interp(found.scores, _SURE, [0, 1]).mean()
    if trough > _TEXTURE and sure < _PACKED:
        return nothing
    clarity = sure * (1 - min(trough, _TEXTURE))
    reach = np.linalg.norm(found.radii[:, :, None] * found.axes / found.voxel_size, axis=1)
    area = float(areas @ found.scores * clarity**2 / share)
    return Trial(area, np.median(reach, axis=0), len(found), float(clarity))


def _middle_part(stack: np.ndarray, resampling: Resampling) -> tuple[np.ndarray, float]:
    """Return a slab across the longest axis that is quick to search, and its share of the light.

    In a wide field that slab would be too thin, so a thicker one is cut again.
    """
    fraction = _TRIAL_VOXELS / (stack.size * np.prod(RADIUS / resampling.radii))
    if fraction >= 1:
        return stack, 1.0
    axis = int(np.argmax(stack.shape))
    thinnest = min(_THINNEST_SLAB * resampling.radii[axis] / stack.shape[axis], 0.5)
    too_thin, fraction = fraction < thinnest, max(fraction, thinnest)
    brightness = resampling.levels.brightness(symmetric_sample(stack)) ** 2
    profile = brightness.sum(axis=tuple({0, 1, 2} - {axis}), dtype=float)
    places = np.linspace(0, stack.shape[axis], len(profile) + 1)
    so_far = np.append(0, profile.cumsum() / profile.sum())
    ends = np.interp(0.5, so_far, places) + np.array([-0.5, 0.5]) * fraction * stack.shape[axis]
    start, stop = np.ceil(ends).clip(0).astype(int).tolist()
    part = stack[(slice(None),) * axis + (slice(start, max(stop, start + 2)),)]
    part, share = (
        _middle_part(part, resampling) if too_thin and part.size < stack.size else (part, 1)
    )
    return part, share * float(np.ptp(np.interp(ends, places, so_far)))
