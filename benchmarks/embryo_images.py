"""Embryos from images, alone and touching, and comparisons of groups that differ in stage."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import nucleonym as nn
from benchmarks.common import DATA, print_table, run_parts, sample
from benchmarks.microscopes import light_sheet_cases
from nucleonym import batch
from nucleonym.batch.comparison.design import Design
from nucleonym.batch.comparison.findings import compare
from nucleonym.batch.evaluation import named_right
from nucleonym.batch.results.listing import list_worms
from nucleonym.batch.screens.simulated import write_simulated
from nucleonym.batch.summary.cell_labels import CellLabels
from nucleonym.batch.summary.gathering import gather
from nucleonym.batch.summary.observing import observe
from nucleonym.progress import ignore
from nucleonym.simulation import render_embryos
from nucleonym.simulation.embryo import AGE, TIME_LEFT
from nucleonym.simulation.worm_optics import photograph
from nucleonym.specimen import MICRONS, Source, Specimen

SERIES = DATA / "embryo-series"
# Neither of these is in the built-in atlas.
UNSEEN = [("uncompressed", 6, 100), ("wormguides", 6, 100), ("wormguides", 101, 350)]
FRAME_MINUTES = 1.25
LOST, SWITCHED_OFF = "Cp", "MSa"


@cache
def frames(path, fewest, most):
    """Return the frames with so many cells, each with its cells' ages and the times left."""
    table = pd.read_csv(path)
    first, last = (table.groupby("name")["t"].transform(end) for end in ("min", "max"))
    table[AGE] = (table["t"] - first + 0.5).where(first > first.min(), np.inf) * FRAME_MINUTES
    table[TIME_LEFT] = (last - table["t"] + 0.5).where(last < last.max(), np.inf) * FRAME_MINUTES
    curated = table[table["t"] <= table.groupby("t").size().idxmax()]
    return [
        nn.Nuclei.at(
            rows[["z", "y", "x"]].to_numpy(float),
            names=rows["name"].tolist(),
            features={title: rows[title].to_numpy() for title in (AGE, TIME_LEFT)},
        )
        for _, rows in curated.groupby("t")
        if fewest <= len(rows) <= most
    ]


def named(image, voxel_size):
    specimen = Specimen((image,), voxel_size=voxel_size, source=Source(unit=MICRONS))
    try:
        return nn.annotate(specimen, nn.Atlas.builtin("embryo"))
    except nn.InputError:
        return []


def scores(embryos, seed):
    """Return for each embryo of one image its share named right, and the share that is claimed."""
    stack = render_embryos(embryos, seed)
    results = named(stack.image, stack.voxel_size)
    return [
        max(
            ((named_right(r.nuclei, truth).mean(), _claimed(r, truth)) for r in results),
            default=(0, 0),
        )
        for truth in stack.embryos
    ]


def _claimed(result, truth):
    return result.confidence[result.nuclei.names != ""].sum() / len(truth)


def _score_row(title, pairs):
    right, claimed = np.transpose(pairs)
    figures = right.mean(), np.median(right), (claimed * (right > 0)).mean()
    return [title, len(right), (right == 0).sum(), *(f"{figure:.1%}" for figure in figures)]


_HEADER = ["Embryos", "Count", "No result", "Right", "Median", "Claimed"]


def alone():
    def row(name, fewest, most):
        cases = sample(frames(SERIES / f"{name}.csv", fewest, most)[::3])
        pairs = [scores([frame], seed)[0] for seed, frame in enumerate(cases)]
        return _score_row(f"`{name}`, {fewest} to {most} cells", pairs)

    print_table(_HEADER, (row(*each) for each in UNSEEN))


def touching():
    rng = np.random.default_rng(0)
    pool = [frame for name, *cells in UNSEEN for frame in frames(SERIES / f"{name}.csv", *cells)]

    def row(count, fields):
        chosen = sample([rng.choice(len(pool), count) for _ in range(fields)])
        pairs = [p for seed, own in enumerate(chosen) for p in scores([pool[k] for k in own], seed)]
        return _score_row(f"{count} that touch", pairs)

    print_table(_HEADER, (row(*each) for each in ((2, 8), (3, 6), (6, 3))))


def light_sheet():
    """Print how many names of the real stack stay as they are when it is binned or noised."""
    whole, *binned = light_sheet_cases((1, 2, 3))
    image, rng = whole.image, np.random.default_rng(0)
    cases = {f"Binned by {n}": (c.image, c.voxel_size) for n, c in enumerate(binned, 2)}
    for share in (0.5, 1):
        noise = share * image.std() * rng.standard_normal(image.shape, np.float32)
        cases[f"Noise of {share} × the image's sd"] = image + noise, whole.voxel_size
    [reference] = named(image, whole.voxel_size)
    has_name = reference.nuclei.names != ""
    names, is_sure = reference.nuclei.names[has_name], reference.confidence[has_name] > 0.9

    def row(title, results):
        if not results:
            return [title, "refused", "", "", ""]
        [result] = results
        nearest = KDTree(result.nuclei.physical).query(reference.nuclei.physical[has_name])[1]
        same = result.nuclei.names[nearest] == names
        claimed = result.confidence[result.nuclei.names != ""].mean()
        shares = claimed, same.mean(), same[is_sure].mean()
        return [title, result.stage, *(f"{share:.1%}" for share in shares)]

    rows = [row("As it is", [reference]), *(row(t, named(*case)) for t, case in cases.items())]
    print_table(["Stack", "Stage", "Claimed", "Same name", "Of those over 90% sure"], rows)


def write_cohort(folder, wild_types=48, mutants=16):
    """Write stacks of real frames of 45 to 180 cells, with a reporter that follows the stage.

    It is on in EMS's descendants and rises with the number of cells, and it switches on in those of
    ABpl at 100 cells. A mutant lacks the descendants of `LOST`, and has those of `SWITCHED_OFF`
    dark.
    """
    rng = np.random.default_rng(0)
    pool = [frame for path in sorted(SERIES.glob("murray/*")) for frame in frames(path, 45, 180)]
    for seed, index in enumerate(rng.choice(len(pool), wild_types + mutants, replace=False)):
        frame, is_mutant = pool[index], seed >= wild_types
        kept = frame.take(~(_descends(frame, LOST) & is_mutant))
        stack = render_embryos([kept], seed)
        truth = stack.nuclei
        is_on = _descends(truth, ("MS", "E")) | (_descends(truth, "ABpl") & (len(frame) > 100))
        is_on &= ~(_descends(truth, SWITCHED_OFF) & is_mutant)
        levels = is_on * len(frame) * rng.lognormal(0, 0.15) * rng.lognormal(0, 0.15, len(truth))
        reporter = photograph(np.r_[0, levels].astype("f4")[stack.labels], 0.3, rng)
        path = folder / f"{'mutant' if is_mutant else 'wt'}_{seed}.ome.tif"
        write_simulated(replace(stack, reporter=reporter), path)


def _descends(nuclei, ancestors):
    return np.array([name.startswith(ancestors) for name in nuclei.names])


def groups():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_cohort(folder)
        batch.run_screen([folder], folder / "results", atlas=nn.Atlas.builtin("embryo"))
        print_comparisons(folder / "results")


def print_comparisons(results, experiments=40, size=12):
    """Draw groups from the cohort, which prefer the young in one and the old in the other."""
    worms = [worm for worm in list_worms(results) if not worm.failure]
    gathered = gather(results, worms, CellLabels(), ignore)
    observed = observe(gathered, worms, nn.Atlas.builtin("embryo"))
    minutes = pd.Series({worm.name: worm.quality.stage_minutes for worm in worms})
    is_mutant, rng = minutes.index.str.startswith("mutant"), np.random.default_rng(0)
    print(f"\n{len(worms)} embryos were named, {is_mutant.sum()} of them mutants.")

    def draw(pool, bias):
        weights = np.exp(bias * (pool - pool.mean()) / pool.std())
        return rng.choice(pool.index, size, replace=False, p=weights / weights.sum())

    def experiment(bias, planted, with_stage):
        controls = draw(minutes[~is_mutant], -bias)
        others = draw(minutes[is_mutant] if planted else minutes[~is_mutant].drop(controls), bias)
        table = pd.DataFrame(
            {"group": np.repeat(["a", "b"], size), "day": ""}, [*controls, *others]
        )
        table = table.assign(file=table.index, minutes=minutes if with_stage else np.nan)
        result = compare(observed, Design.of("b", "a", table))
        found = result.cells[result.cells["differs"]]
        off = found["cell"].str.startswith(SWITCHED_OFF) & (found["change"] == "switched off")
        lost = found["cell"].str.startswith(LOST) & (found["change"] == "lost")
        false = (~((off | lost) & planted)).sum() + result.tissues["differs"].sum() * (not planted)
        gap = minutes[others].mean() - minutes[controls].mean()
        return gap, false > 0, false, off.any(), lost.any()

    def row(title, *case):
        gap, *counts = np.transpose([experiment(*case) for _ in sample(range(experiments))])
        return [title, f"{gap.mean():.0f}", *(f"{each.sum():.0f}" for each in counts)]

    cases = [
        ("No change", 0, False, True),
        ("No change", 0.7, False, True),
        ("No change", 3, False, True),
        ("No change, stage ignored", 0.7, False, False),
        ("No change, stage ignored", 3, False, False),
        ("Mutant", 0, True, True),
        ("Mutant", 0.7, True, True),
    ]
    header = ["Groups", "Minutes apart", "With a false finding", "False findings", "Off", "Lost"]
    print_table(header, (row(*case) for case in cases))


if __name__ == "__main__":
    run_parts(alone, touching, light_sheet, groups)
