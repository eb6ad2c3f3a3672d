import pynwb
import pytest

from nucleonym import io, review
from nucleonym.batch import ScreenSettings
from nucleonym.batch.atlases import read_for_training
from nucleonym.batch.screens.inputs import find_inputs


@pytest.mark.parametrize("kind", ["imagej", "nwb", "common-labels"])
def test_a_batch_writes_the_export_and_does_not_name_it(tmp_path, run, write_link, kind):
    link, settings = write_link("in/worm.ano"), ScreenSettings(export=kind)
    for status in ("named", "unchanged"):
        assert [each.status for each in run(link.parent, settings, link.parent).outcomes] == [
            status
        ]
    assert (link.parent / f"worm{review.EXPORTERS[kind].result_suffix}").exists()
    assert find_inputs(list(link.parent.glob("*")), link.parent) == [link]
    assert len(read_for_training([link.parent])) == 1


def test_exports_from_the_window_are_no_worms_under_any_name(tmp_path, out, run, write_link):
    run(link := write_link("in/worm.ano"))
    opened = review.open_results(out / "worm.names.csv")
    for name in ("for dandi.nwb", "a.rois.zip", "b.common-labels.tif", "worm.straight.tif"):
        review.export(opened, link.with_name(name))
    for inputs in ([link.parent], list(link.parent.glob("*"))):
        assert find_inputs(inputs, out) == [link]

    nwb = link.with_name("for dandi.nwb")
    assert find_inputs([nwb], out) == [nwb]
    (alone := tmp_path / "download").mkdir()
    moved = nwb.rename(alone / nwb.name)
    assert find_inputs([alone], out) == [moved]


def test_stating_the_animal_writes_nwb_again_and_names_nothing_anew(out, run, write_centres):
    table = write_centres("worm.csv")
    run(table, ScreenSettings(export="nwb"))
    [outcome] = run(table, ScreenSettings(export="nwb", strain="N2")).outcomes
    with pynwb.NWBHDF5IO(out / "worm.names.nwb") as opened:
        assert (outcome.status, opened.read().subject.strain) == ("updated", "N2")


def test_centres_in_microns_get_names_and_no_regions(tmp_path, out, run, write_centres):
    frame = io.read_csv(path := write_centres("worm.csv"))
    io.write_csv(frame.rename(columns={axis: f"{axis} (um)" for axis in "zyx"}), path)
    [outcome] = run(path, ScreenSettings(export="imagej")).outcomes
    assert outcome.status == "named"
    assert any("do not count voxels" in note for note in outcome.worm.notes)
    assert not (out / "worm.rois.zip").exists()
