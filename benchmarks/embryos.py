"""Embryos of every stage, named from their centres by atlases that have not seen them."""

import time
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import nucleonym as nn
from benchmarks.common import (
    DATA,
    embryo_frames,
    head_index,
    murray_series,
    print_table,
    run_parts,
    sample,
    worms,
)
from nucleonym.batch.evaluation import shuffled_and_turned
from nucleonym.naming import build_developing_atlas
from nucleonym.simulation.field import egg_centres

SERIES = DATA / "embryo-series"
RANGES = (6, 100), (101, 200), (201, 350)
SPOILT = 0.05
HEADER = ["Series", "Cells", "Frames", "Refused", "Right", "Claimed", "Overclaimed"]
HEADER += ["Calibration error", "CPU seconds"]


@cache
def atlas_without(path):
    """The built-in atlas, learned again if it has seen this series. It keeps its calibration."""
    builtin, rest = nn.Atlas.builtin("embryo"), [p for p in murray_series() if p != path]
    if path not in murray_series():
        return builtin
    atlas = build_developing_atlas(list(map(embryo_frames, rest)), calibrated=False)
    course = replace(atlas.development, expectations=builtin.development.expectations)
    return replace(atlas, development=course)


def spoilt(truth, rng):
    """The nuclei less 5%, and as many false ones, each between three true ones."""
    corners = truth.centres[rng.integers(len(truth), size=(rng.binomial(len(truth), SPOILT), 3))]
    false = (rng.dirichlet([0.5] * 3, len(corners))[..., None] * corners).sum(axis=1)
    false += rng.normal(0, truth.centres.std(axis=0).mean() / 5, false.shape)
    return truth.take(rng.random(len(truth)) > SPOILT).extended(nn.Nuclei.at(false))


def attempt(truth, atlas, rng):
    """The share of true names given, and each given name's confidence and whether it is right."""
    truth, start = shuffled_and_turned(truth, rng), time.process_time()
    try:
        result = nn.annotate_points(truth.centres * [rng.choice([-1, 1]), 1, 1], atlas)
    except nn.PoorFitError:
        return {"share": 0.0, "claimed": np.nan, "claims": [], "right": []}
    right, given = result.nuclei.names == truth.names, result.nuclei.names != ""
    return {
        "share": right[truth.names != ""].mean(),
        "claimed": result.confidence[given].mean(),
        "claims": result.confidence[given],
        "right": right[given],
        "seconds": time.process_time() - start,
    }


def calibration_error(claims, right):
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    bins = np.minimum(claims * 10, 9).astype(int)
    return np.abs(np.bincount(bins, claims - right)).sum() / max(len(claims), 1)


def rows(title, paths, ranges=RANGES, change=lambda truth, rng: truth):
    for low, high in ranges:
        frames = [(p, n) for p in paths for _, n in embryo_frames(p) if low <= len(n) <= high]
        rng = np.random.default_rng(low)
        table = pd.DataFrame(
            attempt(change(truth, rng), atlas_without(path), rng) for path, truth in sample(frames)
        ).reindex(columns=["share", "claimed", "claims", "right", "seconds"])
        error = calibration_error(*(np.concatenate(table[key]) for key in ("claims", "right")))
        yield (
            *(title, f"{low} to {high}", len(table), table.claimed.isna().sum()),
            *(f"{table.share.mean():.1%}", f"{table.claimed.mean():.1%}"),
            ((table.share < 0.5) & (table.claimed > 0.7)).sum(),
            *(f"{error:.3f}", f"{table.seconds.mean():.2f}"),
        )


def normal_rows(**change):
    yield from rows("Uncompressed", [SERIES / "uncompressed.csv"], RANGES[:1], **change)
    yield from rows("Murray, each left out", murray_series(), **change)
    yield from rows("WormGUIDES", [SERIES / "wormguides.csv"], [RANGES[0], (101, 350)], **change)


def whole():
    print_table(HEADER, normal_rows())


def damaged():
    print_table(HEADER, normal_rows(change=spoilt))


def abnormal():
    groups = {"Badly fitting": murray_series(odd=True), "RNAi": sorted(SERIES.glob("rnai/*.csv"))}
    print_table(HEADER, (row for group in groups.items() for row in rows(*group)))


def strangers():
    rng, larvae = np.random.default_rng(0), [worm.physical for worm in worms("dev")[:12]]
    few, many = np.repeat([6, 8, 12, 15], 6), np.repeat([26, 50, 100, 190, 350], 4)
    groups = {
        "Larvae": larvae,
        "Front ends of larvae": [worm[np.argsort(-worm[:, 2])[:150]] for worm in larvae],
        "Adult heads": [nn.read_nuclei(path).physical for path in head_index()["raw"][::4]],
    }
    for title, counts in ("6 to 15", few), ("26 to 350", many):
        groups[f"{title} random points"] = [rng.random((n, 3)) * [3, 4, 7] for n in counts]
        groups[f"{title} evenly spread points"] = [egg_centres(rng, n) for n in counts]

    def row(title, clouds):
        atlas = nn.Atlas.builtin("embryo")
        claims = np.array([attempt(nn.Nuclei.at(c), atlas, rng)["claimed"] for c in sample(clouds)])
        return title, len(claims), np.isnan(claims).sum(), f"{np.nan_to_num(claims).max():.0%}"

    with np.errstate(invalid="ignore"):
        print_table(
            ["Strangers", "Tried", "Refused", "Most claimed"], (row(*g) for g in groups.items())
        )


if __name__ == "__main__":
    run_parts(whole, damaged, abnormal, strangers)
