"""Several worms in one file: pairs of tables that touch, and large fields."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from scipy.spatial.transform import Rotation

import nucleonym as nn
from benchmarks import images
from benchmarks.common import print_table, run_parts, sample, timed, train_atlas, worms
from benchmarks.postures import random_bend, real_headings
from benchmarks.processes import run_command
from nucleonym import io
from nucleonym.batch.evaluation import named_right, same_names
from nucleonym.simulation import Bend, bend_image, random_headings
from nucleonym.simulation.field import egg_centres, slid_against

PAIRS = 20
FIELDS = (3, 2048), (3, 5120), (20, 5120)  # worms, and pixels to a side
VOXEL_SIZE = np.array([0.36, 0.12, 0.12])
ACROSS = np.array([0, 1.0, 0])


def lying(centres, rng):
    """Along a real or a random posture, with up to 90° of twist, and turned on the slide."""
    headings = rng.choice([real_headings, random_headings])
    points = random_bend(centres, rng, headings, rng.uniform(0, np.pi / 2)).apply(centres)
    return turned(points - points.mean(axis=0) * [0, 1, 1], rng, axis=0)


def turned(points, rng, axis):
    return points @ Rotation.from_rotvec(rng.uniform(0, 2 * np.pi) * np.eye(3)[axis]).as_matrix()


def pushed(points, fixed, rng, direction=None):
    """Slid along the slide until two nuclei are about as close as neighbours in one worm."""
    while True:
        way = turned(ACROSS, rng, axis=0) if direction is None else direction
        if (shift := slid_against(points, fixed, way, rng.uniform(13, 22))) is not None:
            return points + shift


def either_way(centres, rng):
    return turned((centres - centres.mean(axis=0)) * [1, 1, rng.choice([1, -1])], rng, axis=2)


def bent_together(first, second, rng):
    both = np.vstack([first, second])
    effects = {"flattening": rng.uniform(0, 0.25), "stretch": rng.uniform(0, 0.2)}
    return Bend.of(both, random_headings(rng) / 2, **effects).apply(both)


def at_a_point(first, second, rng):
    first = lying(first, rng)
    return np.vstack([first, pushed(lying(second, rng), first, rng)])


def side_by_side(first, second, rng):
    first, second = either_way(first, rng), either_way(second, rng)
    second[:, 2] += rng.uniform(-500, 500)
    return bent_together(first, pushed(second, first, rng, ACROSS), rng)


def end_to_end(first, second, rng):
    first, second = either_way(first, rng), either_way(second, rng)
    second[:, 2] += first[:, 2].max() - second[:, 2].min() + 25
    return bent_together(first, second, rng)


def through(first, second, rng):
    first, second = lying(first, rng), lying(second, rng)
    return np.vstack([first, second + (rng.choice(first) - rng.choice(second)) * [0, 1, 1]])


def over(first, second, rng):
    first, second = np.split(through(first, second, rng), [len(first)])
    return np.vstack([first, pushed(second, first, rng, np.eye(3)[0])])


def with_eggs(first, second, rng):
    both = at_a_point(first, second, rng)
    for count in (100, 500):
        both = np.vstack([both, pushed(turned(egg_centres(rng, count), rng, 0), both, rng)])
    return both


SCENES = {
    "Straight, apart": lambda first, second, rng: np.vstack([first, second + 1000 * ACROSS]),
    "Touching at a point": at_a_point,
    "Side by side": side_by_side,
    "End to end": end_to_end,
    "One over the other": over,
    "Touching, with two eggs against them": with_eggs,
    "Through each other, in one plane": through,
}


def score_pair(pair, scene, atlas, rng):
    """For each worm, the share named right and the share that is claimed (NaN if refused)."""
    points = scene(*(worm.centres for worm in pair), rng)
    names = np.full(len(points), "?", object)
    owners = np.repeat([0, 1, 2], [*map(len, pair), len(points) - sum(map(len, pair))])
    names[owners < 2] = np.concatenate([worm.names for worm in pair])
    order = rng.permutation(len(points))
    turn = Rotation.random(random_state=rng).as_matrix() * rng.choice([1, -1])
    try:
        results = nn.annotate(nn.Specimen(nuclei=nn.Nuclei.at(points[order] @ turn)), atlas)
    except nn.PoorFitError:
        results = []
    scores, overclaimed = np.full(3, np.nan), 0
    for result in results:
        named = result.nuclei.names != ""
        rows = order[result.nuclei.ids[named] - 1]
        worm = np.bincount(owners[rows]).argmax()
        right = same_names(result.nuclei.names[named], names[rows]) & (owners[rows] == worm)
        scores[worm] = np.fmax(scores[worm], right.sum() / np.count_nonzero(owners == worm))
        overclaimed += right.mean() < 0.7 and result.confidence[named].mean() > 0.8
    return scores[:2], overclaimed


def touching():
    pairs = sample(range(PAIRS))

    def row(scene, atlas):
        start, dev = time.process_time(), worms("dev")
        cases = (((dev[k], dev[-1 - k]), np.random.default_rng(k)) for k in pairs)
        scores, overclaimed = zip(
            *(score_pair(p, scene, atlas, rng) for p, rng in cases), strict=True
        )
        seconds = (time.process_time() - start) / (2 * len(pairs))
        right = np.nan_to_num(scores).mean()
        return f"{right:.1%}", np.isnan(scores).sum(), sum(overclaimed), f"{seconds:.1f}"

    def rows():
        yield from ((title, 100, *row(scene, train_atlas())) for title, scene in SCENES.items())
        yield "Touching at a point", 3, *row(at_a_point, train_atlas(3))

    header = ["Named right", "Refused", "Under 70% right, claiming over 80%", "CPU seconds a worm"]
    print_table([f"{len(pairs)} pairs", "Worms in the atlas", *header], rows())


def bent_stacks(count, rng):
    """aha-1 in real postures, blurred along z after the roll, at every third slice; its truth."""
    case = images.aha()
    for _ in range(count):
        bend = random_bend(case.truth.centres, rng, real_headings, rng.uniform(0, np.pi / 2))
        stack, origin = bend_image(case.image, bend, z_step=3, blur=1.5)
        centres = (bend.apply(case.truth.centres) - origin) / [3, 1, 1]
        yield stack, case.truth.replace(centres=centres, voxel_size=np.array([3.0, 1, 1]))


def write_field(path, stacks, count, side, rng):
    """A field of these stacks in turn, where they leave each other room. Returns their truths."""
    field, taken, truths = np.zeros((63, side, side), np.uint8), np.zeros((side, side), bool), []
    while len(truths) < count:
        stack, truth = stacks[len(truths) % len(stacks)]
        corner = rng.integers(np.subtract(field.shape, stack.shape) + 1)
        box, body = tuple(map(slice, corner, corner + stack.shape)), stack[len(stack) // 2] > 0
        if not (taken[box[1:]] & body).any():
            taken[box[1:]] |= body
            np.maximum(field[box], stack, out=field[box])
            truths.append(truth.replace(centres=truth.centres + corner))
    noise = rng.poisson(4, (side + 63, side)).astype(np.uint8)
    for z, plane in enumerate(field):
        plane[...] = np.minimum(plane, 230) + noise[z : z + side, :: 1 - 2 * (z % 2)]
    io.write_image([field], path, VOXEL_SIZE)
    return truths


def run_on(path, truths, output):
    """The run of the command, and each worm's share named right."""
    run = run_command("annotate", path, "-o", output)
    tables = [pd.read_csv(table, keep_default_na=False) for table in output.glob("*.names.csv")]
    found = [nn.Nuclei.at(table[["z", "y", "x"]], names=table["name"]) for table in tables]
    return run, [
        max(named_right(f, truth, images.WITHIN).mean() for f in found) for truth in truths
    ]


def large():
    rng = np.random.default_rng(0)
    stacks = list(bent_stacks(3, rng))

    def row(count, side, folder):
        truths = write_field(path := folder / "field.tif", stacks, count, side, rng)
        if side <= 2048:  # the first run may have to compile
            run_on(path, truths, folder / "warm")
        run, right = run_on(path, truths, folder / "results")
        image = tifffile.imread(path)
        peer = timed(lambda: ndimage.gaussian_filter(image, 2), 1)[1] if side <= 2048 else np.nan
        ratio = "" if np.isnan(peer) else f"{run.wall / peer:.2f}"
        times = f"{run.wall:.1f}", f"{run.cpu:.1f}", ratio, f"{run.peak:,.0f}"
        return count, f"{side} × {side} × 63", f"{min(right):.1%}", f"{np.mean(right):.1%}", *times

    def rows():
        for count, side in sample(FIELDS):
            with tempfile.TemporaryDirectory() as folder:
                yield row(count, side, Path(folder))

    header = ["Seconds", "CPU seconds", "Over one Gaussian filter", "Peak MB"]
    print_table(["Worms", "Voxels", "Least named right", "Mean", *header], rows())


if __name__ == "__main__":
    run_parts(touching, large)
