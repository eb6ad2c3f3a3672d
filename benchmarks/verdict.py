"""Whether naming claims what it can: hard specimens, strangers, and an atlas's own specimens."""

import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import nucleonym as nn
from benchmarks import heads, postures, unnamed
from benchmarks.common import (
    DATA,
    murray_series,
    print_table,
    run_parts,
    sample,
    train_atlas,
    worms,
)
from benchmarks.processes import run_command
from nucleonym.atlas.cells import tissue
from nucleonym.batch.evaluation import same_names, shuffled_and_turned
from nucleonym.nuclei import COLOURS
from nucleonym.simulation.field import egg_centres

SURE = 0.9
STAGES = 13, 26, 50, 100, 190, 330
TAIL_VOXEL = np.array([1.75, 0.45, 0.45])


class Case(NamedTuple):
    truth: nn.Nuclei
    atlas: nn.Atlas
    mirrored: bool | None = None


def outcome(true_names, names, confidence):
    """The share right, the share claimed, and how many sure names there are and are wrong."""
    right, given, known = same_names(names, true_names), names != "", true_names != ""
    sure = given & known & (confidence > SURE)
    return {
        "right": right[known].mean() if known.any() else 0.0,
        "claimed": confidence[given].mean(),
        "sure": sure.sum(),
        "sure and wrong": (sure & ~right).sum(),
        "squared error": np.square(confidence - right)[known].mean() if known.any() else np.nan,
    }


def attempt(case):
    """The `outcome` through `nn.annotate`, with CPU seconds. A refusal claims nothing."""
    blank = case.truth.replace(names=np.full(len(case.truth), "", object))
    settings, start = nn.Settings(mirrored=case.mirrored), time.process_time()
    try:
        results = nn.annotate(nn.Specimen(nuclei=blank), case.atlas, settings)
    except nn.PoorFitError:
        return {"right": 0.0, "claimed": np.nan, "seconds": time.process_time() - start}
    seconds, best = time.process_time() - start, max(results, key=lambda r: r.confidence.sum())
    rows = np.argsort(blank.ids)[np.searchsorted(np.sort(blank.ids), best.nuclei.ids)]
    names, confidence = blank.names.copy(), np.zeros(len(blank))
    names[rows], confidence[rows] = best.nuclei.names, best.confidence
    return outcome(case.truth.names, names, confidence) | {"seconds": seconds}


HEADER = ["Tried", "Refused", "Named right", "Where named", "Claimed", "Overclaimed", "Sure, wrong"]


def summary(outcomes):
    table = pd.DataFrame(outcomes).reindex(columns=["right", "claimed", "sure", "sure and wrong"])
    named = table.dropna()
    shares = (f"{v:.1%}" for v in (table.right.mean(), named.right.mean(), named.claimed.mean()))
    overclaimed = ((named.right < 0.5) & (named.claimed > 0.7)).sum()
    wrong = f"{named['sure and wrong'].sum() / max(named.sure.sum(), 1):.1%}"
    return len(table), len(table) - len(named), *shares, overclaimed, wrong


def head_cases(change, handedness_given=True):
    for number, head in enumerate(heads.scored().itertuples()):
        atlas, whole = heads.atlas_without("raw", fold=head.fold), nn.read_nuclei(head.raw)
        rng = np.random.default_rng(head.Index)
        truth = shuffled_and_turned(change(whole, number, rng), rng)
        yield Case(truth, atlas, heads.is_mirrored(whole, atlas) if handedness_given else None)


def near_or_far_half(head, number, rng):
    depth = head.centres[:, 0] * (-1) ** number
    return head.take(depth <= np.median(depth))


def cropped(head, number, rng):
    centred = head.centres - head.centres.mean(axis=0)
    along = centred @ np.linalg.svd(centred)[2][0] * (-1) ** number
    return head.take(along <= np.quantile(along, (0.5, 0.6, 0.75)[number % 3]))


def with_noise_for_a_colour(head, number, rng):
    return head.replace(features={**head.features, COLOURS[number % 3]: rng.random(len(head))})


@cache
def embryo_series():
    return list(map(pd.read_csv, murray_series()))


def nuclei_of(rows):
    return nn.Nuclei.at(rows[["z", "y", "x"]], names=rows["name"])


def frame(series, count):
    """The frame of a series that has the nearest number of cells."""
    sizes = series.groupby("t").size()
    return nuclei_of(series[series.t == (sizes.loc[: sizes.idxmax()] - count).abs().idxmin()])


@cache
def stage_atlas(count, fold):
    """Of six of the eight embryos, at the frame with about so many cells."""
    rest = (each for number, each in enumerate(embryo_series()) if number % 4 != fold)
    return nn.Atlas.train([frame(series, count) for series in rest])


def embryo_cases(counts, atlas_count=None):
    for count in counts:
        for number, series in sample(list(enumerate(embryo_series()))):
            truth = shuffled_and_turned(frame(series, count), np.random.default_rng(number))
            yield Case(truth, stage_atlas(atlas_count or count, number % 4))


def moving_head_cases():
    table = pd.read_csv(DATA / "recordings" / "moving-head.csv", dtype={"name": str})
    volumes = [nuclei_of(rows.fillna("")) for _, rows in table.groupby("t")]
    atlas, rng = nn.Atlas.train(volumes[::82]), np.random.default_rng(0)
    return [Case(shuffled_and_turned(volume, rng), atlas) for volume in sample(volumes[7::20])]


def through_the_command(own, atlas):
    """The outcomes of some raw heads as one batch, with `mirrored` not given."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        atlas.save(folder / "unseen.atlas")
        truths = {head.raw.stem: heads.truth_of(head, "raw") for head in own.itertuples()}
        for stem, truth in truths.items():
            columns = dict(zip("zyx", truth.centres.T, strict=True)) | dict(truth.features)
            pd.DataFrame(columns).to_csv(folder / f"{stem}.csv", index=False)
        options = "-o", folder / "results", "--atlas", folder / "unseen.atlas"
        with suppress(RuntimeError):  # a refusal fails the command, and is counted below
            run_command("annotate", *folder.glob("*.csv"), *options)
        for stem, truth in truths.items():
            path = folder / "results" / f"{stem}.names.csv"
            table = pd.read_csv(path, keep_default_na=False) if path.exists() else None
            if table is None or (table["name"] == "").all():
                yield {"right": 0.0}
            else:
                yield outcome(truth.names, *map(np.array, (table["name"], table["confidence"])))


def batches():
    """Each lab is one batch, named by an atlas of the other labs; then each fold of each lab is."""

    def rows():
        everyone = []
        for lab, own in heads.scored().groupby("lab"):
            outcomes = list(through_the_command(own, heads.atlas_without("raw", lab=lab[:2])))
            everyone += outcomes
            yield lab, *summary(outcomes)
        yield "All", *summary(everyone)
        by_fold = [
            each
            for (_, fold), own in heads.scored().groupby(["lab", "fold"])
            for each in through_the_command(own, heads.atlas_without("raw", fold=fold))
        ]
        yield "All, with atlases of the other folds", *summary(by_fold)

    print_table(["Lab", *HEADER], rows())


def hard():
    sets = {
        "The near or far half of a head": lambda: head_cases(near_or_far_half),
        "A head with 25 to 50% cropped off": lambda: head_cases(cropped),
        "A head with noise for one colour": lambda: head_cases(with_noise_for_a_colour),
        "Embryos of 13 to 100 cells": lambda: embryo_cases(STAGES[:4]),
        "Embryos of 190 and 330 cells": lambda: embryo_cases(STAGES[4:]),
        "The moving head, 40% of it unnamed": moving_head_cases,
    }
    rows = ((title, *summary(map(attempt, cases()))) for title, cases in sets.items())
    print_table(["Specimens", *HEADER], rows)


def tails():
    paths = sorted((DATA / "recordings" / "tail-frames").glob("*.csv"))
    return [nn.Nuclei.at(pd.read_csv(path)[["z", "y", "x"]] * TAIL_VOXEL) for path in paths]


def scraps():
    """The last 25 to 100 neurons or nuclei of larvae, and short bent pieces of others."""
    pieces = []
    for number, count in enumerate((25, 25, 25, 40, 60, 100)):
        worm = worms("dev")[number]
        worm = worm if number % 2 else worm.take([tissue(n) == "neuron" for n in worm.names])
        pieces.append(worm.take(np.argsort(-postures.share_from_nose(worm))[:count]))
    for number, span in enumerate([(0, 0.1), (0, 0.2), (0.1, 0.2), (0.3, 0.5)]):
        pieces.append(postures.presented(worms("dev")[number], postures.part(*span), number))
    return [nn.Nuclei.at(piece.centres) for piece in pieces]


def random_points(box, counts, coloured=False):
    rng = np.random.default_rng(0)
    colours = [{c: rng.random(n) for c in COLOURS if coloured} for n in counts]
    return [
        nn.Nuclei.at(rng.random((count, 3)) * box, features=own)
        for count, own in zip(counts, colours, strict=True)
    ]


def stranger_cases():
    """For each atlas and kind of stranger: the strangers, and genuine specimens to time them by."""
    head, larva, counts = nn.Atlas.builtin("adult-head"), nn.Atlas.builtin(), (30, 80, 120, 190)
    some_heads = [heads.truth_of(each, "raw") for each in heads.scored().itertuples()][::10]
    embryos = [frame(embryo_series()[0], count) for count in (50, 100, 190)]
    eggs = [nn.Nuclei.at(egg_centres(np.random.default_rng(seed), 100)) for seed in range(3)]
    rods = random_points([1, 1, 16], (60, 150, 558))
    yield "`adult-head`", head, some_heads, {
        "Tails": tails(),
        "L1 scraps": scraps(),
        "Embryos": embryos,
        "Random points": random_points([20, 22, 100], counts),
        "Random points with colours": random_points([20, 22, 100], counts, coloured=True),
    }  # fmt: skip
    parts = [postures.presented(w, postures.part(0, 0.2), 0) for w in worms("dev")[:4]]
    yield "`l1`", larva, parts, {
        "Tails": tails(),
        "Adult heads": some_heads,
        "Embryos": embryos,
        "Random points": random_points([20, 22, 100], counts) + rods[:2],
    }  # fmt: skip
    yield "`l1`", larva, worms("dev")[:4], {"558 random points in a rod": rods[2:]}
    stage = stage_atlas(100, 0)
    yield "100-cell embryo", stage, [frame(s, 100) for s in embryo_series()[::4]], {
        "Embryos of 70 and 150 cells": [frame(s, n) for s in embryo_series() for n in (70, 150)],
        "Tails and L1 scraps": tails() + scraps(),
        "Random and evenly spread points": random_points([2, 3, 5], (100, 100, 100)) + eggs,
    }  # fmt: skip
    yield "26-cell embryo", stage_atlas(26, 0), [frame(s, 26) for s in embryo_series()[::4]], {
        "Embryos of 15 and 44 cells": [frame(s, n) for s in embryo_series()[::2] for n in (15, 44)],
        "L1 scraps and random points": scraps()[:4] + random_points([2, 3, 5], range(14, 30)),
    }  # fmt: skip


def strangers():
    def rows():
        for title, atlas, genuine, kinds in stranger_cases():
            attempt(Case(genuine[0], atlas))
            usual = np.mean([attempt(Case(each, atlas))["seconds"] for each in genuine])
            for kind, inputs in kinds.items():
                table = pd.DataFrame(attempt(Case(each, atlas)) for each in inputs)
                as_one = np.array([heads.named(each, atlas) is None for each in inputs])
                ratio = f"{table.seconds.mean() / usual:.1f}"
                yield title, kind, len(table), (table.claimed.isna() & as_one).sum(), ratio
        apart = [
            worm.centres + np.array([0, 300 * k, 0]) for k, worm in enumerate(worms("dev")[:5])
        ]
        usual = attempt(Case(nn.Nuclei.at(np.vstack(apart)), train_atlas()))["seconds"]
        slab = attempt(Case(*random_points([60, 600, 1500], [3000]), train_atlas()))
        refused, ratio = int(np.isnan(slab["claimed"])), f"{slab['seconds'] / usual:.1f}"
        yield "`l1`", "3,000 random points in a slab", 1, refused, ratio

    print_table(["Atlas", "Given", "Tried", "Refused", "CPU time ÷ naming"], rows())


def own_specimens():
    """An atlas from unnamed specimens names them. Each cell has the true name of most of them."""
    rng = np.random.default_rng(0)
    paths = sorted((DATA / "embryo-tables").glob("*.csv"))
    embryos = [shuffled_and_turned(nn.read_nuclei(path), rng) for path in paths]

    def row(title, truths):
        built = nn.learn_atlas(list(map(unnamed.unnamed, truths)))
        name_of, pairs = unnamed.by_majority(built, [truth.names for truth in truths]), []
        for truth in (truths[index] for index in built.discovery.members):
            result = nn.annotate_points(truth.centres, built.atlas)
            names = np.array([name_of.get(cell, cell) for cell in result.nuclei.names], object)
            figures = outcome(truth.names, names, result.confidence)
            pairs.append((figures["right"], figures["claimed"]))
        right, claimed = np.transpose(pairs)
        spans = (f"{v.mean():.1%} ({v.min():.0%} to {v.max():.0%})" for v in (right, claimed))
        return title, len(pairs), *spans, f"{100 * np.abs(claimed - right).max():.1f}"

    sets = {"`embryo-tables`": embryos, "20 larvae": unnamed.drawn(20)}
    header = ["Unnamed specimens", "In the atlas", "Named right", "Claimed", "Largest gap, points"]
    print_table(header, (row(*each) for each in sets.items()))


if __name__ == "__main__":
    run_parts(batches, hard, strangers, own_specimens)
