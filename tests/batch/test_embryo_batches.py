"""Embryos of different stages in one results folder, and atlases from a lab's series."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from typer.testing import CliRunner

import nucleonym as nn
from nucleonym import figures
from nucleonym.batch import atlases
from nucleonym.batch.expression import read_expression
from nucleonym.cli import app
from nucleonym.figures.anatomy import own_anatomy
from nucleonym.review import open_results
from nucleonym.simulation import sample_embryo

STAGES = (8, 14, 26)


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    """The folder and the command's output for mirrored embryos, whose E cells express."""
    folder, rng = tmp_path_factory.mktemp("embryos"), np.random.default_rng(0)
    for cells in STAGES:
        embryo = sample_embryo(cells, rng)
        table = pd.DataFrame(embryo.centres * [1, -1, 1], columns=list("zyx"))
        table["GFP"] = [cells * name.startswith("E") for name in embryo.names]
        table.to_csv(folder / f"embryo{cells}.csv", index=False)
    options = ["-o", str(folder / "out"), "--atlas", "embryo", "--jobs", "1"]
    return folder / "out", CliRunner().invoke(app, ["annotate", str(folder), *options]).output


def test_every_output_has_the_stage(screen):
    folder, output = screen
    worms = pd.read_csv(folder / "summary" / "worms.csv").sort_values("stage_minutes")
    assert tuple(worms["stage_cells"]) == STAGES
    assert (worms["expected_accuracy"] > 0.9).all()
    assert "Stage: 26 cells" in output
    assert "Stage: 26 cells" in (folder / "report.html").read_text("utf-8")
    names = pd.read_csv(folder / "embryo8.names.csv", index_col="name")
    assert names.loc["E", "descendant_tissues"] == "intestine"


def test_one_tree_has_each_cells_own_level_from_whichever_embryo_has_it(screen):
    expression = read_expression(screen[0]).in_channel("GFP")
    assert expression.means("level").loc[["Ea", "MS", "ABalaa"]].squeeze().tolist() == [20, 0, 0]
    figure = figures.draw(expression, figures.FigureSettings(kind="lineage", cells="E"))
    assert {"E", "Ea", "Ep", "0 min"} <= {text.get_text() for text in figure.texts}
    branches = next(each for each in figure.artists if isinstance(each, LineCollection))
    assert np.count_nonzero(np.ptp(branches.get_colors()[:, :3], axis=1) > 0.1) == 3
    assert figures.notes_of(figure) == []


def test_a_mirrored_embryo_is_drawn_on_its_own_axes(screen):
    places = own_anatomy(read_expression(screen[0] / "embryo26.names.csv").annotation).places
    assert places["along"]["ABalaa"] < places["along"]["P4"]
    assert places["right"]["ABplpa"] < places["right"]["ABprpa"]
    assert places["up"]["MSaa"] < places["up"]["Ca"]


def test_the_review_expects_an_unborn_cell_where_its_mother_is(screen):
    now = open_results(screen[0] / "embryo8.names.csv").now
    assert now.position("Ea") == pytest.approx(now.position("E"))


def write_series(folder, count):
    """Write AceTree tables of the first 40 minutes, two apart, in pixels and planes."""
    course, rng = nn.Atlas.builtin("embryo").development, np.random.default_rng(0)
    for number in range(count):
        frames, own = [], rng.normal(0, 0.6, (len(course.names), 3))
        for time in range(1, 21):
            minutes = 2 * time * (1 + 0.03 * number)
            living = course.living(minutes)
            centres = (course.centres[course.nearest_stage(minutes)] + own)[living]
            frame = pd.DataFrame((centres + 40) / [0.5, 0.1, 0.1], columns=list("zyx"))
            frames.append(frame.assign(cell=np.array(course.names)[living], time=time))
        table = pd.concat(frames)
        table.insert(0, "cellTime", table["cell"] + ":" + table["time"].astype(str))
        table.to_csv(folder / f"CD{number}.csv", index=False)
        (folder / f"{number}AuxInfo.csv").write_text(f"name,zpixres\n{number},5\n")


def test_an_atlas_of_every_stage_is_built_from_acetree_tables(tmp_path):
    write_series(tmp_path, 3)
    learning = atlases.LearningSettings(frame_minutes=2)
    built = atlases.learn_atlas([tmp_path], tmp_path / "own.atlas", learning=learning)
    assert "from 3 series" in built.summary
    atlas = nn.Atlas.load(tmp_path / "own.atlas")
    assert atlas.development.times[-1] == pytest.approx(38, abs=2)
    truth = sample_embryo(14, np.random.default_rng(0))
    assert list(nn.annotate_points(truth.centres, atlas).nuclei.names) == list(truth.names)


def test_copies_and_stills_among_series_are_refused(tmp_path):
    write_series(tmp_path, 1)
    (tmp_path / "CD1.csv").write_bytes((tmp_path / "CD0.csv").read_bytes())
    (tmp_path / "1AuxInfo.csv").write_bytes((tmp_path / "0AuxInfo.csv").read_bytes())
    with pytest.raises(nn.InputError, match="copy of CD0"):
        atlases.learn_atlas([tmp_path])
    pd.read_csv(tmp_path / "CD0.csv").query("time == 20").to_csv(tmp_path / "CD1.csv", index=False)
    with pytest.raises(nn.InputError, match="not from both"):
        atlases.learn_atlas([tmp_path])
