"""What the benchmarks share: the real data, the command line, a stopwatch and Markdown tables."""

import argparse
import os
import sys
import time
from functools import cache
from pathlib import Path

DATA = Path(os.environ.get("NUCLEONYM_DATA", Path(__file__).parents[2] / "shared" / "data"))
AHA = DATA / "l1-images" / "aha-1.tif"

MISLABELLED = ("sbp-1_XIL0201_20140326_0002", "T08G5.7_RW11640_20140403_0001")
IMAGED = ("worm001", "worm030")
ODD_EMBRYOS = ("20241009_JIM767_25_L5", "20241107_JIM767_25_L3")
FRAME_MINUTES = 1.5  # the tables do not say; this matches the clock of the WormGUIDES embryo
OPTIONS = argparse.Namespace(every=1)


def worm_tables(*folders, without=MISLABELLED):
    """Paths of the L1 tables in "train" or "dev"."""
    paths = [path for folder in folders for path in sorted((DATA / "l1-tables" / folder).iterdir())]
    return [path for path in paths if not path.name.startswith(without)]


@cache
def worms(folder):
    from nucleonym import read_nuclei  # not at the top, as for pandas below

    return [read_nuclei(path) for path in worm_tables(folder)]


@cache
def train_atlas(count=100):
    from nucleonym import Atlas

    return Atlas.train(worms("train")[:count])


def head_index():
    """One row per adult head, with the paths of its tables in the columns "matched" and "raw"."""
    import pandas as pd  # not at the top, so that cold runs are timed with this import

    folder = DATA / "adult-heads"
    index = pd.read_csv(folder / "index.csv", dtype={"fold": str})
    kinds = {kind: [folder / kind / file for file in index["file"]] for kind in ("matched", "raw")}
    return index.assign(**kinds)


def murray_series(odd=False):
    """Paths of the eight series that fit each other, or else of the two that fit badly."""
    paths = sorted((DATA / "embryo-series" / "murray").glob("*.csv"))
    return [path for path in paths if (path.stem in ODD_EMBRYOS) == odd]


@cache
def embryo_frames(path):
    """The minutes and the named nuclei of each frame of a series, up to the fullest."""
    import pandas as pd

    from nucleonym import Nuclei

    table = pd.read_csv(path)
    frames = table[table.t <= table.groupby("t").size().idxmax()].groupby("t")
    return [(FRAME_MINUTES * t, Nuclei.at(f[["z", "y", "x"]], names=f["name"])) for t, f in frames]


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


def sample(cases):
    """All of the cases to score, unless `--every` thins them."""
    return cases[:: OPTIONS.every]


def run_parts(*parts):
    """Call the functions that the command line names, or else all of them."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {' '.join(named)}")
    parser.add_argument("--every", type=int, default=1, help="score only every Nth case")
    parser.parse_args(namespace=OPTIONS)
    if unknown := set(OPTIONS.parts) - set(named):
        parser.error(f"there is no part {', '.join(unknown)}")
    for name in OPTIONS.parts or named:
        named[name]()
