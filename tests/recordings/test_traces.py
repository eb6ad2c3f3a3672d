"""Activity against traces whose truth is known."""

import numpy as np
import pytest

from nucleonym.recordings.traces import relative_change

TIMES = np.arange(200)


def levels(truth, seed=0, noise=0.01):
    """Return an indicator and a marker that bleach differently and share an artefact of motion."""
    rng = np.random.default_rng(seed)
    motion = rng.uniform(0.5, 2, (len(truth), 1)) * rng.lognormal(0, 0.3, truth.shape)
    indicator = 50 * (1 + truth) * (0.6 + 0.4 * np.exp(-TIMES / 60))
    marker = 200 * np.exp(-TIMES / 150) * np.ones_like(truth)
    return (each * motion * rng.normal(1, noise, truth.shape) for each in (indicator, marker))


def test_long_activity_in_most_neurons_is_not_taken_for_bleaching():
    truth = np.zeros((12, len(TIMES)))
    truth[:5, 50:], truth[5:9, 120:], truth[9, 20:30] = 1.5, 0.4, 3
    found = relative_change(*levels(truth), TIMES)
    assert np.abs((1 + found) / (1 + truth) - 1).max() < 0.08
    assert found[-1].std() < 0.02


def test_an_indicator_alone_keeps_a_rise_that_all_neurons_share():
    truth = np.tile(np.linspace(0, 1, len(TIMES)), (3, 1))
    assert relative_change(1 + truth, None, TIMES)[:, -1] == pytest.approx(0.9, abs=0.1)
    assert relative_change(np.exp(-truth), None, TIMES) == pytest.approx(0, abs=0.01)


def test_gaps_stay_gaps_and_a_dark_marker_makes_one():
    indicator, marker = levels(np.zeros((4, len(TIMES))))
    indicator[0, 10:20] = marker[0, 10:20] = indicator[1] = marker[1] = np.nan
    marker[2, 5] = 0
    gaps = np.isnan(relative_change(indicator, marker, TIMES))
    assert np.array_equal(gaps, np.isnan(marker) | (marker == 0))


def test_a_baseline_near_zero_keeps_the_sign_and_a_bounded_size():
    indicator = np.random.default_rng(0).normal(-0.5, 1, (5, len(TIMES)))
    indicator[0, 100:110] += 100
    found = relative_change(indicator, None, TIMES)
    assert 20 < found[0, 105] < 100
    assert np.abs(found[1:]).max() < 3


@pytest.mark.parametrize("shape", [(0, 5), (3, 1), (1, 2)])
def test_the_smallest_recordings_are_at_rest(shape):
    found = relative_change(np.ones(shape), np.ones(shape), np.arange(shape[1]))
    assert found == pytest.approx(np.zeros(shape))


def test_a_leap_is_a_gap_only_where_the_tracks_are_in_doubt():
    truth = np.zeros((3, len(TIMES)))
    truth[:2, 50], truth[2, 50:] = 2, 2 * np.exp(-TIMES[:150] / 10)
    confidence = np.full(truth.shape, 0.9)
    confidence[1, 50] = 1  # as where a user has placed the point
    found = relative_change(1 + truth, None, TIMES, confidence)
    assert np.argwhere(np.isnan(found)).tolist() == [[0, 50]]
    assert np.isfinite(relative_change(*levels(truth), TIMES, confidence.clip(0.999))).all()


def test_a_stretch_on_a_brighter_nucleus_is_a_gap():
    indicator, marker = np.random.default_rng(0).normal(100, 2, (2, 5, len(TIMES)))
    marker[0, 80:90] *= 2
    found = relative_change(indicator, marker, TIMES, np.full(marker.shape, 0.9))
    assert np.array_equal(np.isnan(found), marker > 150)


@pytest.mark.parametrize("decay", [1, 4])
def test_the_peak_of_a_quick_transient_is_kept_in_a_track_that_is_in_some_doubt(decay):
    times = np.arange(120)
    noise = 1 + 0.02 * np.random.default_rng(0).normal(size=(2, 8, len(times)))
    indicator = (1 + 2 * np.exp(-((times + 15) % 30) / decay)) * noise[0]
    activity = relative_change(indicator, noise[1], times, np.full(indicator.shape, 0.95))
    assert np.allclose(activity[:, 15::30], 2, atol=0.3)
