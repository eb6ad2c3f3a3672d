"""One input with several scenes, and one scene with several animals."""

import numpy as np
import pytest
import tifffile

from nucleonym import io, pipeline, review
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


def test_each_animal_has_its_own_files_and_corrections(out, run, write_centres, monkeypatch):
    annotate, animals = pipeline.annotate, [3]
    monkeypatch.setattr(pipeline, "annotate", lambda *a, **k: annotate(*a, **k) * animals[0])
    assert str(run(write_centres("field.csv"))) == "3 named"
    animals[0] = 2
    field = write_centres("field.csv", seed=1)
    assert str(run(field)) == "2 named"
    tables = sorted(out.glob("*.names.csv"))
    assert [path.name for path in tables] == [f"field.animal{n}.names.csv" for n in (1, 2)]

    opened = review.open_results(tables[1])
    opened.swap(1, 2)
    review.save_project(opened, opened.path)
    assert str(run(field)) == "1 updated, 1 corrected"
    assert list(io.read_csv(out / "summary/worms.csv")["pinned"]) == [0, 2]
