"""Tube linking beside overlap matching, laptrack and trackpy, each tuned with the truth.

python -m benchmarks.tubes [spectral] [simulated] [lattices] [real] [others] [raw] [nuclei] [large]
"""

import sys
import time
import tracemalloc
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import tifffile

from benchmarks.common import DATA, print_table, timed
from benchmarks.tube_peers import PEERS
from benchmarks.tube_scores import mixed_tubes, score_ids, score_tubes
from benchmarks.tube_stacks import RAW_NUCLEI, linking_task, simulate_fibres, simulate_lattice
from nucleonym.simulation import simulate_bundle
from nucleonym.tubes import link_tubes
from nucleonym.tubes.segments import from_masks
from nucleonym.tubes.spectrum import Spectrum

SEEDS = range(100, 105)
NOISY = {"missing": 0.1, "clutter": 0.1}
DRIFTING = {"shrink": 0.04, "shift": 6, "jolt": 3}
HEADER = ["Stack", *PEERS, "nucleonym"]


def bundles(**options):
    return [simulate_bundle(seed, **options) for seed in SEEDS]


def fibres(**options):
    return [simulate_fibres(seed, **options) for seed in SEEDS[:2]]


def own_scores(stacks, *method):
    results = [link_tubes(stack.segments, *method) for stack in stacks]
    return [
        score_ids(r.ids, r.segments.values_in(s.truth))
        for r, s in zip(results, stacks, strict=True)
    ]


def tuned(peer, stacks):
    """The peer's best setting for these stacks, and its scores."""
    link, grid = PEERS[peer]
    tasks = [
        (found := from_masks(stack.segments), found.values_in(stack.truth)) for stack in stacks
    ]

    def attempt(setting):
        return setting, [score_ids(link(found, *setting), truth) for found, truth in tasks]

    def f1(attempted):
        return np.mean([score.f1 for score in attempted[1]])

    # The distance or overlap first, with gaps closed; then whether to close them.
    best = max((attempt((value, 1)) for value in grid), key=f1)
    return max(best, attempt((best[0][0], 0)), key=f1)


def cell(scores):
    f1, whole = np.mean([(score.f1, score.whole_tubes) for score in scores], axis=0)
    return f"{f1:.3f} / {whole:.2f} ({sum(score.errors for score in scores)})"


def compared(name, stacks):
    return [name, *(cell(tuned(peer, stacks)[1]) for peer in PEERS), cell(own_scores(stacks))]


def spectral():
    solve, rng = Spectrum.of, np.random.default_rng(0)

    def scrambled(*arguments):
        spectrum = solve(*arguments)
        return replace(spectrum, vectors=rng.normal(size=(*spectrum.vectors.shape, 2)) @ [1, 1j])

    def row(name, stacks):
        tables = [link_tubes(stack.segments, "spectral").table for stack in stacks]
        table = pd.concat(tables).query("slices > 1")
        periods = table.groupby("slices")["period"].median()
        seconds = timed(lambda: link_tubes(stacks[0].segments, "spectral").labels)[1]
        with patch.object(Spectrum, "of", scrambled):
            random = cell(own_scores(stacks[:2], "spectral"))
        return [
            name,
            cell(own_scores(stacks, "spectral")),
            f"{seconds:.2f}",
            f"{np.mean(table['winding'] == 1):.1%}",
            ", ".join(f"{period:.1f}" for period in periods),
            random,
            cell(own_scores(stacks)),
        ]

    cases = {"Clean": {}, "10% missing, 10% clutter": NOISY}
    print_table(
        ["Bundles", "spectral", "Seconds", "Wind once", "Periods", "Random vectors", "assignment"],
        (row(name, bundles(**options)) for name, options in cases.items()),
    )


def simulated():
    hard = NOISY | DRIFTING
    cases = {
        "Bundles": bundles(**hard),
        "Bundles, dense and regular": bundles(spacing=10, radius=3.5, disorder=0.03, **hard)[:2],
        "Bundles, thin and wobbly": bundles(spacing=12, radius=3, wobble=1.2, **hard)[:2],
        "Fibres": fibres(),
        "Fibres, dense and fast": fibres(field=140, speed=3, missing=0.05),
    }
    print_table(HEADER, (compared(*case) for case in cases.items()))


def lattices():
    cases = {
        "Hexagonal": {},
        "Square": {"square": True},
        "Hexagonal, segments wobbling by 0.7 px": {"wobble": 0.7},
        "150 thin tubes": {"tubes": 150, "spacing": 12, "radius": 3},
        "Outer tubes ending early": {"shortest": 0.4},
        "Rows ending one after the other": {"shape": "block", "shortest": 0.4},
    }
    print_table(
        ["Lattice", "nucleonym"],
        (
            [
                name,
                cell(own_scores([simulate_lattice(seed, **options) for seed in range(100, 120)])),
            ]
            for name, options in cases.items()
        ),
    )


def sampled(volumes, jolts):
    for jolt in jolts:
        print(f"\nJolts of {jolt} px")
        print_table(
            HEADER,
            (
                compared(f"{name}, step {step}", [linking_task(objects, step, jolt)])
                for name, objects in volumes.items()
                for step in (1, 2, 4)
            ),
        )


def real():
    paths = sorted((DATA / "tube-stacks").glob("*_truth.tif"))
    sampled({path.stem.removesuffix("_truth"): tifffile.imread(path) for path in paths}, (0, 5))


def others():
    """Real masks of nuclei."""
    worm = tifffile.imread(DATA / "l1-images" / "aha-1_masks.tif")[::2, :, 900:1300]
    embryo = tifffile.imread(DATA / "nuclei-images" / "Emb08_t501_masks.tif")
    sampled({"Mouse embryo": embryo, "Worm, mid-body": worm}, (0,))


def raw():
    def row(name, stacks, **look):
        found = [link_tubes(stack.image(**look), dots="auto").labels for stack in stacks]
        return [name, cell([score_tubes(f, s.truth) for f, s in zip(found, stacks, strict=True)])]

    print_table(
        ["Raw image", "nucleonym"],
        [
            row("Bright, aligned", bundles()),
            row("Bright, drifting", bundles(**DRIFTING)),
            row("Dark, drifting, missing, clutter", bundles(**DRIFTING, **NOISY), dark=True),
            row("Bright, noise 40% of the contrast", bundles(**DRIFTING), noise=0.4),
            row("Bright, radius 9", bundles(tubes=30, spacing=26, radius=9, **DRIFTING)),
        ],
    )


def nuclei():
    def row(name, image, truth):
        tubes = link_tubes(image, dots="auto")
        both = (tubes.labels > 0) & (truth > 0)
        (own, true), shared = np.unique(
            [tubes.labels[both], truth[both]], axis=1, return_counts=True
        )
        union = np.bincount(tubes.labels.ravel())[own] + np.bincount(truth.ravel())[true] - shared
        found = len(set(true[shared > 0.3 * union]))
        return [name, len(np.unique(truth)) - 1, len(tubes.table), found, f"{tubes.dot_radius:.1f}"]

    print_table(
        ["Raw image", "Nuclei", "Tubes", "Matched", "Radius"],
        (
            row(name, *(tifffile.imread(DATA / path) for path in paths))
            for name, paths in RAW_NUCLEI.items()
        ),
    )
    worm = tifffile.imread(DATA / "l1-images" / "aha-1_masks.tif")[::3]
    tubes = link_tubes(linking_task(worm, 1, 0).segments)
    print(f"\naha-1's masks: {mixed_tubes(tubes, worm)} of {len(tubes.table)} tubes are mixed")


def large():
    options = {"shrink": 0.0005, "shift": 0.5, "jolt": 1, "missing": 0.03, "clutter": 0.03}
    stack = simulate_bundle(100, tubes=1000, slices=200, **options)
    small = simulate_bundle(100, tubes=100, slices=20, **options)
    link_tubes(small.segments)  # compiles, if need be
    segments = from_masks(stack.segments)
    truth = segments.values_in(stack.truth)
    print(f"\n{len(segments):,} segments in {stack.segments.shape}")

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
    print(f"\nnucleonym's peak memory in arrays, the input included: {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    print("Link F1 / whole tubes (link errors)")
    for part in (spectral, simulated, lattices, real, others, raw, nuclei, large):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
