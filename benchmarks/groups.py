"""A mutant and its control, from image files to the report; and the summary of 1,000 worms."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.cohorts import SOURCES, Animal
from benchmarks.common import print_table
from benchmarks.findings import DOUBLED, EXPRESSING, LOST, Reporter
from nucleonym import batch
from nucleonym.batch.results.record import read_records, record_path
from nucleonym.batch.summary.writing import summarise

WORMS = 6


def write_worm(path, animal, reporter):
    body = animal.body()
    image = reporter.image(body, animal.number, np.random.default_rng(animal.number))
    channels = np.stack(animal.specimen(body, image).channels).astype("u1")
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, channels, metadata=metadata, compression="zlib")


def write_plate(plate, source, off, lost, doubled=()):
    """Write the folders `wild type` and `mutant`."""
    for number in range(1, WORMS + 1):
        write_worm(
            plate / f"wild type/wild type {number}.ome.tif", Animal(source, number), Reporter()
        )
        mutant = Animal(source, WORMS + number, lost=lost, doubled=doubled)
        write_worm(plate / f"mutant/mutant {number}.ome.tif", mutant, Reporter(off=off))


def many_worms(results, folder, count):
    """Copy the results of an experiment until there are `count` worms, and sum them up."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(results / ".review", folder / ".review")
    (folder / ".batch").mkdir()
    shutil.copy(results / ".batch/groups.json", folder / ".batch")
    states = [state for state in read_records(results) if not state.failure]
    for number in range(count):
        state, name = states[number % len(states)], f"copy{number}"
        old = state.worms[0]
        # Worms with the same measurements would be recognised as copies, and not be compared.
        new = old.model_copy(update={"name": name, "measurements": name})
        written = {}
        for kind in ("names_file", "cells_file", "picture_file", "crops_file"):
            shutil.copy(results / getattr(old, kind), folder / getattr(new, kind))
            written[getattr(new, kind)] = state.written[getattr(old, kind)]
        shutil.copy(results / f".review/{old.name}.zip", folder / f".review/{name}.zip")
        fields = {"name": name, "worms": [new], "written": written, "current": list(written)}
        fields |= {"folder": folder, "input": state.input.with_name(name)}
        state.model_copy(update=fields).save(record_path(folder, name))
    start = time.process_time()
    summarise(folder, set())
    report = folder / batch.REPORT
    return f"{count:,}", f"{time.process_time() - start:.1f}", f"{report.stat().st_size / 1e6:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep images and results")
    parser.add_argument("--source", choices=SOURCES, default=SOURCES[0])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.keep or Path(temporary)).resolve()
        if not (work / "in").exists():
            write_plate(work / "in", options.source, EXPRESSING[:15], LOST[:3], DOUBLED)
        groups = batch.GroupSettings(group_by="folder")
        print(*batch.run_screen(work / "in", work / "results", groups=groups).notes, sep="\n")
        row = many_worms(work / "results", work / "many", 1000)
        print_table(["Worms", "CPU seconds", "Report, MB"], [row])


if __name__ == "__main__":
    main()
