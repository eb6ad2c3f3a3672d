"""The tables of a recording, its stored form and its exports."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pynwb
import pytest
from nwbinspector import Importance, inspect_nwbfile

from nucleonym import InputError, Nuclei, Source, io
from nucleonym.recordings import Recording, TrackNames, Tracks, Volumes, files
from nucleonym.recordings.heat_map import draw_heat_map
from nucleonym.review.files.project import write_members
from nucleonym.settings import RecordingSettings, Settings, SubjectSettings

COUNT = 70  # volumes, which is more than one block of the stored form


@pytest.fixture
def recording(tmp_path):
    """Three tracks and a stray point. Track 2 is missed at t = 12, and t = 14 is empty."""
    rng, each, ids = np.random.default_rng(0), [], []
    for volume in range(COUNT):
        own = {1: [3, 0, 1], 2: []}.get(volume, [3, 0, 1, 2])
        response = np.exp(-(((volume - 40) / 4) ** 2))
        green = 100 + 100 * response * np.equal(own, 1) + rng.normal(size=len(own))
        features = {"red": 50, "green": green, "confidence": "=high"}
        each.append(Nuclei.at(rng.random((len(own), 3)), voxel_size=(2, 1, 1), features=features))
        ids += own
    faults = tuple("empty" * (volume == 2) for volume in range(COUNT))
    tracks = Tracks(
        np.array(ids),
        np.full(len(ids), 0.9),
        np.zeros(len(ids), int),
        rng.random((COUNT, 3, 3)),
        rng.random((3, 3)),
        faults,
        {4: 3},
    )
    names = TrackNames(np.array(["AVAL", "", "=1+1"], object), np.array([0.5, 1, 1]), {3}, ("Hm.",))
    (path := tmp_path / "movie.csv").write_text("the input")
    volumes = Volumes.of(each, 10 + 2 * np.arange(COUNT), faults)
    channels = ("red", "green")
    return Recording(volumes, tracks, names, channels, "red", "green", 0.25, Source(path))


def test_the_table_has_a_row_for_each_point(recording):
    table = recording.table
    first = ["t", "track", "name", "z", "y", "x", "confidence", "red", "green", "activity"]
    assert list(table)[: len(first)] == first
    assert table.t[:8].tolist() == [10] * 4 + [12] * 3 + [16]
    assert table.track[:4].tolist() == [3, pd.NA, 1, 2]
    assert table.name[:4].tolist() == ["=1+1", "", "AVAL", ""]
    assert table.confidence[:4].tolist() == [0.9, 0.9, 0.45, 0.9]
    assert table.name_confidence[:4].tolist() == pytest.approx(
        [1, np.nan, 0.5, np.nan], nan_ok=True
    )
    assert set(table.table_confidence) == {"=high"}
    assert recording.names.labels == ["AVAL", "2", "=1+1"]


def test_a_new_track_is_only_numbered(recording):
    more = recording.with_tracks(replace(recording.tracks, shape=np.zeros((4, 3))))
    assert more.names.labels == ["AVAL", "2", "=1+1", "4"]
    assert more.names.confidence.tolist() == [0.5, 1, 1, 1]


def test_a_saved_recording_opens_whole_after_a_move(recording, tmp_path):
    (folder := tmp_path / "here").mkdir()
    source = Source(recording.source.path.rename(folder / "movie.csv"))
    files.save_recording(replace(recording, source=source), folder / "movie.recording")
    opened = files.open_recording(folder.rename(tmp_path / "there") / "movie.recording")
    assert opened.source.path == tmp_path / "there" / "movie.csv"
    pd.testing.assert_frame_equal(opened.table, recording.table)
    pd.testing.assert_frame_equal(opened.volume_table, recording.volume_table)
    assert (opened.tracks.pins, opened.names[2:]) == ({4: 3}, ({3}, ("Hm.",)))
    assert np.array_equal(opened.tracks.expected, recording.tracks.expected)
    assert files.to_members(replace(opened, source=recording.source)) == files.to_members(recording)


@pytest.mark.parametrize("settings", [Settings(channel=1), RecordingSettings(indicator=1)])
def test_the_settings_are_stored(recording, settings):
    members = files.to_members(replace(recording, settings=settings))
    assert files.from_members(members).settings == settings


def test_a_correction_changes_only_its_own_members(recording):
    ids = recording.tracks.ids.copy()
    ids[-2:] = 2, 1
    old, new = map(
        files.to_members, (recording, recording.with_tracks(replace(recording.tracks, ids=ids)))
    )
    assert [name for name in new if new[name] != old[name]] == ["tracks/64/ids.npy"]
    assert files.from_members(new).source == recording.source


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer nucleonym"),
        ({"pins": {"4": 9}}, "damaged"),
        ({"pins": {"9999": 1}}, "damaged"),
        ({"names": ["AVAL"]}, "damaged"),
        ({"indicator": "blue"}, "damaged"),
    ],
)
def test_an_unsound_file_is_refused(recording, tmp_path, change, message):
    members = files.to_members(recording)
    members["recording.json"] = json.dumps(json.loads(members["recording.json"]) | change).encode()
    write_members(members, path := tmp_path / "movie.recording")
    with pytest.raises(InputError, match=message):
        files.open_recording(path)


def test_tables_keep_text_and_show_marked_volumes(recording, tmp_path):
    files.export(recording, path := tmp_path / "out" / "movie.tracks.csv")
    assert path.read_text().splitlines()[1].startswith("10,3,'=1+1,")
    assert io.read_csv(path).name.tolist() == recording.table.name.tolist()
    files.export(recording, path := tmp_path / "movie.volumes.csv")
    assert path.read_text().splitlines()[2:4] == ["12,3.0,3,2,0.9,", "14,3.5,0,0,,empty"]


@pytest.mark.parametrize("write", [files.export, files.save_recording])
def test_the_input_is_never_replaced(recording, write):
    with pytest.raises(InputError, match="would replace this input"):
        write(recording, recording.source.path)
    assert recording.source.path.read_text() == "the input"


@pytest.mark.parametrize("interval", [0.25, None])
def test_nwb_is_sound_and_has_the_traces_under_their_names(recording, tmp_path, interval):
    recording = replace(recording, interval=interval)
    subject = SubjectSettings(species="Caenorhabditis elegans", sex="XX")
    files.export(recording, path := tmp_path / "movie.nwb", subject=subject)
    assert not list(inspect_nwbfile(path, importance_threshold=Importance.BEST_PRACTICE_VIOLATION))
    with pynwb.NWBHDF5IO(path) as opened:
        module = (file := opened.read()).processing["CalciumActivity"]
        traces = module["SignalDFoF"]["Activity"]
        np.testing.assert_array_equal(traces.data[:].T, recording.activity)
        assert traces.rois.table["ID_labels"][:].tolist() == ["AVAL", "", "=1+1"]
        assert traces.rate == (2 if interval else 0.5)
        assert ("stands for a second" in file.notes) == (interval is None)
        assert module["ReferenceFluor"]["Level"].data[0].tolist() == [50] * 3
        assert (
            module["Centres"].data[0, 2][::-1].tolist()
            == recording.table.loc[0, list("zyx")].tolist()
        )
        assert module["Volumes"]["fault"][2] == "empty"


def test_the_heat_map_names_its_rows_and_leaves_gaps_white(recording, tmp_path):
    times = recording.volumes.times + 20 * (np.arange(COUNT) >= 50)
    figure = draw_heat_map(replace(recording, volumes=replace(recording.volumes, times=times)))
    assert [text.get_text() for text in figure.texts[:3]] == ["=1+1", "AVAL?", "2"]
    grey = figure.axes[0].images[0].get_array()[..., :3].mean(axis=2) / 255
    assert np.flatnonzero(grey[2] == 1).tolist() == [1, 2, *range(50, 60)]
    assert grey[1, 40] == grey.min() < grey[[0, 2]].min() / 2
    files.export(recording, tmp_path / "movie.svg")
    assert "AVAL?" in (tmp_path / "movie.svg").read_text()


def test_activity_is_the_same_in_each_table(recording, tmp_path):
    table, wide = recording.table, recording.trace_table.set_index("track")
    peak = table.loc[table.activity.idxmax()]
    assert (peak["name"], peak.t, peak.activity) == ("AVAL", 90, pytest.approx(1, abs=0.05))
    assert wide.loc[1, 90] == peak.activity
    assert wide.loc[2, [10, 12, 14]].isna().tolist() == [False, True, True]
    assert table.activity[table.track.isna()].isna().all()
    plain = replace(recording, indicator="")
    assert plain.table.activity.isna().all()
    with pytest.raises(InputError, match="no channel that shows activity"):
        files.export(plain, tmp_path / "movie.traces.csv")
