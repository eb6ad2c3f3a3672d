"""Bent and partial worms."""

import time
from functools import cache

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

import nucleonym as nn
from benchmarks import images
from benchmarks.common import DATA, print_table, run_parts, sample, train_atlas, worms
from nucleonym.batch.evaluation import naming_accuracy, row_accuracy
from nucleonym.simulation import Bend, bend_image, headings_of, random_headings

CORD = (0.2, 0.85)  # the part of the body's length that the measured cords are taken to span
TOUCHING, APART = (70, 100), 120  # least distance within the midline, in voxels


@cache
def cords():
    table = pd.read_csv(DATA / "l1-postures" / "cords.csv")
    return [cord[["y", "x"]].to_numpy() for _, cord in table.groupby("worm")]


def real_headings(rng):
    return headings_of(cords()[rng.integers(len(cords()))][:: rng.choice([1, -1])], CORD)


def curled_headings(rng):
    """Random postures, and real ones curled further, of which some touch themselves."""
    return (real_headings if rng.random() < 0.5 else random_headings)(rng) * rng.uniform(1, 1.5)


def random_bend(points, rng, headings=random_headings, twist=0.0, clearance=(APART, np.inf)):
    """A bend with any roll, stretch and up to 25% of flattening, this clear of itself."""
    while True:
        effects = {"roll": rng.uniform(0, 2 * np.pi), "twist": twist * rng.choice([1, -1])}
        effects |= {"flattening": rng.uniform(0, 0.25), "stretch": rng.uniform(0, 0.5)}
        bend = Bend.of(points, headings(rng), **effects)
        if clearance[0] <= bend.clearance <= clearance[1]:
            return bend


def bent(worm, rng, **options):
    return worm.replace(centres=random_bend(worm.centres, rng, **options).apply(worm.centres))


def share_from_nose(worm):
    along = worm.centres[:, 2] * np.sign(np.median(worm.centres[:, 2]) - worm.centres[:, 2].mean())
    return (along.max() - along) / np.ptp(along)


def part(start, stop):
    def cut(worm, rng):
        shares = share_from_nose(worm)
        return bent(worm, rng).take((shares >= start) & (shares <= stop))

    return cut


def out_of_the_stack(worm, rng):
    """The stack is tilted, and ends below the top of the worm."""
    worm = bent(worm, rng)
    heights = (worm.centres - worm.centres.mean(axis=0)) @ [1, 0.02, 0.02]
    return worm.take(heights < np.quantile(heights, 0.85))


WHOLE = {
    "Straight": lambda worm, rng: worm,
    "Real postures": lambda worm, rng: bent(worm, rng, headings=real_headings),
    "Random postures": bent,
    "180° of twist": lambda worm, rng: bent(worm, rng, twist=np.pi),
    "Touching itself": lambda worm, rng: bent(
        worm, rng, headings=curled_headings, clearance=TOUCHING
    ),
    "The top 15% beyond the stack": out_of_the_stack,
}
SPANS = ((0, 20), (0, 30), (0, 65), (30, 75), (80, 100))
PARTS = {f"{a}–{b}% of the length": part(a / 100, b / 100) for a, b in SPANS}


def presented(worm, change, seed):
    """Changed, and then shuffled, turned and mirrored at random."""
    rng = np.random.default_rng(seed)
    worm = change(worm, rng)
    turn = Rotation.random(random_state=rng).as_matrix() * rng.choice([1, -1])
    return worm.replace(centres=worm.centres @ turn).take(rng.permutation(len(worm)))


def score(truth, atlas):
    """Accuracy, the accuracy that is claimed (NaN if refused), and seconds of CPU."""
    start = time.process_time()
    try:
        result = nn.annotate_points(truth.centres, atlas)
    except nn.PoorFitError:
        return 0.0, np.nan, time.process_time() - start
    claimed = result.confidence[result.nuclei.names != ""].mean()
    return row_accuracy(result.nuclei.names, truth.names), claimed, time.process_time() - start


def figures(change, atlas):
    cases = (presented(worm, change, seed) for seed, worm in enumerate(sample(worms("dev"))))
    right, claimed, seconds = np.transpose([score(case, atlas) for case in cases])
    overclaimed = np.count_nonzero((right < 0.7) & (claimed > 0.8))
    return f"{right.mean():.2%}", np.isnan(claimed).sum(), overclaimed, f"{np.median(seconds):.2f}"


HEADER = ["Named right", "Refused", "Overclaimed", "CPU seconds"]


def tables():
    rows = ((title, *figures(change, train_atlas())) for title, change in (WHOLE | PARTS).items())
    print_table(["Centres", *HEADER], rows)


def small_atlases():
    def any_of(changes):
        return lambda worm, rng: rng.choice(list(changes.values()))(worm, rng)

    rows = (
        (size, title, *figures(any_of(changes), train_atlas(size))[:3])
        for size in (3, 10)
        for title, changes in (("Whole", WHOLE), ("Parts", PARTS))
    )
    print_table(["Worms in the atlas", "Centres", *HEADER[:3]], rows)


def score_stack(bend, head_only):
    """aha-1 bent, blurred along z, at every third slice."""
    image, _, truth = images.aha()
    if head_only:
        head = share_from_nose(truth) <= 0.3
        low, high = truth.centres[head, 2].min(), truth.centres[head, 2].max()
        along = np.arange(image.shape[2])
        forward = truth.centres[head, 2].mean() > truth.centres[:, 2].mean()
        image, truth = image * (along > low - 4 if forward else along < high + 4), truth.take(head)
    stack, origin = bend_image(image, bend, z_step=3, blur=1.5)
    centres = (bend.apply(truth.centres) - origin) / [3, 1, 1]
    truth = nn.Nuclei.at(centres, names=truth.names, voxel_size=(3, 1, 1))
    return naming_accuracy(nn.annotate_image(stack, (3, 1, 1)).nuclei, truth, images.WITHIN)


def stacks():
    centres, rng = images.aha().truth.centres, np.random.default_rng(0)
    bends = {
        "Real postures": [random_bend(centres, rng, real_headings) for _ in range(2)],
        "Random, 90° of twist": [random_bend(centres, rng, twist=np.pi / 2) for _ in range(2)],
        "Touching itself": [
            random_bend(centres, rng, curled_headings, clearance=(95, 110)) for _ in range(2)
        ],
    }
    rows = (
        (title, *(", ".join(f"{score_stack(b, head):.1%}" for b in some) for head in (False, True)))
        for title, some in sample(list(bends.items()))
    )
    print_table(["`aha-1`", "Whole", "Front 30%"], rows)


if __name__ == "__main__":
    run_parts(tables, small_atlases, stacks)
