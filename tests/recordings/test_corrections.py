"""Correcting a recording: edits, undo, the queue, saving and recovery."""

from dataclasses import replace

import numpy as np
import pytest

from nucleonym import InputError
from nucleonym.recordings import Corrections, files, least_sure_first
from nucleonym.review import NameTakenError, SavedElsewhereError, find_recoverable
from tests.recordings.known_tracks import known_recording, row_of, with_swap

NEURONS = 30


@pytest.fixture
def truth():
    return known_recording(volumes=20, neurons=NEURONS)


@pytest.fixture
def corrections(truth):
    return Corrections(with_swap(truth, (1, 2), range(8, 12)), "movie")


def contents(corrections):
    return files.to_members(corrections.recording)


def test_one_correction_mends_its_neighbours_and_is_one_undo_step(corrections, truth):
    before, wrong = contents(corrections), corrections.recording.tracks.ids
    corrections.assign(row_of(truth, 9, 1), 1)
    after, ids = contents(corrections), corrections.recording.tracks.ids
    changed = ids != wrong
    assert (ids[changed] == truth.tracks.ids[changed]).all()
    assert set(truth.volumes.volume_of[changed]) > {9}
    told = f"At t = 9, this nucleus is AVAL. {changed.sum() - 1} other points changed track."
    assert corrections.last_edit.description == told
    assert corrections.unsaved

    assert corrections.undo().row == row_of(truth, 9, 1)
    assert contents(corrections) == before
    assert not corrections.unsaved
    assert corrections.undo() is None
    corrections.redo()
    assert contents(corrections) == after
    assert corrections.redo() is None


def test_a_point_can_be_confirmed_leave_its_track_or_start_one(corrections, truth):
    before, rows = contents(corrections), [row_of(truth, 3, track) for track in (5, 6, 7)]
    corrections.confirm(rows[0])
    corrections.assign(rows[1], 0)
    assert corrections.start_track(rows[2]) == NEURONS + 1
    tracks = corrections.recording.tracks
    assert tracks.ids[rows].tolist() == [5, 0, NEURONS + 1]
    assert tracks.confidence[rows].tolist() == [1, 1, 1]
    assert corrections.recording.names.labels[-1] == str(NEURONS + 1)
    for _ in rows:
        corrections.undo()
    assert contents(corrections) == before


def test_names_stay_unique_and_a_users_name_is_sure(corrections):
    corrections.rename(4, " rmel ")
    corrections.swap_names(1, 2)
    corrections.rename(5, "rMel", force=True)
    names = corrections.recording.names
    assert names.names[:5].tolist() == ["AVAR", "AVAL", "RIML", "", "RMEL"]
    assert names.confidence[:5].tolist() == [1, 1, 0.5, 1, 1]
    assert names.pinned == {1, 2, 5}


def test_a_track_that_was_split_in_time_is_joined_with_its_name(truth):
    ids, volume_of = truth.tracks.ids.copy(), truth.volumes.volume_of
    ids[(ids == 9) | ((ids == 3) & (volume_of >= 10))] += 100
    ids[ids > 100] = np.where(ids[ids > 100] == 103, 9, 0)
    corrections = Corrections(truth.with_tracks(replace(truth.tracks, ids=ids)))
    corrections.join(9, 3)
    joined = corrections.recording
    assert ((joined.tracks.ids == 9) == (truth.tracks.ids == 3)).all()
    assert joined.names.names[[2, 8]].tolist() == ["", "RIML"]
    assert joined.names.confidence[8] == 0.5


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda c: c.assign(0, NEURONS + 1), InputError, "no track 31"),
        (lambda c: c.assign(-1, 1), InputError, "no point -1"),
        (lambda c: c.assign(c.recording.volumes.starts[15], 1), InputError, "blurred"),
        (lambda c: c.rename(2, "aval"), NameTakenError, "AVAL is the name of track 1"),
        (lambda c: c.rename(2, "12"), InputError, "cannot be a number"),
        (lambda c: c.rename(2, "x" * 101), InputError, "at most 100"),
        (lambda c: c.join(1, 2), InputError, "two nuclei"),
        (lambda c: c.swap_names(1, 1), InputError, "different"),
    ],
)
def test_a_refused_edit_changes_nothing(corrections, edit, error, message):
    before = corrections.recording
    with pytest.raises(error, match=message):
        edit(corrections)
    assert corrections.recording is before
    assert corrections.last_edit is None


def test_the_queue_orders_stretches_and_names_by_what_they_would_gain(truth):
    confidence, ids = truth.tracks.confidence.copy(), truth.tracks.ids.copy()
    alternatives = truth.tracks.alternatives.copy()
    doubts = {(2, 7): 0.6, (3, 7): 0.3, (4, 7): 0.6, (6, 7): 0.1, (4, 8): 0.5, (5, 8): 0.8}
    for point, value in doubts.items():
        confidence[row_of(truth, *point)] = value
    ids[row_of(truth, 5, 8)], alternatives[row_of(truth, 5, 8)] = 0, 8
    tracks = replace(truth.tracks, ids=ids, confidence=confidence, alternatives=alternatives)
    queue = least_sure_first(truth.with_tracks(tracks))
    assert queue[["kind", "track", "first", "last"]].to_numpy().tolist() == [
        ["name", 3, 0, 19],
        ["track", 7, 2, 4],
        ["track", 7, 6, 6],
        ["track", 8, 4, 5],
    ]
    assert queue.gain.tolist() == pytest.approx([0.5 * 19, 1.5, 0.9, 0.7])
    assert queue.row[1] == row_of(truth, 3, 7)

    corrections = Corrections(truth)
    corrections.rename(3, "RIML")
    assert least_sure_first(corrections.recording).empty


def test_saving_never_replaces_another_windows_save_unasked(corrections, tmp_path):
    path = tmp_path / "movie.recording"
    corrections.save(path)
    other = Corrections.open(path)
    other.rename(4, "theirs")
    other.save(path)
    corrections.rename(4, "mine")
    with pytest.raises(SavedElsewhereError):
        corrections.save(path)
    assert (corrections.unsaved, files.open_recording(path).names.names[3]) == (True, "theirs")
    corrections.save(path, force=True)
    assert (corrections.unsaved, files.open_recording(path).names.names[3]) == (False, "mine")
    corrections.undo()
    assert corrections.unsaved


def test_unsaved_corrections_are_recovered_whole_and_only_as_a_recording(corrections, tmp_path):
    corrections.save(tmp_path / "movie.recording")
    autosave = corrections.autosave()
    corrections.changed.connect(autosave.update)
    corrections.assign(0, 0)
    corrections.rename(4, "RMEL")
    assert find_recoverable("recording") == []
    autosave.close()

    assert find_recoverable() == []
    [offer] = find_recoverable("recording")
    recovered = Corrections.recover(offer)
    assert contents(recovered) == contents(corrections)
    assert (recovered.title, recovered.path, recovered.unsaved) == ("movie", corrections.path, True)
    recovered.save(recovered.path)
    assert not recovered.unsaved
