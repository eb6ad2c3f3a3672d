"""Faults that real stacks and masks have, simulated on aha-1 binned by 2."""

from functools import cache

import numpy as np
from scipy import ndimage
from skimage.measure import block_reduce

import nucleonym as nn
from benchmarks import images
from benchmarks.common import print_table, run_parts, sample
from nucleonym.batch.evaluation import naming_accuracy
from nucleonym.nuclei import Nuclei
from nucleonym.specimen import Specimen

RADIUS = 3.75
"""Of a typical nucleus, in binned voxels."""


@cache
def binned():
    """The image, its masks and its truth, whose physical units stay those of the full size."""
    image, _, truth = images.aha()
    even = tuple(slice(size // 2 * 2) for size in image.shape)
    truth = Nuclei.at((truth.centres - 0.5) / 2, ids=truth.ids, names=truth.names, voxel_size=2)
    small = block_reduce(image[even], 2, np.mean).round().astype(np.uint16)
    return small, images.true_masks()[even][::2, ::2, ::2], truth


def erased(image, masks, ids, rng, margin=2):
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


def accuracy(result, truth):
    return naming_accuracy(result.nuclei, truth, images.WITHIN)


def degraded_rows(image, masks, truth):
    """Each fault's mean accuracy, over three draws where it is random."""
    flicker = (len(image), 1, 1)
    faults = {
        "20 nuclei ten times brighter": lambda rng: [brightened(image, masks, rng)],
        "A fifth of them": lambda rng: [brightened(image, masks, rng, len(truth) // 5)],
        "A third of them": lambda rng: [brightened(image, masks, rng, len(truth) // 3)],
        "A bead of 3.5 radii, 16 times brighter": lambda rng: [with_bead(image, rng)],
        "A bead of 7 radii, 4 times brighter": lambda rng: [with_bead(image, rng, 7, 4)],
        "5% flicker from slice to slice": lambda rng: [
            (image + 100) * rng.normal(1, 0.05, flicker)
        ],
        "A reporter first, in 70% of nuclei": lambda rng: [reporter(image, masks, rng), image],
        "RGB, the stain in blue": lambda rng: [0 * image, reporter(image, masks, rng, 0.3), image],
        "Masks with 1,000 specks": lambda rng: [with_specks(masks, rng, 1000)],
        "Masks with five ids used twice": lambda rng: [with_shared_ids(masks, rng)],
    }
    fixed = {
        "The clean image": image,
        "NaN margins": with_nan_margins(image),
        "Dark nuclei on a bright ground": 255 - image,
        "In a stack 20 times as large": np.pad(image, [(0, 0), (0, 19 * image.shape[1]), (0, 0)]),
        "The clean masks": masks,
        "Masks of 0 and 255": binary(masks),
    }

    def score(channels):
        return accuracy(nn.annotate(Specimen(tuple(channels)))[0], truth)

    for title, stack in fixed.items():
        yield title, f"{score([stack]):.1%}"
    for title, spoil in faults.items():
        scores = [score(spoil(np.random.default_rng(seed))) for seed in sample(range(3))]
        yield title, f"{np.mean(scores):.1%}"


def lost_cells_row(title, name_without, truth, draws=10, count=12):
    """`name_without(rows, rng)` names the worm less these rows of the truth."""
    confidences, others = [], []
    for rng in map(np.random.default_rng, sample(range(draws))):
        rows = rng.choice(len(truth), count, replace=False)
        result = name_without(rows, rng)
        lost = {name.upper() for name in truth.names[rows]}
        confidences += list(result.confidence[[n.upper() in lost for n in result.nuclei.names]])
        others.append(accuracy(result, truth.take(np.setdiff1d(np.arange(len(truth)), rows))))
    erased = len(others) * count
    sure = f"{sum(confidence > 0.5 for confidence in confidences)} of {erased}"
    return title, f"{1 - len(confidences) / erased:.1%}", sure, f"{np.mean(others):.1%}"


def lost_cells_rows(image, masks, truth):
    def from_image(rows, rng):
        return nn.annotate_image(erased(image, masks, truth.ids[rows], rng))

    def from_masks(rows, _):
        return nn.annotate_labels(np.where(np.isin(masks, truth.ids[rows]), 0, masks))

    yield lost_cells_row("The image", from_image, truth)
    yield lost_cells_row("The true masks, with no image", from_masks, truth)


def lost():
    header = ["Erased from", "Called missing", "Named over 50% sure", "Others right"]
    print_table(header, lost_cells_rows(*binned()))


def degraded():
    print_table(["Input", "Named right"], degraded_rows(*binned()))


if __name__ == "__main__":
    run_parts(lost, degraded)
