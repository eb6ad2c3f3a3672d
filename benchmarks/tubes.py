"""Tube linking beside overlap matching, laptrack and trackpy, each tuned with the truth."""

import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import tifffile

from benchmarks.common import DATA, print_table, run_parts, sample, timed
from benchmarks.images import true_masks
from benchmarks.tube_peers import PEERS
from benchmarks.tube_scores import score_ids, score_tubes
from benchmarks.tube_stacks import (
    RAW_NUCLEI,
    linking_task,
    simulate_fibres,
    simulate_lattice,
    simulate_staircase,
)
from nucleonym.simulation import simulate_bundle
from nucleonym.tubes import link_tubes
from nucleonym.tubes.segments import from_masks

SEEDS = range(100, 105)
NOISY = {"missing": 0.1, "clutter": 0.1}
DRIFTING = {"shrink": 0.04, "shift": 6, "jolt": 3}
LATTICES = {
    "Hexagonal lattice": {},
    "Square lattice": {"square": True},
    "Lattice whose outer tubes end early": {"shortest": 0.4},
    "Lattice whose rows end one by one": {"shape": "block", "shortest": 0.4},
    "Square lattice whose rows end one by one": {"shape": "block", "shortest": 0.4, "square": True},
}


def bundles(**options):
    return [simulate_bundle(seed, **options) for seed in sample(SEEDS)]


def lattices(**options):
    return [simulate_lattice(seed, **options) for seed in sample(range(100, 200))]


def scores_of(results, stacks):
    return [
        score_ids(r.ids, r.segments.values_in(s.truth))
        for r, s in zip(results, stacks, strict=True)
    ]


def own_cell(stacks):
    return cell(scores_of([link_tubes(stack.segments) for stack in stacks], stacks))


def mean_f1(scores):
    return np.mean([score.f1 for score in scores])


def tuned(peer, stacks):
    """The peer's best setting for these stacks, and its scores."""
    link, grid = PEERS[peer]
    tasks = [
        (found := from_masks(stack.segments), found.values_in(stack.truth)) for stack in stacks
    ]

    def attempt(setting):
        return setting, [score_ids(link(found, *setting), truth) for found, truth in tasks]

    def f1(attempted):
        return mean_f1(attempted[1])

    # The distance or overlap first, with gaps closed; then whether to close them.
    best = max((attempt((value, 1)) for value in grid), key=f1)
    return max(best, attempt((best[0][0], 0)), key=f1)


def cell(scores):
    f1, whole = np.mean([(score.f1, score.whole_tubes) for score in scores], axis=0)
    return f"{f1:.3f}/{whole:.2f} ({sum(score.errors for score in scores)})"


def compared(stacks):
    """The cells of the best peer and of nucleonym."""
    scores = {peer: tuned(peer, stacks)[1] for peer in PEERS}
    best = max(scores, key=lambda peer: mean_f1(scores[peer]))
    return f"{cell(scores[best])}, {best}", own_cell(stacks)


def from_images(stacks, **look):
    found = [link_tubes(stack.image(**look), dots="auto").labels for stack in stacks]
    return cell([score_tubes(f, s.truth) for f, s in zip(found, stacks, strict=True)])


def simulated():
    def rows():
        hard = bundles(**NOISY, **DRIFTING)
        yield "Bundles", *compared(hard)
        yield "Fibres", *compared([simulate_fibres(seed) for seed in sample(SEEDS[:2])])
        for title, options in LATTICES.items():
            yield title, "", own_cell(lattices(**options))
        stairs = [simulate_staircase(seed) for seed in sample(range(1000, 1100))]
        yield "Staircases", "", own_cell(stairs)
        yield "Bundles, from a raw image of dark dots", "", from_images(hard, dark=True)

    print_table(["Stack", "Best peer", "nucleonym"], rows())


def tasks(volumes):
    cases = [(name, objects, step) for name, objects in volumes.items() for step in (1, 2, 4)]
    for name, objects, step in sample(cases):
        yield f"{name}, step {step}", partial(linking_task, objects, step)


def real():
    paths = sorted((DATA / "tube-stacks").glob("*_truth.tif"))
    volumes = {path.stem.removesuffix("_truth"): tifffile.imread(path) for path in paths}
    print_table(
        ["Stack", "Best peer", "nucleonym", "Jolted: best peer", "nucleonym"],
        ((title, *compared([task(0)]), *compared([task(5)])) for title, task in tasks(volumes)),
    )


def stacked():
    """Real masks of nuclei, which touch from one slice to the next."""
    embryo = tifffile.imread(DATA / "nuclei-images" / "Emb08_t501_masks.tif")
    volumes = {"Mouse embryo": embryo, "Worm": true_masks()[::2, :, 900:1300]}
    rows = ((title, *compared([task(0)])) for title, task in tasks(volumes))
    print_table(["Masks", "Best peer", "nucleonym"], rows)


def spectral():
    def row(title, stacks):
        results = [link_tubes(stack.segments, "spectral") for stack in stacks]
        table = pd.concat([result.table for result in results]).query("slices > 1")
        periods = ", ".join(f"{p:.1f}" for p in table.groupby("slices")["period"].median())
        once = f"{np.mean(table['winding'] == 1):.1%}"
        return title, cell(scores_of(results, stacks)), own_cell(stacks), once, periods

    clean = bundles()
    header = ["Bundles", "`spectral`", "`assignment`", "Wind once", "Median period, 2 to 6 slices"]
    print_table(header, [row("Clean", clean), row("10% missing, 10% clutter", bundles(**NOISY))])
    seconds = timed(lambda: link_tubes(clean[0].segments, "spectral").labels)[1]
    print(f"\nA clean bundle takes {seconds:.2f} s.")


def nuclei():
    def row(name, image, truth):
        tubes = link_tubes(image, dots="auto")
        both = (tubes.labels > 0) & (truth > 0)
        (own, true), shared = np.unique(
            [tubes.labels[both], truth[both]], axis=1, return_counts=True
        )
        union = np.bincount(tubes.labels.ravel())[own] + np.bincount(truth.ravel())[true] - shared
        found = len(set(true[shared > 0.3 * union]))
        return [name, len(np.unique(truth)) - 1, len(tubes.table), found]

    print_table(
        ["Raw image", "Nuclei", "Tubes", "Matched"],
        (
            row(name, *(tifffile.imread(DATA / path) for path in paths))
            for name, paths in sample(list(RAW_NUCLEI.items()))
        ),
    )


def large():
    options = {"shrink": 0.0005, "shift": 0.5, "jolt": 1, "missing": 0.03, "clutter": 0.03}
    stack = simulate_bundle(100, tubes=1000, slices=200, **options)
    small = simulate_bundle(100, tubes=100, slices=20, **options)
    link_tubes(small.segments)  # compiles, if need be
    segments = from_masks(stack.segments)
    truth = segments.values_in(stack.truth)

    def row(name, link):
        start = time.process_time()
        ids, seconds = timed(link, 1)
        busy = time.process_time() - start
        return [name, cell([score_ids(ids, truth)]), f"{seconds:.1f}", f"{busy:.1f}"]

    def own():
        tubes = link_tubes(stack.segments)
        return tubes.ids, tubes.labels, tubes.table

    def rows():
        yield row("nucleonym", lambda: own()[0])
        for peer, (link, _) in PEERS.items():
            setting = tuned(peer, [small])[0]
            yield row(peer, lambda link=link, setting=setting: link(segments, *setting))

    print_table(["Method", "Score", "Seconds", "CPU seconds"], rows())
    tracemalloc.start()
    own()
    peak = tracemalloc.get_traced_memory()[1] + stack.segments.nbytes
    tracemalloc.stop()
    print(f"\nnucleonym's arrays peak at {peak / 1e9:.2f} GB, the input included.")


if __name__ == "__main__":
    run_parts(simulated, real, stacked, spectral, nuclei, large)
