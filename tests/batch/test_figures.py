import pytest
from typer.testing import CliRunner

from nucleonym.batch import GroupSettings, read_expression
from nucleonym.cli import app


@pytest.fixture
def screen(run, write_coded, out):
    links = [write_coded("a-mutant/worm.ano", 2), write_coded("wt/worm.ano", 1)]
    run(links, groups=GroupSettings(group_by="folder"))
    return out


def test_a_screens_levels_come_by_group_with_the_control_first(screen):
    means = read_expression(screen).in_channel("GFP").means("level")
    assert list(means) == ["wt", "a-mutant"]
    assert (means["a-mutant"] - means["wt"]).median() == pytest.approx(100, abs=2)


def test_the_command_draws_a_screen_and_replaces_no_file_unasked(screen, tmp_path):
    command = ["figure", str(screen), "-o", str(figure := tmp_path / "a.svg"), "--channel", "gfp"]
    assert CliRunner().invoke(app, command).exit_code == 0
    assert "a-mutant" in figure.read_text("utf-8")
    figure.write_text("retouched")
    assert "--overwrite" in CliRunner().invoke(app, command).output
    assert figure.read_text() == "retouched"
