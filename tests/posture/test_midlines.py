"""The midline finders, on tubes whose axis is known."""

import numpy as np
import pytest

import nucleonym as nn
from nucleonym import posture
from nucleonym.posture import Posture, Profile
from nucleonym.simulation import Bend


def order_along(midline, body):
    return np.corrcoef(midline.from_input(body.points)[:, 2], body.along)[0, 1]


@pytest.mark.parametrize("turn", [0.01, 2, 4.5])
def test_the_geodesic_midline_lies_on_the_axis(tube, turn):
    body = tube(turn)
    midline = posture.geodesic_midline(body.points, 1.0)
    assert np.median(body.distances(midline.centres)) < 0.25
    assert midline.length == pytest.approx(40, rel=0.04)
    assert abs(order_along(midline, body)) > 0.999


def test_strays_do_not_pull_the_midline(tube):
    body = tube(2)
    strays = body.points[200:206] + np.array([6, 0, 0])
    midline = posture.geodesic_midline(np.vstack([body.points, strays]), 1.0)
    assert body.distances(midline.centres[8:-8]).max() < 0.5


def test_an_ordered_midline_runs_the_way_of_rough_places(tube):
    body = tube(5.8)
    rough = -body.along + np.random.default_rng(0).normal(0, 0.5, len(body.along))
    assert order_along(posture.ordered_midline(body.points, rough, 1.0), body) < -0.999


def test_a_rough_line_is_drawn_onto_the_axis(tube):
    body = tube(3)
    rough = Posture.along(body.axis[::57] + np.array([1.0, 0.5, 0]))
    fitted = posture.fit_midline(body.points, rough, 1.0)
    assert np.median(body.distances(fitted.centres)) < 0.25
    assert order_along(fitted, body) > 0.999


def test_refitting_recovers_a_roll_and_a_shift(tube):
    body = tube(2)
    true = Posture.along(body.axis)
    model = true.from_input(body.points)
    turns = np.full(len(true.centres), 0.3)
    found = true.rolled(turns).adjusted(np.full((128, 2), 0.4), np.tile(np.eye(2), (128, 1, 1)))
    assert np.abs(found.from_input(body.points) - model).mean() > 0.2
    for _ in range(3):
        found, _ = posture.refit_posture(found, model, found.from_input(body.points), np.ones(500))
    assert np.abs(found.from_input(body.points) - model).mean() < 0.03


def test_a_flat_line_gets_the_depth_of_the_nuclei_along_it(tube):
    body = tube(2)
    tilted = body.points + np.outer(body.along, [0.3, 0, 0])
    depths = posture.with_depth(body.axis[:, 1:], tilted, 1.0)[:, 0]
    np.testing.assert_allclose(depths[10:-10], np.linspace(0, 12, 128)[10:-10], atol=0.8)


def test_groups_are_set_apart_by_gaps_and_come_largest_first():
    points = np.outer([0, 1, 2, 10, 11, 12, 13, 30], [0, 0, 1.0])
    groups = posture.linked_groups(points, 2)
    assert [group.tolist() for group in groups] == [[3, 4, 5, 6], [0, 1, 2], [7]]


def test_bodies_that_lie_side_by_side_are_traced_apart():
    mean = nn.Atlas.builtin().mean
    pair = np.vstack([mean, mean * [1, 1, -1] + [0, 95, 0]])
    points = Bend.of(pair, np.linspace(0, 2, 50)).apply(pair)
    traces = list(posture.trace_bodies(points, Profile.of(mean)))
    held = np.array([trace.holds(points) for trace in traces]).reshape(-1, 2, 558).mean(axis=2)
    assert sorted(held.argmax(axis=1)) == [0, 1]
    assert (held.max(axis=1) > 0.95).all()
    assert (held.min(axis=1) < 0.15).all()
