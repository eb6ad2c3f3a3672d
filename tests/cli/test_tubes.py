from pathlib import Path

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

from benchmarks.tube_scores import score_tubes
from nucleonym import io
from nucleonym.cli import app
from nucleonym.review import TubeEdits, save_tubes
from nucleonym.simulation import simulate_bundle
from nucleonym.tubes import link_tubes, measure_tubes


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundle = simulate_bundle(tubes=15, shift=4)
    io.write_labels(bundle.segments, "masks.tif", (2, 0.5, 0.5))
    return bundle


def run(line):
    return CliRunner().invoke(app, ["tubes", *line.split()])


@pytest.mark.parametrize("options", ["--labels", "--labels --method spectral", ""])
def test_masks_give_tubes_and_a_table_in_physical_units(bundle, options):
    assert "15 tubes" in run(f"masks.tif -o new/out.tif {options}").output
    assert score_tubes(tifffile.imread("new/out.tif"), bundle.truth).errors == 0
    assert io.read_csv("new/out.csv")["mean_radius"].mean() == pytest.approx(2, rel=0.15)
    assert set(io.read_csv("new/out.csv")["unit"]) == {"µm"}


def test_a_raw_image_is_linked_along_any_axis(bundle):
    tifffile.imwrite("raw.tif", np.moveaxis(bundle.image(dark=True), 0, 1))
    output = run("raw.tif -o out.tif --axis y").output
    assert "The dots have a radius of about" in output
    assert "voxel size is unknown" in output
    assert set(io.read_csv("out.csv")["unit"]) == {"voxels"}
    assert io.read_specimen("out.tif").source.unit == ""
    assert score_tubes(np.moveaxis(tifffile.imread("out.tif"), 1, 0), bundle.truth).errors == 0


def test_every_scene_is_linked_in_its_own_channel_of_dots(bundle):
    other = simulate_bundle(1, tubes=9)
    with tifffile.TiffWriter("scenes.ome.tif", ome=True) as file:
        for image in (bundle.image(), other.image()):
            file.write(np.array([0 * image + 9, image]), metadata={"axes": "CZYX"})
    assert "hannel 1" in run("scenes.ome.tif -o out.tif").output
    assert [len(io.read_csv(f"out-scene{n}.csv")) for n in (0, 1)] == [15, 9]
    assert "9 tubes" in run("scenes.ome.tif -o out.tif --scene 1").output


@pytest.mark.parametrize("work", ["corrected", "painted", "annotated", "raw"])
def test_only_an_untouched_result_is_replaced(bundle, work):
    assert [run("masks.tif -o out.tif").exit_code for _ in range(2)] == [0, 0]
    if work == "corrected":
        edits = TubeEdits(link_tubes(bundle.segments))
        edits.cut(1, 3)
        save_tubes(edits.tubes, "out.tif")
    elif work == "annotated":
        io.write_csv(io.read_csv("out.csv").assign(note="bent"), "out.csv")
    else:
        tifffile.imwrite("out.tif", bundle.image() if work == "raw" else bundle.truth)
    before = {path: path.read_bytes() for path in Path().glob("out.*")}
    result = run("masks.tif -o out.tif")
    assert (result.exit_code, "in the way" in result.output) == (1, True)
    assert {path: path.read_bytes() for path in before} == before


def test_a_table_of_points_gets_tube_ids(bundle):
    io.write_csv(measure_tubes(bundle.truth).points[["z", "y", "x"]], "dots.csv")
    assert run("dots.csv -o out.tif").exit_code == 0
    assert io.read_csv("out.points.csv")["id"].nunique() == 15


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("masks.tif -o masks.tif", ["masks.tif", "would replace"]),
        ("masks.tif -o out.png", ["out.png", ".tif"]),
        ("absent.tif -o out.tif", ["absent.tif"]),
        ("empty.tif -o out.tif --labels", ["empty.tif", "empty"]),
    ],
)
def test_a_failure_names_the_file_and_loses_nothing(bundle, line, words):
    tifffile.imwrite("empty.tif", np.zeros((5, 32, 32), np.uint8))
    result = run(line)
    assert result.exit_code == 1
    assert all(word in result.output for word in words)
    assert np.array_equal(tifffile.imread("masks.tif"), bundle.segments)
