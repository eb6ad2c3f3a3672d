"""Corrections and levels stay with their own image and nucleus, whatever becomes of the files."""

import shutil

import numpy as np
import pytest

from nucleonym import annotate, io, review
from nucleonym.batch import list_worms, update_summary


def swap(out, first=1, second=2, worm="worm"):
    opened = review.open_results(out / f"{worm}.names.csv", image=False)
    names = opened.now.names[first], opened.now.names[second]
    opened.swap(first, second)
    review.save_project(opened, opened.path)
    return names


def swapped(levels, names):
    return levels | {names[0]: levels[names[1]], names[1]: levels[names[0]]}


def notes(out):
    return " ".join(note for worm in list_worms(out) for note in worm.notes)


@pytest.fixture
def save_beside(sparse_atlas):
    def save_beside(link, first=1, second=2):
        opened = review.Review(annotate(link, sparse_atlas)[0])
        name = opened.now.names[second]
        opened.swap(first, second)
        review.save_project(opened, link.with_suffix(".nucleonym"), force=True)
        return name

    return save_beside


def test_old_masks_never_measure_a_new_image(out, run, write_coded, gfp):
    run(write_coded("worm.ano", 1))
    expected = swapped(gfp(), swap(out))
    assert str(run(write_coded("worm.ano", 2))) == "1 corrected"
    assert gfp() == expected
    assert "input has changed" in notes(out)
    assert str(run(write_coded("worm.ano", 2))) == "1 unchanged"

    run(write_coded("worm.ano", 1))
    assert (gfp(), notes(out)) == (expected, "")


def test_a_project_of_the_former_image_keeps_its_own_levels(out, run, write_coded, gfp):
    run(write_coded("worm.ano", 1))
    opened = review.open_results(out / "worm.names.csv")
    run(write_coded("worm.ano", 2))
    opened.swap(1, 2)
    review.save_project(opened, opened.path)
    update_summary(out)
    assert sorted(gfp().values()) == list(range(101, 171))
    assert "input has changed" in notes(out)


def test_levels_outlast_an_unplugged_drive(tmp_path, out, run, write_coded, gfp):
    link = write_coded("drive/worm.ano")
    run(link)
    before = gfp()
    link.parent.rename(tmp_path / "unplugged")
    assert "results are kept" in run(link).failures[0]
    assert gfp() == before

    expected = swapped(before, swap(out))
    assert str(update_summary(out)) == "1 corrected"
    assert gfp() == expected

    opened = review.open_results(out / "worm.names.csv", image=False)
    shrunk, masks = opened.now.names[5], opened.annotation.labels
    masks.flat[np.flatnonzero(masks == 5)[:3]] = 0
    opened.take_labels(masks)
    review.save_project(opened, opened.path)
    update_summary(out)
    assert gfp() == {cell: level for cell, level in expected.items() if cell != shrunk}
    assert shrunk in notes(out)

    (tmp_path / "unplugged").rename(link.parent)
    update_summary(out)
    assert (gfp(), notes(out)) == (expected, "")


def test_corrections_follow_two_files_that_exchange_names(out, run, write_coded, gfp):
    run([write_coded("worm.ano", 1), write_coded("other.ano", 2)])
    expected, other = swapped(gfp(), swap(out)), gfp("other")
    run([write_coded("worm.ano", 2), write_coded("other.ano", 1)])
    assert (gfp(), gfp("other")) == (expected, other)
    assert "renamed from worm.ano to other.ano" in notes(out)


def test_renumbered_masks_keep_their_names(out, run, write_coded, gfp):
    link = write_coded("worm.ano")
    run(link)
    before, masks = gfp(), io.read_masks(out / "worm.labels.tif")
    io.write_labels(np.where(masks == 3, 0, masks - (masks > 3)), out / "worm.labels.tif")
    run(link)
    assert gfp() == {cell: level for cell, level in before.items() if level != 103}


@pytest.mark.parametrize("length", [0, 20, 4000])
def test_a_cut_table_loses_no_cell(out, length, run, write_coded, gfp):
    link, table = write_coded("worm.ano"), out / "worm.names.csv"
    run(link)
    before = gfp()
    table.write_bytes(table.read_bytes()[:length])
    run(link)
    assert gfp() == before
    assert "cut short" in notes(out)


@pytest.mark.parametrize("given", ["in", "in/worm.ano", "in/worm.nucleonym"])
def test_a_project_beside_its_image_is_used(
    tmp_path, out, given, run, write_coded, save_beside, gfp
):
    link = write_coded("in/worm.ano")
    name = save_beside(link)
    assert str(run(tmp_path / given)) == "1 corrected"
    assert gfp()[name] == 101
    assert io.read_nuclei(out / "worm.names.csv").names[0] == name
    assert str(run(tmp_path / given)) == "1 unchanged"

    name = save_beside(link, 1, 3)
    update_summary(out)
    assert gfp()[name] == 101


def test_a_project_beside_a_renamed_image_is_used(tmp_path, run, write_coded, save_beside, gfp):
    link = write_coded("in/old.ano")
    name = save_beside(link)
    link.rename(tmp_path / "in/worm.ano")
    write_coded("in/other.ano", 2)
    assert str(run(tmp_path / "in")) == "1 named, 1 corrected"
    assert gfp()[name] == 101


def test_a_project_without_its_image_gives_its_names(tmp_path, out, run, write_coded, save_beside):
    link = write_coded("in/worm.ano")
    name = save_beside(link)
    link.unlink()
    assert str(run(tmp_path / "in/worm.nucleonym")) == "1 corrected"
    assert io.read_csv(out / "summary/cells.csv")["cell"][0] == name


def test_a_project_of_other_data_is_not_used(out, run, write_coded, save_beside, gfp):
    name = save_beside(write_coded("in/worm.ano", 1))
    assert str(run(write_coded("in/worm.ano", 2))) == "1 named"
    assert gfp()[name] == 202
    assert "other data" in notes(out)


def test_a_project_elsewhere_never_replaces_corrections(out, run, write_coded, save_beside, gfp):
    link = write_coded("in/worm.ano")
    run(link)
    expected = swapped(gfp(), swap(out, 3, 4))
    save_beside(link)
    run(link)
    assert gfp() == expected
    assert "was not used" in notes(out)


def test_a_damaged_project_is_an_error_with_its_name(tmp_path, run, write_coded, save_beside):
    save_beside(write_coded("in/worm.ano"))
    cut = shutil.copy(tmp_path / "in/worm.nucleonym", tmp_path / "cut.nucleonym")
    cut.write_bytes(cut.read_bytes()[:1000])
    assert "cut.nucleonym" in run(cut).failures[0]
