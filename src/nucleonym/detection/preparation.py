"""Choosing an image's grey levels and scale, by the nuclei that each choice shows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.detection.distortion import may_be_blur, radii_in_register, within_slice_blur
from nucleonym.detection.evidence import Evidence, Resampling
from nucleonym.detection.grid import Orientation
from nucleonym.detection.levels import Levels, candidate_levels
from nucleonym.detection.measurement import as_volume
from nucleonym.detection.probes import dim_level, many_outshine, probe_bright
from nucleonym.detection.regions import Region
from nucleonym.detection.scale import best_scale, unclear_notes
from nucleonym.detection.size import (
    apparent_radii,
    implied_voxel_size,
    rounded_radii,
    voxel_size_notes,
)
from nucleonym.detection.trials import MARGIN, trial
from nucleonym.errors import InputError
from nucleonym.nuclei import as_voxel_size
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.settings import DetectionSettings

_AUTOMATIC = DetectionSettings()
_PEAK_BEFORE_SMOOTHING = 1.2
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
    areas = [trial(stack, option).area for option in options] if len(options) > 1 else [1.0]
    areas[0] *= MARGIN
    best = options[areas.index(max(areas))]
    as_seen = next(option for option in options if option.levels is best.levels)
    looks, evidence = best.radii, None
    doubts: tuple[str, ...] = ()
    best = replace(best, region=region)
    if settings.radius is None and not (evidence := best.fitted_evidence(whole, on_progress)):
        on_progress = portion(on_progress, 1, 1)
        best, found = best_scale(stack, best, on_progress)
        looks, doubts = rounded_radii(found.radii, size, _AXIAL_STRETCH), unclear_notes(found)

    shape, notes = _undistorted(stack, as_seen, looks, voxel_size)
    notes += voxel_size_notes(shape, voxel_size) + doubts
    if best.levels.inverted:
        notes += ("The nuclei are darker than their background, so the image was inverted.",)
    if voxel_size is None:
        size = implied_voxel_size(shape)
    radii = evidence.apparent_radii if evidence else best.radii
    radii = radii if settings.radius is None else settings.radius / size
    best = replace(best, radii=radii, voxel_size=size)
    evidence = evidence or best.evidence(whole, on_progress)
    if (
        settings.radius is not None
        and not probe_bright(best.network, evidence.grid, evidence.noise).convincing
    ):
        best = replace(best, network="general")
    if dimmer := _for_dim_nuclei(stack, best, evidence):
        best, evidence = dimmer, dimmer.evidence(whole, portion(on_progress, 1, 1))
    if best.levels.compressed and many_outshine(best.network, evidence.grid, evidence.noise):
        evidence = replace(best, uneven=True).evidence(whole, portion(on_progress, 1, 1))
    return replace(
        evidence,
        voxel_size=size,
        radius=float(np.cbrt(np.prod(radii * size))),
        apparent_radii=np.cbrt(radii.prod() / shape.prod()) * shape,
        notes=notes,
        network=best.network,
    )


def _for_dim_nuclei(stack: np.ndarray, usual: Resampling, evidence: Evidence) -> Resampling | None:
    """Return the resampling for a population of far dimmer nuclei, if that finds more."""
    if (level := dim_level(usual.network, evidence.grid, evidence.noise)) is None:
        return None
    dimmer = replace(usual, levels=usual.levels.dimmer(_PEAK_BEFORE_SMOOTHING * level))
    before, after = trial(stack, usual), trial(stack, dimmer)
    # Grainy autofluorescence gives more blobs too, but they are less clear than nuclei.
    better = after.area > MARGIN * before.area and MARGIN * after.clarity > before.clarity
    return dimmer if better else None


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
    if stated is not None and axis == 0 and within_slice_blur(radii[0], ball[0]):
        return ball, ()
    if stated is not None and stretch > 1.01 and may_be_blur(stack, levels, axis, stretch):
        return ball, (
            f"Nuclei look {stretch:.1f} times longer along {'zyx'[axis]} than across, with soft "
            "edges. Blur can do that, and so can a wrong voxel size, on which volumes depend. "
            "Check it against the microscope's settings; it was used as given.",
        )
    return radii, ()


def nuclear_area(stack: np.ndarray, voxel_size: ArrayLike | None = None) -> float:
    """Return how much of a stack is clear nuclei: the sum of their squared radii, in voxels.

    A count would favour a channel of small spots, and a volume one of a few large cells.
    """
    size = as_voxel_size(voxel_size)
    with suppress(InputError):  # a blank channel
        return max(
            trial(stack, option).area
            for levels in candidate_levels(stack)
            for option in _resamplings(stack, levels, size)
        )
    return 0.0


def _resamplings(stack: np.ndarray, levels: Levels, size: np.ndarray) -> list[Resampling]:
    """Return resamplings for nuclei as they look and, if that is far from round, as round.

    Slices that are out of register make nuclei look flat, so looks alone do not settle it.
    """
    orientation = Orientation.of(stack, levels)
    radii = apparent_radii(orientation.view(stack), levels)[np.argsort(orientation.order)]
    options = [rounded_radii(radii, size, _AXIAL_STRETCH)]
    if voxel_size_notes(options[0], size):
        options.append(np.median(radii * size) / size)
    return [Resampling(levels, orientation, size, option) for option in options]
