"""`atlas build`, `atlas info` and `evaluate`, on a made-up animal that is nearly round."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.spatial.transform import Rotation
from scipy.stats import qmc
from typer.testing import CliRunner

from nucleonym import Atlas, Nuclei, annotate_points, read_nuclei, review
from nucleonym.cli import app
from nucleonym.simulation import simulate_worm

BODY = qmc.Halton(3, seed=0).random(60) * (40, 50, 60)
NAMES = np.array([f"cell{number}" for number in range(60)], object)


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def write(path, centres, names=NAMES):
    pd.DataFrame(centres, columns=list("zyx")).assign(name=names).to_csv(path, index=False)
    return path


def animal(seed):
    noise = np.random.default_rng(seed).normal(0, 0.7, BODY.shape)
    return Rotation.random(random_state=seed).apply(BODY + noise)


@pytest.fixture
def tables(tmp_path):
    return [write(tmp_path / f"animal{seed}.csv", animal(seed)) for seed in range(4)]


@pytest.fixture
def atlas(tmp_path):
    return tmp_path / "lab.atlas"


def test_three_specimens_make_an_atlas_with_its_description_and_accuracy(tables, atlas):
    output = run("atlas", "build", *tables[:3], "-o", atlas, "--citation", "Our lab, 2027")
    assert "60 names, from 3 specimens" in output
    assert "No specimen or label looks wrong" in output
    assert "Leave-one-out accuracy\n  100.0% named right (mean of 3" in output
    info = run("atlas", "info", atlas)
    assert "Title:       lab\n" in info
    assert "Our lab, 2027" in info
    assert sorted(run("atlas", "info", atlas, "--names").split()) == sorted(NAMES)


def test_a_wrong_specimen_is_named_and_does_not_change_the_atlas(tables, atlas, tmp_path):
    wrong = write(tmp_path / "wrong.csv", animal(9), NAMES[::-1])
    output = run("atlas", "build", wrong, *tables, "-o", atlas, "--check", "none")
    assert "Specimens that look wrong\n  wrong.csv" in output
    with_wrong = Atlas.load(atlas)
    run("atlas", "build", *tables, "-o", atlas, "--check", "none")
    assert with_wrong.info.left_out == (0,)
    assert np.array_equal(with_wrong.mean, Atlas.load(atlas).mean)


def test_a_copy_and_a_misspelt_name_give_the_same_atlas_as_in_python(tmp_path, atlas):
    misspelt = np.where(NAMES == "cell7", "cel7", NAMES)
    tables = [write(tmp_path / f"{n}.csv", animal(n), NAMES if n else misspelt) for n in range(6)]
    tables.append(write(tmp_path / "copy.csv", animal(2)))
    output = run("atlas", "build", *tables, "-o", atlas, "--check", "none")
    assert "60 names, from 6 of 7 specimens" in output
    assert "copy.csv: it is a copy of 2.csv" in output
    built = Atlas.load(atlas)
    Atlas.train(list(map(read_nuclei, tables)), info=built.info).save(tmp_path / "python.atlas")
    assert (tmp_path / "python.atlas").read_bytes() == atlas.read_bytes()


@pytest.mark.parametrize("copied", [False, True])
def test_uncorrected_results_give_no_accuracy(tables, atlas, tmp_path, copied):
    run("atlas", "build", *tables, "-o", atlas, "--check", "none")
    folder = tmp_path / "results"
    folder.mkdir()
    for seed in range(10, 13):
        result = review.Review(annotate_points(animal(seed), Atlas.load(atlas)))
        review.export(result, folder / f"{seed}.names.csv")
    if copied:
        (folder := folder / "copied").mkdir()
        for table in folder.parent.glob("*.csv"):
            (folder / table.name).write_bytes(table.read_bytes())
    built = run("atlas", "build", folder, "-o", tmp_path / "own.atlas")
    for output in built, run("evaluate", folder, "--atlas", atlas, status=1):
        assert "nucleonym's own" in output
        assert "named right" not in output

    result.swap(1, 2)
    review.save_project(result, folder / "12.nucleonym")
    output = run("evaluate", folder, "--atlas", atlas)
    assert "confirmed or changed: 10.names.csv, 11.names.csv\n" in output
    assert "58 names in corrected results" in output
    assert "Accuracy: 96.7%" in output


def test_a_sampled_check_of_many_specimens_says_so(tmp_path, atlas):
    for seed in range(20):
        write(tmp_path / f"{seed}.csv", animal(seed))
    output = run("atlas", "build", tmp_path, "-o", atlas)
    assert "left out 2 at a time" in output
    assert "mean of 10 specimens" in output
    assert "Leave-one-out" not in output


def test_unnamed_nuclei_are_in_painted(tmp_path, atlas):
    partly = np.where(np.arange(60) < 45, NAMES, "")
    tables = [write(tmp_path / f"{seed}.csv", animal(seed), partly) for seed in range(3)]
    run("atlas", "build", *tables, "-o", atlas, "--inpaint-from", tables[0], "--check", "none")
    assert "Names:       45\nIn-painted:  15" in run("atlas", "info", atlas)


def test_adapting_moves_the_atlas_and_keeps_its_credit(tables, atlas, tmp_path):
    run("atlas", "build", *tables, "-o", atlas, "--citation", "First lab", "--check", "none")
    strain = BODY.copy()
    strain[0, 0] += 4
    table, adapted = write(tmp_path / "strain.csv", strain), tmp_path / "strain.atlas"
    assert "Before adapting" in run("atlas", "build", table, "--atlas", atlas, "-o", adapted)
    before, after = Atlas.load(atlas), Atlas.load(adapted)
    assert np.linalg.norm(after.mean - before.mean, axis=1).argmax() == before.index("cell0")
    assert (after.info.title, after.info.citation) == ("strain", "First lab")


def test_failures_name_the_file_and_overwrite_nothing(tables, atlas):
    assert "3 or more specimens, not 2" in run("atlas", "build", *tables[:2], "-o", atlas, status=1)
    assert "animal0.csv" in run("atlas", "build", tables[0], "--adapt", "-o", atlas, status=1)
    assert not atlas.exists()
    content = tables[0].read_bytes()
    assert "is not an atlas" in run("atlas", "build", "-o", *tables, status=1)
    assert "not a table of scores" in run("evaluate", "-o", *tables, status=1)
    assert tables[0].read_bytes() == content
    assert "animal0.csv" in run("atlas", "info", tables[0], status=1)
    assert "cannot go with" in run(
        "evaluate", *tables, "--atlas", atlas, "--leave-one-out", status=1
    )


def test_evaluate_counts_wrong_names_and_refusals(tables, atlas, tmp_path):
    run("atlas", "build", *tables, "-o", atlas, "--check", "none")
    rolled = np.r_[np.roll(NAMES[:6], 1), NAMES[6:]]
    truths = [
        write(tmp_path / "rolled.csv", animal(7), rolled),
        write(tmp_path / "random.csv", np.random.default_rng(0).normal(size=(60, 3)) ** 3),
    ]
    output = run("evaluate", *truths, "--atlas", atlas, "-o", tmp_path / "scores.csv")
    assert pd.read_csv(tmp_path / "scores.csv")["accuracy"].tolist() == [0.9, 0]
    assert "random.csv  Refused" in output
    assert "cell0: right in 0 of 1, taken for cell1" in output
    assert "Accuracy: 45.0%" in output


def test_leave_one_out_never_sees_the_specimen_that_it_names(tables, tmp_path):
    own = np.r_[[f"only here {number}" for number in range(6)], NAMES[6:]]
    tables.append(write(tmp_path / "own.csv", animal(7), own))
    assert "54 of 60  own.csv" in run("evaluate", *tables, "--leave-one-out")


@pytest.mark.parametrize("labels", [False, True])
def test_evaluate_scores_an_image_or_masks_against_a_table(tmp_path, labels):
    worm = simulate_worm(scale=0.4)
    tifffile.imwrite(tmp_path / "worm.tif", worm.labels if labels else worm.image)
    write(tmp_path / "worm.csv", worm.nuclei.centres, worm.nuclei.names)
    run("evaluate", tmp_path / "worm.tif", "-o", tmp_path / "scores.csv", *["--labels"] * labels)
    [scores] = pd.read_csv(tmp_path / "scores.csv").itertuples()
    assert scores.accuracy > (0.95 if labels else 0.8)
    assert scores.detection_f1 > (0.99 if labels else 0.85)


def test_a_batch_takes_up_a_new_name_and_keeps_a_correction_made_with_the_number(tmp_path, atlas):
    numbers = [f"cell{number:03}" for number in range(60)]
    Atlas.train([Nuclei.at(animal(seed), names=numbers) for seed in range(3)]).save(atlas)
    arguments = write(tmp_path / "a.csv", animal(7), ""), "-o", tmp_path / "out", "--atlas", atlas
    run("annotate", *arguments)
    corrections = review.open_results(tmp_path / "out" / "a.names.csv")
    corrections.confirm(6)
    review.save_project(corrections, tmp_path / "out" / "a.nucleonym")
    run("atlas", "rename", atlas, "cell005=QL", "cell006=QR")
    run("annotate", *arguments)
    table = pd.read_csv(tmp_path / "out" / "a.names.csv")
    assert table[["name", "pinned"]][5:7].to_numpy().tolist() == [["QL", True], ["QR", False]]
