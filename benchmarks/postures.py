"""Bent and partial worms: `python -m benchmarks.postures [tables] [doubt] [images] [WORMS]`."""

import sys
import time
from functools import cache

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import nucleonym as nn
from benchmarks import images
from benchmarks.common import DATA, print_table, worm_tables
from nucleonym.atlas.specimens import name_key
from nucleonym.simulation import Bend, bend_image, headings_of, random_headings

CORD = (0.2, 0.85)  # the part of the body's length that the measured cords are taken to span
TOUCHING, APART = (70, 100), 120  # least distance within the midline, in voxels


@cache
def worms(folder):
    return [nn.read_nuclei(path) for path in worm_tables(folder)]


@cache
def train_atlas(count=100):
    return nn.Atlas.train(worms("train")[:count])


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


def with_neighbour(worm, rng):
    """The 20 nearest nuclei of another worm that lies against it."""
    worm, other = bent(worm, rng), bent(worms("dev")[rng.integers(98)], rng).centres
    tree = KDTree(worm.centres)
    direction = np.append(0, Rotation.random(random_state=rng).as_matrix()[0, 1:])
    direction /= np.linalg.norm(direction)
    other = other - other.mean(axis=0) + worm.centres.mean(axis=0) + 2000 * direction
    for _ in range(200):
        other = other - (tree.query(other)[0].min() - 20) * direction
    return worm.extended(nn.Nuclei.at(other[np.argsort(tree.query(other)[0])[:20]]))


def out_of_the_stack(worm, rng):
    """The stack is tilted, and ends below the top of the worm."""
    worm = bent(worm, rng)
    heights = (worm.centres - worm.centres.mean(axis=0)) @ [1, 0.02, 0.02]
    return worm.take(heights < np.quantile(heights, 0.85))


WHOLE = {
    "Straight": lambda worm, rng: worm,
    "Real postures": lambda worm, rng: bent(worm, rng, headings=real_headings),
    "Random postures": bent,
    "Up to 180° of twist": lambda worm, rng: bent(worm, rng, twist=rng.uniform(0, np.pi)),
    "180° of twist": lambda worm, rng: bent(worm, rng, twist=np.pi),
    "Touching itself": lambda worm, rng: bent(
        worm, rng, headings=curled_headings, clearance=TOUCHING
    ),
    "With 20 nuclei of a neighbour": with_neighbour,
    "The top 15% beyond the stack": out_of_the_stack,
}
SPANS = ((0, 20), (0, 30), (0, 65), (20, 100), (60, 100), (80, 100), (15, 60), (30, 75), (45, 70))
PARTS = {f"{a}–{b}% of the length": part(a / 100, b / 100) for a, b in SPANS}


def presented(worm, change, seed):
    """Changed, and then shuffled, turned and mirrored at random."""
    rng = np.random.default_rng(seed)
    worm = change(worm, rng)
    turn = Rotation.random(random_state=rng).as_matrix() * rng.choice([1, -1])
    return worm.replace(centres=worm.centres @ turn).take(rng.permutation(len(worm)))


def score(truth, atlas, method="auto"):
    """Accuracy, the accuracy that is claimed (NaN if refused), and seconds of CPU."""
    start, real = time.process_time(), truth.names != ""
    try:
        result = nn.annotate_points(truth.centres, atlas, method)
    except nn.PoorFitError:
        return 0.0, np.nan, time.process_time() - start
    pairs = zip(result.nuclei.names[real], truth.names[real], strict=True)
    right = np.mean([name_key(given) == name_key(true) for given, true in pairs])
    return right, result.confidence[result.nuclei.names != ""].mean(), time.process_time() - start


def row(change, truths, atlas, method="auto"):
    cases = (presented(truth, change, seed) for seed, truth in enumerate(truths))
    right, claimed, seconds = np.transpose([score(case, atlas, method) for case in cases])
    overclaimed = np.count_nonzero((right < 0.7) & (claimed > 0.8))
    return f"{right.mean():.2%}", np.isnan(claimed).sum(), overclaimed, f"{np.median(seconds):.2f}"


HEADER = ["Named right", "Refused", "Under 70% right, claiming over 80%", "CPU seconds"]


def tables(count):
    truths = worms("dev")[-count:]
    rows = ((title, *row(f, truths, train_atlas())) for title, f in (WHOLE | PARTS).items())
    print_table(["Centres", *HEADER], rows)
    cases = {"Straight": WHOLE["Straight"], "Random postures": bent, "0–30%": part(0, 0.3)}
    rows = (
        (method, title, *row(change, truths[::4], train_atlas(), method))
        for method in ("paper", "paper-hungarian")
        for title, change in cases.items()
    )
    print_table(["Method", "Centres", *HEADER], rows)


def doubt(count):
    truths = worms("dev")[-count:]

    def any_of(changes):
        return lambda worm, rng: rng.choice(list(changes.values()))(worm, rng)

    groups = {"Straight": WHOLE["Straight"], "Whole": any_of(WHOLE), "Parts": any_of(PARTS)}
    rows = (
        (size, title, *row(change, truths, train_atlas(size)))
        for size in (3, 10)
        for title, change in groups.items()
    )
    print_table(["Worms in the atlas", "Centres", *HEADER], rows)


def score_stack(bend, head_only):
    """aha-1 bent, blurred along z, at every third slice."""
    case = images.aha()
    truth = case.truth
    image = case.image
    if head_only:
        head = share_from_nose(truth) <= 0.3
        low, high = truth.centres[head, 2].min(), truth.centres[head, 2].max()
        along = np.arange(image.shape[2])
        forward = truth.centres[head, 2].mean() > truth.centres[:, 2].mean()
        image, truth = image * (along > low - 4 if forward else along < high + 4), truth.take(head)
    stack, origin = bend_image(image, bend, z_step=3, blur=1.5)
    result = nn.annotate_image(stack, (3, 1, 1))
    places = dict(zip(map(name_key, result.nuclei.names), result.nuclei.physical, strict=True))
    found = [places.get(name_key(name), np.full(3, np.inf)) for name in truth.names]
    errors = np.linalg.norm(found - (bend.apply(truth.centres) - origin), axis=1)
    return np.mean(errors <= images.WITHIN)


def stacks(_):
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
        for title, some in bends.items()
    )
    print_table(["aha-1", "Whole", "Front 30%"], rows)


if __name__ == "__main__":
    parts = {"tables": tables, "doubt": doubt, "images": stacks}
    count = next((int(word) for word in sys.argv[1:] if word.isdigit()), 98)
    for name in [word for word in sys.argv[1:] if not word.isdigit()] or parts:
        parts[name](count)
