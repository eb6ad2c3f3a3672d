"""One input with several scenes, and one scene with several animals."""

import numpy as np
import pytest
import tifffile

from nucleonym import Atlas, io, pipeline, review
from nucleonym.batch import GroupSettings, ScreenSettings, list_worms, update_summary


@pytest.fixture
def write_scenes(tmp_path, imaged_worm):
    """Write masks, a thumbnail, and the masks with x reversed."""

    def write_scenes(names):
        labels = imaged_worm.labels
        with tifffile.TiffWriter(tmp_path / "slide.ome.tif", ome=True) as file:
            for name, image in zip(names, [labels, labels[5], labels[..., ::-1]], strict=True):
                file.write(image, metadata={"axes": "ZYX"[-image.ndim :], "Name": name})
        return tmp_path / "slide.ome.tif"

    return write_scenes


@pytest.mark.parametrize(
    ("scenes", "worms"),
    [
        (["wt/1", "snap", "mutant: 2"], ["slide_wt_1", "slide_mutant_2"]),
        (["Series", "snap", "series"], ["slide_scene0", "slide_scene1"]),
    ],
)
def test_every_3d_scene_has_its_own_results(out, scenes, worms, run, write_scenes, imaged_worm):
    assert str(run(write_scenes(scenes))) == "2 named"
    first, second = (io.read_masks(out / f"{worm}.labels.tif") for worm in worms)
    assert np.array_equal(first, imaged_worm.labels)
    assert np.array_equal(second, first[..., ::-1])
    rows = io.read_csv(out / "summary/worms.csv")
    assert dict(zip(rows["worm"], rows["scene"], strict=True)) == {worms[0]: 0, worms[1]: 1}


def test_scenes_can_be_named_one_run_at_a_time(out, run, write_scenes):
    slide = write_scenes("abc")
    for scene in (0, 1):
        assert str(run(slide, ScreenSettings(scene=scene))) == "1 named"
    assert str(run(slide)) == "2 unchanged"
    assert {worm.name for worm in list_worms(out)} == {"slide_a", "slide_c"}


def correct(opened, name="QL.a"):
    opened.rename(int(opened.now.nuclei.ids[0]), name, own=True)
    review.save_project(opened, opened.path)


def pinned(out):
    return io.read_csv(out / "summary/worms.csv").set_index("worm")["pinned"].to_dict()


def test_an_animal_keeps_its_number_and_group_when_its_field_is_replaced(
    tmp_path, out, run, write_field, animals
):
    sheet = tmp_path / "samples.csv"
    sheet.write_text("file,group\nf.animal1,wt\nf.animal2,mutant\nf.animal3,wt\n")
    assert (
        str(run(write_field("f.csv", [1, 2, 3]), groups=GroupSettings(samples=sheet))) == "3 named"
    )
    assert str(run(write_field("f.csv", [2, 3]))) == "2 named"
    assert animals() == {"f.animal2": 2, "f.animal3": 3}
    assert list(io.read_csv(out / "summary/worms.csv")["group"]) == ["mutant", "wt"]
    assert not (out / "f.animal1.names.csv").exists()
    run(write_field("f.csv", [4, 3, 1]))
    assert animals() == {"f.animal1": 1, "f.animal3": 3, "f.animal4": 4}


@pytest.mark.parametrize(
    ("before", "worm", "after", "expected"),
    [
        ([1, 2, 3], "f.animal1", [2, 3], {"f.animal1": 1, "f.animal2": 2, "f.animal3": 3}),
        ([1, 2], "f.animal2", [2, 3], {"f.animal2": 2, "f.animal3": 3}),
        ([1], "f", [2], {"f": 1, "f.animal2": 2}),
        ([1], "f", [2, 3], {"f": 1, "f.animal1": 2, "f.animal2": 3}),
    ],
)
def test_a_review_that_was_open_during_a_rerun_is_taken_in_and_displaces_no_worm(
    out, before, worm, after, expected, run, write_field, animals
):
    run(write_field("f.csv", before))
    opened = review.open_results(out / f"{worm}.names.csv")
    run(field := write_field("f.csv", after))
    correct(opened)
    for refresh in (lambda: update_summary(out), lambda: run(field)):
        assert not refresh().failures
        assert animals() == expected
        assert pinned(out) == dict.fromkeys(expected, 0) | {worm: 1}


def test_a_corrected_field_says_that_another_atlas_was_not_used(out, run, write_field):
    run(field := write_field("f.csv", [1, 2]))
    correct(review.open_results(out / "f.animal2.names.csv"))
    assert str(run(field)) == "1 updated, 1 corrected"
    assert not any("not used" in note for worm in list_worms(out) for note in worm.notes)
    before = (out / "summary/cells.csv").read_bytes()
    for outcome in run(field, atlas=Atlas.builtin("adult-head")).outcomes:
        title = Atlas.builtin("adult-head").info.title
        assert any(title in note and "was not used" in note for note in outcome.worm.notes)
    assert (out / "summary/cells.csv").read_bytes() == before


def test_a_project_of_one_animal_leaves_the_others_to_be_named(out, run, write_field, sparse_atlas):
    field = write_field("in/f.csv", [1, 2, 3])
    opened = review.Review(pipeline.annotate(field, sparse_atlas)[1])
    opened.path = field.with_name("mine.nucleonym")
    correct(opened)
    assert sorted(str(run(field)).split(", ")) == ["1 corrected", "2 named"]
    assert list(pinned(out).values()) == [0, 1, 0]
    assert str(run(field)) == "3 unchanged"
    assert not list(out.glob("*.nucleonym"))

    opened.path.unlink()
    run(field)
    assert list(pinned(out).values()) == [0, 1, 0]
    (out / "f.animal2.names.csv").unlink()
    run(field)
    assert list(pinned(out).values()) == [0, 0, 0]


def test_what_a_field_leaves_out_is_listed_once(tmp_path, out, run, write_field):
    field = write_field("f.csv", [1, 2])
    egg = np.random.default_rng(0).normal((0, 1500, 500), 25, (40, 3))
    with field.open("a") as table:
        header = field.read_text().partition("\n")[0].split(",")
        for id, centre in enumerate(egg, 1000):
            row = {"id": id} | dict(zip("zyx", centre, strict=True))
            print(*(row.get(title, "") for title in header), sep=",", file=table)
    result = run(field)
    [reason] = io.read_csv(out / "summary/left_out.csv")["reason"]
    assert result.report.read_text().count("Left out: ") == 1
    assert reason
