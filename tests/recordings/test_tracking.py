import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nucleonym import InputError, Nuclei, PoorFitError
from nucleonym.recordings import Volumes
from nucleonym.recordings.tracking import link, mend
from nucleonym.simulation import simulated_recording

LENGTH, COUNT = 40, 60
STRANGE, EMPTY, BLURRED = 7, 15, 16


def volumes_of(clouds, faults=()):
    """Each cloud is (true numbers, centres), and its rows are shuffled."""
    rng = np.random.default_rng(0)
    each = [Nuclei.at(at, ids=true).take(rng.permutation(len(at))) for true, at in clouds]
    return Volumes.of(each, faults=faults)


def seen(centres, rng):
    """The nuclei as detection gives them: a few missed, a few false, and none exact."""
    kept = np.flatnonzero(rng.random(len(centres)) > 0.05)
    false = centres[:2] + rng.normal(0, 5, (2, 3))
    points = np.r_[centres[kept], false]
    return np.r_[kept, -1, -1], points + rng.normal(0, 0.25, points.shape)


def share_right(volumes, tracks):
    true, tracked = volumes.nuclei.ids, np.equal(tracks.faults, "")[volumes.volume_of]
    each = [tracks.ids[(true == n) & tracked] for n in range(true.max() + 1)]
    return sum(np.bincount(ids, minlength=2)[1:].max() for ids in each) / sum(map(len, each))


@pytest.fixture(scope="module")
def paths():
    movie = simulated_recording(volumes=LENGTH, crawling=True, neurons=COUNT)
    return movie.centres * movie.voxel_size


@pytest.fixture(scope="module")
def crawling(paths):
    rng = np.random.default_rng(1)
    turns = Rotation.from_rotvec(
        np.outer(np.arange(LENGTH) * 0.15 + (np.arange(LENGTH) > 30) * 2, [1, 0, 0])
    )
    clouds = [seen(turn.apply(at), rng) for turn, at in zip(turns, paths, strict=True)]
    scrambled = clouds[STRANGE][1] + rng.normal(0, 5, clouds[STRANGE][1].shape)
    clouds[STRANGE], clouds[EMPTY] = (-np.ones(len(scrambled)), scrambled), ([], np.empty((0, 3)))
    volumes = volumes_of(clouds, ["blurred" if n == BLURRED else "" for n in range(LENGTH)])
    return volumes, link(volumes)


def test_a_crawling_head_that_turns_and_jumps_is_followed(crawling):
    volumes, tracks = crawling
    assert share_right(volumes, tracks) > 0.98
    assert COUNT <= len(tracks) <= COUNT + 2
    for volume in range(LENGTH):
        ids = tracks.ids[volumes.rows(volume)]
        assert len(set(ids[ids > 0])) == np.count_nonzero(ids)
    assert tracks.confidence[tracks.ids > 0].mean() > 0.93
    assert np.mean(tracks.ids[volumes.nuclei.ids < 0] == 0) > 0.85


def test_volumes_that_show_something_else_are_marked_and_not_guessed(crawling):
    volumes, tracks = crawling
    marked = {volume: fault for volume, fault in enumerate(tracks.faults) if fault}
    assert marked == {STRANGE: "does not fit", EMPTY: "empty", BLURRED: "blurred"}
    assert not tracks.ids[np.isin(volumes.volume_of, list(marked))].any()
    assert np.isnan(tracks.expected[list(marked)]).all()


def test_tracks_are_expected_in_the_coordinates_of_the_input(paths):
    size = np.array([1.5, 0.3, 0.3])
    volumes = Volumes.of([Nuclei.at(at / size, voxel_size=size) for at in paths[:4]])
    tracks = link(volumes)
    assert (tracks.ids.reshape(4, COUNT) == tracks.ids[:COUNT]).all()
    errors = tracks.expected[volumes.volume_of, tracks.ids - 1] - volumes.nuclei.centres
    assert np.median(np.linalg.norm(errors * size, axis=1)) < 0.5


def test_nuclei_that_leave_the_view_keep_their_tracks(paths):
    rng = np.random.default_rng(2)
    clouds, edge = [seen(at, rng) for at in paths], np.quantile(paths[..., 2], 0.6)
    for volume in range(10, 25):
        true, points = clouds[volume]
        clouds[volume] = true[points[:, 2] < edge], points[points[:, 2] < edge]
    volumes = volumes_of(clouds)
    tracks = link(volumes)
    assert not any(tracks.faults)
    assert share_right(volumes, tracks) > 0.97


def test_a_nucleus_that_is_sometimes_split_has_one_track(paths):
    rng, half = np.random.default_rng(3), np.array([1.1, 0, 0])
    clouds = [(np.arange(COUNT), at + rng.normal(0, 0.15, at.shape)) for at in paths]
    for volume in range(0, LENGTH, 3):
        true, points = clouds[volume]
        clouds[volume] = np.r_[true, 0], np.r_[[points[0] - half], points[1:], [points[0] + half]]
    assert len(link(volumes_of(clouds))) == COUNT


@pytest.mark.parametrize(("length", "count"), [(4, 80), (30, 12)])
def test_random_points_are_refused(length, count):
    clouds = np.random.default_rng(0).normal(0, [8, 10, 25], (length, count, 3))
    with pytest.raises(PoorFitError, match="do not show the same nuclei"):
        link(Volumes.of([Nuclei.at(points) for points in clouds]))


def test_one_volume_and_too_many_nuclei_are_refused(paths):
    with pytest.raises(InputError, match="needs two volumes"):
        link(Volumes.of([Nuclei.at(paths[0]), Nuclei.at(paths[1, :2])]))
    crowd = Nuclei.at(np.random.default_rng(0).random((3001, 3)))
    with pytest.raises(InputError, match="at most 3,000"):
        link(Volumes.of([crowd, crowd]))


@pytest.mark.parametrize("squash", [[0, 1, 1], [0, 0, 0]])
def test_centres_in_one_plane_are_tracked_and_in_one_point_refused(paths, squash):
    volumes = volumes_of([(np.arange(20), at[:20] * squash) for at in paths[:10]])
    if any(squash):
        assert share_right(volumes, link(volumes)) > 0.9
    else:
        with pytest.raises(InputError):
            link(volumes)


def test_one_correction_mends_the_stretch_in_which_two_nuclei_have_passed_each_other(paths):
    rng, centres = np.random.default_rng(4), np.tile(paths[0], (LENGTH, 1, 1))
    other = np.linalg.norm(centres[0] - centres[0, 0], axis=1).argsort()[1]
    gap = centres[0, other] - centres[0, 0]
    aside = np.cross(gap, [1, 0, 0])
    angles = np.interp(np.arange(LENGTH), [14, 17, 25, 28], [0, np.pi, np.pi, 0])[:, None]
    moves = ((1 - np.cos(angles)) * gap + 0.5 * np.sin(angles) * aside) / 2
    centres[:, 0] += moves
    centres[:, other] -= moves
    volumes = volumes_of([(np.arange(COUNT), at + rng.normal(0, 0.2, at.shape)) for at in centres])
    tracks, rows = link(volumes), np.flatnonzero(volumes.nuclei.ids == 0)
    own = tracks.ids[rows[0]]
    assert (tracks.ids[rows[17:26]] != own).all()
    mended = mend(volumes, tracks, {rows[21]: own})
    assert (mended.ids[rows] == own).all()
    assert mended.confidence[rows[21]] == 1
    others = ~np.isin(volumes.nuclei.ids, [0, other])
    assert (mended.ids[others] == tracks.ids[others]).all()


def test_pins_hold_through_later_corrections_and_can_start_a_track(crawling):
    volumes, tracks = crawling
    first, second, third = volumes.starts[25] + np.flatnonzero(tracks.ids[volumes.rows(25)])[:3]
    mended = mend(volumes, tracks, {first: 0, second: len(tracks) + 1})
    mended = mend(volumes, mended, {third: tracks.ids[first]})
    assert list(mended.ids[[first, second, third]]) == [0, len(tracks) + 1, tracks.ids[first]]
    assert np.allclose(mended.expected[25, -1], volumes.nuclei.centres[second], atol=1)
    for volume in range(LENGTH):
        ids = mended.ids[volumes.rows(volume)]
        assert len(set(ids[ids > 0])) == np.count_nonzero(ids)
    moved = mend(volumes, mended, {first: tracks.ids[first]})
    assert third not in moved.pins
    assert moved.ids[first] == tracks.ids[first]
    with pytest.raises(InputError, match="marked as 'blurred'"):
        mend(volumes, tracks, {volumes.starts[BLURRED]: 1})


def test_a_pin_holds_however_far_its_point_is_from_where_the_track_is_expected(paths):
    volumes = Volumes.of(
        [Nuclei.at(np.r_[paths[0], [[0, 0, 300.0 * (t == 5)]]]) for t in range(10)]
    )
    tracks, row = link(volumes), volumes.starts[6] - 1
    assert mend(volumes, tracks, {row: 1}).ids[row] == 1
