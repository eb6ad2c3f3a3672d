import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from nucleonym import Atlas, InputError, Nuclei, annotate_points, io, pipeline
from nucleonym.review import Review, State, open_results, overview_picture, save_project
from nucleonym.review.files.export import export, exported_files


@pytest.fixture
def table(annotation, tail, tmp_path):
    tifffile.imwrite(tmp_path / "tail.tif", tail.image)
    source = pipeline.load(tmp_path / "tail.tif").source
    export(Review(replace(annotation, source=source)), tmp_path / "out" / "tail.names.csv")
    return tmp_path / "out" / "tail.names.csv"


def retype(table, change):
    """Edit a table as a German spreadsheet would: sorted, rounded, with semicolons."""
    frame = pd.read_csv(table, keep_default_na=False).set_index("id")
    change(frame).sort_values("name").round(2).to_csv(table, sep=";", decimal=",")


def test_results_open_with_alternatives_masks_atlas_and_image(table, annotation, tail):
    review = open_results(table)
    pd.testing.assert_frame_equal(
        review.annotation.table[annotation.table.columns], annotation.table
    )
    assert np.array_equal(review.annotation.labels, annotation.labels)
    assert review.annotation.atlas.names == annotation.atlas.names
    assert np.array_equal(review.image, tail.image)
    assert not review.unsaved


def test_a_project_beside_the_table_opens_in_its_place(table):
    review = open_results(table)
    review.delete(1)
    save_project(review, review.path)
    assert review.path == table.with_name("tail.nucleonym")
    assert 1 not in open_results(table).now.rows


def test_equal_results_give_equal_bytes_and_share_one_atlas(annotation, tmp_path):
    for stage in "ab":
        export(Review(annotation), tmp_path / stage / "tail.names.csv", home=tmp_path)
    first, second = ([f.read_bytes() for f in sorted((tmp_path / s).rglob("tail.*"))] for s in "ab")
    assert len(first) == 3
    assert first == second
    assert len(list(tmp_path.rglob("*.atlas"))) == 1


def test_edits_in_a_spreadsheet_become_corrections(table, annotation):
    names = annotation.nuclei.names

    def change(frame):
        frame.loc[1, "name"] = names[1].lower()
        frame.loc[4, "x"] += 2
        return frame.drop(3)

    retype(table, change)
    now = open_results(table).now
    assert (now.names[1], now.names[2]) == (names[1], "")
    assert now.states[0] == State.CHANGED
    assert 3 not in {*now.rows, *now.masks.runs}
    assert now.reshaped == {4}
    assert now.nuclei.pinned.sum() == 1


@pytest.mark.parametrize(("name", "message"), [("nope", "not in the atlas"), ("PHAL", "twice")])
def test_a_bad_typed_name_is_refused_with_its_row(table, annotation, name, message):
    def change(frame):
        frame.loc[frame.index[~frame["name"].eq("PHAL")][:2], "name"] = name
        return frame

    retype(table, change)
    with pytest.raises(InputError, match=rf'tail\.names\.csv.*"{name}".*{message}'):
        open_results(table)


def test_masks_painted_in_another_program_are_taken_in(table, annotation):
    labels = np.where(annotation.labels == 1, 2, annotation.labels)
    tifffile.imwrite(table.with_name("tail.labels.tif"), labels)
    result = open_results(table).annotation
    assert np.array_equal(result.labels, labels)
    assert 1 not in result.nuclei.ids


def test_a_table_copied_alone_opens_with_its_names(tmp_path):
    named = annotate_points(Atlas.builtin().sample(np.random.default_rng(0)))
    table = tmp_path / "out" / "worm.names.csv"
    export(Review(named), table)
    reopened = open_results(shutil.copy(table, tmp_path)).annotation
    assert list(reopened.nuclei.names) == list(named.nuclei.names)
    assert abs(reopened.confidence - named.confidence).mean() < 0.05
    assert (reopened.alternatives[:, 0] != "").any()
    assert not (reopened.alternatives == reopened.nuclei.names[:, None]).any()


@pytest.mark.parametrize("kind", ["head", "own name", "own atlas", "no names"])
def test_a_table_of_any_atlas_opens_without_its_hidden_folder(tmp_path, kind):
    atlas = Atlas.builtin("adult-head")
    names = {
        "head": atlas.names,
        "own name": ("QL.a", *atlas.names[1:]),
        "own atlas": [f"cell{number:03}" for number in range(len(atlas.names))],
        "no names": [""] * len(atlas.names),
    }[kind]
    io.write_nuclei(Nuclei.at(atlas.mean, names=names), tmp_path / "head.names.csv")
    opened = open_results(tmp_path / "head.names.csv")
    assert list(opened.now.nuclei.names) == list(names)
    assert opened.annotation.fitted == (kind in ("head", "own name"))
    assert opened.annotation.atlas is atlas
    assert ("is not at hand" in " ".join(opened.notes)) == kind.startswith("own")
    save_project(opened, opened.path)
    assert list(open_results(opened.path).now.nuclei.names) == list(names)


@pytest.mark.parametrize("name", ["a.names.csv", "a.ano", "a.apo", "a.xlsx"])
def test_each_export_holds_the_corrections(review, tmp_path, name):
    review.swap(1, 2)
    review.reject(3)
    path = tmp_path / name
    export(review, path)
    assert {file for file in tmp_path.iterdir() if file.is_file()} == {
        *exported_files(review, path)
    }
    nuclei, result = io.read_nuclei(path), review.annotation.nuclei
    assert list(nuclei.names) == list(result.names)
    assert list(nuclei.pinned) == list(result.pinned)
    assert nuclei.centres == pytest.approx(result.centres, abs=0.51)
    if name == "a.ano":
        assert np.array_equal(io.read_specimen(path).masks, review.annotation.labels)
    if name == "a.names.csv":
        assert list(pd.read_csv(path)["state"][:3]) == ["changed", "changed", "automatic"]
        export(review, tmp_path / "a.overview.png")
        assert Image.open(tmp_path / "a.overview.png").width == 1400


@pytest.mark.parametrize("with_image", [True, False])
def test_the_overview_marks_missing_names(review, with_image):
    def pink(review):
        picture = overview_picture(review.annotation, review.image if with_image else None)
        red, green, blue = np.asarray(picture, int).T
        return ((red - green > 60) & (blue - green > 40)).sum()

    before = pink(review)
    review.delete(1)
    assert pink(review) > before
