"""An image made ready for detection."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.detection.evening import evened
from nucleonym.detection.fitter import Network
from nucleonym.detection.grid import RADIUS, Orientation
from nucleonym.detection.levels import Levels
from nucleonym.detection.probes import probe_bright
from nucleonym.detection.regions import Region
from nucleonym.detection.windows import WorkingGrid
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore, portion

# The radius is tried up to four times; these are the bounds of each try's share of the progress.
_ATTEMPTS = (0, 0.7, 0.85, 0.95, 1)
_FEWEST_SURE = 4  # fewer may be beads or whole cells
_UNPROMISING = 0.4  # share of the bright voxels that lie in sure nuclei
# A try on a sample of the tiles is a small part of the work, so the radius is then fitted closer.
_TOLERANCE, _CLOSER = 0.07, 0.04
OVERSHOOT = 1.25
_MAX_WORKING_VOXELS = 2**29
# This is the fewest voxels to a radius. Below it there is no shape to fit.
_FEWEST_VOXELS = 1.3


@dataclass(frozen=True, eq=False)
class Evidence:
    """What detection knows of an image."""

    grid: WorkingGrid
    """The image, smoothed, with the background at 0 and bright nuclei at about 1."""
    noise: float
    """Standard deviation of the background on the working grid."""
    to_input: np.ndarray
    """(4, 4) affine map from the working grid to the voxel indices of the input."""
    shape: tuple[int, ...]
    """The (z, y, x) shape of the input."""
    voxel_size: np.ndarray
    """(3,) the input's voxel size: as given, or else estimated from the nuclei."""
    radius: float
    """Physical radius of a typical nucleus."""
    apparent_radii: np.ndarray
    """(3,) radii of a typical nucleus in voxels, less what blur or shifted slices may explain."""
    resampling: "Resampling"
    """How the image was brought to the grid."""
    notes: tuple[str, ...] = ()
    """Sentences that tell the user how the image was interpreted."""
    network: Network = "larval"
    """The network that fits and judges ellipsoids in this image."""

    @cached_property
    def volume(self) -> np.ndarray:
        """All of the working grid as one float32 array, which may take gigabytes."""
        return self.grid.window(self.grid.whole).volume

    def on_grid(self, nuclei: Nuclei) -> np.ndarray:
        """Return each nucleus's centre and three semi-axes on the working grid, as (n, 4, 3).

        Unknown radii are typical.
        """
        radii = np.nan_to_num(nuclei.radii, nan=self.radius)
        semi_axes = radii[:, :, None] * nuclei.axes / self.voxel_size
        vectors = np.concatenate([nuclei.centres[:, None] - self.to_input[:3, 3], semi_axes], 1)
        return (vectors @ np.linalg.inv(self.to_input[:3, :3]).T).astype(np.float32)

    def as_nuclei(self, ellipsoids: np.ndarray, scores: ArrayLike) -> Nuclei:
        """Return (n, 4, 3) ellipsoids of the working grid as nuclei: the inverse of `on_grid`."""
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
    """(3,) radii of a typical nucleus, in voxels along each axis; the grid makes that a ball."""
    region: Region | None = None
    """The part of the stack to search; all of it by default."""
    network: Network = "larval"
    uneven: bool = False
    """Whether so many nuclei outshine the rest that the stack is `evened` first."""

    def evidence(self, stack: np.ndarray, on_progress: Listener = ignore) -> Evidence:
        """Return the stack resampled to the working grid."""
        region, order = self.region or Region.whole(stack.shape), self.orientation.order
        part, steps = region.cut(stack), self.radii[order] / RADIUS
        radius = float(np.cbrt(np.prod(self.radii * self.voxel_size)))
        to_input = self.orientation.to_input(part.shape) @ np.diag([*steps, 1])
        to_input[:3, 3] += region.low
        view, levels = self.orientation.view(part), self.levels
        if self.uneven:
            view, levels = evened(view, levels, self.radii[order]), Levels(0, 1)
        grid = WorkingGrid(view, steps, levels)
        _check_grid(grid, radius)
        grid = grid.tiled(
            lambda places: region.holds(places @ to_input[:3, :3].T + to_input[:3, 3])
        )
        _check_grid(grid, radius)
        grid, noise = grid.normalised(on_progress)
        return Evidence(
            grid,
            noise,
            to_input,
            stack.shape,
            self.voxel_size,
            radius,
            self.radii,
            self,
            network=self.network,
        )

    def fitted_evidence(self, stack: np.ndarray, on_progress: Listener = ignore) -> Evidence | None:
        """Return the `evidence`, with `radii` scaled until they agree with fitted ellipsoids.

        The result is None if they do not come to agree, or leave much of what is bright
        unexplained.
        """
        radii = self.radii
        for shares in itertools.pairwise(_ATTEMPTS):
            try:
                evidence = replace(self, radii=radii).evidence(stack, portion(on_progress, *shares))
            except InputError:
                return None
            probed = probe_bright(self.network, evidence.grid, evidence.noise)
            if abs(np.log(probed.ratio)) < (_TOLERANCE if evidence.grid.all_kept else _CLOSER):
                return evidence if probed.convincing and probed.sure >= _FEWEST_SURE else None
            if probed.explained < _UNPROMISING:
                break
            # Fitted radii lean toward the one that was assumed, so go a little further.
            radii = radii * probed.ratio**OVERSHOOT
        return None


def _check_grid(grid: WorkingGrid, radius: float) -> None:
    if RADIUS * np.cbrt(grid.steps.prod()) < _FEWEST_VOXELS:
        problem = "has too few voxels to a nucleus"
    elif grid.shape.min() < 3:
        problem = "is thinner than one nucleus"
    elif sum(tile.size for tile in grid.tiles) > _MAX_WORKING_VOXELS:
        problem = "has room for over a million nuclei"
    else:
        return
    raise InputError(
        f"With a nuclear radius of {radius:.3g}, the image {problem}. "
        "Check the voxel size, and that this is the channel with the nuclear stain."
    )
