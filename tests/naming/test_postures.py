import numpy as np
import pytest
from scipy.spatial.distance import cdist

import nucleonym as nn
from nucleonym.batch.evaluation import row_accuracy
from nucleonym.naming import solve_again
from nucleonym.simulation import Bend

ATLAS = nn.Atlas.builtin()
CURL, LOOP = np.linspace(0, 4, 50), np.linspace(0, 6.2, 50)


def specimen(seed=0):
    return nn.Nuclei.at(ATLAS.sample(np.random.default_rng(seed)), names=ATLAS.names)


def from_nose(worm):
    ahead = worm.centres @ ATLAS.body.axes[0]
    return (ahead.max() - ahead) / np.ptp(ahead)


def bent(worm, headings=CURL, **effects):
    bend = Bend.of(worm.centres, headings, flattening=0.15, stretch=0.3, **effects)
    return worm.replace(centres=bend.apply(worm.centres))


def accuracy(result, truth):
    return row_accuracy(result.nuclei.names[: len(truth)], truth.names)


@pytest.fixture(scope="module")
def twisted():
    return bent(specimen(), roll=1.0, twist=np.pi)


@pytest.fixture(scope="module")
def result(twisted):
    return nn.annotate_points(twisted.centres)


def test_a_bent_and_twisted_worm_is_named(twisted, result):
    assert accuracy(result, twisted) > 0.97
    assert not result.mirrored
    assert not result.out_of_view


def test_it_is_straightened_head_first_and_dorsal_up(twisted, result):
    straight = result.posture.from_input(twisted.centres)
    assert np.corrcoef(straight[:, 2], from_nose(specimen()))[0, 1] > 0.999
    assert np.corrcoef(-straight[:, 1], specimen().centres @ ATLAS.body.axes[1])[0, 1] > 0.9
    np.testing.assert_allclose(result.posture.to_input(straight), twisted.centres, atol=0.5)


def test_a_worm_whose_nose_touches_its_tail_is_named():
    worm, shares = bent(specimen(), LOOP), from_nose(specimen())
    assert (
        cdist(worm.centres[shares < 0.05], worm.centres[shares > 0.95]).min() < 2.5 * ATLAS.spacing
    )
    assert accuracy(nn.annotate_points(worm.centres), worm) > 0.96


@pytest.mark.parametrize(("start", "stop"), [(0, 0.25), (0.35, 0.75), (0.7, 1)])
def test_names_beyond_a_part_are_out_of_view_and_not_missing(twisted, start, stop):
    shares = from_nose(specimen())
    part = twisted.take((shares >= start) & (shares <= stop))
    result = nn.annotate_points(part.centres)
    assert accuracy(result, part) > 0.93
    beyond = twisted.names[(shares < start - 0.03) | (shares > stop + 0.03)]
    assert len(set(beyond) - set(result.out_of_view)) <= 2
    assert len(result.missing) <= 2


def test_strangers_at_the_nose_do_not_shift_the_names():
    worm = specimen(1)
    nose = worm.centres[from_nose(worm).argmin()] + 60 * ATLAS.body.axes[0]
    strangers = nose + np.random.default_rng(0).normal(0, 15, (20, 3))
    assert accuracy(nn.annotate_points(np.vstack([worm.centres, strangers])), worm) > 0.96


def test_a_symmetric_part_leaves_left_and_right_in_doubt_unless_it_is_given():
    worm = specimen()
    partners = [
        name for name in ATLAS.names if name.endswith("L") and f"{name[:-1]}R" in ATLAS.names
    ]
    left = worm.take(np.isin(worm.names, partners) & (from_nose(worm) < 0.25)).centres
    lateral = np.cross(*ATLAS.body.axes)
    centres = np.vstack([left, left - 2 * np.outer(left @ lateral, lateral)])
    doubtful, told = nn.annotate_points(centres), nn.annotate_points(centres, mirrored=True)
    assert doubtful.confidence.mean() < 0.65
    assert doubtful.mirrored == (doubtful.mirrored_probability > 0.5)
    assert told.mirrored
    assert told.confidence.mean() > doubtful.confidence.mean() + 0.2


def test_a_users_midline_is_followed_and_says_where_the_head_is(twisted, result):
    rough = result.midline[::12] + 10
    assert accuracy(nn.annotate_points(twisted.centres, midline=rough), twisted) > 0.97
    with pytest.raises(nn.PoorFitError):
        nn.annotate_points(twisted.centres, midline=rough[::-1])


def test_names_alone_give_back_the_posture(twisted):
    assert accuracy(solve_again(twisted, ATLAS), twisted) > 0.98


def test_an_atlas_is_learned_from_bent_and_partial_specimens(twisted):
    worms = [specimen(seed) for seed in range(1, 7)]
    training = [
        bent(worm, CURL * (k - 2.5) / 2.5, roll=k, twist=k / 4) for k, worm in enumerate(worms)
    ]
    training[-1] = training[-1].take(from_nose(worms[-1]) < 0.4)
    atlas = nn.Atlas.train(training)
    assert atlas.info.specimens == 6
    assert atlas.presence.mean() > 0.995
    result = nn.annotate_points(twisted.centres, atlas)
    assert accuracy(result, twisted) > 0.93
    assert not result.mirrored
