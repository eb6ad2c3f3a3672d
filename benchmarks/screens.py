"""Screens through the command: time, memory, resuming, and how well expression is recovered."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.spatial import KDTree

import nucleonym as nn
from benchmarks.common import DATA, print_table, timed, worm_tables
from nucleonym import batch, io
from nucleonym.batch.evaluation import row_accuracy, shuffled_and_turned, typical_radius

COMMAND = [sys.executable, "-m", "nucleonym.cli"]


def run(*arguments):
    """Wall seconds, CPU seconds and peak MB of the command and its workers together."""
    start, peak, cpu = time.perf_counter(), 0, {}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([*COMMAND, *map(str, arguments)], **quiet) as command:
        while command.poll() is None:
            with suppress(psutil.Error):
                family = [command, *command.children()]
                peak = max(peak, sum(process.memory_info().rss for process in family))
                cpu |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
            time.sleep(0.05)
    assert command.returncode == 0, f"{arguments} failed"
    return time.perf_counter() - start, sum(cpu.values()), peak / 1e6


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
        wall, cpu, peak = run("annotate", inputs, "-o", output)
        again, _, _ = run("annotate", inputs, "-o", output)
        report = (output / "report.html").stat().st_size / 1e6
        figures = (wall, cpu, peak, again, report)
        yield tables, *(f"{figure:.1f}" for figure in figures), f"{wall / tables / alone:.2f}"


def killed_midway(work, count):
    inputs = write_tables(work / "to-kill", count)
    broken, whole = work / "broken" / "out", work / "whole" / "out"
    with psutil.Popen(
        [*COMMAND, "annotate", inputs, "-o", broken], stdout=subprocess.PIPE
    ) as first:
        list(islice(first.stdout, count // 2))
        for process in [*first.children(), first]:
            process.kill()
    finished = len(list(broken.glob("*.names.csv")))
    for output in (broken, whole):
        run("annotate", inputs, "-o", output)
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
    run("annotate", link, "-o", work / "vano")
    given, found = nn.read_nuclei(link), nn.read_nuclei(work / "vano" / f"{link.stem}.names.csv")
    manual = nn.read_nuclei(link.with_suffix(".manual.txt"))
    true = pd.Series(manual.names, manual.ids)[found.ids]
    pins = given.pinned.sum()
    kept = round(pins * row_accuracy(found.names[given.pinned], given.names[given.pinned]))
    yield f"{kept} of {pins}", f"{row_accuracy(found.names, true):.1%}"


def one_input(work):
    table, image = worm_tables("dev")[0], DATA / "l1-images" / "aha-1.tif"
    for title, arguments in {
        "`--help`": lambda _: ["--help"],
        "One table": lambda turn: ["annotate", table, "-o", work / f"table{turn}"],
        "`aha-1.tif`": lambda turn: ["annotate", image, "-o", work / f"image{turn}"],
    }.items():
        wall, cpu, peak = min(run(*arguments(turn)) for turn in range(3))
        yield title, f"{wall:.2f}", f"{cpu:.2f}", f"{peak:.0f}"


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
        print_table(["Command", "Wall, s", "CPU, s", "Peak, MB"], one_input(work))
        print_table(
            ["Tables", "Finished when killed", "Files equal to an unbroken run's"],
            killed_midway(work, min(options.count, 12)),
        )
        header = ["Tables", "Wall, s", "CPU, s", "Peak, MB", "Rerun, s", "Report, MB"]
        print_table([*header, "Per table ÷ `annotate_points`"], many_tables(work, options.count))


if __name__ == "__main__":
    main()
