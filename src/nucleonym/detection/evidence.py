"""An image made ready for detection."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.detection.fitter import refine
from nucleonym.detection.grid import RADIUS, Orientation, resample
from nucleonym.detection.levels import Levels, clear_of, normalise
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore, portion

# Smoothing, in radii.
_BLUR = 0.16
# The radius is tried up to four times; these are the bounds of each try's share of the progress.
_ATTEMPTS = (0, 0.7, 0.85, 0.95, 1)
_PROBES = 300
# Probes start at voxels between these levels.
_BRIGHT, _BEAD = 0.25, 1.4
_TOLERANCE = 0.07
_OVERSHOOT = 1.25
_MAX_WORKING_VOXELS = 2**29
# To a radius; below this there is no shape to fit.
_FEWEST_VOXELS = 1.3


@dataclass(frozen=True, eq=False)
class Evidence:
    """What detection knows of an image."""

    volume: np.ndarray
    """float32 on the working grid, smoothed; background is 0 and bright nuclei are about 1."""
    noise: float
    """Standard deviation of the background of `volume`."""
    to_input: np.ndarray
    """(4, 4) affine map from the working grid to the voxel indices of the input."""
    shape: tuple[int, ...]
    """Of the input."""
    voxel_size: np.ndarray
    """(3,) of the input: as given, or else judged from the nuclei."""
    radius: float
    """Physical radius of a typical nucleus."""
    apparent_radii: np.ndarray
    """(3,) of a typical nucleus, in voxels along each axis."""
    notes: tuple[str, ...] = ()
    """What a user should know about how the image was taken."""

    def on_grid(self, nuclei: Nuclei) -> np.ndarray:
        """(n, 4, 3) centre and three semi-axes on the working grid. Unknown radii are typical."""
        radii = np.nan_to_num(nuclei.radii, nan=self.radius)
        semi_axes = radii[:, :, None] * nuclei.axes / self.voxel_size
        vectors = np.concatenate([nuclei.centres[:, None] - self.to_input[:3, 3], semi_axes], 1)
        return (vectors @ np.linalg.inv(self.to_input[:3, :3]).T).astype(np.float32)

    def as_nuclei(self, ellipsoids: np.ndarray, scores: ArrayLike) -> Nuclei:
        """The inverse of `on_grid`."""
        vectors = ellipsoids @ self.to_input[:3, :3].T
        _, radii, axes = np.linalg.svd(vectors[:, 1:] * self.voxel_size)
        return Nuclei.at(
            (vectors[:, 0] + self.to_input[:3, 3]).clip(0, np.array(self.shape) - 1),
            radii=radii,
            axes=axes,
            scores=scores,
            voxel_size=self.voxel_size,
        )


@dataclass(frozen=True, eq=False)
class Resampling:
    """One way to bring a stack to the working grid."""

    levels: Levels
    orientation: Orientation
    voxel_size: np.ndarray
    radii: np.ndarray
    """(3,) of a typical nucleus, in voxels along each axis; the grid makes that a ball."""

    def evidence(self, stack: np.ndarray, on_progress: Listener = ignore) -> Evidence:
        """The stack on the working grid."""
        view, steps = self.orientation.view(stack), self.radii[self.orientation.order] / RADIUS
        radius = float(np.cbrt(np.prod(self.radii * self.voxel_size)))
        counts = np.floor((np.array(view.shape) - 1) / steps) + 1
        _check_grid(counts, steps, radius)
        positions = [np.arange(count) * step for count, step in zip(counts, steps, strict=True)]
        volume = resample(view, positions, _BLUR * RADIUS * steps, self.levels.clipped, on_progress)
        to_input = self.orientation.to_input(stack.shape) @ np.diag([*steps, 1])
        if (imaged := self.levels.imaged(view)) is not None:
            imaged = imaged[np.ix_(*(at.astype(int) for at in positions))]
        noise = normalise(volume, self.levels, imaged)
        return Evidence(volume, noise, to_input, stack.shape, self.voxel_size, radius, self.radii)

    def fitted_evidence(self, stack: np.ndarray, on_progress: Listener = ignore) -> Evidence:
        """The same, with `radii` scaled until they agree with ellipsoids fitted on the grid."""
        radii, (*trials, last) = self.radii, itertools.pairwise(_ATTEMPTS)
        for shares in trials:
            evidence = replace(self, radii=radii).evidence(stack, portion(on_progress, *shares))
            ratio = _fitted_radius(evidence) / RADIUS
            if abs(np.log(ratio)) < _TOLERANCE:
                return evidence
            del evidence  # a field's grid may be gigabytes
            # Fitted radii lean toward the one that was assumed, so go a little further.
            radii = radii * ratio**_OVERSHOOT
        return replace(self, radii=radii).evidence(stack, portion(on_progress, *last))


def _fitted_radius(evidence: Evidence) -> float:
    """The median radius, on the working grid, of the nuclei at a few hundred bright voxels."""
    sample = evidence.volume[::3, ::3, ::3]
    bright = np.argwhere((sample > _BRIGHT) & clear_of(sample > _BEAD, 1)) * 3
    places = bright[:: len(bright) // _PROBES + 1]
    probes = np.zeros((len(places), 4, 3), np.float32)
    probes[:, 0], probes[:, 1:] = places, RADIUS * np.eye(3)
    ellipsoids, log_odds = refine(evidence.volume, evidence.noise, probes, rounds=3)
    volumes = np.abs(np.linalg.det(ellipsoids[log_odds > 0, 1:]))
    return float(np.cbrt(np.median(volumes))) if len(volumes) else RADIUS


def _check_grid(counts: np.ndarray, steps: np.ndarray, radius: float) -> None:
    if RADIUS * np.cbrt(steps.prod()) < _FEWEST_VOXELS:
        problem = "has too few voxels to a nucleus"
    elif counts.min() < 3:
        problem = "is thinner than one nucleus"
    elif counts.prod() > _MAX_WORKING_VOXELS:
        problem = "has room for over a million nuclei"
    else:
        return
    raise InputError(
        f"With a nuclear radius of {radius:.3g}, the image {problem}. "
        "Check the voxel size, and that this is the channel with the nuclear stain."
    )
