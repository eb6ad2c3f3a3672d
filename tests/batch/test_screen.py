import errno
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nucleonym import io
from nucleonym.batch import ScreenSettings, write_sample
from nucleonym.batch.evaluation import row_accuracy


def test_a_bad_file_is_reported_and_the_rest_are_named(
    tmp_path, out, run, write_centres, sparse_worm
):
    (tmp_path / "cut.tif").write_bytes(b"II*\0\x08")
    screen = run([tmp_path / "cut.tif", tmp_path / "absent.csv", write_centres("good.csv")])
    assert str(screen) == "2 failed, 1 named"
    assert [message.split(": ")[0] for message in screen.failures] == [
        str(tmp_path / "cut.tif"),
        str(tmp_path / "absent.csv"),
    ]
    assert [path.name for path in out.glob("*.*.*")] == ["good.names.csv"]
    assert row_accuracy(io.read_nuclei(out / "good.names.csv").names, sparse_worm(0).names) > 0.9


def test_a_rerun_does_only_what_has_changed(out, run, write_centres, sparse_atlas, sparse_worm):
    first, second = write_centres("a.csv"), write_centres("b.csv", seed=1)
    assert str(run([first, second])) == "2 named"
    first.touch()
    assert str(run([first, second])) == "2 unchanged"

    before = second.stat()
    write_centres("b.csv", seed=2)
    os.utime(second, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert str(run([first, second])) == "1 unchanged, 1 named"

    (out / "a.names.csv").unlink()
    assert str(run([first, second])) == "1 updated, 1 unchanged"
    assert (out / "a.names.csv").exists()
    assert str(run([first, second], ScreenSettings(export="xlsx"))) == "2 updated"
    assert str(run(first, atlas=sparse_atlas.adapted([sparse_worm(5)]))) == "1 named"
    assert str(run(second, ScreenSettings(method="paper-hungarian"))) == "1 named"


def test_a_change_to_a_linked_file_counts(run, write_link):
    link = write_link("worm.ano")
    run(link)
    image = io.linked_files(link)[0]
    image.write_bytes(image.read_bytes()[:-1] + b"\xff")
    assert str(run(link)) == "1 named"


def test_a_mistaken_run_costs_no_finished_work(out, run, write_link, contents):
    link = write_link("worm.ano")
    run(link)
    before = contents(out)
    assert "no channel 5" in run(link, ScreenSettings(channel=5)).failures[0]
    assert not (out / "summary/channel_1.csv").exists()
    run(link)
    assert contents(out) == before


@pytest.mark.parametrize("moves", range(4))
def test_a_crash_between_any_two_files_is_mended(
    tmp_path, moves, run, write_centres, contents, monkeypatch
):
    source, broken, whole = write_centres("worm.csv"), tmp_path / "a/out", tmp_path / "b/out"
    run(source, output=broken)
    write_centres("worm.csv", seed=1)
    replace, left = Path.replace, iter(range(moves))

    def replace_or_die(path, target):
        if "staging" in str(path) and "staging" not in str(target) and next(left, None) is None:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Path, "replace", replace_or_die)
        run(source, output=broken)
    run(source, output=broken)
    run(source, output=whole)
    assert contents(broken) == contents(whole)


def test_a_full_disk_leaves_the_last_results_whole(out, run, write_centres, monkeypatch):
    run(write_centres("worm.csv"))
    before = (out / "worm.names.csv").read_bytes()

    def full(*args, **kwargs):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("nucleonym.review.files.baseline.write_members", full)
    assert "No space left" in run(write_centres("worm.csv", seed=1)).failures[0]
    assert (out / "worm.names.csv").read_bytes() == before
    assert not list(out.glob(".batch/staging*"))


def test_a_listener_cancels_by_raising(out, run, write_centres):
    def cancel(step):
        if "Writing" in step.stage:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        run(write_centres("worm.csv"), on_progress=cancel)
    assert not (out / "worm.names.csv").exists()


@pytest.mark.parametrize(("export", "name"), [("apo", "w.names.apo"), ("vano", "w.names.ano")])
def test_exports_hold_the_same_names(out, export, name, run, write_link):
    run(write_link("w.ano"), ScreenSettings(export=export))
    exported = io.read_specimen(out / name)
    assert list(exported.nuclei.names) == list(io.read_nuclei(out / "w.names.csv").names)
    if export == "vano":
        assert np.array_equal(exported.masks, io.read_masks(out / "w.labels.tif"))
        assert len(exported.channels) == 2


def test_a_second_channel_is_recovered_from_an_image(tmp_path, out, run):
    worm = write_sample(tmp_path / "worm.ome.tif", scale=0.5)
    run(tmp_path / "worm.ome.tif", atlas=None)
    cells = pd.read_csv(out / "summary/cells.csv").query("channel == 'GFP'")
    nearest = [
        np.linalg.norm(worm.nuclei.centres - at, axis=1).argmin() for at in cells[[*"zyx"]].values
    ]
    assert len(cells) > 530
    assert np.corrcoef(cells["corrected_mean"], worm.levels[nearest])[0, 1] > 0.97
    assert np.allclose(cells["volume"], cells["voxels"] * worm.voxel_size.prod())
    assert set(cells["volume_unit"]) == {"um3"}


def test_the_vano_example_keeps_its_pins(real_data, out, run):
    [link] = (real_data / "l1-tables/vano-example").glob("*.ano")
    [outcome] = run(link, atlas=None).outcomes
    given, found = io.read_nuclei(link), io.read_nuclei(out / outcome.worm.names_file)
    assert given.pinned.sum() == 9
    assert np.array_equal(found.pinned, given.pinned)
    assert row_accuracy(found.names[given.pinned], given.names[given.pinned]) == 1
    manual = io.read_nuclei(link.with_suffix(".manual.txt"))
    true = dict(zip(manual.ids, manual.names, strict=True))
    assert row_accuracy(found.names, [true[id] for id in found.ids]) >= 0.96
    assert "could not be found" in outcome.worm.notes[0]
