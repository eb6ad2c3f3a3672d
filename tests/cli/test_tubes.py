import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

from benchmarks.tube_scores import score_tubes
from nucleonym import io
from nucleonym.cli import app
from nucleonym.simulation import simulate_bundle
from nucleonym.tubes import measure_tubes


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


def test_a_raw_image_is_linked_along_any_axis(bundle):
    tifffile.imwrite("raw.tif", np.moveaxis(bundle.image(dark=True), 0, 1))
    assert run("raw.tif -o out.tif --axis y").exit_code == 0
    assert score_tubes(np.moveaxis(tifffile.imread("out.tif"), 1, 0), bundle.truth).errors == 0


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
