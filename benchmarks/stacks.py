"""What is settled before detection: the register of the slices, the stain and the colours."""

import time
from itertools import permutations
from unittest import mock

import numpy as np
import tifffile
from scipy import ndimage

import nucleonym as nn
from benchmarks import heads, images
from benchmarks.common import DATA, print_table, run_parts, sample
from nucleonym import detection, simulation
from nucleonym.batch.evaluation import naming_accuracy, row_accuracy
from nucleonym.detection import given_masks
from nucleonym.naming.inputs.colour_order import best_colours
from nucleonym.naming.target import Target
from nucleonym.nuclei import COLOURS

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


def stain():
    """Each stack is judged by itself, with its channels in both orders and without their names."""
    paths = sorted((DATA / "recordings/tail-frames").glob("*.tif"))
    rng, masks = np.random.default_rng(0), images.true_masks()[::2, ::2, ::2]
    small = images.aha().image[::2, ::2, ::2]

    def beside_reporter(share):
        levels = 200.0 * np.r_[0, rng.random(masks.max()) < share]
        return nn.Specimen((small, rng.poisson(ndimage.gaussian_filter(levels[masks], 1) + 3)))

    def row(title, specimens):
        right = [
            detection.interpret(
                each.replace(channels=each.channels[::step], channel_names=())
            ).source.channel
            == (0 if step == 1 else len(each.channels) - 1)
            for each in specimens
            for step in (1, -1)
        ]
        return title, f"{sum(right)} of {len(right)}"

    made = [simulation.simulate_head(seed).specimen for seed in SEEDS]
    groups = {
        "Real frames of a tail: marker and activity": map(nn.io.read_specimen, paths),
        "`aha-1` and a simulated reporter in 10% to 90% of its nuclei": map(
            beside_reporter, (0.1, 0.3, 0.5, 0.7, 0.9)
        ),
        "Simulated NeuroPAL heads": (head.replace(channels=head.channels[::-1]) for head in made),
    }
    print_table(["Stacks", "Stain found"], (row(*group) for group in groups.items()))


def colours():
    """Real heads' three colours, among their marker and a column of noise: 60 possible choices."""
    options, rng, found, false = list(permutations(range(5), 3)), np.random.default_rng(0), [], []
    for head in heads.scored().itertuples():
        atlas, truth = heads.atlas_without("raw", fold=head.fold), heads.truth_of(head, "raw")
        noise = rng.random((2, len(truth)))
        columns = [
            *map(truth.features.get, COLOURS),
            truth.features.get("white", noise[0]),
            noise[1],
        ]
        target = Target(nn.Nuclei.at(truth.centres), atlas)
        found.append(best_colours(target, np.transpose(columns), options))
        false.append(best_colours(target, rng.permutation(np.transpose(columns)), options))
    right, none = found.count((0, 1, 2)), found.count(None)
    row = len(found), right, none, len(found) - right - none, len(false) - false.count(None)
    print_table(["Heads", "Right", "None", "Wrong", "Found in shuffled rows"], [row])


def with_caps(masks, count, rng):
    """The masks with the first or last two slices of some split off, under ids above the rest."""
    split, boxes = masks.astype(np.int32), ndimage.find_objects(masks)
    tall = [id for id, box in enumerate(boxes, 1) if box and box[0].stop - box[0].start > 4]
    for id in rng.choice(tall, count, replace=False):
        part = split[boxes[id - 1]][:: rng.choice([1, -1])][:2]
        part[part == id] = id + len(boxes)
    return split


def caps():
    masks, truth = images.true_masks(), images.aha().truth
    names = dict(zip(truth.ids.tolist(), truth.names, strict=True))

    def figures(split, steps):
        found = nn.annotate_labels(split, steps).nuclei
        true = [names.get(id, "") for id in found.ids.tolist()]
        named_caps = np.count_nonzero(found.names[found.ids > masks.max()] != "")
        return named_caps, f"{row_accuracy(found.names, true):.1%}"

    def row(steps, count):
        given = masks[*(slice(None, None, step) for step in steps)]
        split = with_caps(given, count, np.random.default_rng(0))
        with mock.patch.object(given_masks, "find_caps", lambda _, runs: runs.ids < 0):
            plain = figures(split, steps)
        return " × ".join(map(str, steps)), count, *figures(split, steps), *plain

    cases = [(steps, n) for steps in [(1, 1, 1), (2, 2, 2), (4, 1, 1)] for n in (0, 100)]
    header = ["Steps", "Caps", "Caps named", "Named right", "Without the rule", "Named right"]
    print_table(header, (row(*case) for case in cases))


if __name__ == "__main__":
    run_parts(moving, still, stain, colours, caps)
