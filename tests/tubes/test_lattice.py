import numpy as np
import pytest

from benchmarks.tube_scores import score_ids
from benchmarks.tube_stacks import simulate_lattice
from nucleonym import link_tubes


def staircase(offsets, seed=0, jitter=0.3):
    """Points on a square lattice of step 12 that loses a row in each slice, and their tubes."""
    rng = np.random.default_rng(seed)
    row, column = np.mgrid[: len(offsets) + 1, :9].reshape(2, -1)
    slices, tubes = np.nonzero(row <= len(offsets) - np.arange(len(offsets))[:, None])
    places = 12 * (row + 1j * column)[tubes] * np.exp(0.4j) + np.asarray(offsets)[slices]
    places = np.column_stack([places.real, places.imag]) + rng.normal(200, jitter, (len(tubes), 2))
    return np.column_stack([slices, places]), tubes + 1


def errors(points, truth):
    return score_ids(link_tubes(points).points["id"].to_numpy(), truth).errors


@pytest.mark.parametrize("direction", [1, -1])
def test_rows_that_end_one_by_one_are_linked_from_either_end(direction):
    scores = []
    for seed in range(300, 308):
        stack = simulate_lattice(seed, shape="block", shortest=0.4)
        tubes = link_tubes(stack.segments[::direction])
        scores.append(score_ids(tubes.ids, tubes.segments.values_in(stack.truth[::direction])))
    assert np.mean([score.f1 for score in scores]) >= 0.97
    assert np.mean([score.whole_tubes for score in scores]) >= 0.9


@pytest.mark.parametrize("jump", [12, -12, 12j, 17 - 8j])
def test_a_jump_of_a_lattice_step_or_more_is_followed(jump):
    assert errors(*staircase(np.arange(6) * (2 + 1j) + (np.arange(6) > 2) * jump)) == 0


def test_the_moire_of_rounded_points_does_not_choose_the_shift():
    points, truth = staircase(np.arange(6) * (2.3 + 1.6j), jitter=0)
    assert errors(points.round(), truth) == 0


def test_a_lattice_is_linked_on_both_sides_of_lost_slices_with_rising_progress():
    points, truth = staircase(np.arange(10) * (1 + 2j))
    kept, fractions = ~np.isin(points[:, 0], [2, 5, 6]), []
    tubes = link_tubes(points[kept], on_progress=lambda step: fractions.append(step.fraction))
    truth = (truth + 1000 * (points[:, 0] > 6))[kept]
    assert score_ids(tubes.points["id"].to_numpy(), truth).errors == 0
    assert fractions == sorted(fractions)
