"""Labs' own atlases: embryos, few training worms, adapting, wrong labels and build time.

python -m benchmarks.atlases [embryos] [curve] [adapting] [strain] [labels] [time] [--every N]
"""

import argparse
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from benchmarks.common import DATA, MISLABELLED, print_table, timed, worm_tables
from nucleonym import Atlas
from nucleonym.atlas import build_atlas, check_specimens
from nucleonym.batch.atlases import NamedSpecimen, read_for_training, run_trials

FIGURES = "Worms named", "Mean", "Median", "Lowest"


@cache
def worms(folder):
    return read_for_training(worm_tables(folder))


def accuracies(atlas, specimens, part=slice(None)):
    return [trial.accuracy for trial in run_trials(specimens[:: OPTIONS.every][part], atlas)]


def nuclei_of(specimens):
    return [specimen.nuclei for specimen in specimens]


def figures(shares):
    return len(shares), *(f"{figure(shares):.1%}" for figure in (np.mean, np.median, np.min))


def embryos():
    specimens = read_for_training([DATA / "embryo-tables"])
    training = check_specimens(nuclei_of(specimens))
    usable = [specimens[index] for index in training.usable]
    trials = run_trials(usable, lambda i: build_atlas(training.without([training.usable[i]])))
    rows = [(trial.title, len(trial.right), f"{trial.accuracy:.1%}") for trial in trials]
    rows.append(("Mean", "", f"{np.mean([trial.accuracy for trial in trials]):.1%}"))
    rows += [(specimens[f.specimen].title, "", f.problem) for f in training.findings]
    print_table(["Embryo, left out", "Nuclei", "Named right"], rows)


def curve():
    """Three disjoint draws of training worms, each scored on its own third of dev/."""
    order = np.random.default_rng(0).permutation(len(worms("train")))

    def row(count):
        draws, shares = min(3, len(order) // count), []
        for draw in range(draws):
            chosen = [worms("train")[i] for i in order[draw * count : (draw + 1) * count]]
            atlas = Atlas.train(nuclei_of(chosen))
            shares += accuracies(atlas, worms("dev"), slice(draw, None, draws))
        return count, *figures(shares)

    print_table(["Training worms", *FIGURES], map(row, (3, 5, 10, 30, 100)))


def adapt_to(specimens, base):
    own, tests = specimens[::3], [worm for i, worm in enumerate(specimens) if i % 3]

    def row(count):
        atlas = base.adapted(nuclei_of(own[:count])) if count else base
        return count, *figures(accuracies(atlas, tests))

    print_table(["Worms adapted to", *FIGURES], map(row, (0, 3, 10, 30)))


def adapting():
    adapt_to(worms("dev"), Atlas.train(nuclei_of(worms("train"))))


def strain():
    """A made-up strain: dev/ with the same 14 pairs of neighbours exchanged in every worm."""
    base = Atlas.train(nuclei_of(worms("train")))
    nearest = KDTree(base.mean).query(base.mean, 2)[1][:, 1]
    mutual = [i for i, j in enumerate(nearest) if i < j and nearest[j] == i]
    chosen = np.random.default_rng(0).choice(mutual, 14, replace=False)
    names = np.array(base.names, object)
    names[chosen], names[nearest[chosen]] = names[nearest[chosen]], names[chosen]

    def changed(worm):
        renamed = names[[base.index(name) for name in worm.nuclei.names]]
        return NamedSpecimen(worm.title, worm.nuclei.replace(names=renamed))

    adapt_to(list(map(changed, worms("dev"))), base)


def labels():
    def found(folder):
        specimens = read_for_training(worm_tables(folder, without=()))
        training = check_specimens(nuclei_of(specimens))
        blamed = {f.specimen for f in training.findings if not f.name}
        known = [specimens[index].title.startswith(MISLABELLED) for index in blamed]
        others = sum(f.specimen not in blamed for f in training.findings)
        return folder, sum(known), len(known) - sum(known), others

    header = ["Folder", "Mislabelled worms found", "Other worms blamed", "Labels in other worms"]
    print_table(header, map(found, ("train", "dev")))

    rng = np.random.default_rng(0)

    def spoilt(worm, count):
        names, rows = worm.nuclei.names.copy(), rng.permutation(len(worm.nuclei))[:count]
        names[rows] = names[np.roll(rows, 1)]
        return NamedSpecimen(worm.title, worm.nuclei.replace(names=names))

    ten = worms("train")[:10]
    cases = {
        "As they are": ten,
        "2% of each worm's names exchanged at random": [spoilt(worm, 11) for worm in ten],
        "With two more whose names are all shuffled": ten
        + [spoilt(worm, 558) for worm in worms("train")[10:12]],
    }
    rows = (
        (case, *figures(accuracies(Atlas.train(nuclei_of(specimens)), worms("dev")[::4])))
        for case, specimens in cases.items()
    )
    print_table(["Ten training worms", *FIGURES], rows)


def time():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "nucleonym.cli", "atlas", "build"]
        command += [DATA / "l1-tables" / "train", "-o", Path(folder) / "timed.atlas"]

        def process(*options):
            return lambda: subprocess.run([*command, *options], check=True, capture_output=True)

        hundred = nuclei_of(worms("train"))
        # Moved, so that they do not count as copies.
        thousand = [w.replace(centres=w.centres + step) for step in range(10) for w in hundred]
        jobs = {
            "`Atlas.train`": lambda: Atlas.train(hundred),
            "`atlas build --check none`, whole process": process("--check", "none"),
            "`atlas build`, whole process": process(),
            "`Atlas.train` on the same ten times over": lambda: Atlas.train(thousand),
        }
        rows = ((job, f"{timed(work, repeats=2)[1]:.1f}") for job, work in jobs.items())
        print_table(["100 worms", "Seconds"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (embryos, curve, adapting, strain, labels, time)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--every", type=int, default=1, help="Name only every Nth test worm.")
    OPTIONS = parser.parse_args()
    for name in OPTIONS.parts or parts:
        parts[name]()
