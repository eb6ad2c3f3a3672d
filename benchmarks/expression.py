"""Levels, on and off calls, and known markers, with made-up reporters."""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import nucleonym as nn
from benchmarks.common import print_table, run_parts, sample, train_atlas, worms
from benchmarks.images import WITHIN, ada, aha
from benchmarks.reporters import Stage
from nucleonym import batch, measurement
from nucleonym.simulation import simulate_worm

# The share of cells that express, their median photons per voxel, and the spread of its logarithm.
REPORTERS = {
    "15% bright": (0.15, 200, 0.5),
    "50% bright": (0.5, 200, 0.5),
    "15% dim": (0.15, 30, 0.5),
    "30% over a hundredfold range": (0.3, 100, 1.15),
}


def stacks():
    """A title, the stain, and the true centres if there are any."""
    real = aha()
    yield "`aha-1`", real.image, real.truth.centres
    yield "`ada-2a`", ada(), None
    worm = simulate_worm(seed=71)
    yield "Simulated", worm.image, worm.nuclei.centres


def call_rows():
    rng = np.random.default_rng(13)
    for title, stain, centres in sample(list(stacks())):
        scores = []
        result = nn.annotate_image(stain)
        nuclei = result.nuclei
        centres = nuclei.centres if centres is None else centres
        stage = Stage(stain, centres)
        distances, true_rows = KDTree(centres).query(nuclei.centres)
        for share, median, spread in REPORTERS.values():
            levels = rng.lognormal(np.log(median), spread, len(centres))
            levels *= rng.random(len(centres)) < share
            channel = stage.photographed(stage.nuclear(levels), rng, stage.autofluorescence())
            [measured] = measurement.measure_intensities(nuclei, result.masks, [channel])
            is_on = (levels[true_rows] > 0) & (distances < WITHIN)
            called = measured.on == 1
            scores.append(2 * (called & is_on).sum() / (called.sum() + np.count_nonzero(levels)))
        yield title, *(f"{f1:.3f}" for f1 in scores)


def calls():
    print_table(["F1", *REPORTERS], call_rows())


def levels():
    """Of a simulated worm, through a batch."""
    with tempfile.TemporaryDirectory() as folder:
        truth = batch.write_sample(path := Path(folder, "worm.ome.tif"), 0)
        screen = batch.run_screen(path, Path(folder, "results"))
        cells = pd.read_csv(screen.folder / "summary/cells.csv").query("channel == 'GFP'")
    nearest = KDTree(truth.nuclei.physical).query(cells[["z", "y", "x"]] * truth.voxel_size)[1]
    true_levels = truth.levels[nearest], pd.Series(truth.levels, truth.nuclei.names)[cells["cell"]]
    row = [f"{np.corrcoef(cells['corrected_mean'], true)[0, 1]:.3f}" for true in true_levels]
    print_table(["Correlation by place", "By name"], [row])


def markers():
    """Errors among 30 random cells of each real table, without a marker on them and with one."""
    kinds = "None", "On in just those cells", "Dark in 3 of them, and on in 10 others"
    kinds += ("On in 30 other cells, as when the list is wrong",)
    atlas, rng = train_atlas(), np.random.default_rng(0)
    among, overall, cells = Counter(), Counter(), 0
    for truth in sample(worms("dev")):
        known = np.flatnonzero(np.isin(truth.names, atlas.names))
        own, others = np.split(rng.permutation(known)[:60], 2)
        plain, cells = nn.annotate_points(truth.centres, atlas), cells + len(own)
        for kind, lit in zip(kinds, ([], own, [*own[3:], *others[:10]], others), strict=True):
            levels = np.isin(np.arange(len(truth)), lit).astype(float)
            result = replace(plain, nuclei=plain.nuclei.replace(features={"GFP": levels}))
            text = "" if kind == "None" else "GFP: " + ", ".join(truth.names[own])
            marked = nn.naming.use_markers(result, nn.Settings(marker=text))
            wrong = marked.nuclei.names != truth.names
            among[kind] += wrong[own].sum()
            overall[kind] += wrong[known].sum()
    header = ["Marker", f"Errors among its {cells:,} cells", "Errors in all"]
    print_table(header, [(kind, among[kind], overall[kind]) for kind in kinds])


if __name__ == "__main__":
    run_parts(levels, calls, markers)
