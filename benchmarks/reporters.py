"""Made-up reporters for a stack of stained nuclei, and the stray light that confounds them.

Light is a float32 volume of photons a voxel. Lengths are in voxels of 0.12 µm, whatever the scale.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from nucleonym.simulation.worm_optics import blurred, photograph, random_field

BLUR = (2.5, 1.3, 1.3)
RADIUS = 7.5


@dataclass(eq=False)
class Stage:
    """A straight worm that lies along x. Nothing that is drawn on it owes anything to our masks."""

    stain: np.ndarray
    centres: np.ndarray
    """(n, 3) in the stack's own voxels."""
    scale: float = 1.0
    """0.5 for a stack that was binned by 2."""

    @cached_property
    def regions(self):
        """The stained voxels around each centre, numbered from 1."""
        smooth = ndimage.gaussian_filter(self.stain, 1.5 * self.scale, output=np.float32)
        voxels = np.argwhere(smooth > 12)
        distances, rows = KDTree(self.centres).query(voxels, distance_upper_bound=11 * self.scale)
        voxels, rows = voxels[np.isfinite(distances)], rows[np.isfinite(distances)]
        values = smooth[tuple(voxels.T)]
        peaks = ndimage.maximum(values, rows, np.arange(len(self.centres)))
        regions = np.zeros(self.stain.shape, np.uint16)
        regions[tuple(voxels.T)] = np.where(values > 0.55 * peaks[rows], rows + 1, 0)
        return regions

    @cached_property
    def _off_axis(self):
        """Each voxel's distance from the body's axis, as a share of the body's radius."""
        shape, centres = self.stain.shape, self.centres
        apart = (np.arange(shape[2])[:, None] - centres[:, 2]) / (50 * self.scale)
        weights = np.exp(-0.5 * apart**2) + 1e-12
        weights /= weights.sum(axis=1, keepdims=True)
        middle = weights @ centres[:, :2]
        radii = 9 * self.scale + 1.6 * np.sqrt(weights @ centres[:, :2] ** 2 - middle**2)
        z, y = ((np.arange(shape[a])[:, None] - middle[:, a]) / radii[:, a] for a in (0, 1))
        return np.hypot(z[:, None], y[None], dtype=np.float32)

    @cached_property
    def body(self):
        """1 within a tube around the nuclei, and 0 outside."""
        return (8 * (1.1 - self._off_axis)).clip(0, 1)

    @cached_property
    def gut(self):
        """Whether each voxel is near the axis, in the middle half of the body."""
        along = (np.arange(self.stain.shape[2]) - self.centres[:, 2].min()) / np.ptp(
            self.centres[:, 2]
        )
        return (self._off_axis < 0.75) & (np.abs(along - 0.5) < 0.27)

    @cached_property
    def _territories(self):
        """The number of the nucleus that is nearest to each voxel, and how far away it is."""
        gaps, nearest = ndimage.distance_transform_edt(self.regions == 0, return_indices=True)
        return self.regions[tuple(nearest)], (gaps / self.scale).astype(np.float32)

    def levels(self, count, rng, median=150, spread=0.4):
        """(n,) a level in `count` random cells, and 0 in the others."""
        is_on = rng.permutation(len(self.centres)) < count
        return rng.lognormal(np.log(median), spread, len(is_on)) * is_on

    def nuclear(self, levels):
        return np.append(0, levels).astype(np.float32)[self.regions]

    def shells(self, levels, radii, nucleus):
        """Balls of so many radii, which spare other nuclei. Their own is `nucleus` as bright."""
        light, reach = np.zeros(self.stain.shape, np.float32), (radii - 1) * RADIUS * self.scale
        for row, box in enumerate(ndimage.find_objects(self.regions)):
            if box and levels[row]:
                box = tuple(slice(max(s.start - int(reach), 0), s.stop + int(reach)) for s in box)
                is_near = ndimage.distance_transform_edt(self.regions[box] != row + 1) <= reach
                light[box] = np.maximum(light[box], is_near * levels[row])
        return np.where(self.regions, nucleus * self.nuclear(levels), light)

    def territories(self, levels, nucleus):
        """Each cell fills what is nearest to its nucleus, which is `nucleus` times as bright."""
        owners, gaps = self._territories
        light = np.append(0, levels).astype(np.float32)[owners]
        is_cell = (gaps < 2 * RADIUS * self.body) | (gaps < 3)
        return light * np.where(self.regions, np.float32(nucleus), is_cell)

    def autofluorescence(self):
        """20 to 40 photons, which vary slowly along the body."""
        along = np.arange(self.stain.shape[2]) / self.scale
        return self.body * (30 + 10 * np.sin(along / 200, dtype=np.float32))

    def patchy_glow(self, level, rng, grain=15):
        """A glow that varies by 30% from patch to patch, and is half as bright again in the gut."""
        patches = random_field(self.stain.shape, np.full(3, grain * self.scale), rng)
        patches = np.exp(0.3 * patches / patches.std())
        return level * self.body * patches * (1 + np.float32(0.5) * self.gut)

    def tight_glow(self, level, radii):
        """An even glow that ends so many radii from the nearest nucleus."""
        return np.float32(level) * (self._territories[1] < radii * RADIUS)

    def stain_haze(self, level, radii):
        """A glow that follows the density of the nuclei, smoothed by so many radii."""
        haze = blurred(self.stain.astype(np.float32), np.full(3, radii * RADIUS * self.scale))
        return haze * (level / haze[self.regions > 0].mean())

    def chromatin(self, levels):
        """A reporter with the stain's own texture, as a tagged histone has."""
        owners, gaps = self._territories
        means = ndimage.mean(self.stain, self.regions, np.arange(len(levels)) + 1)
        gains = np.append(0, np.nan_to_num(levels / means)).astype(np.float32)
        return self.stain * gains[owners] * (gaps < 3)

    def balls(self, centres, radii, levels):
        """Balls at (k, 3) places, which cover whatever lies there."""
        light = np.zeros(self.stain.shape, np.float32)
        for centre, radius, level in zip(centres, radii * self.scale, levels, strict=True):
            ends = np.clip([centre - radius - 1, centre + radius + 2], 0, light.shape).astype(int)
            box = tuple(map(slice, *ends))
            squared = sum((grid - at) ** 2 for grid, at in zip(np.ogrid[box], centre, strict=True))
            ball = (radius + 0.5 - np.sqrt(squared)).clip(0, 1) * level
            light[box] = np.maximum(light[box], ball)
        return light

    def granules_at_nuclei(self, count, radius, level, rng, apart=1.2):
        """Balls whose centres are `apart` radii from those of nuclei in the middle of the body."""
        along = (self.centres[:, 2] - self.centres[:, 2].min()) / np.ptp(self.centres[:, 2])
        steps = rng.normal(size=(count, 3))
        steps *= apart * RADIUS * self.scale / np.linalg.norm(steps, axis=1, keepdims=True)
        centres = rng.choice(self.centres[np.abs(along - 0.5) < 0.27], count) + steps
        return self.balls(centres, np.full(count, radius), level * rng.lognormal(0, 0.3, count))

    def granules(self, count, radius, level, rng):
        """Balls in the gut. Their centres lie outside the nuclei, but they may touch or overlap."""
        centres = rng.choice(np.argwhere(self.gut & (self.regions == 0)), count)
        radii = radius * rng.uniform(0.7, 1.3, count)
        return self.balls(centres, radii, level * rng.lognormal(0, 0.3, count))

    def shifted(self, volume, micrometres):
        """Moved by (3,) µm, which need not be whole voxels."""
        steps = np.divide(micrometres, 0.12) * self.scale
        return ndimage.shift(volume, steps, order=1, mode="nearest")

    def photographed(self, light, rng, sharp=0, blur=BLUR):
        """Blurred, with shot noise, read noise and an offset. `sharp` light is added unblurred."""
        light = blurred(light.astype(np.float32), np.multiply(blur, self.scale)) + sharp
        noise = rng.standard_normal(light.shape, np.float32)
        return (100 + light + noise * np.sqrt(light + 9)).round().astype(np.uint16)

    def hazy(self, light, rng, sharp=0):
        """Through the simulator's microscope, which has haze, correlated noise and 8 bits."""
        image = photograph(light.astype(np.float32), self.scale, rng)
        return (image + rng.poisson(sharp)).clip(0, 255).astype(np.uint8)
