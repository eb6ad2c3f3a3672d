"""How fast a reviewer gets a worm right, and how fast the dock answers, which needs a screen."""

import os
import tempfile
from pathlib import Path

import numpy as np

import nucleonym as nn
from benchmarks.common import AHA, print_table, run_parts, sample, train_atlas, worms
from benchmarks.images import aha
from benchmarks.reviewers import review_image, review_names
from nucleonym.batch.evaluation import shuffled_and_turned
from nucleonym.review import Review
from nucleonym.specimen import Specimen

NUCLEI, ACTIONS = 30, 60
ORDERS = ("The queue", "The queue, without solving again", "Random order")
PLOT = Path(__file__).parents[1] / "docs" / "images" / "review-curve.png"


def tables():
    """Also redraws the manual's plot, if every worm was scored."""
    atlas, curves = train_atlas(), []
    for seed, worm in sample(list(enumerate(worms("dev")))):
        rng = np.random.default_rng(seed)
        truth = shuffled_and_turned(worm, rng)
        named = nn.annotate_points(truth.centres, atlas)
        ways = ({}, {"solving": False}, {"rng": rng})
        curves.append([review_names(Review(named), truth.names, NUCLEI, **way) for way in ways])
    curves = np.swapaxes(curves, 0, 1)
    steps = (0, 5, 10, 20, 30)
    print_table(
        (f"{curves.shape[1]} worms; nuclei looked at", *map(str, steps), "Worms with no error"),
        [
            (
                order,
                *(f"{shares[:, step].mean():.2%}" for step in steps),
                (shares[:, -1] == 1).sum(),
            )
            for order, shares in zip(ORDERS, curves, strict=True)
        ],
    )
    if curves.shape[1] == len(worms("dev")):
        plot(curves, PLOT)


def review_of_aha():
    """The built-in atlas has not learned from this worm."""
    stack = aha().image
    return Review(nn.annotate_image(stack), Specimen((stack,)), title=AHA.stem)


def image():
    curve = review_image(review_of_aha(), aha().truth, ACTIONS, np.random.default_rng(0))
    steps = (0, 10, 20, 30, 45, 60)
    print_table(("Actions", *map(str, steps)), [("`aha-1`", *(f"{curve[s]:.2%}" for s in steps))])


def latency():
    from benchmarks.review_latency import latencies

    with tempfile.TemporaryDirectory() as os.environ["NUCLEONYM_AUTOSAVE"]:
        header = ("On `aha-1`", "Median (s)", "Longest (s)", "GUI thread's CPU (s)")
        print_table(header, latencies(review_of_aha()))


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((6, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel="Nuclei looked at", ylabel="Named right (%)", xlim=(0, NUCLEI))
    for order, shares, colour in zip(ORDERS, curves, ("#0072b2", "#e69f00", "grey"), strict=True):
        axes.plot(100 * shares.mean(axis=0), color=colour, linewidth=2, label=order)
    axes.axhline(99.5, color="black", linewidth=0.6, linestyle=":")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    run_parts(tables, image, latency)
