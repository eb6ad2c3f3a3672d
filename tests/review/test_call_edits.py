from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nucleonym import InputError, Source, Specimen
from nucleonym.measurement import intensities_of
from nucleonym.review import (
    Autosave,
    Review,
    export,
    find_recoverable,
    load_project,
    open_results,
    save_project,
)

LEVELS = {1: 40, 2: 80, 3: 160}


@pytest.fixture(scope="module")
def specimen(tail):
    levels = np.zeros(tail.labels.max() + 1)
    levels[list(LEVELS)] = list(LEVELS.values())
    gfp = levels[tail.labels] + np.random.default_rng(0).normal(20, 2, tail.labels.shape)
    return Specimen((tail.image, gfp), ("DAPI", "GFP"), source=Source(channel=0))


@pytest.fixture
def measured(annotation, specimen):
    def measured(specimen=specimen):
        review = Review(annotation)
        review.take_specimen(specimen)
        return review

    return measured


@pytest.fixture
def edited(measured):
    """By its threshold 2 and 3 are on; 3 is marked off, and 9 on."""
    review = measured()
    review.set_threshold("GFP", 60)
    review.mark_expression(3, "GFP", False)
    review.mark_expression(9, "GFP", True)
    return review


def on(review, channel="GFP"):
    nuclei = review.now.nuclei
    return set(nuclei.ids[intensities_of(nuclei)[channel].on == 1].tolist())


def test_each_change_of_calls_is_one_step_and_can_go_back_to_automatic(edited):
    assert edited.unsaved
    for expected in ({2, 9}, {2}, {2, 3}):
        assert on(edited) == expected
        assert edited.now.corrected
        edited.undo()
    assert on(edited) == {1, 2, 3}
    assert not edited.unsaved
    for _ in range(3):
        edited.redo()
    edited.set_threshold("GFP", None)
    assert on(edited) == {1, 2, 9}
    edited.mark_expression([3, 9], "GFP", None)
    assert on(edited) == {1, 2, 3}
    assert not edited.now.corrected


def test_what_is_refused_or_changes_nothing_is_no_step(measured):
    review = measured()
    for edit in (
        lambda: review.set_threshold("RFP", 1),
        lambda: review.set_threshold("GFP", np.nan),
        lambda: review.mark_expression(999, "GFP", True),
    ):
        with pytest.raises(InputError):
            edit()
    review.set_threshold("GFP", None)
    review.mark_expression(1, "GFP", None)
    assert not review.can_undo


def test_calls_survive_other_edits_a_rerun_a_project_and_a_crash(edited, measured, tmp_path):
    edited.swap(5, 6)
    edited.move(9, edited.now.position(9) + 1)
    assert on(edited) == {2, 9}
    edited.rerun(measured())
    assert on(edited) == {2, 9}
    autosave = Autosave(edited)
    autosave.update()
    autosave.close()
    save_project(edited, tmp_path / "worm.nucleonym")
    for again in (find_recoverable()[0].load(), load_project(tmp_path / "worm.nucleonym")):
        assert again.specimen is None
        again.move(9, again.now.position(9) - 1)
        assert on(again) == {2, 9}
        again.set_threshold("GFP", None)
        again.mark_expression([3, 9], "GFP", None)
        assert on(again) == {1, 2, 3}


def test_a_rerun_without_the_channel_is_refused(edited, measured, specimen):
    with pytest.raises(InputError, match="no channel GFP"):
        edited.rerun(measured(specimen.replace(channel_names=("DAPI", "YFP"))))
    assert on(edited) == {2, 9}


def test_calls_stay_with_their_light_when_channels_are_reordered_or_renamed(edited, specimen):
    edited.take_specimen(Specimen(specimen.channels, source=Source(channel=0)))
    assert on(edited, "channel 1") == {2, 9}
    edited.take_specimen(Specimen(specimen.channels[::-1], source=Source(channel=1)))
    assert on(edited, "channel 0") == {2, 9}
    assert edited.now.edited_channels == ["channel 0"]
    edited.take_specimen(Specimen(specimen.channels[:1], ("DAPI",), source=Source(channel=0)))
    assert "your calls in it are not used" in edited.notes[-1]


def test_names_are_solved_again_only_where_a_marker_is_known(measured):
    review = measured()
    review.solves_at_once = False
    review.mark_expression(9, "GFP", True)
    assert review.now.solved
    review.solves_at_once = True
    review.set_marker("GFP: " + ", ".join(review.now.names[id] for id in LEVELS))
    review.solves_at_once = False
    review.set_threshold("GFP", 60)
    assert not review.now.solved
    assert review.frozen().now.given_thresholds == {"GFP": 60}


def test_a_project_of_an_earlier_release_takes_calls_and_gives_them_back():
    review = load_project(Path(__file__).with_name("version-2.nucleonym"), image=False)
    title = list(intensities_of(review.now.nuclei))[-1]
    before = on(review, title)
    assert before
    review.mark_expression(min(before), title, False)
    review.set_threshold(title, 1e9)
    assert not on(review, title)
    review.set_threshold(title, None)
    review.mark_expression(min(before), title, None)
    assert on(review, title) == before


@pytest.fixture
def retyped(tmp_path):
    """Export a review, save its table as a German spreadsheet would, and open that."""

    def retyped(review, changes, column="GFP_on"):
        export(review, path := tmp_path / "worm.names.csv")
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""]).set_index("id").round(1)
        if changes:
            frame[column] = frame[column].astype(object)
            frame.loc[list(changes), column] = list(changes.values())
        frame.sort_values("name").to_csv(path, sep=";", decimal=",")
        return open_results(path, image=False)

    return retyped


def test_calls_changed_in_a_spreadsheet_become_marks(measured, edited, retyped):
    assert not retyped(measured(), {}).now.corrected
    assert not retyped(measured(), dict.fromkeys(LEVELS, "NA"), "GFP_marked").now.corrected
    assert retyped(edited, {}).now.marks == edited.now.marks
    assert retyped(measured(), {1: 0, 7: "TRUE"}).now.marks == {(1, "GFP"): False, (7, "GFP"): True}
    assert on(retyped(edited, {9: "", 3: 1})) == {2, 3}
    assert on(retyped(edited, {9: "", 4: 1}, "GFP_marked")) == {2, 4}
    with pytest.raises(InputError, match=r'worm.names.csv.*GFP_on takes 1, 0 or nothing, not "2"'):
        retyped(measured(), {1: 2})


def test_a_channel_titled_like_a_formula_takes_marks_from_a_table(measured, specimen, tmp_path):
    export(measured(replace(specimen, channel_names=("DAPI", "=A1"))), tmp_path / "w.names.csv")
    frame = pd.read_csv(tmp_path / "w.names.csv", dtype=str, keep_default_na=False)
    frame.loc[frame["id"] == "7", frame.filter(like="A1_on").columns] = "1"
    frame.to_csv(tmp_path / "w.names.csv", index=False)
    assert open_results(tmp_path / "w.names.csv").now.marks == {(7, "=A1"): True}
