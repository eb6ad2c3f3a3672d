"""The archive is a results folder of version 2, which later versions must open as it is.

Its worms are simulated, and named after their corrections. Its pictures are emptied, and its report
is left out.
"""

import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from nucleonym import Atlas, review
from nucleonym.batch import ScreenSettings, list_worms, read_expression, update_summary


@pytest.fixture
def out(tmp_path):
    with tarfile.open(Path(__file__).with_name("results-2.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "results"


def in_order(cells):
    return cells.drop(columns="group").sort_values("worm", kind="stable", ignore_index=True)


def test_it_resumes_with_its_corrections_and_groups(tmp_path, out, run):
    before = pd.read_csv(out / "summary/cells.csv")
    result = run(tmp_path / "plate", ScreenSettings(), atlas=Atlas.load(tmp_path / "sparse.atlas"))
    assert str(result) == "1 failed, 3 updated, 2 corrected"
    assert result.notes[0].startswith("mutant (n = 2) against N2 (n = 2)")
    assert result.notes[-1].endswith("the very same data: field.animal2.")  # a shifted animal1
    after = pd.read_csv(out / "summary/cells.csv")
    pd.testing.assert_frame_equal(in_order(after[before.columns]), in_order(before))
    worms = {worm.name: worm for worm in list_worms(out)}
    assert {name for name in worms if worms[name].status == "corrected"} == {"project", "table"}
    assert [part.kind for part in worms["field.animal1"].left_out] == ["egg or debris"]


@pytest.mark.parametrize("worm", ["automatic", "project", "table"])
def test_its_levels_follow_a_new_correction_without_the_inputs(tmp_path, out, worm):
    def levels():
        table = read_expression(out).in_channel("GFP").table
        return table[table["worm"] == worm].set_index("cell")["level"]

    shutil.rmtree(tmp_path / "plate")
    before, opened = levels(), review.open_results(out / f"{worm}.names.csv")
    one, other = opened.now.names[5], opened.now.names[6]
    opened.swap(5, 6)
    review.save_project(opened, opened.path)
    assert not update_summary(out).failures
    assert levels().to_dict() == before.rename({one: other, other: one}).to_dict()
