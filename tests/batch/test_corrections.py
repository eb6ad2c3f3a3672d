import numpy as np
import pytest

from nucleonym import Atlas, annotate, io, review
from nucleonym.batch import ScreenSettings, update_summary

OTHER_SETTINGS = ScreenSettings(method="paper-hungarian")


def summary_names(out, worm="worm"):
    cells = io.read_csv(out / "summary/cells.csv", text=("worm", "cell"))
    return dict(cells.loc[cells["worm"] == worm, ["id", "cell"]].values)


def swap_in_project(out, first=1, second=2):
    opened = review.open_results(out / "worm.names.csv")
    opened.swap(first, second)
    review.save_project(opened, opened.path)
    return opened.path


def swap_in_table(out):
    table = io.read_csv(out / "worm.names.csv")
    table.loc[[0, 1], "name"] = table.loc[[1, 0], "name"].to_numpy()
    io.write_csv(table, out / "worm.names.csv")
    return out / "worm.names.csv"


@pytest.mark.parametrize("swap", [swap_in_project, swap_in_table])
def test_corrections_are_kept_and_reach_the_summary(out, swap, run, write_link):
    link = write_link("worm.ano")
    run(link)
    names = summary_names(out)
    levels = io.read_csv(out / "summary/channel_1.csv").set_index("cell")["worm"]
    corrected = swap(out)
    saved = corrected.read_bytes()

    assert str(run(link, OTHER_SETTINGS)) == "1 corrected"
    assert corrected.read_bytes() == saved
    assert (summary_names(out)[1], summary_names(out)[2]) == (names[2], names[1])
    after = io.read_csv(out / "summary/channel_1.csv").set_index("cell")["worm"]
    assert after[names[1]] == levels[names[2]] != levels[names[1]]
    assert str(run(link, OTHER_SETTINGS)) == "1 unchanged"

    corrected.unlink()
    assert str(run(link)) == "1 updated"  # from the automatic result, which was kept
    assert summary_names(out) == names


def test_edited_masks_are_kept_and_measured(out, run, write_link):
    link = write_link("worm.ano")
    run(link)
    masks = io.read_masks(out / "worm.labels.tif")
    masks.flat[np.flatnonzero(masks == 1)[10:]] = 0
    io.write_labels(masks, out / "worm.labels.tif")
    run(link, OTHER_SETTINGS)
    assert np.array_equal(io.read_masks(out / "worm.labels.tif"), masks)
    assert set(io.read_csv(out / "summary/cells.csv").query("id == 1")["voxels"]) == {10}


def test_a_table_that_was_spoilt_is_reported_and_not_replaced(out, run, write_centres):
    run(write_centres("worm.csv"))
    (out / "worm.names.csv").write_text("my notes")
    assert "worm.names.csv" in run(write_centres("worm.csv", seed=1)).failures[0]
    assert (out / "worm.names.csv").read_text() == "my notes"
    assert len(summary_names(out)) == 70


def test_a_correction_saved_while_the_worm_is_named_again_wins(out, run, write_centres):
    source, saved = write_centres("worm.csv"), []
    run(source)

    def correct_once(step):
        if step.stage.endswith("Writing") and not saved:
            saved.append(swap_in_table(out).read_bytes())

    assert str(run(source, OTHER_SETTINGS, on_progress=correct_once)) == "1 corrected"
    assert [(out / "worm.names.csv").read_bytes()] == saved


def test_corrections_to_earlier_worms_are_taken_in_without_naming_them(out, run, write_centres):
    run(write_centres("worm.csv"))
    names = summary_names(out)
    swap_in_project(out)
    assert str(run(write_centres("later.csv", seed=1))) == "1 named, 1 corrected"
    assert summary_names(out)[1] == names[2]
    swap_in_project(out)
    assert str(update_summary(out)) == "1 corrected"
    assert summary_names(out)[1] == names[1]


def test_a_project_saved_before_any_batch_is_adopted(out, run, write_link, sparse_atlas):
    link = write_link("worm.ano")
    annotation = annotate(link, sparse_atlas)[0]
    opened = review.Review(annotation)
    opened.swap(1, 2)
    out.mkdir()
    review.save_project(opened, out / "worm.nucleonym")
    assert str(run(link)) == "1 corrected"
    assert summary_names(out)[1] == annotation.nuclei.names[1]


def test_an_export_that_was_edited_is_left_alone(out, run, write_centres):
    run(write_centres("worm.csv"), ScreenSettings(export="vano"))
    table = out / "worm.names.ano.ano.txt"
    table.write_text("edited in VANO")
    [outcome] = run(write_centres("worm.csv", seed=1), ScreenSettings(export="vano")).outcomes
    assert table.read_text() == "edited in VANO"
    assert table.name in outcome.worm.notes[0]


def test_an_export_that_is_no_longer_written_is_said_to_be_old(run, write_centres):
    run(write_centres("worm.csv"), ScreenSettings(export="apo"))
    [outcome] = run(write_centres("worm.csv", seed=1)).outcomes
    assert outcome.worm.notes[0].startswith("worm.names.apo is from an earlier run")


def test_a_table_without_its_names_does_not_unname_the_worm(out, run, write_centres):
    run(write_centres("worm.csv"))
    table = out / "worm.names.csv"
    table.write_text(table.read_text().replace("id,name,", "id,my call,"))
    assert 'no column "name"' in update_summary(out).failures[0]
    assert len(io.read_csv(out / "summary/cells.csv")) == 70


def test_a_corrected_worm_follows_each_renaming_of_its_atlas(out, run, write_centres, sparse_atlas):
    worm, atlas = write_centres("worm.csv"), sparse_atlas.renamed({"ADAL": "cell001"})
    run(worm, atlas=atlas)
    for old, new in (("cell001", "QL.a"), ("QL.a", "QL.p")):
        opened = review.open_results(out / "worm.names.csv")
        assert opened.now.names[1] == old
        opened.swap(3, 4)
        review.save_project(opened, opened.path)
        run(worm, atlas=(atlas := atlas.renamed({old: new})))
        assert io.read_csv(out / "summary/cells.csv").set_index("id")["cell"][1] == new


def test_a_refused_image_gets_its_masks_and_can_be_named_by_hand(out, run, write_coded, gfp):
    link, other_atlas = write_coded("worm.ano"), Atlas.builtin()
    for _ in range(2):
        assert "without names" in run(link, atlas=other_atlas).failures[0]
    assert len(np.unique(io.read_masks(out / "worm.labels.tif"))) == 71
    assert not (out / "summary/cells.csv").exists()

    opened = review.open_results(out / "worm.names.csv")
    opened.rename(7, "QL.a", own=True)
    review.save_project(opened, opened.path)
    assert str(run(link, atlas=other_atlas)) == "1 corrected"
    assert gfp() == {"QL.a": 107}


def test_a_table_that_is_saved_while_its_worm_waits_for_its_turn_is_kept(
    out, run, write_centres, sparse_atlas
):
    path, table, saved = write_centres("worm.csv"), out / "worm.names.csv", []
    mine = review.Review(annotate(path, sparse_atlas)[0])
    mine.swap(1, 2)

    def export_once(step):
        if "Reading" in step.stage and not saved:
            review.export(mine, table)
            saved.append(table.read_bytes())

    screen = run(path, on_progress=export_once)
    assert [table.read_bytes()] == saved
    assert str(screen) == "1 corrected"
    assert summary_names(out)[1] == mine.now.names[1]
    assert str(run(path)) == "1 unchanged"
