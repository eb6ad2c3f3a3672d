"""Reading and writing files, beside the libraries that do less: python -m benchmarks.files"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from benchmarks.common import DATA, print_table, worm_tables
from nucleonym import Nuclei, io


def cpu_milliseconds(function):
    times = []
    for _ in range(3):
        start = time.process_time()
        function()
        times.append(1000 * (time.process_time() - start))
    return min(times)


def jobs(folder):
    """Each job's title, our way of doing it, and the peer's name and way."""
    for kind, path in (("VANO", worm_tables("dev")[0]), (".apo", worm_tables("train")[0])):
        peer = partial(pd.read_csv, path, header=None)
        yield f"Read a real {kind} table", partial(io.read_nuclei, path), "pandas", peer
    for count in (5_580, 55_800):
        path = folder / f"{count}.csv"
        centres = np.random.default_rng(0).uniform(0, 1000, (count, 3)).round(2)
        io.write_nuclei(Nuclei.at(centres, names=[f"N{i}" for i in range(count)]), path)
        peer = partial(pd.read_csv, path)
        yield (
            f"Read a simulated CSV of {count:,} nuclei",
            partial(io.read_nuclei, path),
            "pandas",
            peer,
        )
    image = DATA / "l1-images" / "aha-1.tif"
    peer = partial(tifffile.imread, image)
    yield "Read `aha-1.tif`", partial(io.read_image, image), "tifffile", peer
    masks, path = io.read_masks(image.with_name("aha-1_masks.tif")), folder / "masks.tif"
    peer = partial(tifffile.imwrite, path, masks, compression="zlib")
    yield "Write its masks", partial(io.write_labels, masks, path), "tifffile", peer


def timings(folder):
    for title, ours, peer_name, peer in jobs(folder):
        mine, theirs = cpu_milliseconds(ours), cpu_milliseconds(peer)
        yield title, f"{mine:.1f}", peer_name, f"{mine / theirs:.1f}"


def unchanged(path, folder):
    io.write_nuclei(io.read_nuclei(path), folder / path.name, source=path)
    return (folder / path.name).read_bytes() == path.read_bytes()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Job", "CPU ms", "Peer", "Times the peer's"], timings(Path(scratch)))
        tables = worm_tables("train", "dev", without=())
        same = sum(unchanged(path, Path(scratch)) for path in tables)
        print(f"\nReal tables written again byte for byte: {same} of {len(tables)}")


if __name__ == "__main__":
    main()
