"""Recordings in a results folder: tracking many, resuming, and naming one time point."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from typer.testing import CliRunner

from nucleonym import io, recordings, review
from nucleonym.batch import ScreenSettings, TrackingSettings, list_worms, track_all
from nucleonym.batch.recordings.inputs import find_recordings
from nucleonym.cli import app
from nucleonym.settings import ReadingSettings

pytestmark = pytest.mark.usefixtures("run")  # which keeps the jobs in this process


@pytest.fixture
def write_movie(tmp_path, sparse_worm):
    """Write a table of one drifting animal at the times 0, 2, 4 and 6."""

    def write_movie(name, seed=0):
        rng, centres = np.random.default_rng(seed), sparse_worm(seed).centres
        rows = [[t, *(c + t + rng.normal(0, 0.1, 3))] for t in (0, 2, 4, 6) for c in centres]
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(rows, columns=list("tzyx")).to_csv(path, index=False)
        return path

    return write_movie


@pytest.fixture
def track(out, sparse_atlas):
    def track(inputs, settings=None, **options):
        result = track_all(inputs, out, settings, sparse_atlas, **options)
        return {outcome.name: outcome.status for outcome in result.outcomes}

    return track


def test_the_command_tracks_namesakes_apart_and_past_a_failure(write_movie, tmp_path, out):
    write_movie("in/a/movie.csv"), write_movie("in/b/movie.csv", 1)
    (broken := tmp_path / "broken.tif").write_bytes(b"II*\0 not an image")
    done = CliRunner().invoke(app, ["track", str(broken), str(tmp_path / "in"), "-o", str(out)])
    assert done.exit_code == 1
    assert "broken.tif" in done.stderr
    assert "1 failed, 2 tracked" in done.stdout
    for folder in "ab":
        given = pd.read_csv(tmp_path / "in" / folder / "movie.csv")
        tracks = pd.read_csv(out / f"{folder}_movie.tracks.csv")
        np.testing.assert_allclose(tracks[list("tzyx")], given)
        assert (tracks["track"].to_numpy().reshape(4, -1) == tracks["track"][:70].to_numpy()).all()


def test_only_what_has_changed_is_done_again(write_movie, track, out, tmp_path, sparse_worm):
    movie = write_movie("movie.csv")
    assert track(movie) == {"movie": "tracked"}
    moved = movie.rename(tmp_path / "moved.csv")
    assert track(moved) == {"movie": "unchanged"}
    (out / "movie.tracks.csv").unlink()
    assert track(moved) == {"movie": "updated"}
    assert (out / "movie.tracks.csv").exists()

    io.write_nuclei(sparse_worm(0), reference := tmp_path / "still.csv")
    assert track(moved, reference=reference) == {"movie": "tracked"}
    reference.write_text(reference.read_text().replace(sparse_worm(0).names[0], "mine"))
    assert track(moved, reference=reference) == {"movie": "tracked"}
    assert "mine" in set(pd.read_csv(out / "movie.tracks.csv")["name"])
    assert track(moved, TrackingSettings(voxel_size=(2, 2, 2)), reference=reference) == {
        "movie": "tracked"
    }
    moved.unlink()
    assert "movie" not in track(write_movie("other/movie.csv", 1))


def test_a_run_replaces_neither_corrections_nor_edited_exports(write_movie, track, out):
    track(movie := write_movie("movie.csv"))
    recording = recordings.files.open_recording(saved := out / "movie.recording")
    recording.names.names[0] = "mine"
    recordings.files.save_recording(replace(recording), saved)
    (out / "movie.volumes.csv").write_text("my notes")
    corrected = saved.read_bytes()

    assert track(write_movie("movie.csv", 1)) == {"movie": "corrected"}
    assert "mine" in set(pd.read_csv(out / "movie.tracks.csv")["name"])
    [again] = track_all(movie, out).outcomes
    assert again.status == "unchanged"
    assert "movie.volumes.csv was edited" in again.notes[0]
    assert "changed since it was corrected" in again.notes[1]
    shutil.rmtree(out / ".batch")
    track(write_movie("movie.csv"))
    assert (saved.read_bytes(), (out / "movie.volumes.csv").read_text()) == (corrected, "my notes")


def test_a_folder_gives_its_movies_and_volumes_but_not_its_stills(tmp_path, write_movie):
    write_movie("day/table.csv"), write_movie("day/table.tracks.csv")
    for name in ("a_t1", "a_t2", "b_t1", "b_t2", "colours"):
        tifffile.imwrite(tmp_path / "day" / f"{name}.tif", np.ones((5, 8, 8), "u1"))

    def found(paths):
        inputs = find_recordings(paths, ReadingSettings(), print)
        return [(each.scene.files.name, len(each.contents.paths)) for each in inputs]

    assert found([tmp_path]) == [("table", 1), ("a", 2), ("b", 2)]
    assert found(tmp_path.glob("day/b_*")) == [("b", 2)]


def test_the_time_points_of_a_movie_are_one_worm(write_movie, run, out):
    movie = write_movie("movie.csv")
    assert "--time" in run(movie).failures[0]
    for time in (2, 4):
        run(movie, ScreenSettings(time=time))
    assert [worm.name for worm in list_worms(out)] == ["movie"]
    opened = review.open_results(out / "movie.names.csv")
    assert opened.source.time == 4
    assert io.read_source(opened.source).matching(opened.source.fingerprint)

    opened.delete(1)
    review.save_project(opened, out / "movie.nucleonym")
    [outcome] = run(movie, ScreenSettings(time=6)).outcomes
    assert outcome.status == "corrected"
    assert any("corrected at time point 4" in note for note in outcome.worm.notes)


def test_files_that_count_time_points_are_at_most_one_worm(write_centres, run, out, tmp_path):
    files = [write_centres(f"in/t{time:03}.csv") for time in range(3)]
    other = write_centres("other.csv", 1)
    [failure] = run([tmp_path / "in", other]).failures
    assert "--time" in failure
    assert "nucleonym track" in failure
    assert not run(tmp_path / "in", ScreenSettings(time=1)).failures
    assert "another time point of t001.csv" in run(files[2]).failures[0]
    assert [worm.name for worm in list_worms(out)] == ["other", "t001"]
    assert len(run(files, ScreenSettings(separate=True), tmp_path / "apart").outcomes) == 3
