"""Comparing groups of worms, from images to comparison.csv; and the summary of 1,000 worms."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from skimage.measure import block_reduce

from benchmarks.common import print_table
from benchmarks.images import aha, true_masks
from nucleonym import Atlas, Nuclei, batch
from nucleonym.batch.results.record import read_records, record_path
from nucleonym.batch.results.worms import WormResult
from nucleonym.batch.summary.cell_labels import CellLabels
from nucleonym.batch.summary.findings import find_differences
from nucleonym.batch.summary.gathering import gather
from nucleonym.batch.summary.groups import Groups
from nucleonym.batch.summary.writing import summarise
from nucleonym.progress import ignore
from nucleonym.simulation import simulate_worm
from nucleonym.simulation.worm_anatomy import pushed_apart
from nucleonym.simulation.worm_optics import photograph

WORMS, EXPRESSING, SWITCHED_OFF, ABLATED, MUTANTS = 6, 80, 15, 3, 3
SCALE = 0.5


def simulated(ablated, rng):
    """The stain, the masks, and the name of each mask."""
    atlas = Atlas.builtin()
    whole = Nuclei.at(pushed_apart(atlas.sample(rng), rng), names=atlas.names)
    nuclei = whole.take(~np.isin(whole.names, ablated))
    worm = simulate_worm(int(rng.integers(2**31)), nuclei=nuclei, scale=SCALE)
    return worm.image, worm.labels, pd.Series(worm.nuclei.names, worm.nuclei.ids)


def real(ablated, rng):
    """aha-1, binned by 2 from a random corner, with noise added and perhaps flipped."""
    (image, _, truth), masks = aha(), true_masks()
    box = tuple(slice(start, None) for start in rng.integers(2, size=3))
    image, masks = block_reduce(image[box], 2, np.mean), masks[box][::2, ::2, ::2].copy()
    spelling = {name.upper(): name for name in Atlas.builtin().names}
    names = pd.Series([spelling[name.upper()] for name in truth.names], truth.ids)
    for id in names.index[names.isin(ablated)]:
        own = ndimage.binary_dilation(masks == id, iterations=1) & np.isin(masks, [0, id])
        around = ndimage.binary_dilation(own, iterations=3) & ~own & (masks == 0)
        image[own], masks[own] = rng.normal(np.median(image[around]), 3, own.sum()), 0
    image = (image + rng.normal(0, np.sqrt(image.clip(1)) / 2)).clip(0, 255).astype("u1")
    flips = tuple(np.flatnonzero(rng.integers(2, size=3)))
    return np.flip(image, flips), np.flip(masks, flips), names


def write_worm(path, source, levels, ablated, rng):
    """Exposure varies by 20% between worms, and so does each cell's level."""
    image, masks, names = source(ablated, rng)
    by_id = np.zeros(names.index.max() + 1, "f4")
    by_id[names.index] = levels.reindex(names, fill_value=0) * rng.lognormal(0, 0.2, len(names))
    reporter = photograph(by_id[masks] * np.float32(rng.lognormal(0, 0.2)), SCALE, rng)
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, np.stack([image, reporter]), metadata=metadata, compression="zlib")


def experiment(work, source, seed):
    """Name three mutants and as many controls. Returns the results and each mutant's truth."""
    rng = np.random.default_rng(seed)
    cells = rng.choice(Atlas.builtin().names, EXPRESSING, replace=False)
    levels, truths = pd.Series(rng.uniform(30, 200, EXPRESSING), cells), {}
    for number in range(1, MUTANTS + 1):
        changed = rng.choice(cells, SWITCHED_OFF + ABLATED, replace=False)
        truths[f"mutant{number}"] = list(changed[:SWITCHED_OFF]), list(changed[SWITCHED_OFF:])
    plans = [("wt", [], [])] * MUTANTS + [(name, *truth) for name, truth in truths.items()]
    for number, (group, off, ablated) in enumerate(plan for plan in plans for _ in range(WORMS)):
        if not (path := work / "in" / group / f"worm{number}.ome.tif").exists():
            write_worm(
                path, source, levels.drop(off), ablated, np.random.default_rng([seed + 1, number])
            )
    groups = batch.GroupSettings(group_by="folder")
    return batch.run_screen(work / "in", work / "results", groups=groups), truths


def comparisons(title, result, truths):
    worms = [outcome.worm for outcome in result.outcomes if not outcome.worm.failure]
    observed = gather(result.folder, worms, CellLabels(), ignore).to_compare()

    def members(group):
        return [worm.name for worm in worms if worm.input.parent.name == group]

    def differences(controls, others):
        of = dict.fromkeys(controls, "control") | dict.fromkeys(others, "other")
        findings, _ = find_differences(observed, Groups(of, ["control", "other"], "control"))
        return findings.cells.query("differs"), findings.tissues.query("differs")

    counts = []
    for number, (mutant, (off, ablated)) in enumerate(truths.items()):
        found, _ = differences(members("wt")[number::MUTANTS], members(mutant))
        lower = found["cell"].isin(off) & (found["log2_fold_change"] < 0)
        lost, misread = (
            found["cell"].isin(ablated) & (found["change"].eq("lost") == is_lost)
            for is_lost in (True, False)
        )
        counts.append([kind.sum() for kind in (lower, lost, misread, ~(lower | lost | misread))])
    rng, called = np.random.default_rng(0), 0
    for _ in range(100):
        drawn = rng.permutation(members("wt"))
        called += any(map(len, differences(drawn[:WORMS], drawn[WORMS : 2 * WORMS])))
    return title, *(", ".join(map(str, column)) for column in np.transpose(counts)), called


def many_worms(results, folder, count):
    """Copy the results of an experiment until there are `count` worms, and sum them up."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / ".batch").mkdir(parents=True)
    shutil.copy(results / ".batch/groups.json", folder / ".batch")
    states = [state for state in read_records(results) if not state.failure]
    for number in range(count):
        state, name = states[number % len(states)], f"copy{number}"
        old, new = state.worms[0], state.worms[0].model_copy(update={"name": name})
        written = {}
        for kind in (WormResult.names_file, WormResult.cells_file, WormResult.picture_file):
            shutil.copy(results / kind.fget(old), folder / kind.fget(new))
            written[kind.fget(new)] = state.written[kind.fget(old)]
        fields = {"name": name, "worms": [new], "written": written, "current": list(written)}
        state.model_copy(update=fields | {"folder": folder}).save(record_path(folder, name))
    start = time.process_time()
    summarise(folder, set())
    report = folder / batch.REPORT
    return f"{count:,}", f"{time.process_time() - start:.1f}", f"{report.stat().st_size / 1e6:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep images and results")
    parser.add_argument("--seed", type=int, default=2, help="thresholds were chosen on 0 and 1")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.keep or Path(temporary)).resolve()
        header = [f"Off, of {SWITCHED_OFF}", f"Lost, of {ABLATED}", "Lost, but called off"]
        print_table(
            ["Images", *header, "Other calls", "Of 100 equal pairs, with a call"],
            (
                comparisons(title, *experiment(work / source.__name__, source, options.seed))
                for title, source in (("Simulated", simulated), ("`aha-1`", real))
            ),
        )
        row = many_worms(work / "simulated/results", work / "many", 1000)
        print_table(["Worms", "CPU seconds", "Report, MB"], [row])


if __name__ == "__main__":
    main()
