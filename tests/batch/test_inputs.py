import os
import shutil
import sys

import numpy as np
import pytest
import tifffile

from nucleonym import InputError
from nucleonym.batch.screens.inputs import find_inputs


def stems(screen):
    return [outcome.worm.name for outcome in screen.outcomes]


def test_a_folder_gives_each_worm_once_and_nothing_else(tmp_path, out, write_centres, write_link):
    worms = [
        write_link("in/linked.ano"),
        write_centres("in/plate/deep.apo"),
        tmp_path / "in/slices",
        write_centres("in/worm2.CSV"),
        write_centres("in/worm10.csv"),
    ]
    worms[2].mkdir()
    for z in range(3):
        tifffile.imwrite(worms[2] / f"z{z}.tif", np.ones((8, 8), np.uint8))
    for name in ("notes.txt", "._worm2.csv", "~$worm.xlsx", "figure.pdf"):
        (tmp_path / "in" / name).write_text("not a worm")
    (tmp_path / "in/plate/loop").symlink_to(tmp_path / "in")
    assert find_inputs([tmp_path / "in", worms[-1]], out) == worms


def test_an_empty_folder_is_refused_before_anything_is_written(tmp_path, out, run):
    with pytest.raises(InputError, match="no image or table"):
        run(tmp_path)
    assert not out.exists()


@pytest.mark.parametrize("output", ["in", "in/results"])
def test_results_are_never_taken_as_inputs(tmp_path, output, run, write_link):
    link, output = write_link("in/worm.ano"), tmp_path / output
    run(link.parent, output=output)
    for inputs in ([link.parent], list(link.parent.glob("*"))):
        assert find_inputs(inputs, output) == [link]
    assert find_inputs([link.parent], tmp_path / "elsewhere") == [link]


def test_a_result_can_be_named_again_into_another_folder(tmp_path, out, run, write_centres):
    run(write_centres("worm.csv"))
    result = out / "worm.names.csv"
    assert find_inputs([result], tmp_path / "again") == [result]
    with pytest.raises(InputError, match="Earlier results"):
        find_inputs([result], out)


def test_inputs_with_one_stem_get_their_own_results(out, run, write_centres):
    names = ["a/worm.csv", "a/worm.apo", "b/WORM.csv", "b/other.csv"]
    screen = run([write_centres(name, seed) for seed, name in enumerate(names)])
    assert stems(screen) == ["a_worm_csv", "worm_apo", "b_WORM", "other"]
    assert len({path.read_bytes() for path in out.glob("*.names.csv")}) == 4


def test_a_later_input_does_not_take_an_earlier_ones_stem(run, write_centres):
    first, second = write_centres("a/worm.csv"), write_centres("b/worm.csv", seed=1)
    assert stems(run(first)) == ["worm"]
    assert stems(run(second)) == ["b_worm"]
    both = run([second, first])
    assert (stems(both), str(both)) == (["b_worm", "worm"], "2 unchanged")


def test_a_file_with_the_name_of_a_result_is_not_overwritten(tmp_path, run, write_centres):
    inputs = [write_centres("in/worm.csv"), write_centres("in/worm.names.csv", seed=1)]
    before = inputs[1].read_bytes()
    assert str(run(tmp_path / "in", output=tmp_path / "in")) == "2 named"
    assert str(run(tmp_path / "in", output=tmp_path / "in")) == "2 unchanged"
    assert inputs[1].read_bytes() == before


def test_an_input_where_the_summary_goes_is_refused(out, run, write_centres):
    with pytest.raises(InputError, match="another output folder"):
        run(write_centres("out/summary/cells.csv"))


@pytest.mark.parametrize("with_results", [True, False])
def test_a_worm_keeps_its_results_when_it_moves(tmp_path, with_results, run, write_centres):
    output = tmp_path / "old/out" if with_results else tmp_path / "out"
    run(write_centres("old/worm.csv"), output=output)
    written = (output / "worm.names.csv").stat().st_mtime_ns
    (shutil.copytree if with_results else shutil.move)(tmp_path / "old", tmp_path / "new")
    output = tmp_path / "new/out" if with_results else output
    assert stems(run(tmp_path / "new/worm.csv", output=output)) == ["worm"]
    assert (output / "worm.names.csv").stat().st_mtime_ns == written


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_odd_file_names_do_not_stop_the_rest(tmp_path, run, write_centres):
    write_centres("in/" + "long" * 62 + ".csv")
    write_centres("in/odd.csv").rename(tmp_path / "in" / os.fsdecode(b"odd \xb5m.csv"))
    screen = run(tmp_path / "in")
    assert str(screen) == "1 named, 1 failed"
    assert "Rename it" in screen.failures[0]


def test_results_are_not_written_among_slices(tmp_path, run):
    for z in range(3):
        tifffile.imwrite(tmp_path / f"z{z}.tif", np.ones((8, 8), np.uint8))
    with pytest.raises(InputError, match="is one image"):
        run(tmp_path, output=tmp_path)
