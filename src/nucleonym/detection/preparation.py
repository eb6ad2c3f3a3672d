"""Choosing how to read an image, by the nuclei that each reading shows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.detection.distortion import may_be_blur, radii_in_register
from nucleonym.detection.evidence import Evidence, Resampling
from nucleonym.detection.grid import RADIUS, Orientation
from nucleonym.detection.hypotheses import find_hypotheses
from nucleonym.detection.levels import Levels, candidate_levels, symmetric_sample
from nucleonym.detection.measurement import as_volume
from nucleonym.detection.regions import Region
from nucleonym.detection.selection import thin
from nucleonym.detection.size import (
    apparent_radii,
    implied_voxel_size,
    rounded_radii,
    voxel_size_notes,
)
from nucleonym.errors import InputError
from nucleonym.nuclei import as_voxel_size
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.settings import DetectionSettings

_AUTOMATIC = DetectionSettings()
# A trial detection uses at most this many voxels of the working grid: room for one larva.
_TRIAL_VOXELS = 6_000_000
_THINNEST_SLAB = 30  # radii
# A less likely reading must show this much more to be taken.
_MARGIN = 1.1
# Troughs in the background that are this deep, as a share of the contrast, make it a texture.
_TEXTURE = 0.7
# Blur makes nuclei look about this much longer across the slices.
_AXIAL_STRETCH = 1.15


def prepare(
    image: ArrayLike,
    voxel_size: ArrayLike | None = None,
    settings: DetectionSettings = _AUTOMATIC,
    *,
    region: Region | None = None,
    on_progress: Listener = ignore,
) -> Evidence:
    """Check a (Z, Y, X) image, judge the size of its nuclei and bring it to the working grid.

    With a `region`, only that part of the image is judged, and later searched.
    """
    on_progress(Progress("Measuring the image", 0))
    whole, size = as_volume(image, "The image"), as_voxel_size(voxel_size)
    stack = whole if region is None else region.cut(whole)
    candidates = candidate_levels(stack, region)
    if voxel_size is not None and settings.radius is not None:
        options = [
            Resampling(levels, Orientation.of(stack, levels), size, settings.radius / size)
            for levels in candidates
        ]
    else:
        options = [option for levels in candidates for option in _resamplings(stack, levels, size)]
    areas = [_trial(stack, option) for option in options] if len(options) > 1 else [1.0]
    areas[0] *= _MARGIN
    best = replace(options[areas.index(max(areas))], region=region)

    as_seen = next(option for option in options if option.levels is best.levels)
    shape, notes = _undistorted(stack, as_seen, best.radii, voxel_size)
    notes += voxel_size_notes(shape, voxel_size)
    if best.levels.inverted:
        notes += ("The nuclei are darker than their background, so the image was inverted.",)
    if voxel_size is None:
        best = replace(best, voxel_size=implied_voxel_size(shape))
    if settings.radius is None:
        evidence = best.fitted_evidence(whole, on_progress)
    else:
        evidence = replace(best, radii=settings.radius / best.voxel_size).evidence(
            whole, on_progress
        )
    size = np.cbrt(evidence.apparent_radii.prod() / shape.prod())
    return replace(evidence, notes=notes, apparent_radii=size * shape)


def _undistorted(
    stack: np.ndarray, as_seen: Resampling, radii: np.ndarray, stated: ArrayLike | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the radii that are evidence of the voxel size, and notes on what else shapes them.

    `as_seen` takes nuclei as they look, and `radii` are those that won the trial.
    """
    size, levels = as_seen.voxel_size, as_seen.levels
    ball = np.median(radii * size) / size
    looks_flat = implied_voxel_size(as_seen.radii, size)[0] > 1.01 * size[0]
    if looks_flat and (aligned := radii_in_register(stack, levels, as_seen.radii[1:].min())):
        return rounded_radii(aligned[0], size, _AXIAL_STRETCH), (
            f"The slices are out of register, by about {aligned[1]:.1f} pixels from one to the "
            "next. That costs nuclei, so align the slices first.",
        )
    axis, stretch = int((radii / ball).argmax()), (radii / ball).max()
    if stated is not None and stretch > 1.01 and may_be_blur(stack, levels, axis, stretch):
        return ball, (
            f"Nuclei look {stretch:.1f} times longer along {'zyx'[axis]} than across, with soft "
            "edges. Blur can do that, and so can a wrong voxel size, on which volumes depend. "
            "Check it against the microscope's settings; it was used as given.",
        )
    return radii, ()


def nuclear_area(stack: np.ndarray, voxel_size: ArrayLike | None = None) -> float:
    """How much of a stack is clear nuclei: the sum of their squared radii, in voxels.

    A count would favour a channel of small spots, and a volume one of a few large cells.
    """
    size = as_voxel_size(voxel_size)
    with suppress(InputError):  # a blank channel
        return max(
            _trial(stack, option)
            for levels in candidate_levels(stack)
            for option in _resamplings(stack, levels, size)
        )
    return 0.0


def _resamplings(stack: np.ndarray, levels: Levels, size: np.ndarray) -> list[Resampling]:
    """For nuclei as they look; and as round at this voxel size, if they look far from that.

    Slices that are out of register make nuclei look flat, so looks alone do not settle it.
    """
    orientation = Orientation.of(stack, levels)
    radii = apparent_radii(orientation.view(stack), levels)[np.argsort(orientation.order)]
    options = [rounded_radii(radii, size, _AXIAL_STRETCH)]
    if voxel_size_notes(options[0], size):
        options.append(np.median(radii * size) / size)
    return [Resampling(levels, orientation, size, option) for option in options]


def _trial(stack: np.ndarray, resampling: Resampling) -> float:
    """`nuclear_area` under this resampling."""
    part, share = _middle_part(stack, resampling)
    try:
        evidence = resampling.evidence(part)
        # Texture, as in transmitted light, has troughs as deep as its peaks are high, and gives
        # many blobs but few sure ones.
        trough = -np.quantile(symmetric_sample(evidence.volume), 0.001)
        if trough > _TEXTURE:
            return 0.0
        hypotheses = find_hypotheses(evidence)
    except InputError:
        return 0.0
    found = hypotheses.take(thin(hypotheses))
    areas = (found.radii.prod(axis=1) / found.voxel_size.prod()) ** (2 / 3)
    return float(areas @ found.scores * (np.mean(found.scores > 0.95) * (1 - trough)) ** 2 / share)


def _middle_part(stack: np.ndarray, resampling: Resampling) -> tuple[np.ndarray, float]:
    """A slab across the longest axis that is quick to search, and its share of the brightness.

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
