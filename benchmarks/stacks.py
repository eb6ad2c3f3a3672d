"""What is settled before detection: the register of the slices, the stain and the colours."""

import time
from unittest import mock

import numpy as np
import tifffile
from scipy import ndimage

import nucleonym as nn
from benchmarks import images
from benchmarks.common import DATA, print_table, run_parts, sample
from nucleonym import detection, simulation
from nucleonym.batch.evaluation import naming_accuracy

HALF_A_RADIUS = images.WITHIN / 2
SEEDS = range(3)


def _heading(rng):
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.sin(angle), np.cos(angle)])


MOVEMENTS = {
    "Jitter: each slice by itself": lambda z, rng: rng.normal(0, HALF_A_RADIUS, (len(z), 2)),
    "Wandering: each slice from the last": lambda z, rng: rng.normal(
        0, HALF_A_RADIUS, (len(z), 2)
    ).cumsum(axis=0),
    "Steady drift, half a radius a slice": lambda z, rng: np.outer(
        z, HALF_A_RADIUS * _heading(rng)
    ),
    "Steady drift, half a pixel a slice": lambda z, rng: np.outer(z, _heading(rng) / 2),
    "One jump of two radii": lambda z, rng: np.outer(
        z > len(z) * rng.uniform(0.4, 0.6), 2 * images.WITHIN * _heading(rng)
    ),
}


def with_slices_moved(image, offsets):
    """The image in a larger frame, with each slice at its (y, x) offset, which is 0 or more."""
    margins = [(0, 0), *((0, most) for most in offsets.max(axis=0))]
    padded = np.pad(image, margins)
    return np.stack([np.roll(*pair, (0, 1)) for pair in zip(padded, offsets, strict=True)])


def _accuracy(case, offsets):
    """Names are scored at the centroids of their masks, once the true offsets are taken off."""
    try:
        [result] = nn.annotate(nn.Specimen((with_slices_moved(case.image, offsets),)))
    except nn.InputError:
        return 0.0
    masks, nuclei = result.masks.with_slices_moved(-offsets), result.nuclei
    nuclei = nuclei.take(masks.volumes(nuclei.ids) > 0)
    centres = [masks.coordinates(masks.voxels(id)).mean(axis=0) for id in nuclei.ids.tolist()]
    return naming_accuracy(nuclei.replace(centres=np.array(centres)), case.truth, images.WITHIN)


def moving():
    case = images.aha()
    slices = np.arange(len(case.image))

    def row(title, movement):
        draws = [np.rint(movement(slices, np.random.default_rng(s))).astype(int) for s in SEEDS]
        draws = [offsets - offsets.min(axis=0) for offsets in sample(draws)]
        registered = [_accuracy(case, offsets) for offsets in draws]
        with mock.patch.object(detection, "register", lambda specimen: (specimen, None)):
            plain = [_accuracy(case, offsets) for offsets in draws]
        return title, *(f"{x:.1%}" for x in (np.mean(registered), min(registered), np.mean(plain)))

    print(f"The clean stack: {_accuracy(case, np.zeros((len(slices), 2), int)):.1%}")
    header = ["Movement", "Named right", "Worst draw", "Without registration"]
    print_table(header, (row(*pair) for pair in MOVEMENTS.items()))


def _tail_frames():
    return [tifffile.imread(p) for p in sorted((DATA / "recordings/tail-frames").glob("*.tif"))]


def still():
    aha = images.aha().image
    small = images.shrunk(images.aha()).image
    groups = {
        "`aha-1`": [aha],
        "Its degraded copies, and `ada-2a`": [
            *(degrade(images.aha()).image for degrade in images.DEGRADATIONS.values()),
            images.ada(),
        ],
        "`aha-1`, shrunk and tilted by 10° to 60°": [
            ndimage.rotate(small, angle, (0, 2), order=1) for angle in (10, 20, 45, 60)
        ],
        "Mouse embryos": [case.image for case in images.embryos()],
        "Frames of a tail": [frame[:, 0] for frame in _tail_frames()],
        "Simulated fields of three bent worms": [
            simulation.simulate_field(seed=seed).image for seed in SEEDS
        ],
    }

    def row(title, stacks):
        start = time.process_time()
        moved = sum(detection.find_slice_shifts(stack) is not None for stack in stacks)
        return (
            title,
            f"{moved} of {len(stacks)}",
            f"{(time.process_time() - start) / len(stacks):.2f}",
        )

    print_table(["Stacks", "Registered", "CPU seconds each"], (row(*g) for g in groups.items()))


if __name__ == "__main__":
    run_parts(moving, still)
