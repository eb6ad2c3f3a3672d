"""What each rule of naming gains: it is turned off, and the same specimens are named again."""

import time
from contextlib import contextmanager
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd

import nucleonym as nn
from benchmarks import fields, heads, images, naming, postures, unnamed, verdict
from benchmarks.common import DATA, print_table, run_parts, sample, train_atlas, worms
from benchmarks.verdict import Case, attempt
from nucleonym.batch.evaluation import shuffled_and_turned
from nucleonym.naming.discovery import discover_cells
from nucleonym.naming.discovery.votes import best_pairs, count_votes
from nucleonym.naming.parameters import LEARNING, LOOP, SAMPLING, SEARCH, SEPARATION, VERDICT
from nucleonym.simulation import Bend

NOTHING = {"Nothing": (LOOP, {})}
OF_BODIES = NOTHING | {
    "Variations and reflection": (SEARCH, {"convincing": 0}),
    "Further midlines": (SEARCH, {"fair": (-np.inf, 0)}),
    "Opening a loop at its widest gap": (SEARCH, {"sever": False}),
    "Dropping the worse poses at each step": (SEARCH, {"survivors": 1}),
    "Trial namings of rival poses": (VERDICT, {"trial_namings": False}),
    "Naming what is unusual but no stranger": (VERDICT, {"no_stranger": np.inf}),
    "Cuts at the sides": (SEARCH, {"side_cuts": False}),
    "Softer cuts at the ends": (LOOP, {"end_sharpness": 1}),
    "Heavy tails": (LOOP, {"tail": 1e9}),
    "Shading": (LOOP, {"shading": False}),
    "The long rounds of sampling": (SAMPLING, {"rounds": 0}),
    "Rounds after the first long one": (SAMPLING, {"rounds": 1}),
    "Weight for rejected moves": (SAMPLING, {"rejected_weight": 0}),
    "Calibrated confidences": (VERDICT, {"calibrated": False}),
    "Distrust of patches": (VERDICT, {"patch_excess": np.inf}),
    "Other readings of features": (VERDICT, {"feature_margin": 1e9}),
}
OF_STRANGERS = NOTHING | {
    "Luck": (VERDICT, {"luck": 0}),
    "The cost of unexplained nuclei": (VERDICT, {"unexplained": (1, 0)}),
}
OF_FIELDS = NOTHING | {
    "Exchanged tails": (SEPARATION, {"exchange_tails": False}),
    "The second tracing": (SEPARATION, {"tracings": 1}),
    "Joining pieces": (SEPARATION, {"join_pieces": False}),
    "Traces without their neighbours": (SEPARATION, {"untangle": False}),
}
OF_IMAGES = NOTHING | {
    "Second look": (LOOP, {"second_look": np.inf}),
    "Image evidence": (LOOP, {"image_weight": 0}),
}
OF_LEARNING = NOTHING | {
    "Smooth noise on the copies": (LEARNING, {"noise": (0, LEARNING.noise[1])}),
    "More noise along the body": (LEARNING, {"lengthwise": (1, 1)}),
    "Crossing the halves": (LEARNING, {"cross_halves": False}),
    "Seeking the pose again": (LEARNING, {"search_again": False}),
    "Leaving out specimens": (LEARNING, {"excess_misfit": np.inf, "least_sure": 0}),
    "Dropping cells on trial": (LEARNING, {"trial_share": LEARNING.rarest}),
    "Sparing rivals": (LEARNING, {"rivals": 0}),
    "The wider radii for new cells": (LEARNING, {"radii": LEARNING.radii[:2]}),
}


@contextmanager
def changed(stage, values):
    """The stages' parameters are frozen, since nothing but this may change them."""
    before = vars(stage).copy()
    vars(stage).update(values)
    try:
        yield
    finally:
        vars(stage).update(before)


def print_ablation(rules, header, figures):
    def row(title):
        with changed(*rules[title]):
            start = time.process_time()
            return title, *figures(), f"{time.process_time() - start:.0f}"

    print_table(["Turned off", *header, "CPU seconds"], map(row, rules))


@cache
def specimens():
    """Larvae in every form, with an atlas of 100 or of 3; hard heads; embryos."""
    forms = [*(postures.WHOLE | postures.PARTS).values(), naming.with_gaps_and_clutter]
    larvae = [
        Case(postures.presented(worm, forms[k % 12], k), train_atlas(3 if k % 5 == 4 else 100))
        for k, worm in enumerate(worms("dev")[:36])
    ]
    changes = verdict.near_or_far_half, verdict.cropped, verdict.with_noise_for_a_colour
    heads = [c for k, f in enumerate(changes) for c in list(verdict.head_cases(f))[k::7]]
    embryos = list(verdict.embryo_cases([50, 100]))[::2]
    return {"larvae": larvae, "heads": heads, "embryos": embryos}


def bodies():
    attempt(specimens()["heads"][0])

    def figures():
        for cases in specimens().values():
            table = pd.DataFrame(map(attempt, sample(cases)))
            yield f"{table.right.mean():.1%}, {table['squared error'].mean():.4f}"

    print_ablation(OF_BODIES, [f"{len(c)} {kind}" for kind, c in specimens().items()], figures)


def strangers():
    cases = [
        Case(nuclei, atlas)
        for _, atlas, _, kinds in verdict.stranger_cases()
        for inputs in kinds.values()
        for nuclei in sample(inputs)
    ]
    print_ablation(
        OF_STRANGERS,
        [f"Named, of {len(cases)} strangers"],
        lambda: [sum(np.isfinite(attempt(case)["claimed"]) for case in cases)],
    )


def with_a_gap(first, second, rng):
    """The two lie apart, and the first has lost a sixth of its length."""
    place = np.quantile(first[:, 2], rng.uniform(0.15, 0.35))
    gap = np.abs(first[:, 2] - place) < np.ptp(first[:, 2]) / 12
    return np.vstack(
        [np.where(gap[:, None], first * 50 + 1e5, first), second + 1e3 * fields.ACROSS]
    )


def back_to_back(first, second, rng):
    """The two are bent alike, and touch at the same place along both."""
    headings = np.tanh((np.linspace(0, 1, 60) - rng.uniform(0.25, 0.7)) / 0.09)
    first, second = (
        Bend.of(worm, headings, roll=rng.uniform(0, 6)).apply(worm)
        for worm in (first - first.mean(axis=0), second - second.mean(axis=0))
    )
    first = first * [-1, -1, 1]
    return np.vstack([first, fields.pushed(second, first, rng, fields.ACROSS)])


def pairs():
    scenes = {
        "Back to back": back_to_back,
        "Side by side": fields.side_by_side,
        "With a gap": with_a_gap,
        "Against eggs": fields.with_eggs,
    }

    def figures():
        for scene in scenes.values():
            cases = ((worms("dev")[k::50], np.random.default_rng(k)) for k in sample(range(8)))
            scores = [fields.score_pair(pair, scene, train_atlas(), rng)[0] for pair, rng in cases]
            yield f"{np.nan_to_num(scores).mean():.1%}"

    print_ablation(OF_FIELDS, scenes, figures)


def stacks():
    copies = [case for _, case in images.aha_copies()]

    def figures():
        real = np.mean([naming.score_image(case)[0] for case in copies])
        return f"{real:.2%}", f"{naming.score_simulated(4)[0]:.2%}"

    print_ablation(OF_IMAGES, ["aha-1 and its copies", "4 simulated images"], figures)


def found_right(truths):
    """The share of named nuclei that are in their true cell, with cells paired one to one."""
    blanks = [truth.replace(names=np.full(len(truth), "", object)) for truth in truths]
    try:
        found = discover_cells(blanks, [""] * len(blanks)).specimens
    except nn.PoorFitError:
        return 0.0
    true = [[name.casefold() for name in truth.names] for truth in truths]
    votes = count_votes([nuclei.names for nuclei in found], true)
    return sum(votes[pair] for pair in best_pairs(votes).items()) / sum(map(bool, chain(*true)))


def learning():
    def in_three_poses(paths):
        tables, rngs = list(map(nn.read_nuclei, paths)), np.random.default_rng(0).spawn(3)
        return [[shuffled_and_turned(table, rng) for table in tables] for rng in rngs]

    larvae = unnamed.bent_and_spoilt()
    sets = {
        "12 larvae": [larvae[start::4][:12] for start in (0, 1)],
        "9 embryos": in_three_poses(sorted((DATA / "embryo-tables").glob("*.csv"))),
        "16 heads": in_three_poses(heads.scored().query("lab == 'SF'").raw),
    }

    def figures():
        return (f"{np.mean(list(map(found_right, sample(runs)))):.1%}" for runs in sets.values())

    print_ablation(OF_LEARNING, sets, figures)


if __name__ == "__main__":
    run_parts(bodies, strangers, pairs, stacks, learning)
