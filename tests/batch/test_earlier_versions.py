"""The archive is what version 0.1.0 wrote for simulated worms, each named after its correction.

To keep it small, its pictures are emptied and its report is left out.
"""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from nucleonym import Atlas, review
from nucleonym.batch import ScreenSettings, list_worms, update_summary

SETTINGS = ScreenSettings(export="apo", voxel_size=(0.6, 0.6, 0.6), channel=0)


@pytest.fixture
def out(tmp_path):
    with tarfile.open(Path(__file__).with_name("results-0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "results"


@pytest.fixture
def resume(tmp_path, out, run):
    atlas = Atlas.load(tmp_path / "sparse.atlas")
    return lambda settings=SETTINGS: run(tmp_path / "plate", settings, atlas=atlas)


def cells(out):
    return pd.read_csv(out / "summary/cells.csv")


def edit_states(out, edit):
    for path in out.glob(".batch/*.record.json"):
        state = json.loads(path.read_text())
        path.write_text(json.dumps(state | edit(state)))


@pytest.mark.parametrize("from_windows", [False, True])
def test_it_resumes_with_nothing_named_anew(out, from_windows, resume, contents):
    if from_windows:
        paths = "source", "folder"
        edit_states(out, lambda old: {key: "D:" + old[key].replace("/", "\\") for key in paths})
    before, names = contents(out), cells(out)["cell"]
    for expected in ("1 updated, 1 failed, 4 corrected", "5 unchanged, 1 failed"):
        result = resume()
        assert (str(result), result.notes) == (expected, [])
    assert cells(out).query("worm != 'centres'")["on"].notna().all()
    assert cells(out)["cell"].equals(names)
    changed = {name for name, content in contents(out).items() if content != before.get(name)}
    tables = {f"{worm}.names.csv" for worm in ("automatic", "centres", "project")}  # unedited
    assert {name for name in changed if name.endswith((".names.csv", ".nucleonym"))} <= tables
    corrected = {worm.name for worm in list_worms(out) if worm.status == "corrected"}
    assert corrected == {"centres", "masks", "project", "table"}


def test_its_corrections_survive_other_settings(out, resume):
    columns = ["worm", "cell", "id", "pinned", "voxels", "channel", "mean"]
    before = cells(out).query("worm != 'automatic'")[columns]
    result = resume(ScreenSettings(voxel_size=(0.6, 0.6, 0.6)))
    assert str(result) == "1 named, 1 failed, 4 corrected"
    after = cells(out).query("worm != 'automatic'")[columns]
    pd.testing.assert_frame_equal(after.reset_index(drop=True), before.reset_index(drop=True))


@pytest.mark.parametrize("worm", ["automatic", "masks", "project"])
def test_its_levels_follow_a_new_correction_without_the_inputs(tmp_path, out, worm):
    before = cells(out).query("worm == @worm").set_index(["id", "channel"])
    (tmp_path / "plate").rename(tmp_path / "unplugged")
    opened = review.open_results(out / f"{worm}.names.csv")
    opened.swap(3, 4)
    review.save_project(opened, opened.path)
    assert not update_summary(out).failures
    after = cells(out).query("worm == @worm").set_index(["id", "channel"])
    assert after["mean"].equals(before["mean"])
    assert after["cell"][3, "GFP"] == before["cell"][4, "GFP"]


def test_levels_that_it_took_from_a_replaced_image_are_dropped(tmp_path, out, resume):
    note = "Its input has changed. The corrected masks still fit, and were measured."
    edit_states(out, lambda old: {"notes": [note]} if old["stem"] == "table" else {})
    with (tmp_path / "plate/table.ano").open("a") as link:
        link.write("\n")
    resume()
    assert cells(out).query("worm == 'table'")["mean"].isna().all()


def test_a_plate_of_a_later_built_in_atlas_is_pooled_only_where_names_agree(
    tmp_path, out, run, write_centres, monkeypatch
):
    """The archive's atlas stands in for that version's built-in one, of which no copy was kept."""
    next(out.glob(".batch/*.atlas")).unlink()
    old = Atlas.load(tmp_path / "sparse.atlas")
    one, other = old.names[:2]
    later = replace(old, names=(other, one, *old.names[2:]), mean=old.mean * 1.01)
    monkeypatch.setattr(Atlas, "builtin", lambda name="l1": later)
    before = cells(out)
    result = run([tmp_path / "plate", write_centres("new.csv")], SETTINGS, atlas=None)
    assert [each.worm.name for each in result.outcomes if each.status == "named"] == ["new"]
    assert f"other cells by {one}, {other}, which are not pooled" in result.notes[0]
    after = cells(out).query("worm != 'new'")["cell"]
    tagged = [cell + "@" * (cell in (one, other)) for cell in before["cell"]]
    assert list(after.str.replace("@.*", "@", regex=True)) == tagged
