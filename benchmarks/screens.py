"""Screens through the command: labs' files, resuming, time and memory."""

import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import nucleonym as nn
from benchmarks.common import DATA, print_table, run_parts, sample, worm_tables, worms
from benchmarks.processes import COMMAND, run_command
from nucleonym import io
from nucleonym.batch.evaluation import row_accuracy, shuffled_and_turned


def write_tables(folder, count):
    """Real worms, each copy in its own order and pose, without names."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number, worm in enumerate(islice(cycle(worms("dev")), count)):
        nuclei = nn.Nuclei.at(shuffled_and_turned(worm, rng).centres)
        io.write_nuclei(nuclei, folder / f"worm{number}.csv")
    return folder


def many_tables(work, count):
    inputs, output = write_tables(work / f"in{count}", count), work / f"out{count}"
    run, again = (run_command("annotate", inputs, "-o", output) for _ in range(2))
    return f"{count:,}", f"{run.wall:.1f}", f"{run.cpu:.1f}", f"{run.peak:.0f}", f"{again.wall:.1f}"


def killed_midway(work, count=12):
    inputs = write_tables(work / "to-kill", count)
    broken, whole = work / "broken" / "out", work / "whole" / "out"
    with psutil.Popen(
        [sys.executable, *COMMAND, "annotate", inputs, "-o", broken], stdout=subprocess.PIPE
    ) as first:
        list(islice(first.stdout, count // 2))
        for process in [*first.children(), first]:
            process.kill()
    assert 0 < len(list(broken.glob("*.names.csv"))) < count
    for output in (broken, whole):
        run_command("annotate", inputs, "-o", output)
    files = [path.relative_to(whole) for path in whole.rglob("*.csv")] + ["report.html"]
    same = sum((broken / file).read_bytes() == (whole / file).read_bytes() for file in files)
    return f"{same} of {len(files)}"


def written_again(work):
    def unchanged(path):
        io.write_nuclei(io.read_nuclei(path), work / path.name, source=path)
        return (work / path.name).read_bytes() == path.read_bytes()

    tables = worm_tables("train", "dev", without=())
    return f"{sum(map(unchanged, tables))} of {len(tables)}"


def vano_example(work):
    [link] = (DATA / "l1-tables" / "vano-example").glob("*.ano")
    run_command("annotate", link, "-o", work / "vano")
    given, found = nn.read_nuclei(link), nn.read_nuclei(work / "vano" / f"{link.stem}.names.csv")
    manual = nn.read_nuclei(link.with_suffix(".manual.txt"))
    true = pd.Series(manual.names, manual.ids)[found.ids]
    pins = given.pinned.sum()
    kept = round(pins * row_accuracy(found.names[given.pinned], given.names[given.pinned]))
    return f"{kept} of {pins}", f"{row_accuracy(found.names, true):.1%}"


def files():
    def rows(work):
        pins, names = vano_example(work)
        yield "Pins kept in the real VANO example", pins
        yield "Its names, as in its authors' `manual.txt`", names
        yield "Real tables, read and written again byte for byte", written_again(work)
        yield "Files as in an unbroken run, after a kill halfway", killed_midway(work)

    with tempfile.TemporaryDirectory() as work:
        print_table(["Check", "Result"], rows(Path(work)))


def time():
    with tempfile.TemporaryDirectory() as work:
        rows = (many_tables(Path(work), len(sample(range(count)))) for count in (100, 1000))
        print_table(["Tables", "Seconds", "CPU seconds", "Peak MB", "Rerun, seconds"], rows)


if __name__ == "__main__":
    run_parts(files, time)
