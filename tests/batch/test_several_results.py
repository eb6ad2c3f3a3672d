"""One input with several scenes, and one scene with several animals."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from nucleonym import LeftOut, io, pipeline, review
from nucleonym.batch import ScreenSettings, list_worms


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


@pytest.fixture
def animals(monkeypatch):
    """The numbers of the animals that every input is found to hold, beside an egg."""
    annotate, numbers = pipeline.annotate, [1, 2, 4]
    egg = (LeftOut("egg or debris", "It is an egg.", 80, (1, 2, 3)),)

    def as_field(*arguments, **options):
        [one] = annotate(*arguments, **options)
        return [replace(one, source=one.source.replace(animal=n), left_out=egg) for n in numbers]

    monkeypatch.setattr(pipeline, "annotate", as_field)
    monkeypatch.setattr(pipeline, "same_animal", lambda a, b: a.source.animal == b.source.animal)
    return numbers


def test_each_animal_has_its_own_files_and_corrections(out, run, write_centres, animals):
    assert str(run(write_centres("field.csv"))) == "3 named"
    animals.remove(2)
    field = write_centres("field.csv", seed=1)
    assert str(run(field)) == "2 named"
    tables = sorted(out.glob("*.names.csv"))
    assert [path.name for path in tables] == [f"field.animal{n}.names.csv" for n in (1, 4)]

    opened = review.open_results(tables[1])
    opened.swap(1, 2)
    review.save_project(opened, opened.path)
    result = run(field)
    assert str(result) == "1 updated, 1 corrected"
    assert list(io.read_csv(out / "summary/worms.csv")["pinned"]) == [0, 2]
    assert list(io.read_csv(out / "summary/left_out.csv")["reason"]) == ["It is an egg."]
    assert result.report.read_text().count("It is an egg.") == 1


def test_a_project_of_one_animal_leaves_the_others_to_be_named(
    out, run, write_coded, animals, sparse_atlas
):
    field = write_coded("in/field.ano")
    opened = review.Review(pipeline.annotate(field, sparse_atlas)[1])
    opened.swap(1, 2)
    review.save_project(opened, field.with_name("mine.nucleonym"))
    assert str(run(field)) == "1 corrected, 2 named"
    assert list(io.read_csv(out / "summary/worms.csv")["pinned"]) == [0, 2, 0]
    assert str(run(field)) == "3 unchanged"
