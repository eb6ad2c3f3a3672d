"""Labs' own atlases: few training worms, embryos, adapting, wrong labels and build time."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from benchmarks.common import (
    DATA,
    MISLABELLED,
    print_table,
    run_parts,
    sample,
    train_atlas,
    worm_tables,
    worms,
)
from benchmarks.processes import run_command
from benchmarks.unnamed import drawn
from nucleonym import Atlas, Nuclei, io
from nucleonym.atlas import check_specimens
from nucleonym.batch.atlases import NamedSpecimen, read_for_training, run_trials
from nucleonym.naming import build_atlas


def accuracies(atlas, truths):
    specimens = [NamedSpecimen("", truth) for truth in sample(truths)]
    return [trial.accuracy for trial in run_trials(specimens, atlas)]


def figures(shares):
    return len(shares), *(f"{figure(shares):.1%}" for figure in (np.mean, np.min))


def checked(paths):
    specimens = read_for_training(paths)
    return specimens, check_specimens([specimen.nuclei for specimen in specimens])


def curve():
    """Three disjoint draws of training worms, each scored on its own third of dev/."""
    order = np.random.default_rng(0).permutation(len(worms("train")))

    def row(count):
        draws, shares = min(3, len(order) // count), []
        for draw in range(draws):
            chosen = [worms("train")[i] for i in order[draw * count : (draw + 1) * count]]
            shares += accuracies(Atlas.train(chosen), worms("dev")[draw::draws])
        return count, *figures(shares)

    print_table(["Training worms", "Worms named", "Mean", "Lowest"], map(row, (3, 5, 10, 30, 100)))


def embryos():
    specimens, training = checked([DATA / "embryo-tables"])
    left_out = sample(training.usable)
    trials = run_trials(
        [specimens[index] for index in left_out],
        lambda position: build_atlas(training.without([left_out[position]])),
    )
    print_table(["Embryos", "Mean", "Lowest"], [figures([trial.accuracy for trial in trials])])


def adapting():
    """A made-up strain: dev/ with the same 14 pairs of neighbours exchanged in every worm."""
    base = train_atlas()
    nearest = KDTree(base.mean).query(base.mean, 2)[1][:, 1]
    mutual = [i for i, j in enumerate(nearest) if i < j and nearest[j] == i]
    chosen = np.random.default_rng(0).choice(mutual, 14, replace=False)
    names = np.array(base.names, object)
    names[chosen], names[nearest[chosen]] = names[nearest[chosen]], names[chosen]
    strain = [w.replace(names=names[list(map(base.index, w.names))]) for w in worms("dev")]
    own, others = strain[::3], [worm for i, worm in enumerate(strain) if i % 3]

    def row(count):
        return count, *figures(accuracies(base.adapted(own[:count]) if count else base, others))[:2]

    print_table(["Worms adapted to", "Worms named", "Mean"], map(row, (0, 3, 10)))


def labels():
    def row(folder):
        specimens, training = checked(worm_tables(folder, without=()))
        known = {i for i, worm in enumerate(specimens) if worm.title.startswith(MISLABELLED)}
        blamed = {finding.specimen for finding in training.findings if not finding.name}
        questioned = sum(finding.specimen not in blamed for finding in training.findings)
        found = f"{len(blamed & known)} of {len(known)}"
        return f"`{folder}/`", found, len(blamed - known), questioned

    header = ["Mislabelled worms found", "Other worms blamed", "Labels questioned in other worms"]
    print_table(["Folder", *header], map(row, ("train", "dev")))


def time():
    def rows(work):
        inputs = {"100 named worms": DATA / "l1-tables" / "train"}
        for count in (10, 100):
            (folder := work / str(count)).mkdir()
            for number, worm in enumerate(drawn(count)):
                io.write_nuclei(Nuclei.at(worm.centres), folder / f"{number}.csv")
            inputs[f"{count} unnamed worms"] = folder
        for title, folder in inputs.items():
            run = run_command("atlas", "build", folder, "-o", work / f"{folder.name}.atlas")
            yield title, f"{run.wall:.0f}"

    with tempfile.TemporaryDirectory() as work:
        print_table(["`nucleonym atlas build` on", "Seconds"], rows(Path(work)))


if __name__ == "__main__":
    run_parts(curve, embryos, adapting, labels, time)
