"""The names of tracks, from a reference, from the input and by position."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import nucleonym as nn
from benchmarks.track_names import other_view, perfectly_tracked, simulated_recording
from nucleonym import io
from nucleonym.recordings import Recording, TrackNames, Tracks, Volumes
from nucleonym.recordings.names import name_tracks, read_reference
from nucleonym.review import Review, export, save_project


def drawn_head(seed):
    """A head that is drawn from the built-in atlas, with its colours."""
    atlas, rng = nn.Atlas.builtin("adult-head"), np.random.default_rng(seed)
    colours = dict(
        zip(atlas.features.names, atlas.features.values(atlas.features.means).T, strict=True)
    )
    head = nn.Nuclei.at(atlas.sample(rng), names=atlas.names, features=colours)
    return head.take(rng.random(len(head)) < atlas.presence)


def unnamed(nuclei):
    return nuclei.replace(names=np.full(len(nuclei), "", object))


def tracked(each, sure=0.9):
    """A recording in which row k of each volume has the track k + 1."""
    count = len(each[0])
    ids, expected = np.tile(np.arange(count) + 1, len(each)), np.array([v.centres for v in each])
    shape = expected.mean(axis=0) * each[0].voxel_size
    tracks = Tracks(ids, np.full(len(ids), sure), 0 * ids, expected, shape, ("",) * len(each))
    return Recording(Volumes.of(each), tracks, TrackNames.blank(count))


@pytest.fixture(scope="module")
def head():
    return drawn_head(0)


@pytest.fixture(scope="module")
def view(head):
    return other_view(head, 0.5, np.random.default_rng(1))


@pytest.fixture(scope="module")
def annotation(head):
    return nn.annotate_points(unnamed(head), nn.Atlas.builtin("adult-head"))


def test_a_table_names_another_posture_and_the_confidences_combine(head, view, tmp_path):
    stated = np.where(np.arange(len(head)) % 2, 1, 0.4)
    mirrored = head.replace(centres=head.centres * [-3, 3, 3], features={"confidence": stated})
    io.write_nuclei(mirrored, path := tmp_path / "head.csv")
    names = name_tracks(perfectly_tracked(view), path)
    assert np.mean(names.names == view.names) > 0.95
    doubted = np.isin(names.names, head.names[::2])
    assert 0.35 < np.median(names.confidence[doubted]) <= 0.4
    assert np.median(names.confidence[~doubted]) > 0.9


def test_a_reference_may_have_fewer_nuclei_than_the_recording(head, view):
    names = name_tracks(perfectly_tracked(head), view)
    assert np.mean(names.names == np.where(np.isin(head.names, view.names), head.names, "")) > 0.93


def test_a_data_frame_is_a_table(annotation):
    [animal] = read_reference(annotation.table).animals
    assert animal.nuclei.names.tolist() == annotation.nuclei.names.tolist()
    assert animal.confidence == pytest.approx(annotation.confidence)
    with pytest.raises(nn.InputError, match="2 time points"):
        read_reference(pd.concat(annotation.table[list("zyx")].assign(t=t) for t in (0, 1)))


def test_an_unnamed_reference_is_named_first(head, annotation):
    [animal] = read_reference(unnamed(head)).animals
    assert np.mean(animal.nuclei.names == head.names) > 0.8
    assert animal.confidence == pytest.approx(annotation.confidence, abs=0.05)
    with pytest.raises(nn.PoorFitError, match="reference cannot be named"):
        read_reference(unnamed(head).take(range(20)))


@pytest.mark.parametrize(
    ("write", "name"), [(save_project, "a.nucleonym"), (export, "a.names.csv")]
)
def test_a_result_gives_its_corrections(annotation, tmp_path, write, name):
    review, (first, second) = Review(annotation), annotation.nuclei.names[:2]
    review.swap(*annotation.nuclei.ids[:2].tolist())
    write(review, tmp_path / name)
    [animal] = read_reference(tmp_path / name).animals
    assert animal.nuclei.names[:2].tolist() == [second, first]
    assert animal.confidence[:2].tolist() == [1, 1]


@pytest.mark.parametrize("kind", ["another animal", "flat", "tiny"])
def test_a_wrong_reference_gives_no_names(head, view, kind):
    wrong = {
        "another animal": drawn_head(5),
        "flat": head.replace(centres=head.centres * [0, 1, 1]),
        "tiny": head.take([0]),
    }
    names = name_tracks(perfectly_tracked(view), wrong[kind])
    assert set(names.names) == {""}
    assert "does not fit" in names.notes[0]


@pytest.mark.parametrize("turn", [0, 2])
def test_one_of_the_volumes_names_its_own_points(view, turn):
    rng = np.random.default_rng(0)
    each = [unnamed(view).replace(centres=rng.normal(view.centres, 0.15)) for _ in range(5)]
    own = Rotation.from_rotvec([turn, 0, 0]).apply(each[3].centres)
    own[0] += 0.1  # It is no point of that volume, and is paired by its place among the others.
    names = name_tracks(tracked(each), nn.Nuclei.at(own, names=view.names).take(range(100)))
    assert names.names.tolist() == [*view.names[:100], *[""] * (len(view) - 100)]
    assert set(names.confidence[1:100]) == {0.9}


def test_names_in_the_input_go_by_vote():
    votes = [["AVAL", "RID", "", ""]] * 4 + [["aval", "", "RID", "ALA"]] * 3 + [["ALA", "", "", ""]]
    names = name_tracks(tracked([nn.Nuclei.at(np.eye(4, 3), names=own) for own in votes], 1))
    assert names.names.tolist() == ["AVAL", "RID", "", "ALA"]
    assert names.confidence.tolist() == pytest.approx([49 / 50, 16 / 25, 1, 9 / 10])


def test_a_name_that_the_user_chose_stays_and_is_not_given_twice():
    recording = tracked([nn.Nuclei.at(np.eye(3), names=["AVAL", "RID", "ALA"])])
    own = TrackNames(np.array(["", "aval", ""], object), np.ones(3), frozenset([2]))
    names = name_tracks(replace(recording, names=own))
    assert (names.names.tolist(), names.pinned) == (["", "aval", "ALA"], {2})


def test_tracks_are_named_by_position_or_else_numbered(head):
    # A marker and an indicator are no colours, whatever their channels are called.
    seen = unnamed(head).replace(features={"red": head.centres[:, 0], "green": head.centres[:, 1]})
    names = name_tracks(tracked([seen]), settings=nn.Settings(mirrored=False))
    right, named = names.names == head.names, names.names != ""
    assert right.mean() > 0.4
    assert names.confidence[named].mean() < right[named].mean() + 0.1
    assert "only numbered" in name_tracks(tracked([seen.take(range(20))])).notes[0]


def test_track_names_every_row_of_a_table_in_its_own_coordinates(head, view, tmp_path):
    truth, steps = simulated_recording(view, 0.5, np.random.default_rng(0), 12), []
    truth.drop(columns="name").to_csv(path := tmp_path / "movie.csv", index=False)
    recording = nn.track(path, head, on_progress=steps.append)
    table = recording.table
    assert table[["t", *"zyx"]].to_numpy() == pytest.approx(truth[["t", *"zyx"]].to_numpy())
    assert np.mean(table.name == truth.name) > 0.9
    assert recording.source.path == path
    assert [step.fraction for step in steps] == sorted(step.fraction for step in steps)


def test_a_name_on_one_piece_of_a_split_nucleus_goes_to_the_track_of_the_whole():
    centres = np.random.default_rng(0).normal(0, [6, 8, 20], (40, 3))
    whole = pd.DataFrame(centres, columns=list("zyx")).assign(name="")
    pieces = whole.iloc[[0, 0]].assign(z=centres[0, 0] + [0.4, -1.4], name=["", "AVAL"])
    volumes = [whole] * 9 + [pd.concat([whole[1:], pieces])]
    table = nn.track(pd.concat(each.assign(t=t) for t, each in enumerate(volumes))).table
    assert table.name[table.z == centres[0, 0]].tolist() == ["AVAL"] * 9
