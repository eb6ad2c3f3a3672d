"""Names that the atlas lacks, notes, and specimens that no atlas fits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nucleonym as nn
from nucleonym import InputError, io
from nucleonym.review import (
    Review,
    State,
    UnknownNameError,
    export,
    load_project,
    open_results,
    save_project,
)

NOTE = '=1+1, <b>"dividing"</b>\nµ'


@pytest.fixture
def marked(review):
    review.rename(1, " QL.a ", own=True)
    review.set_note(2, NOTE)
    return review


def own_work(review):
    now = review.now
    return now.own_names, {id: now.note(id) for id in now.rows if now.note(id)}


def test_a_slip_is_no_name_unless_the_user_insists(review):
    freed = review.now.names[1]
    with pytest.raises(UnknownNameError):
        review.rename(1, "QL.a")
    review.rename(1, "QL.a", own=True)
    review.confirm(2)
    assert review.now.states[review.now.row(1)] == State.OWN_NAME
    assert freed in review.annotation.missing or freed in review.now.owners
    review.rename(3, "ql.A", force=True)
    assert review.now.own_names == {3: "QL.a"}
    review.swap(3, 2)
    assert review.now.own_names == {2: "QL.a"}
    review.unpin(2)
    assert not review.now.own_names


def test_own_names_and_notes_survive_saving_exporting_and_a_new_run(marked, annotation, tmp_path):
    expected = {1: "QL.a"}, {2: NOTE}
    assert own_work(marked) == expected
    save_project(marked, tmp_path / "saved.nucleonym")
    assert own_work(load_project(tmp_path / "saved.nucleonym")) == expected
    export(marked, tmp_path / "tail.names.csv")
    assert own_work(open_results(tmp_path / "tail.names.csv")) == expected
    marked.rerun(Review(annotation, marked.specimen))
    assert own_work(marked) == expected


def test_a_note_alone_is_work_to_save_and_moves_no_name(review):
    before = review.now
    review.set_note(2, "dim")
    assert review.unsaved
    assert review.now.annotation.confidence is before.annotation.confidence
    review.undo()
    assert review.now is before


def test_a_note_typed_into_the_table_is_taken_in(review, tmp_path):
    export(review, path := tmp_path / "tail.names.csv")
    table = pd.read_csv(path, keep_default_na=False)
    table.assign(note=np.where(table["id"] == 5, "12", "")).to_csv(path, index=False)
    assert own_work(open_results(path)) == ({}, {5: "12"})


def test_an_export_into_the_users_table_adds_findings_and_keeps_their_columns(
    tail, annotation, tmp_path
):
    given = pd.DataFrame(annotation.nuclei.centres, columns=[*"zyx"])
    given.assign(tissue="mine", note="old").to_csv(path := tmp_path / "mine.csv", index=False)
    [result] = nn.annotate(path, annotation.atlas)
    review = Review(result)
    assert not review.now.corrected
    review.set_note(2, NOTE)
    export(review, tmp_path / "out.csv")
    table = io.read_csv(tmp_path / "out.csv").set_index("name")
    assert table["note"].tolist()[:3] == ["old", NOTE, "old"]
    assert set(table["tissue"]) == {"mine"}
    assert table.loc["PHAL", "lineage"] == "AB.plpppaapp"


def test_many_nuclei_are_confirmed_or_rejected_in_one_step(review):
    review.confirm(1, 2, 3)
    review.reject(4, 5)
    assert review.now.nuclei.ids[review.now.nuclei.pinned].tolist() == [1, 2, 3, 4, 5]
    review.undo()
    assert (review.now.nuclei.pinned.sum(), review.now.rejected) == (3, frozenset())
    with pytest.raises(InputError, match="no nucleus 999"):
        review.reject(6, 999)
    assert not review.now.rejected


def test_a_nucleus_with_the_id_0_is_like_any_other(annotation):
    nuclei = annotation.nuclei.replace(ids=annotation.nuclei.ids - 1)
    review = Review(replace(annotation, nuclei=nuclei, masks=None))
    review.rename(0, name := review.now.names[7])
    assert review.now.owners[name] == 0
    review.delete(0)
    with pytest.raises(InputError, match="no nucleus 0"):
        review.confirm(0)


def test_what_no_atlas_fits_is_outlined_measured_and_named_by_hand(tail, tmp_path):
    specimen = nn.Specimen((tail.image,), voxel_size=tail.voxel_size)
    result = nn.segment(specimen)
    assert abs(len(result.nuclei) - len(tail.nuclei)) <= 3
    assert (result.fitted, result.missing, set(result.nuclei.names)) == (False, (), {""})
    review = Review(result, specimen)
    review.rename(1, "adal")
    review.rename(2, "QL.a", own=True)
    review.split(2)
    export(review, tmp_path / "tail.names.csv")
    export(review, tmp_path / "tail.overview.png")
    table = open_results(tmp_path / "tail.names.csv").annotation.table
    assert table["name"][table["name"] != ""].tolist() == ["ADAL", "QL.a"]
    assert table["channel 0_on"].mean() > 0.9
