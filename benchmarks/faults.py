"""Faults that real stacks and masks have, applied to aha-1 binned by 2."""

import numpy as np
import tifffile
from scipy import ndimage
from skimage.measure import block_reduce

from benchmarks import images
from benchmarks.common import AHA
from nucleonym.nuclei import Nuclei

RADIUS = 3.75
"""Of a typical nucleus, in binned voxels."""


def true_masks():
    return tifffile.imread(AHA.with_name("aha-1_masks.tif"))


def binned():
    """The image, its masks and its truth, whose physical units stay those of the full size."""
    image, _, truth = images.aha()
    even = tuple(slice(size // 2 * 2) for size in image.shape)
    truth = Nuclei.at((truth.centres - 0.5) / 2, ids=truth.ids, names=truth.names, voxel_size=2)
    small = block_reduce(image[even], 2, np.mean).round().astype(np.uint16)
    return small, true_masks()[even][::2, ::2, ::2], truth


def erased(image, masks, ids, rng, margin):
    """With these nuclei, and `margin` voxels of their blur, replaced by noisy local background."""
    image, boxes = image.copy(), ndimage.find_objects(masks)
    for id in ids:
        box = tuple(slice(max(0, s.start - 4 * margin), s.stop + 4 * margin) for s in boxes[id - 1])
        free = masks[box] == 0
        own = masks[box] == id
        hole = own | (free & (ndimage.distance_transform_edt(~own) <= margin))
        level = np.median(image[box][free & ~hole])
        image[box][hole] = rng.normal(level, np.sqrt(level + 1), hole.sum()).clip(0).round()
    return image


def brightened(image, masks, rng, count=20, factor=10):
    chosen = np.isin(masks, rng.choice(np.unique(masks)[1:], count, replace=False))
    return (image * (1 + (factor - 1) * ndimage.gaussian_filter(1.0 * chosen, 0.5))).astype("u2")


def with_bead(image, rng, radii=3.5, factor=16):
    """With more rows beside the worm, which hold a bead."""
    reach = radii * RADIUS
    image = np.pad(image, [(0, 0), (0, int(2 * reach) + 6), (0, 0)])
    centre = [len(image) / 2, image.shape[1] - reach - 3, rng.uniform(0.1, 0.9) * image.shape[2]]
    ball = reach > np.linalg.norm(np.indices(image.shape).T - centre, axis=-1).T
    return image + rng.poisson(120 * factor * ndimage.gaussian_filter(1.0 * ball, 1)).astype("u2")


def with_nan_margins(image):
    """As a turn leaves them: wedges at the ends of the rows."""
    image = np.pad(image.astype(np.float32), [(0, 4), (0, 30), (0, 0)], constant_values=np.nan)
    y, x = np.indices(image.shape[1:])
    image[:, y < 4 - x / 50] = np.nan
    return image


def reporter(image, masks, rng, share=0.7):
    """A channel in which only this share of the nuclei shine, and more brightly than the stain."""
    levels = np.where(rng.random(masks.max() + 1) < share, rng.lognormal(0.7, 0.4), 0)
    levels[0] = 0
    return rng.poisson(ndimage.gaussian_filter(levels[masks], 1) * image + 2).astype(np.uint16)


def with_specks(masks, rng, count):
    masks = masks.astype(np.uint32)
    places = rng.choice(np.flatnonzero(masks == 0), count, replace=False)
    masks.flat[places] = masks.max() + 1 + np.arange(count)
    return masks


def with_shared_ids(masks, rng, count=5):
    lookup = np.arange(masks.max() + 1)
    kept, lost = rng.choice(lookup[1:], (2, count), replace=False)
    lookup[lost] = kept
    return lookup[masks].astype(masks.dtype)


def binary(masks):
    """0 and 255, with a line of background between nuclei that touch."""
    largest = ndimage.maximum_filter(masks, footprint=ndimage.generate_binary_structure(3, 1))
    return np.uint8(255) * ((masks > 0) & (masks == largest))
