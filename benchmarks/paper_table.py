"""Table 1 of Kainmueller et al. 2014 on these data, through the `nucleonym` command.

The paper's 357 names are not published. The 201 that it lacks are mainly in the brain, so the
names of the 201 most crowded head nuclei are withheld here.
"""

import sys
import tempfile
from contextlib import redirect_stdout
from io import StringIO
from itertools import starmap
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy.spatial import KDTree

from benchmarks.common import AHA, IMAGED, print_table, run_parts, sample, worm_tables, worms
from benchmarks.images import aha
from nucleonym import Atlas, io
from nucleonym.atlas.specimens import name_key
from nucleonym.cli import app
from nucleonym.simulation import simulate_worm

WITHHELD = 201


def crowded_head_names(atlas):
    """The names in the head's half of the body whose eight nearest neighbours are closest."""
    along = atlas.mean[:, 2] - (atlas.mean[:, 2].min() + atlas.mean[:, 2].max()) / 2
    head = np.flatnonzero(along * along[atlas.index("ADAL")] > 0)
    room = KDTree(atlas.mean).query(atlas.mean[head], 9)[0].mean(axis=1)
    return {name_key(atlas.names[index]) for index in head[np.argsort(room)[:WITHHELD]]}


def write_table(nuclei, withheld, path, *, only_named=False):
    """The withheld nuclei lose their names, or with `only_named` their rows."""
    table = pd.DataFrame(nuclei.centres, columns=list("zyx"))
    table["name"] = ["" if name_key(name) in withheld else name for name in nuclei.names]
    table["volume"] = 4 / 3 * np.pi * (nuclei.radii / nuclei.voxel_size).prod(axis=1)
    # Vaa3D tables round their centres, and now and then two fall together.
    table.loc[table.duplicated(list("zyx")), "x"] += 0.01
    path.parent.mkdir(exist_ok=True)
    io.write_csv(table[table["name"] != ""] if only_named else table, path)
    return path


def nucleonym(*arguments):
    with redirect_stdout(StringIO()):
        if status := app(list(map(str, arguments)), standalone_mode=False):
            sys.exit(status)


def cell(truths, atlas, method):
    """The paper's "median/mean (sd)", in per cent."""
    output = atlas.with_name("scores.csv")
    nucleonym("evaluate", *truths, "--atlas", atlas, "--method", method, "-o", output)
    scores = pd.read_csv(output)
    shares, refused = 100 * scores["accuracy"], scores["refusal"].count()
    text = f"{shares.median():.1f}"
    text += f" / {shares.mean():.1f} ({shares.std():.1f})" if len(shares) > 1 else ""
    return f"{text}, {refused} refused" if refused else text


def rows(folder, images=3):
    train = [io.read_nuclei(path) for path in worm_tables("train", without=IMAGED)]
    dev = sample(worms("dev"))
    withheld = crowded_head_names(Atlas.train(train))

    def tables(specimens, name, **options):
        return [
            write_table(nuclei, withheld, folder / name / f"{number}.csv", **options)
            for number, nuclei in enumerate(specimens)
        ]

    partial, inpainted = folder / "partial.atlas", folder / "inpainted.atlas"
    build = "atlas", "build", *tables(train, "train"), "--named-only", "--check", "none", "-o"
    nucleonym(*build, partial)
    nucleonym(*build, inpainted, "--inpaint-from", *tables(train[:1], "complete"))

    simulated = []
    for number, nuclei in enumerate(sample(worms("dev")[:images])):
        worm = simulate_worm(number, nuclei=nuclei)
        simulated += [folder / f"{number}.tif", folder / f"{number}.csv"]
        tifffile.imwrite(simulated[-2], worm.image)
        write_table(worm.nuclei, withheld, simulated[-1])
    scenarios = {
        f"Synthetic, {len(dev)} worms": tables(dev, "named", only_named=True),
        f"SemiAuto, {len(dev)} worms": tables(dev, "all"),
        "Automatic, `aha-1`": [AHA, *tables([aha().truth], "real")],
        f"Automatic, {len(simulated) // 2} simulated images": simulated,
    }

    def row(scenario, truths):
        # As in the paper, Hungarian is in-painted only where the input has the other nuclei.
        fitting = partial if scenario.startswith("Synthetic") else inpainted
        variants = [(partial, "paper"), (inpainted, "paper"), (fitting, "paper-hungarian")]
        return scenario, *(cell(truths, *variant) for variant in [*variants, (fitting, "auto")])

    return starmap(row, scenarios.items())


def table():
    with tempfile.TemporaryDirectory() as folder:
        print_table(["", "ActiveGM", "ActiveIGM", "ActiveHungarian", "`auto`"], rows(Path(folder)))


if __name__ == "__main__":
    run_parts(table)
