"""How fast a reviewer gets a worm right, and how fast the dock answers.

xvfb-run -a python -m benchmarks.review [tables] [image] [latency] [--every N] [--plot FILE]
"""

import argparse
import os
import tempfile
from collections import Counter

import numpy as np

import nucleonym as nn
from benchmarks.common import DATA, print_table, worm_tables
from benchmarks.reviewers import review_image, review_names
from nucleonym.batch.evaluation import shuffled_and_turned
from nucleonym.review import Review
from nucleonym.specimen import Specimen

NUCLEI, ACTIONS = 30, 60
ORDERS = ("The queue", "The queue, without solving again", "Random order")
AHA = DATA / "l1-images" / "aha-1.tif"


def tables(every):
    """(orders, worms, steps) accuracy on dev/, with an atlas from train/."""
    atlas = nn.Atlas.train([nn.read_nuclei(path) for path in worm_tables("train")])
    curves = []
    for seed, path in list(enumerate(worm_tables("dev")))[::every]:
        rng = np.random.default_rng(seed)
        truth = shuffled_and_turned(nn.read_nuclei(path), rng)
        named = nn.annotate_points(truth.centres, atlas)
        ways = ({}, {"solving": False}, {"rng": rng})
        curves.append([review_names(Review(named), truth.names, NUCLEI, **way) for way in ways])
    curves = np.swapaxes(curves, 0, 1)
    steps = (0, 5, 10, 20, 30)
    print_table(
        (f"{curves.shape[1]} worms; nuclei looked at", *map(str, steps), "Worms with no error"),
        [
            (order, *(f"{worms[:, step].mean():.2%}" for step in steps), (worms[:, -1] == 1).sum())
            for order, worms in zip(ORDERS, curves, strict=True)
        ],
    )
    return curves


def image(named, stack):
    """The built-in atlas has not learned from this worm."""
    truth = nn.read_nuclei(AHA.with_name("aha-1_truth.csv"))
    curve, actions = review_image(
        Review(named, Specimen((stack,))), truth, ACTIONS, np.random.default_rng(0)
    )
    steps = (0, 10, 20, 30, 45, 60)
    print_table(("Actions", *map(str, steps)), [("aha-1", *(f"{curve[s]:.2%}" for s in steps))])
    reached = next((step for step, accuracy in enumerate(curve) if accuracy >= 0.99), None)
    print(f"\nActions to 99%: {reached}. Kinds: {dict(Counter(actions))}")


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((6, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel="Nuclei looked at", ylabel="Named right (%)", xlim=(0, NUCLEI))
    for order, worms, colour in zip(ORDERS, curves, ("#0072b2", "#e69f00", "grey"), strict=True):
        axes.plot(100 * worms.mean(axis=0), color=colour, linewidth=2, label=order)
    axes.axhline(99.5, color="black", linewidth=0.6, linestyle=":")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["tables", "image", "latency"])
    parser.add_argument("--every", type=int, default=1, help="use every Nth worm")
    parser.add_argument("--plot", help="write the curves of the tables to this PNG")
    options = parser.parse_args()
    if "tables" in options.parts:
        curves = tables(options.every)
        if options.plot:
            plot(curves, options.plot)
    if {"image", "latency"} & set(options.parts):
        stack = nn.read_image(AHA).volume()
        named = nn.annotate_image(stack)
    if "image" in options.parts:
        image(named, stack)
    if "latency" in options.parts:
        from benchmarks.review_latency import latencies

        with tempfile.TemporaryDirectory() as os.environ["NUCLEONYM_AUTOSAVE"]:
            header = ("On aha-1", "Median (s)", "Longest (s)", "GUI thread's CPU (s)")
            print_table(header, latencies(Review(named, Specimen((stack,)), title=AHA.stem)))


if __name__ == "__main__":
    main()
