"""Atlases from specimens with few names or none, on a made-up slender animal of 120 cells."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc
from typer.testing import CliRunner

import nucleonym as nn
from nucleonym.atlas.numbering import is_numbered
from nucleonym.batch import atlases
from nucleonym.batch.evaluation import shuffled_and_turned
from nucleonym.cli import app
from nucleonym.naming.discovery import transferred_names
from nucleonym.naming.discovery.votes import agreements, best_pairs

UNIFORM = qmc.Halton(3, seed=0).random(120)
BODY = (UNIFORM ** [1, 1, 1.5])[np.argsort(UNIFORM[:, 2])] * (50, 64, 800)  # crowded at x = 0
NAMES = np.array([f"N{row}" for row in range(120)], object)


def animal(seed, spoilt=0):
    rng = np.random.default_rng(seed)
    whole = nn.Nuclei.at(BODY + rng.normal(0, 1.5, BODY.shape), names=NAMES)
    false = nn.Nuclei.at(rng.random((spoilt, 3)) * BODY.max(axis=0))
    return shuffled_and_turned(whole.take(rng.permutation(120)[spoilt:]).extended(false), rng)


def tip(seed):
    return animal(seed).take(np.isin(animal(seed).names, NAMES[:15]))


def keeping(nuclei, names=(), **changes):
    kept = {name: name for name in names} | changes
    return nuclei.replace(names=np.array([kept.get(name, "") for name in nuclei.names], object))


def cells_by_true_name(atlas):
    truth = animal(99)
    return dict(
        zip(truth.names, nn.annotate_points(truth.centres, atlas).nuclei.names, strict=True)
    )


@pytest.fixture(scope="module")
def built():
    """Each lacks four cells and has four false nuclei. Two more are strays, and one a copy."""
    specimens = [keeping(animal(seed, spoilt=4)) for seed in range(8)]
    other = np.random.default_rng(0).random((120, 3)) * BODY.max(axis=0)
    copy = shuffled_and_turned(specimens[0], np.random.default_rng(1))
    return nn.learn_atlas([*specimens, nn.Nuclei.at(other), nn.Nuclei.at(other[:5]), copy])


def test_every_cell_is_found_once_and_numbered_from_the_head(built):
    assert built.summary == "120 numbered cells, from 8 of 11 specimens"
    cells = cells_by_true_name(built.atlas)
    numbers = np.array([int(cells[name].removeprefix("cell")) for name in NAMES])
    assert len(set(numbers)) == 120
    assert np.abs(numbers - np.arange(1, 121)).max() <= 4


def test_strays_are_reported_and_the_consistency_is_saved(built, tmp_path):
    report = "\n".join(map(str, atlases.describe_findings(built)))
    assert "Specimen 9: it is not arranged as the others are" in report
    assert "Specimen 10: it has 5 nuclei" in report
    assert "Specimen 11: it is a copy of Specimen 1" in report
    built.atlas.save(tmp_path / "lab.atlas")
    atlas = nn.Atlas.load(tmp_path / "lab.atlas")
    assert atlas.info.left_out == (8, 9, 10)
    assert 0.9 < atlas.consistency.overall <= 1
    assert atlases.cell_table(atlas)["consistency"].median() == 1


def test_another_atlas_lends_the_names_of_the_cells_that_it_shares(built):
    lender = nn.Atlas.train(
        [animal(seed).take(animal(seed).names != "N60") for seed in range(20, 26)]
    )
    cells = cells_by_true_name(built.atlas.renamed(transferred_names(built.atlas, lender)))
    assert [name for name in NAMES if cells[name] != name] == ["N60"]
    assert is_numbered(cells["N60"])
    with pytest.raises(nn.PoorFitError, match="lends no names"):
        transferred_names(built.atlas, nn.Atlas.train([tip(seed) for seed in range(3)]))


def test_a_few_names_carry_over_and_conflicts_are_reported(tmp_path):
    specimens = [
        keeping(animal(0), ["N1", "N50"]),
        keeping(animal(1), ["N50", "N90"], N119="QL.a"),
        keeping(animal(2), N50="Other"),
        keeping(animal(3)),
    ]
    table = pd.concat(
        pd.DataFrame(nuclei.centres, columns=list("zyx")).assign(name=nuclei.names, worm=number)
        for number, nuclei in enumerate(specimens)
    )
    table.to_csv(tmp_path / "worms.csv", index=False)
    path = str(tmp_path / "lab.atlas")
    output = CliRunner().invoke(app, ["atlas", "build", str(tmp_path), "-o", path]).output
    assert "4 names and 116 numbered cells, from 4 specimens" in output
    assert (
        "Other in worms.csv, worm 2 lies where the others have N50. It was learned as N50" in output
    )
    assert "were named alike by two atlases" in output
    cells = cells_by_true_name(nn.Atlas.load(path))
    assert [cells[name] for name in ("N1", "N50", "N90", "N119")] == ["N1", "N50", "N90", "QL.a"]

    CliRunner().invoke(app, ["atlas", "rename", path, f"{cells['N7']}=Seven"])
    assert cells_by_true_name(nn.Atlas.load(path))["N7"] == "Seven"


def test_a_rebuild_keeps_the_numbers_and_names(built, tmp_path):
    path, before = tmp_path / "lab.atlas", cells_by_true_name(built.atlas)
    # Numbers in another order than a new atlas would give them, as after cells were added.
    turned = dict(zip(built.atlas.names, reversed(built.atlas.names), strict=True))
    built.atlas.renamed(turned).save(path)
    named = atlases.rename_cells(path, {turned[before["N7"]]: "QL.a"})
    expected = {name: turned[cell] for name, cell in before.items()} | {"N7": "QL.a"}
    corrected = keeping(animal(0), N7=turned[before["N7"]], N9="QR.a")
    rebuilt = nn.learn_atlas([corrected, *(keeping(animal(s)) for s in (1, 2, 3))], path)

    assert rebuilt.replaced == "120 of its 120 cells keep their numbers or names."
    atlas = nn.Atlas.load(path)
    assert cells_by_true_name(atlas) == expected | {"N9": "QR.a"}
    assert atlas.former_names.root == named.former_names.root | {expected["N9"]: "QR.a"}
    assert list(tmp_path.iterdir()) == [path]


def test_an_atlas_whose_names_a_new_one_lacks_is_kept_beside_it(built, tmp_path):
    path = tmp_path / "lab.atlas"
    built.atlas.renamed({"cell100": "QL.a"}).save(path)
    before = path.read_bytes()
    replaced = nn.learn_atlas([tip(seed) for seed in range(3)], path).replaced
    assert replaced.endswith("is kept as lab.before-1.atlas.")
    assert (tmp_path / "lab.before-1.atlas").read_bytes() == before


def test_unrelated_clouds_are_refused_and_nothing_is_written(tmp_path):
    clouds = np.random.default_rng(0).random((4, 120, 3)) * BODY.max(axis=0)
    with pytest.raises(nn.PoorFitError, match="no arrangement of nuclei in common"):
        nn.learn_atlas(list(map(nn.Nuclei.at, clouds)), tmp_path / "lab.atlas")
    assert not list(tmp_path.iterdir())


def test_a_listener_cancels_by_raising():
    def cancel(step):
        if "poses" in step.stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nn.learn_atlas([keeping(animal(seed)) for seed in range(3)], on_progress=cancel)


def test_adapting_learns_a_users_own_names():
    def divided(seed, pinned=True):
        nuclei = animal(seed)
        mother = nuclei.names == "N100"
        axis = np.subtract(*(nuclei.centres[nuclei.names == name] for name in ("N119", "N0")))
        places = nuclei.centres[mother] + axis * [[-0.008], [0.008]]
        daughters = nn.Nuclei.at(places, names=["N100.a", "N100.p"], pinned=pinned)
        return nuclei.take(~mother).extended(daughters)

    base = nn.Atlas.train([animal(seed) for seed in range(6)])
    truth, atlas = divided(12), base.adapted([divided(10), divided(11)])
    assert nn.annotate_points(truth.centres, atlas).nuclei.names.tolist() == truth.names.tolist()
    with pytest.raises(nn.InputError, match="the atlas has no name"):
        base.adapted([divided(10, pinned=False)])


def test_a_nucleus_does_not_vote_for_its_own_agreement():
    first = [np.array(["a", "b", ""], object)] * 3
    second = [np.array(names, object) for names in (["A", "B", ""], ["A", "C", ""], ["A", "D", ""])]
    np.testing.assert_equal(agreements(first, second), [[1, 0, np.nan]] * 3)
    assert best_pairs({("a", "A"): 3, ("a", "B"): 2, ("b", "A"): 2}) == {"a": "B", "b": "A"}
