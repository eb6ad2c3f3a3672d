import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from nucleonym import Nuclei, figures, io, review
from nucleonym.batch import GroupSettings, ScreenSettings, read_expression, update_summary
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


def test_a_figure_has_the_worms_of_the_comparison_and_is_corrected_for_depth_like_it(screen):
    for path, confidence in zip(
        sorted(screen.glob(".batch/*.cells.csv")), (0.55, 0.5), strict=True
    ):
        table = pd.read_csv(path)
        table.loc[table["id"] < 9, "confidence"] = confidence
        io.write_csv(table.assign(depth_corrected=2 * table["corrected_mean"]), path)
    update_summary(screen)
    expression = read_expression(screen).in_channel("GFP")
    means = expression.means("level")
    assert expression.level_title == "GFP above background, corrected for depth"
    rows = pd.read_csv(screen / "summary/comparison.csv").query("channel == 'GFP'")
    compared = rows.set_index("cell").loc[means.index, ["control_level", "level"]]
    assert means["wt"].isna().sum() >= 8 > means["a-mutant"].isna().sum()
    np.testing.assert_allclose(means, 2 * compared, rtol=1e-5)


def test_a_correction_reaches_the_figure_without_another_run(screen):
    before = read_expression(screen).in_channel("GFP").means("level")["wt"]
    opened = review.open_results(screen / "wt_worm.names.csv")
    one, other = opened.now.names[3], opened.now.names[4]
    opened.swap(3, 4)
    review.save_project(opened, opened.path)
    after = read_expression(screen).in_channel("GFP").means("level")["wt"]
    assert (after[one], after[other]) == (before[other], before[one])


def test_a_dropped_worm_leaves_the_figure_without_another_run(screen):
    (screen / "wt_worm.names.csv").unlink()
    assert read_expression(screen).groups == {"a-mutant": ["a-mutant_worm"]}


def test_a_stain_is_not_drawn_as_the_reporter_of_other_files(run, imaged_worm, tmp_path, out):
    channels = np.stack([imaged_worm.image, imaged_worm.reporter])
    for stain, image in enumerate([channels, channels[::-1]]):
        link = tmp_path / f"worm{stain}.ano"
        io.write_vano(link, Nuclei.at(imaged_worm.nuclei.centres), image, imaged_worm.labels)
        run(link, ScreenSettings(channel=stain))
    assert read_expression(out).in_channel("channel 1").groups == {"": ["worm0"]}


def test_the_columns_of_tables_are_drawn_like_channels(run, sparse_worm, tmp_path, out):
    for group, level in (("wt", 50), ("mutant", 5)):
        worm = sparse_worm(0)
        columns = dict.fromkeys(["red", "green", "blue"], worm.ids)
        columns["GFP"] = np.where(worm.ids < 9, level, 1)
        (tmp_path / group).mkdir()
        io.write_nuclei(worm.at(worm.centres, features=columns), tmp_path / group / "worm.csv")
    run([tmp_path / "wt", tmp_path / "mutant"], groups=GroupSettings(group_by="folder"))
    expression = read_expression(out).in_channel()
    assert expression.chosen_cells(None) == sorted(worm.names[:8])
    assert expression.means("level").loc[worm.names[0]].to_dict() == {"wt": 50, "mutant": 5}


def test_the_command_draws_a_screen_and_replaces_no_file_unasked(screen, tmp_path):
    command = ["figure", str(screen), "-o", str(figure := tmp_path / "a.svg"), "--channel", "gfp"]
    assert CliRunner().invoke(app, command).exit_code == 0
    assert "a-mutant" in figure.read_text("utf-8")
    figure.write_text("retouched")
    assert "--overwrite" in CliRunner().invoke(app, command).output
    assert figure.read_text() == "retouched"


def test_a_folder_that_is_up_to_date_is_read_without_writing(out, run, write_coded):
    run(write_coded("worm.ano"))
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    assert len(read_expression(out).in_channel("GFP").table) == 70
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before


def test_a_cell_plot_of_a_folder_says_what_its_comparison_says(screen):
    expression = read_expression(screen)
    rows = expression.comparison.query("channel == 'GFP'")
    cell, change = rows.iloc[0][["cell", "change"]]
    figure = figures.draw(
        expression, figures.FigureSettings(kind="cell", channel="GFP"), findings=[cell]
    )
    assert any(change in text.get_text() for text in figure.texts)


def test_a_micrograph_shows_a_worm_of_each_group_or_says_which_image_is_away(screen, tmp_path):
    figure = tmp_path / "a.svg"
    command = ["figure", str(screen), "-o", str(figure), "--kind", "micrograph", "--overwrite"]
    assert CliRunner().invoke(app, command).exit_code == 0
    assert "wt: wt_worm" in figure.read_text("utf-8")
    assert "a-mutant: a-mutant_worm" in figure.read_text("utf-8")
    (tmp_path / "wt").rename(tmp_path / "away")
    assert "wt_worm: The image" in CliRunner().invoke(app, command).output
    assert "Is it wt_worm?" in CliRunner().invoke(app, [*command, "--worm", "wt"]).output
    assert CliRunner().invoke(app, [*command, "--worm", "a-mutant_worm"]).exit_code == 0
    assert "wt_worm" not in figure.read_text("utf-8")
