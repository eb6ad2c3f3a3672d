import re
import sys
from functools import partial

import pytest
from typer.testing import CliRunner

from nucleonym import gui, simulation
from nucleonym.cli import app


@pytest.fixture
def launches(monkeypatch):
    calls = []
    monkeypatch.setattr(gui, "launch", lambda *files, **options: calls.append((*files, options)))
    return calls


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a screen")
def test_without_a_screen_the_demo_writes_its_results(tmp_path, monkeypatch):
    monkeypatch.setattr(simulation, "sample_field", partial(simulation.simulate_field, 2))
    monkeypatch.chdir(tmp_path)
    for variable in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)
    first = CliRunner().invoke(app, ["demo"])
    folder = tmp_path / "nucleonym-demo"
    assert first.exit_code == 0
    assert str(folder) in first.output
    assert float(re.search(r"([\d.]+)% of the simulated", first.output)[1]) > 80
    assert len(list(folder.glob("simulated_worms*.labels.tif"))) == 2

    again = CliRunner().invoke(app, ["demo", "--no-gui", "-o", str(folder)])
    assert again.output.splitlines()[-2:] == first.output.splitlines()[-2:]


def test_with_a_screen_the_demo_opens_napari_and_writes_nothing(tmp_path, monkeypatch, launches):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["demo"]).exit_code == 0
    assert launches == [({"demo": True},)]
    assert not list(tmp_path.iterdir())


def test_view_opens_only_files_that_exist(tmp_path, launches):
    result = CliRunner().invoke(app, ["view", str(tmp_path / "absent.tif")])
    assert (result.exit_code, launches) == (1, [])
    assert "absent.tif: There is no such file" in result.output
    CliRunner().invoke(app, ["view", str(tmp_path)])
    assert launches == [([tmp_path], {})]
