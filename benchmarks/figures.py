"""The CPU seconds of each kind of figure, for a screen of 6 against 6 worms."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import get_args

from benchmarks.common import print_table
from benchmarks.findings import EXPRESSING
from benchmarks.groups import write_plate
from benchmarks.processes import run_command
from nucleonym import batch
from nucleonym.figures import FigureSettings, draw, save_figure

REPEATS = 3


def row(results, kind):
    path = results.with_name("figure.pdf")
    command = "figure", results, "-o", path, "--kind", kind, "--overwrite"
    cold = min(run_command(*command).cpu for _ in range(REPEATS))
    expression, warm = batch.read_expression(results), []
    for _ in range(REPEATS):
        start = time.process_time()
        save_figure(draw(expression, FigureSettings(kind=kind)), path)
        warm.append(time.process_time() - start)
    return f"`{kind}`", f"{cold:.1f}", f"{min(warm):.2f}"


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        plate, results = Path(temporary, "plate"), Path(temporary, "results")
        write_plate(plate, "aha-1", off=EXPRESSING[:15], lost=())
        batch.run_screen(plate, results, groups=batch.GroupSettings(group_by="folder"))
        kinds = get_args(FigureSettings.model_fields["kind"].annotation)
        print_table(["Kind", "Cold", "Warm"], (row(results, kind) for kind in kinds))


if __name__ == "__main__":
    main()
