"""Embryos: named at any stage by an atlas that changes with time."""

import io
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import nucleonym as nn
from nucleonym.atlas import identity
from nucleonym.naming import build_developing_atlas, solve_again
from nucleonym.review import Review
from nucleonym.review.files.project import load_project, save_project


@pytest.fixture(scope="module")
def atlas():
    return nn.Atlas.builtin("embryo")


def embryo(atlas, minutes):
    """The names and centres of a simulated embryo, turned, mirrored and magnified."""
    still, rng = atlas.at(minutes), np.random.default_rng(1)
    turn = Rotation.random(random_state=rng).as_matrix() * [-7, 7, 7]
    return np.array(still.names, object), still.sample(rng) @ turn


@pytest.fixture(scope="module")
def result(atlas):
    """An embryo of about 26 cells without its first nucleus."""
    return nn.annotate_points(embryo(atlas, 48)[1][1:], atlas)


@pytest.mark.parametrize("minutes", [16, 70, 110])
def test_any_stage_is_named_and_timed(atlas, minutes):
    names, centres = embryo(atlas, minutes)
    result = nn.annotate_points(centres, atlas)
    assert np.mean(result.nuclei.names == names) > 0.9
    assert result.mirrored
    assert result.stage.cells == pytest.approx(len(names), abs=1)
    assert result.stage.minutes == pytest.approx(minutes, abs=5)


def test_only_living_cells_are_missing_or_expected(atlas, result):
    names = embryo(atlas, 48)[0]
    assert result.atlas is atlas
    assert result.missing == (names[0],)
    assert result.stage.cells == len(names)
    assert set(np.array(atlas.names)[np.isfinite(result.expected[:, 0])]) == set(names)
    assert np.isfinite(result.midline).all()


@pytest.mark.parametrize("near_edits", [False, True])
def test_a_pinned_mother_excludes_her_daughters(atlas, result, near_edits):
    row = list(result.nuclei.names).index("ABplaa")
    names, pinned = result.nuclei.names.copy(), np.arange(len(result.nuclei)) == row
    names[row] = "ABpla"
    edited = replace(result, nuclei=result.nuclei.replace(names=names, pinned=pinned))
    solved = solve_again(edited.nuclei, atlas, previous=edited, unedited=near_edits and result)
    assert solved.nuclei.names[row] == "ABpla"
    assert {"ABplaa", "ABplap"}.isdisjoint([*solved.nuclei.names, *solved.missing])


def test_the_papers_method_names_one_stage_too(atlas):
    names, centres = embryo(atlas, 48)
    assert np.mean(nn.annotate_points(centres, atlas, "paper").nuclei.names == names) > 0.9


def test_a_pin_of_another_stage_is_kept_and_spoils_no_other_name(atlas):
    names, centres = embryo(atlas, 70)
    row = list(names).index("P4")
    result = nn.annotate_points(centres, atlas, pins={row: "z2"})
    assert result.nuclei.names[row] == "Z2"
    assert "P4" not in result.nuclei.names
    assert np.mean(result.nuclei.names == names) > 0.9


def test_a_project_keeps_the_stage(result, tmp_path):
    save_project(Review(result), tmp_path / "embryo.nucleonym")
    opened = load_project(tmp_path / "embryo.nucleonym").now.annotation
    assert (opened.stage, opened.missing) == (result.stage, result.missing)
    assert identity.checksum(opened.atlas) == identity.checksum(result.atlas)


def test_strangers_are_refused(atlas):
    rng = np.random.default_rng(0)
    head = nn.Atlas.builtin("adult-head").sample(rng)[::2]
    for centres in head, nn.Atlas.builtin().mean, rng.random((40, 3)) * [2, 3, 5]:
        with pytest.raises(nn.PoorFitError):
            nn.annotate_points(centres, atlas)


def test_a_file_whose_lineage_has_a_loop_is_refused(atlas):
    looped = replace(atlas.development, mothers=np.arange(len(atlas.names)))
    replace(atlas, development=looped).write(file := io.BytesIO())
    with pytest.raises(nn.InputError, match="damaged"):
        nn.Atlas.load(io.BytesIO(file.getvalue()))


@pytest.fixture(scope="module")
def series(atlas):
    """Four noisy films of the first hour, each at its own tempo, with numbers for names."""
    course, rng, films = atlas.development, np.random.default_rng(0), []
    numbers = np.array([f"n{k}" for k in rng.permutation(len(atlas.names))], object)
    for tempo, side in (0.8, 1), (1.0, -1), (1.2, 1), (1.0, 1):
        turn, film = Rotation.random(random_state=rng).as_matrix() * [side, 1, 1], []
        for stage in range(0, course.nearest_stage(55)):
            cells = course.living(minutes := course.times[stage])
            centres = course.centres[stage, cells] + rng.normal(0, 0.6, (cells.sum(), 3))
            film.append((30 + tempo * minutes, nn.Nuclei.at(centres @ turn, names=numbers[cells])))
        films.append(film)
    return films, dict(zip(numbers, atlas.names, strict=True))


def test_lineage_and_tempo_are_learned_from_series_alone(atlas, series):
    films, cell_of = series
    own = build_developing_atlas(films[:3])
    course, true = own.development, atlas.development
    cells = np.array([atlas.index(cell_of[name]) for name in own.names])
    born = course.mothers >= 0
    assert born.sum() == len(cells) - 4
    assert (cells[course.mothers[born]] == true.mothers[cells[born]]).all()
    assert course.lives[born, 0] == pytest.approx(true.lives[cells[born], 0], abs=1.5)
    assert all(usual.evidence > usual.chance + 1 for _, usual in course.expectations)

    minutes, unseen = films[3][20]
    result = nn.annotate_points(unseen.centres, own)
    assert (result.nuclei.names == unseen.names).all()
    assert result.stage.minutes == pytest.approx(minutes - 30, abs=4)


def test_series_that_cannot_be_used_are_refused_by_title(series):
    films, titles = series[0], ["a.csv", "b.csv", "c.csv"]
    with pytest.raises(nn.InputError, match="needs 3 series"):
        build_developing_atlas(films[:2])
    with pytest.raises(nn.InputError, match=r"c\.csv shares too few divisions"):
        build_developing_atlas([*films[:2], films[2][:1]], titles=titles)
    with pytest.raises(nn.InputError, match=r"c\.csv has two frames at one time"):
        build_developing_atlas([*films[:2], films[2] * 2], titles=titles)
