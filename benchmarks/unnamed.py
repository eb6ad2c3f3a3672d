"""Atlases from specimens without names.

python -m benchmarks.unnamed [hundred] [twenty] [bent] [one_named] [images] [embryos]
                             [unrelated] [time] [--every N]
"""

import argparse
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from time import process_time

import numpy as np
import tifffile
from scipy.spatial import KDTree
from scipy.stats import spearmanr

import nucleonym as nn
from benchmarks.common import DATA, print_table, timed, worm_tables
from benchmarks.postures import bent as bent_at_random
from nucleonym.atlas.alignment import spacing
from nucleonym.batch.atlases import NamedSpecimen, run_trials
from nucleonym.batch.evaluation import shuffled_and_turned, typical_radius
from nucleonym.naming.discovery.votes import count_votes
from nucleonym.simulation import simulate_worm

HEADER = "Learned from", "Cells", "Consistency", "Worms named", "Right", "Rank correlation", "CPU s"
ODD_EMBRYOS = "20241009_JIM767_25_L5", "20241107_JIM767_25_L3"
SPOILT = 0.05
BUILT = {}


@cache
def worms(folder):
    return [nn.read_nuclei(path) for path in worm_tables(folder)]


def drawn(count, seed=0):
    rng = np.random.default_rng(seed)
    return [shuffled_and_turned(worms("train")[i], rng) for i in rng.permutation(100)[:count]]


def unnamed(nuclei):
    return nn.Nuclei.at(nuclei.physical)


def learned(label, sources):
    """What `learn_atlas` built, and its CPU time."""
    start = process_time()
    built = BUILT[label] = nn.learn_atlas(sources)
    return built, process_time() - start


def by_majority(built, true_names):
    """The true name that most of each cell's training nuclei have."""
    cells = [nuclei.names for nuclei in built.discovery.specimens]
    votes = count_votes(cells, [[name.casefold() for name in names] for names in true_names])
    return dict(pair for pair, _ in reversed(votes.most_common()))


def dev():
    return tuple(worms("dev")[:: OPTIONS.every])


@cache
def named_by(atlas, specimens):
    """For each specimen, the cell that each nucleus got and its true name."""
    return [
        (
            [""] * len(trial.right) if trial.refusal else trial.given_names,
            np.array([name.casefold() for name in trial.true_names]),
        )
        for trial in run_trials([NamedSpecimen("", nuclei) for nuclei in specimens], atlas)
    ]


def rights(atlas, name_of, specimens):
    """For each specimen, its true names and whether each nucleus got its own."""
    for cells, true in named_by(atlas, tuple(specimens)):
        yield true, np.array([name_of.get(cell, "") for cell in cells]) == true


def row(label, sources, true_names=None):
    """`true_names` gives those of the training nuclei; without it, cells keep their own names."""
    built, seconds = learned(label, sources)
    atlas, name_of = built.atlas, {name: name.casefold() for name in built.atlas.names}
    name_of = by_majority(built, true_names(built)) if true_names else name_of
    scored = list(rights(atlas, name_of, dev()))
    names, right = map(np.concatenate, zip(*scored, strict=True))
    pairs = [
        (share, right[names == name_of[cell]].mean())
        for cell, share in zip(atlas.names, atlas.consistency.cells, strict=True)
        if share is not None and cell in name_of
    ]
    figures = f"{right.mean():.1%}", f"{spearmanr(pairs).statistic:.2f}", f"{seconds:.0f}"
    return label, len(atlas.names), f"{atlas.consistency.overall:.1%}", len(scored), *figures


def row_of_tables(label, truths):
    return row(label, list(map(unnamed, truths)), lambda _: [truth.names for truth in truths])


def hundred():
    yield row_of_tables("100 worms", drawn(100))


def twenty():
    yield row_of_tables("20 worms", drawn(20))


def spoilt(worm, rng, share):
    """Less some nuclei, and with as many false ones among the rest."""
    count, unit = round(share * len(worm)), spacing(worm.centres)
    false = worm.centres[rng.choice(len(worm), 20 * count)] + rng.normal(0, unit, (20 * count, 3))
    false = false[KDTree(worm.centres).query(false)[0] > unit / 2][:count]
    return worm.take(rng.permutation(len(worm))[count:]).extended(nn.Nuclei.at(false))


def bent():
    rng = np.random.default_rng(0)
    truths = [bent_at_random(spoilt(worm, rng, SPOILT), rng) for worm in worms("train")[::2]]
    yield row_of_tables("50 bent and spoilt", [shuffled_and_turned(worm, rng) for worm in truths])


def one_named():
    """Then as if each other worm had been the named one, going by its cells in this run."""
    first, *rest = drawn(50)
    yield row("1 named and 49 not", [first, *map(unnamed, rest)])
    built = BUILT["1 named and 49 not"]
    shares = by_each(built, [first, *rest])[1:]
    spread = f"{np.mean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})"
    yield "The same, by each other worm's names", "", "", "", spread, "", ""


def by_each(built, truths):
    """The share that is right with the names that each single specimen would give the cells."""
    votes = count_votes(*zip(*named_by(built.atlas, dev()), strict=True))
    total = sum(map(len, dev()))
    return [
        sum(votes[cell, name.casefold()] for cell, name in zip(own.names, truth.names, strict=True))
        / total
        for own, truth in zip(built.discovery.specimens, truths, strict=True)
    ]


def images():
    """The real centres of 30 worms, rendered by the simulator."""
    truths = []

    def by_place(built):
        for truth, specimen in zip(truths, built.specimens, strict=True):
            gaps, rows = KDTree(truth.physical).query(specimen.nuclei.physical)
            yield np.where(gaps < typical_radius(truth), truth.names[rows], "")

    with tempfile.TemporaryDirectory() as folder:
        for seed, nuclei in enumerate(worms("train")[1::3][:30]):
            worm = simulate_worm(seed, nuclei=nuclei, scale=0.5)
            size = worm.voxel_size[0]
            metadata = {"axes": "ZYX", "spacing": size, "unit": "um"}
            options = {"imagej": True, "resolution": (1 / size,) * 2, "metadata": metadata}
            tifffile.imwrite(Path(folder) / f"{seed}.tif", worm.image, **options)
            truths.append(worm.nuclei)
        yield row("30 simulated images", [folder], by_place)


def embryos():
    """Each is named by an atlas of the other six."""
    paths = [p for p in sorted((DATA / "embryo-tables").iterdir()) if p.stem not in ODD_EMBRYOS]
    rng = np.random.default_rng(0)
    truths = [shuffled_and_turned(nn.read_nuclei(path), rng) for path in paths]

    def held_out(index):
        rest = truths[:index] + truths[index + 1 :]
        built, named = nn.learn_atlas(list(map(unnamed, rest))), nn.Atlas.train(rest)
        atlases = {
            built.atlas: by_majority(built, [truth.names for truth in rest]),
            named: {name: name.casefold() for name in named.names},
        }
        shares = [next(rights(*pair, [truths[index]]))[1].mean() for pair in atlases.items()]
        return built.atlas.consistency.overall, *shares

    def lines():
        figures = []
        for index, path in enumerate(paths):
            figures.append(held_out(index))
            yield path.stem, figures[-1]
        yield "Mean", np.mean(figures, axis=0)

    rows = ((label, *(f"{share:.1%}" for share in shares)) for label, shares in lines())
    print_table(["Embryo, left out", "Consistency", "Without names", "With names"], rows)


def unrelated():
    rng = np.random.default_rng(0)

    def scrambled(worm):
        """A worm's outline and density, with no cell in its place."""
        centres = worm.centres - worm.centres.mean(axis=0)
        across = (centres[:, :2] @ [1, 1j]) * np.exp(2j * np.pi * rng.random(len(worm)))
        return np.column_stack([across.real, across.imag, centres[:, 2]])

    clouds = {
        "6 round clouds of 150": [rng.normal(size=(150, 3)) for _ in range(6)],
        "3 boxes of 40": [rng.random((40, 3)) * (1, 2, 3) for _ in range(3)],
        "6 rods of 300": [rng.random((300, 3)) * (1, 1, 16) for _ in range(6)],
        "6 worms, each nucleus turned about the axis": list(map(scrambled, worms("train")[:6])),
    }

    def outcome(label):
        try:
            atlas = nn.learn_atlas(list(map(nn.Nuclei.at, clouds[label]))).atlas
        except nn.InputError as error:
            return label, f"Refused: {str(error).rpartition(': ')[2]}"
        return label, f"Accepted, at {atlas.consistency.overall:.0%}"

    print_table(["Specimens", "Outcome"], map(outcome, clouds))


def time():
    """The whole command, on tables without names."""

    def seconds(count):
        with tempfile.TemporaryDirectory() as folder:
            for number, worm in enumerate(drawn(count)):
                path = Path(folder) / f"{number}.csv"
                np.savetxt(path, worm.centres, "%.2f", ",", header="z,y,x", comments="")
            command = [sys.executable, "-m", "nucleonym.cli", "atlas", "build", folder]
            command += ["-o", Path(folder) / "timed.atlas"]
            return timed(lambda: subprocess.run(command, check=True, capture_output=True), 1)[1]

    nn.annotate_points(drawn(1)[0].centres)  # compiles
    print_table(["Worms", "Seconds"], ((count, f"{seconds(count):.0f}") for count in (10, 100)))


if __name__ == "__main__":
    scored = hundred, twenty, bent, one_named, images
    parts = {part.__name__: part for part in (*scored, embryos, unrelated, time)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--every", type=int, default=1, help="Name only every Nth test worm.")
    OPTIONS = parser.parse_args()
    chosen = [parts[name] for name in OPTIONS.parts or parts]
    if any(part in scored for part in chosen):
        print_table(HEADER, (line for part in chosen if part in scored for line in part()))
    for part in chosen:
        if part not in scored:
            part()
