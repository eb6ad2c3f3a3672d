"""Embryos: named at any stage by an atlas that changes with time."""

import io
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import nucleonym as nn
from nucleonym.atlas import identity
from nucleonym.naming import solve_again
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
