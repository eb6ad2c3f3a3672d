from itertools import groupby

import numpy as np
import pytest

import nucleonym as nn
from nucleonym.batch.evaluation import row_accuracy, shuffled_and_turned
from nucleonym.naming import solve_again
from nucleonym.review import Review, open_results, save_project


@pytest.fixture(scope="module")
def result(worm):
    return nn.annotate_points(worm.centres)


def test_the_table_keeps_the_rows_and_coordinates_of_the_input(worm, result):
    table = result.table
    assert list(table.columns[:7]) == ["id", "name", "z", "y", "x", "confidence", "pinned"]
    np.testing.assert_array_equal(table[["z", "y", "x"]], worm.centres)
    assert row_accuracy(table["name"], worm.names) > 0.96
    assert table["name"][table["name"] != ""].is_unique
    assert result.labels is None
    assert not result.mirrored


def test_the_energy_falls_and_stays_above_its_bound(result):
    assert result.history[-1].energy < result.history[0].energy
    assert all(turn.bound <= turn.energy + 1e-3 for turn in result.history)


def test_the_descent_runs_from_the_pose_to_the_names_that_were_given(result, tmp_path):
    steps = result.descent
    assert [phase for phase, _ in groupby(s.phase for s in steps)] == [
        "pose",
        "matching",
        "sampling",
    ]
    energies = np.array([step.energy for step in steps])
    assert np.diff(energies).max() < 0.02 * (energies[0] - energies[-1])
    named = result.nuclei.take(result.nuclei.names != "")
    rows = [result.atlas.index(name) for name in named.names]
    np.testing.assert_array_equal(steps[-1].positions[rows], named.centres)
    save_project(Review(result), tmp_path / "worm.nucleonym")
    stored = open_results(tmp_path / "worm.nucleonym").annotation.descent
    np.testing.assert_equal(*([*map(vars, each)] for each in (stored, steps)))


def test_names_are_expected_near_their_nuclei(worm, result):
    expected = result.expected[[result.atlas.index(name) for name in worm.names]]
    assert np.median(np.linalg.norm(expected - worm.centres, axis=1)) < 6


@pytest.mark.parametrize("method", ["paper", "paper-hungarian"])
def test_the_variants_of_the_paper_name_a_worm(worm, method):
    result = nn.annotate_points(worm.centres, method=method)
    assert row_accuracy(result.nuclei.names, worm.names) > 0.88
    assert len(result.history) == 6
    assert [step.bound for step in result.descent] == [turn.bound for turn in result.history]


@pytest.mark.parametrize(
    ("change", "mirrored"),
    [
        (lambda points: points * [-1, 1, 1], True),
        (lambda points: points[:, ::-1], True),
        (lambda points: points * 1e-7 + 1e-3, False),
        (lambda points: points * [1 / 3, 1, 1], False),
    ],
    ids=["z reversed", "x, y, z", "metres", "anisotropic"],
)
def test_pose_and_scale_do_not_matter(worm, result, change, mirrored):
    changed = nn.annotate_points(change(worm.centres))
    assert changed.mirrored == mirrored
    assert np.mean(changed.nuclei.names == result.nuclei.names) > 0.975


def test_missing_names_are_reported_and_stray_points_stay_unnamed(worm):
    strays = worm.centres[:3] + 400
    result = nn.annotate_points(np.vstack([worm.centres[20:], strays]))
    assert list(result.nuclei.names[-3:]) == ["", "", ""]
    assert len(set(result.missing) & set(worm.names[:20])) >= 15
    assert row_accuracy(result.nuclei.names[:-3], worm.names[20:]) > 0.95


def test_a_worm_without_the_end_of_its_tail_is_named(worm):
    atlas = nn.Atlas.builtin()
    along = atlas.mean[[atlas.index(name) for name in worm.names], 2]
    clipped = worm.take(along > np.quantile(along, 0.06))
    assert row_accuracy(nn.annotate_points(clipped).nuclei.names, clipped.names) > 0.95


def test_two_nuclei_that_cannot_be_told_apart_share_their_names(worm):
    first, second = (list(worm.names).index(name) for name in ("AVAL", "AVEL"))
    centres = worm.centres.copy()
    centres[[first, second]] = centres[[first, second]].mean(axis=0) + np.array([[0.0], [1e-3]])
    result = nn.annotate_points(centres)
    assert result.confidence[first] == pytest.approx(0.5, abs=0.2)
    assert result.alternatives[first, 0] == result.nuclei.names[second]
    assert (result.confidence + result.alternative_probabilities.sum(axis=1) <= 1 + 1e-9).all()
    assert (np.diff(result.alternative_probabilities) <= 0).all()


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_pins_hold_even_when_they_are_far_off(worm, method):
    pins = {0: worm.names[1].lower(), 2: ""}
    result = nn.annotate_points(worm.centres, method=method, pins=pins)
    assert list(result.nuclei.names[[0, 2]]) == [worm.names[1], ""]
    assert list(result.nuclei.names).count(worm.names[1]) == 1
    assert list(np.flatnonzero(result.table["pinned"])) == [0, 2]
    assert row_accuracy(result.nuclei.names, worm.names) > 0.9


def test_names_that_are_not_pinned_are_ignored(worm, result):
    misnamed = worm.replace(names=worm.names[::-1])
    assert list(nn.annotate_points(misnamed).nuclei.names) == list(result.nuclei.names)


def test_solving_again_mends_a_shifted_chain_from_one_pin(worm):
    chain = [list(worm.names).index(f"DL{number}") for number in range(12, 17)]
    names, pinned = worm.names.copy(), worm.pinned.copy()
    names[chain] = np.roll(names[chain], 1)
    names[chain[0]], pinned[chain[0]] = "DL12", True
    result = solve_again(worm.replace(names=names, pinned=pinned), nn.Atlas.builtin())
    assert list(result.nuclei.names[chain]) == list(worm.names[chain])


def test_an_absent_name_is_neither_given_nor_missing(result):
    again = solve_again(result.nuclei, result.atlas, absent=frozenset({"ADAL"}))
    assert "ADAL" not in [*again.nuclei.names, *again.missing]


def test_a_listener_hears_each_turn_and_cancels_by_raising(worm):
    heard = []

    def listen(progress):
        heard.append(progress)
        if progress.iteration:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nn.annotate_points(worm.centres, on_progress=listen)
    assert sum(progress.iteration is not None for progress in heard) == 1


def test_real_worms_are_named_with_an_atlas_of_others(real_data):
    tables = real_data / "l1-tables"
    atlas = nn.Atlas.train([nn.read_nuclei(p) for p in sorted((tables / "train").iterdir())[:40]])
    rng = np.random.default_rng(0)
    scores = []
    for path in sorted((tables / "dev").iterdir())[:5]:
        truth = shuffled_and_turned(nn.read_nuclei(path), rng)
        scores.append(row_accuracy(nn.annotate_points(truth, atlas).nuclei.names, truth.names))
    assert np.mean(scores) > 0.96
