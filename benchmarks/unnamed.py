"""Atlases from specimens without names."""

import tempfile
from pathlib import Path

import numpy as np
import tifffile
from scipy.spatial import KDTree
from scipy.stats import spearmanr

import nucleonym as nn
from benchmarks.common import DATA, ODD_EMBRYOS, print_table, run_parts, sample, worms
from benchmarks.postures import bent
from nucleonym.atlas.alignment import spacing
from nucleonym.batch.atlases import NamedSpecimen, run_trials
from nucleonym.batch.evaluation import shuffled_and_turned, typical_radius
from nucleonym.naming.discovery.votes import count_votes
from nucleonym.simulation import simulate_worm

SPOILT = 0.05


def drawn(count, seed=0):
    rng = np.random.default_rng(seed)
    return [shuffled_and_turned(worms("train")[i], rng) for i in rng.permutation(100)[:count]]


def unnamed(nuclei):
    return nn.Nuclei.at(nuclei.physical)


def by_majority(built, true_names):
    """The true name that most of each cell's training nuclei have."""
    cells = [nuclei.names for nuclei in built.discovery.specimens]
    votes = count_votes(cells, [[name.casefold() for name in names] for names in true_names])
    return dict(pair for pair, _ in reversed(votes.most_common()))


def named_right(atlas, name_of, truths):
    """The true names of all nuclei, and whether `name_of` the cell that each got is that."""
    trials = run_trials([NamedSpecimen("", truth) for truth in truths], atlas)
    true = np.array([name.casefold() for trial in trials for name in trial.true_names])
    cells = [[""] * len(trial.right) if trial.refusal else trial.given_names for trial in trials]
    return true, np.array([name_of.get(cell, "") for cell in np.concatenate(cells)]) == true


def own_names(atlas):
    return {name: name.casefold() for name in atlas.names}


def figures(sources, true_names=None):
    """`true_names` gives those of the training nuclei; without it, cells keep their own names."""
    built = nn.learn_atlas(sources)
    atlas = built.atlas
    name_of = by_majority(built, true_names(built)) if true_names else own_names(atlas)
    names, right = named_right(atlas, name_of, sample(worms("dev")))
    pairs = [
        (share, right[names == name_of[cell]].mean())
        for cell, share in zip(atlas.names, atlas.consistency.cells, strict=True)
        if share is not None and name_of.get(cell) in names
    ]
    shares = f"{right.mean():.1%}", f"{atlas.consistency.overall:.1%}"
    return len(atlas.names), *shares, f"{spearmanr(pairs).statistic:.2f}"


def from_tables(truths):
    return figures(list(map(unnamed, truths)), lambda _: [truth.names for truth in truths])


def spoilt(worm, rng, share):
    """Less some nuclei, and with as many false ones among the rest."""
    count, unit = round(share * len(worm)), spacing(worm.centres)
    false = worm.centres[rng.choice(len(worm), 20 * count)] + rng.normal(0, unit, (20 * count, 3))
    false = false[KDTree(worm.centres).query(false)[0] > unit / 2][:count]
    return worm.take(rng.permutation(len(worm))[count:]).extended(nn.Nuclei.at(false))


def bent_and_spoilt():
    rng = np.random.default_rng(0)
    truths = [bent(spoilt(worm, rng, SPOILT), rng) for worm in worms("train")[::2]]
    return [shuffled_and_turned(worm, rng) for worm in truths]


def from_images():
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
        return figures([folder], by_place)


def larvae():
    def rows():
        yield "100 worms", *from_tables(drawn(100))
        yield "20 worms", *from_tables(drawn(20))
        yield "50 bent worms, 5% of nuclei missing and 5% false", *from_tables(bent_and_spoilt())
        yield "30 simulated images, at half the resolution", *from_images()
        first, *rest = drawn(50)
        yield "One named worm and 49 unnamed", *figures([first, *map(unnamed, rest)])

    print_table(["Learned from", "Cells", "Named right", "Consistency", "Rank correlation"], rows())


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
            named: own_names(named),
        }
        shares = [named_right(*pair, [truths[index]])[1].mean() for pair in atlases.items()]
        return built.atlas.consistency.overall, *shares

    means = np.mean(list(map(held_out, sample(range(len(truths))))), axis=0)
    header = ["Consistency", "Named right", "With names, in the same poses"]
    print_table(header, [[f"{share:.1%}" for share in means]])


def unrelated():
    rng = np.random.default_rng(0)

    def scrambled(worm):
        """A worm's outline and density, with no cell in its place."""
        centres = worm.centres - worm.centres.mean(axis=0)
        across = (centres[:, :2] @ [1, 1j]) * np.exp(2j * np.pi * rng.random(len(worm)))
        return np.column_stack([across.real, across.imag, centres[:, 2]])

    clouds = {
        "6 round clouds of 150 points": [rng.normal(size=(150, 3)) for _ in range(6)],
        "3 boxes of 40": [rng.random((40, 3)) * (1, 2, 3) for _ in range(3)],
        "6 rods of 300": [rng.random((300, 3)) * (1, 1, 16) for _ in range(6)],
        "6 worms, each nucleus turned about the axis": list(map(scrambled, worms("train")[:6])),
    }

    def outcome(label):
        try:
            atlas = nn.learn_atlas(list(map(nn.Nuclei.at, clouds[label]))).atlas
        except nn.InputError:
            return label, "Refused"
        return label, f"Accepted, at {atlas.consistency.overall:.0%}"

    print_table(["Specimens", "Outcome"], map(outcome, clouds))


if __name__ == "__main__":
    run_parts(larvae, embryos, unrelated)
