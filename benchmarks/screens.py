"""Screens through the command: time, memory, resuming, and how well expression is recovered."""

import argparse
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.spatial import KDTree

import nucleonym as nn
from benchmarks.common import DATA, print_table, timed, worm_tables
from benchmarks.processes import COMMAND, run_command
from nucleonym import batch, io
from nucleonym.batch.evaluation import row_accuracy, shuffled_and_turned, typical_radius


def write_tables(folder, count):
    """Real worms, each copy in its own order and pose, without names."""
    folder.mkdir()
    worms = [nn.read_nuclei(path) for path in worm_tables("dev")[:count]]
    rng = np.random.default_rng(0)
    for number, worm in enumerate(islice(cycle(worms), count)):
        nuclei = nn.Nuclei.at(shuffled_and_turned(worm, rng).centres)
        io.write_nuclei(nuclei, folder / f"worm{number}.csv")
    return folder


def many_tables(work, count):
    for tables in (max(count // 10, 2), count):
        inputs, output = write_tables(work / f"in{tables}", tables), work / f"out{tables}"
        centres = nn.read_nuclei(inputs / "worm0.csv").centres
        _, alone = timed(lambda centres=centres: nn.annotate_points(centres))
        wall, cpu, peak, *_ = run_command("annotate", inputs, "-o", output)
        again = run_command("annotate", inputs, "-o", output).wall
        report = (output / "report.html").stat().st_size / 1e6
        figures = (wall, cpu, peak, again, report)
        yield tables, *(f"{figure:.1f}" for figure in figures), f"{wall / tables / alone:.2f}"


def killed_midway(work, count):
    inputs = write_tables(work / "to-kill", count)
    broken, whole = work / "broken" / "out", work / "whole" / "out"
    with psutil.Popen(
        [sys.executable, *COMMAND, "annotate", inputs, "-o", broken], stdout=subprocess.PIPE
    ) as first:
        list(islice(first.stdout, count // 2))
        for process in [*first.children(), first]:
            process.kill()
    finished = len(list(broken.glob("*.names.csv")))
    for output in (broken, whole):
        run_command("annotate", inputs, "-o", output)
    files = [path.relative_to(whole) for path in whole.rglob("*.csv")] + ["report.html"]
    same = sum((broken / file).read_bytes() == (whole / file).read_bytes() for file in files)
    yield count, finished, f"{same} of {len(files)}"


def expression(work, worms):
    for seed in range(worms):
        truth = batch.write_sample(work / f"reporter{seed}.ome.tif", seed)
        screen = batch.run_screen(work / f"reporter{seed}.ome.tif", work / f"expression{seed}")
        cells = pd.read_csv(screen.folder / "summary/cells.csv").query("channel == 'GFP'")
        centres = cells[["z", "y", "x"]].to_numpy() * truth.voxel_size
        distances, nearest = KDTree(truth.nuclei.physical).query(centres)
        by_name = pd.Series(truth.levels, truth.nuclei.names)[cells["cell"]].to_numpy()
        right = (truth.nuclei.names[nearest] == cells["cell"]) & (
            distances <= typical_radius(truth.nuclei)
        )
        exact = batch.measure_nuclei(truth.nuclei, truth.labels, [truth.reporter])
        pairs = [
            (exact["corrected_mean"], truth.levels),
            (cells["corrected_mean"], truth.levels[nearest]),
            (cells["corrected_mean"], by_name),
        ]
        correlations = (f"{np.corrcoef(*pair)[0, 1]:.3f}" for pair in pairs)
        yield seed, *correlations, f"{right.sum() / len(truth.nuclei):.1%}"


def vano_example(work):
    [link] = (DATA / "l1-tables" / "vano-example").glob("*.ano")
    run_command("annotate", link, "-o", work / "vano")
    given, found = nn.read_nuclei(link), nn.read_nuclei(work / "vano" / f"{link.stem}.names.csv")
    manual = nn.read_nuclei(link.with_suffix(".manual.txt"))
    true = pd.Series(manual.names, manual.ids)[found.ids]
    pins = given.pinned.sum()
    kept = round(pins * row_accuracy(found.names[given.pinned], given.names[given.pinned]))
    yield f"{kept} of {pins}", f"{row_accuracy(found.names, true):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=1000, help="how many tables")
    parser.add_argument("--worms", type=int, default=3, help="how many simulated images")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        print_table(["Pins kept", "Names as in manual.txt"], vano_example(work))
        print_table(
            ["Seed", "True masks", "From the image, by place", "By name", "Named right"],
            expression(work, options.worms),
        )
        print_table(
            ["Tables", "Finished when killed", "Files equal to an unbroken run's"],
            killed_midway(work, min(options.count, 12)),
        )
        header = ["Tables", "Wall, s", "CPU, s", "Peak, MB", "Rerun, s", "Report, MB"]
        print_table([*header, "Per table ÷ `annotate_points`"], many_tables(work, options.count))


if __name__ == "__main__":
    main()
