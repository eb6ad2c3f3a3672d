"""Worms whose channels and masks are separate files."""

import shutil

import numpy as np
import pytest
import tifffile

from nucleonym import io, pipeline, review
from nucleonym.batch import GroupSettings, ScreenSettings, list_worms, update_summary
from nucleonym.batch.atlases import read_for_training

SEPARATE = ScreenSettings(separate=True)


@pytest.fixture
def write(tmp_path, imaged_worm):
    """Write these files of one worm to the folder `in`. The reporter is each id + `level`."""

    def write(stain="w_DAPI.tif", reporter="w_GFP.tif", masks="w_masks.tif", level=100):
        labels, folder = imaged_worm.labels, tmp_path / "in"
        folder.mkdir(exist_ok=True)
        noise = np.random.default_rng(0).poisson(3, labels.shape)
        light = np.where(labels > 0, labels + level, 0) + noise
        for name, voxels in {stain: imaged_worm.image, reporter: light, masks: labels}.items():
            if name:
                tifffile.imwrite(folder / name, voxels.astype("u2"))
        return folder

    return write


def rows(out):
    return sorted((worm.name, worm.status) for worm in list_worms(out))


def correct(out, worm):
    """Pin one name, save the project, and return that name."""
    opened = review.open_results(out / f"{worm}.names.csv")
    row = np.flatnonzero(opened.now.nuclei.names != "")[0]
    opened.confirm(int(opened.now.nuclei.ids[row]))
    review.save_project(opened, out / f"{worm}.nucleonym")
    return opened.now.nuclei.names[row]


def pins(out, worm):
    cells = io.read_csv(out / "summary/cells.csv", text=("worm", "cell"))
    return set(cells[(cells["worm"] == worm) & cells["pinned"].astype(bool)]["cell"])


def test_they_are_one_worm_that_resumes_moves_and_follows_each_file(tmp_path, out, run, write, gfp):
    assert str(run(write())) == "1 named"
    cells = io.read_csv(out / "summary/cells.csv").query("channel == 'GFP'")
    np.testing.assert_allclose(cells["mean"], cells["id"] + 103, atol=2)
    assert str(run(tmp_path / "in")) == "1 unchanged"
    before = np.median(list(gfp("w").values()))
    assert str(run(write(stain="", masks="", level=300))) == "1 named"
    assert np.median(list(gfp("w").values())) > before + 150
    shutil.move(tmp_path / "in", tmp_path / "moved")
    for path in (tmp_path / "moved").iterdir():
        path.rename(path.with_name("x" + path.name))
    assert str(run(tmp_path / "moved")) == "1 unchanged"
    assert rows(out) == [("w", "automatic")]


def test_a_project_reopens_with_all_its_files_and_waits_for_one_that_is_gone(
    tmp_path, out, run, write, gfp
):
    settings = ScreenSettings(join="DAPI=a, GFP=b, masks=c")
    folder = write("1a.tif", "1b.tif", "1c.tif")
    run(folder, settings)
    name, levels = correct(out, "1"), gfp("1")
    assert review.load_project(out / "1.nucleonym").specimen.channel_names == ("DAPI", "GFP")
    assert str(update_summary(out)) == "1 corrected"
    assert (pins(out, "1"), gfp("1")) == ({name}, levels)
    assert str(run(out / "1.nucleonym", output=tmp_path / "other")) == "1 corrected"
    assert (tmp_path / "other/summary/GFP.csv").exists()

    moved = shutil.move(folder, tmp_path / "moved")
    opened = review.load_project(out / "1.nucleonym")
    assert opened.specimen is None
    review.load_specimen(opened, moved / "1b.tif")
    assert opened.specimen.channel_names == ("DAPI", "GFP")


def test_a_corrected_worm_keeps_the_levels_of_a_channel_that_was_deleted(out, run, write, gfp):
    run(folder := write())
    correct(out, "w")
    levels = gfp("w")
    (folder / "w_GFP.tif").unlink()
    (outcome,) = run(folder).outcomes
    assert gfp("w") == levels
    assert any("w_GFP.tif: There is no such file" in note for note in outcome.worm.notes)


@pytest.mark.parametrize("is_moved", [False, True])
@pytest.mark.parametrize("earlier", ["w_DAPI", "w_masks"])
def test_a_file_that_was_a_worm_keeps_its_name_and_corrections(
    tmp_path, out, run, write, gfp, earlier, is_moved
):
    folder = write()
    labels, light = (tifffile.imread(folder / name) for name in ("w_masks.tif", "w_GFP.tif"))
    tifffile.imwrite(folder / "w_GFP.tif", np.where(labels > 8, light - labels - 100, light))
    first = run([folder / f"{earlier}.tif", folder / "w_GFP.tif"], SEPARATE)
    assert str(first) == "1 named, 1 failed"
    name = correct(out, earlier)
    folder = shutil.move(folder, tmp_path / "moved") if is_moved else folder
    for expected in ("1 corrected", "1 unchanged"):
        result = run(folder)
        assert str(result) == expected
    assert not any("changed" in note or "renamed" in note for note in result.outcomes[0].worm.notes)
    assert rows(out) == [(earlier, "corrected")]
    assert (pins(out, earlier), len(gfp(earlier)) > 50) == ({name}, True)


def test_files_that_were_two_worms_stay_so_until_one_is_deleted(out, run, write, contents):
    folder = write(stain="w.tif", reporter="")
    assert str(run(folder, SEPARATE)) == "2 named"
    correct(out, "w_masks")
    run(folder, SEPARATE)
    before, result = contents(out), run(folder)
    assert (str(result), contents(out).keys()) == ("2 unchanged", before.keys())
    assert any("w.tif, w_masks.tif were not joined" in note for note in result.notes)
    for path in out.glob("w.*"):
        path.unlink()
    assert str(run(folder)) == "1 corrected"
    assert rows(out) == [("w_masks", "corrected")]


@pytest.mark.parametrize("name", ["w_GFP.tif", "w_masks.tif"])
def test_a_named_worm_is_not_joined_to_a_file_that_would_fail_it(out, run, write, name):
    folder = write(reporter="", masks="")
    io.write_labels(np.zeros_like(tifffile.imread(folder / "w_DAPI.tif")), path := folder / name)
    path.write_bytes(path.read_bytes()[: -500 if name == "w_GFP.tif" else None])
    assert str(run(folder, SEPARATE)) == "1 named, 1 failed"
    result = run(folder)
    assert str(result) == "1 unchanged, 1 failed"
    assert any("were not joined" in note for note in result.notes)


def test_a_project_that_was_made_on_one_file_is_followed(out, run, write, sparse_atlas, gfp):
    folder = write()
    opened = review.Review(pipeline.annotate(folder / "w_masks.tif", sparse_atlas)[0])
    opened.confirm(int(opened.now.nuclei.ids[0]))
    review.save_project(opened, folder / "mine.nucleonym")
    assert str(run(folder)) == "1 corrected"
    assert (pins(out, "w"), len(gfp("w")) > 50) == ({opened.now.nuclei.names[0]}, True)


@pytest.mark.parametrize(
    ("lines", "group"),
    [
        ("w,wt", "wt"),
        ("in/w,wt", "wt"),
        ("w_GFP.tif,wt", "wt"),
        ("w_DAPI.tif,wt\nw_GFP.tif,wt\nw_masks,wt", "wt"),
        ("w_DAPI.tif,wt\nw_GFP.tif,mutant", ""),
    ],
)
def test_a_sample_sheet_may_name_any_of_the_files(tmp_path, out, run, write, lines, group):
    (sheet := tmp_path / "sheet.csv").write_text(f"file,group\n{lines}\n")
    notes = run(write(), groups=GroupSettings(samples=sheet)).notes
    assert not any("match no worm" in note for note in notes)
    worms = io.read_csv(out / "summary/worms.csv", text=("group",))
    assert list(worms.get("group", [""])) == [group]


def test_an_atlas_learns_from_such_a_worm_once(write):
    assert len(read_for_training([write(masks="")])) == 1
    assert len(read_for_training([write()])) == 1
