"""Choosing how to read an image, by the nuclei that each reading shows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.detection.evidence import Evidence, build_evidence
from nucleonym.detection.grid import RADIUS
from nucleonym.detection.hypotheses import find_hypotheses
from nucleonym.detection.levels import Levels, candidate_levels, symmetric_sample
from nucleonym.detection.measurement import as_volume
from nucleonym.detection.selection import thin
from nucleonym.detection.size import apparent_radii, guess_voxel_size, voxel_size_notes
from nucleonym.errors import InputError
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.settings import DetectionSettings

_AUTOMATIC = DetectionSettings()
# A trial detection uses at most this many voxels of the working grid: room for one larva.
_TRIAL_VOXELS = 6_000_000
# A less likely reading must show this much more to be taken.
_MARGIN = 1.1
_TEXTURE = 0.3


def prepare(
    image: ArrayLike,
    voxel_size: ArrayLike | None = None,
    settings: DetectionSettings = _AUTOMATIC,
    *,
    on_progress: Listener = ignore,
) -> Evidence:
    """Check a (Z, Y, X) image, judge the size of its nuclei and bring it to the working grid."""
    on_progress(Progress("Measuring the image", 0))
    stack = as_volume(image, "The image")
    candidates = candidate_levels(stack)
    levels = candidates[0]
    if len(candidates) > 1:
        areas = [_trial(stack, option) for option in candidates]
        areas[0] *= _MARGIN
        levels = candidates[areas.index(max(areas))]
    evidence = build_evidence(stack, levels, voxel_size, settings.radius, on_progress)
    notes = voxel_size_notes(evidence.apparent_radii, voxel_size)
    if levels.inverted:
        notes += ("The nuclei are darker than their background, so the image was inverted.",)
    return replace(evidence, notes=notes)


def nuclear_area(stack: np.ndarray) -> float:
    """How much of a stack is clear nuclei: the sum of their squared radii, in voxels.

    A count would favour a channel of small spots, and a volume one of a few large cells.
    """
    with suppress(InputError):  # a blank channel
        return max(_trial(stack, levels) for levels in candidate_levels(stack))
    return 0.0


def _trial(stack: np.ndarray, levels: Levels) -> float:
    """`nuclear_area` under these levels."""
    radii = apparent_radii(stack, levels)
    size = guess_voxel_size(radii)
    part, share = _middle_part(stack, levels, radii)
    try:
        evidence = build_evidence(part, levels, size, float(np.cbrt(np.prod(radii * size))))
        # Texture, as in transmitted light, has troughs as deep as its peaks are high, and gives
        # many blobs but few sure ones.
        flat_ground = 1 + np.quantile(symmetric_sample(evidence.volume), 0.001)
        if flat_ground < _TEXTURE:
            return 0.0
        hypotheses = find_hypotheses(evidence)
    except InputError:
        return 0.0
    found = hypotheses.take(thin(hypotheses))
    areas = (found.radii.prod(axis=1) / size.prod()) ** (2 / 3)
    return float(areas @ found.scores * (np.mean(found.scores > 0.95) * flat_ground) ** 2 / share)


def _middle_part(stack: np.ndarray, levels: Levels, radii: np.ndarray) -> tuple[np.ndarray, float]:
    """A slab across the longest axis that is quick to search, and its share of the brightness."""
    fraction = _TRIAL_VOXELS / (stack.size * np.prod(RADIUS / radii))
    if fraction >= 1:
        return stack, 1.0
    axis = int(np.argmax(stack.shape))
    brightness = levels.scaled(levels.clipped(symmetric_sample(stack))).clip(0, 1) ** 2
    profile = brightness.sum(axis=tuple({0, 1, 2} - {axis}), dtype=float)
    places = np.linspace(0, stack.shape[axis], len(profile) + 1)
    so_far = np.append(0, profile.cumsum() / profile.sum())
    ends = np.interp(0.5, so_far, places) + np.array([-0.5, 0.5]) * fraction * stack.shape[axis]
    start, stop = np.ceil(ends).clip(0).astype(int).tolist()
    part = stack[(slice(None),) * axis + (slice(start, max(stop, start + 2)),)]
    return part, float(np.ptp(np.interp(ends, places, so_far)))
