"""Simulated movies show their own truth."""

import numpy as np
import pytest

from nucleonym.errors import InputError
from nucleonym.simulation import simulate_movie, simulated_recording

APART = np.array([[0.0, 0, 0], [0, 0, 12], [0, 12, 0], [0, 12, 12]])


def at_centres(movie, index):
    places = np.rint(movie.centres[index]).astype(int)
    return movie.volume(index)[:, *places.T] - 100.0


def test_the_indicator_follows_the_activity_and_the_marker_bleaches_more():
    movie = simulate_movie(np.tile(APART, (40, 1, 1)))
    marker, indicator = np.stack([at_centres(movie, t) for t in movie.times], axis=2)
    active = movie.activity.std(axis=1).argmax()
    assert np.corrcoef(indicator[active], movie.activity[active])[0, 1] > 0.9
    kept = [
        c[:, -10:].mean() / c[:, :10].mean() for c in (marker, indicator / (1 + movie.activity))
    ]
    assert kept == pytest.approx([0.72, 0.89], abs=0.07)


def test_a_volume_is_the_same_however_it_is_asked_for():
    movie = simulated_recording(volumes=3, crawling=True, neurons=12)
    assert np.array_equal(movie.array[1].compute(), np.stack(movie.specimen(1).channels))
    assert len(set(movie.nuclei(1).names)) == 12


def test_motion_smears_a_nucleus_and_an_absent_one_is_dark():
    centres = APART + np.arange(3)[:, None, None] * [0, 0, 6.0]
    sharp, smeared = (simulate_movie(centres, exposure=share) for share in (0, 1))
    assert (at_centres(smeared, 1)[0] < 0.7 * at_centres(sharp, 1)[0]).all()
    centres[1, 0] = np.nan
    place = np.rint(sharp.centres[1, 0]).astype(int)
    assert simulate_movie(centres).volume(1)[0, *place] < 120


def test_centres_without_time_are_refused():
    with pytest.raises(InputError, match="shape"):
        simulate_movie(APART)
