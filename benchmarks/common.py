"""What the benchmarks share: the real data, a stopwatch and Markdown tables."""

import os
import time
from pathlib import Path

import pandas as pd

DATA = Path(os.environ.get("NUCLEONYM_DATA", Path(__file__).parents[2] / "shared" / "data"))
AHA = DATA / "l1-images" / "aha-1.tif"

MISLABELLED = ("sbp-1_XIL0201_20140326_0002", "T08G5.7_RW11640_20140403_0001")
IMAGED = ("worm001", "worm030")


def worm_tables(*folders, without=MISLABELLED):
    """Paths of the L1 tables in "train" or "dev"."""
    paths = [path for folder in folders for path in sorted((DATA / "l1-tables" / folder).iterdir())]
    return [path for path in paths if not path.name.startswith(without)]


def head_index():
    """One row per adult head, with the paths of its tables in the columns "matched" and "raw"."""
    folder = DATA / "adult-heads"
    index = pd.read_csv(folder / "index.csv", dtype={"fold": str})
    kinds = {kind: [folder / kind / file for file in index["file"]] for kind in ("matched", "raw")}
    return index.assign(**kinds)


def timed(function, repeats=3):
    """The result, and the shortest wall time in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def print_table(header, rows):
    """Print each row as it comes, so that a long run shows its progress."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
