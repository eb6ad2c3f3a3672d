"""The dock for recordings: tracking, looking, correcting, saving and recovering."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from napari.layers import Tracks
from npe2 import PluginManager
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QOpenGLWidget

from nucleonym import io
from nucleonym.gui import camera
from nucleonym.gui.readers import read
from nucleonym.gui.recordings import RecordingDock, ViewerRecording, showing, track_layer
from nucleonym.gui.recordings.timeline import with_time_first
from nucleonym.recordings import Corrections, files
from nucleonym.review import find_recoverable
from tests.gui.review.conftest import User, choose
from tests.recordings.known_tracks import known_recording, row_of, with_swap

TRUTH = known_recording(volumes=20, neurons=30)


def write_movie(path, volumes=20, seed=0):
    voxels = np.random.default_rng(seed).integers(50, 200, (volumes, 2, 24, 36, 28), np.uint8)
    tifffile.imwrite(path, voxels, metadata={"axes": "TCZYX"})


@pytest.fixture
def saved(tmp_path):
    """A recording beside its movie. Its tracks 1 and 2 are swapped from t = 8 to 11."""
    write_movie(tmp_path / "movie.ome.tif")
    with io.open_series(tmp_path / "movie.ome.tif") as series:
        recording = replace(with_swap(TRUTH, (1, 2), range(8, 12)), source=series.source)
    files.save_recording(recording, tmp_path / "movie.recording")
    return tmp_path / "movie.recording"


@pytest.fixture
def dock(viewer_model, qtbot):
    dock = RecordingDock(viewer_model)
    qtbot.addWidget(dock)
    yield dock
    ViewerRecording.of(viewer_model).take(None)


def written(controller):
    """Return where each text on the canvas lies, as t, z, y, x."""
    layer = controller.names.layer
    return {text: place for text, place in zip(layer.text.values, layer.data, strict=True) if text}


def message(dock):
    return dock.panel.messages.message.text()


class RecordingUser(User):
    def __init__(self, qtbot, viewer, path):
        viewer.open(path, plugin="nucleonym")
        frame, self.dock = viewer.window.add_plugin_dock_widget("nucleonym", "Track a recording")
        self.qtbot, self.viewer, self.window = qtbot, viewer, frame.parent()
        self.canvas = self.window.findChild(QOpenGLWidget)
        self.window.resize(1366, 768)
        self.window.activateWindow()
        qtbot.waitUntil(self.window.isActiveWindow)
        self.canvas.setFocus()

    def aim(self, point):
        camera.centre_on(self.viewer, self.panel.controller.names.layer, point)
        return QPoint(self.canvas.width() // 2, self.canvas.height() // 2)


def test_a_user_corrects_a_recording_by_keys_and_mouse(
    make_napari_viewer, qtbot, saved, request, dialogs
):
    viewer = make_napari_viewer(show=True)
    user = RecordingUser(qtbot, viewer, saved)
    request.addfinalizer(vars(user).clear)
    panel, state = user.panel, user.panel.controller.state
    centres, aval = TRUTH.volumes.nuclei.centres, row_of(TRUTH, 8, 1)
    assert (user.window.width(), user.window.height()) == (1366, 768)
    assert user.dock.verticalScrollBar().maximum() == 0

    user.press("N")
    assert (viewer.dims.point[0], panel.heading.text()) == (8, "AVAL")
    assert panel.details.text().startswith("t = 8 (2.0 s): 60% sure.")
    user.click(centres[aval], Qt.KeyboardModifier.ShiftModifier)
    assert (state.recording.tracks.ids[aval], state.row) == (1, aval)
    assert written(panel.controller)["AVAL"] == pytest.approx([8, *centres[aval]], abs=0.01)
    lines = panel.controller.tracks.layer.data
    assert lines[(lines[:, 0] == 1) & (lines[:, 1] == 8)][0, 2:] == pytest.approx(centres[aval])
    assert np.array_equal(panel.trace.curve.yData, state.recording.activity[0], equal_nan=True)
    user.press("Control+Z")
    assert state.recording.tracks.ids[aval] == 2
    user.press("1")
    assert state.recording.tracks.ids[aval] == 1

    heat_map = panel.heat_map
    pixel = heat_map.mapFromScene(heat_map.box.mapViewToScene(QPointF(3, 20)))
    QTest.mouseClick(heat_map.viewport(), Qt.MouseButton.LeftButton, pos=pixel)
    assert (viewer.dims.point[0], state.track, panel.trace.cursor_line.value()) == (3, 20, 3)
    user.press("W")
    user.type("rmel")
    user.press("Return", "Period", "Y")
    assert state.recording.names.names[19] == "RMEL"
    assert state.recording.tracks.pins[row_of(TRUTH, 4, 20)] == 20

    viewer.dims.ndisplay = 3
    user.click(centres[row_of(TRUTH, state.volume, 3)])
    assert panel.heading.text() == "RIML"
    assert "RIML?" in written(panel.controller)
    user.press("Shift+W")
    assert files.open_recording(saved).names.names[19] == "RMEL"
    assert find_recoverable("recording") == []

    user.press("Shift+C")
    dialogs.append("Cancel")
    user.window.close()
    assert (dialogs.asked, user.window.isVisible()) == ("Save your corrections to movie?", True)


def test_one_button_tracks_a_table_and_names_it_from_a_reference(
    viewer_model, dock, finish, dialogs, qtbot
):
    times = 10 + TRUTH.volumes.volume_of / 2
    viewer_model.add_points(np.column_stack([times, TRUTH.volumes.nuclei.centres]), name="head")
    names = [f"n{track}" for track in range(1, 31)]
    reference = viewer_model.add_points(TRUTH.tracks.shape, features={"name": names})
    dock.reference.layer = reference
    dock.button.click()
    assert finish(dock.jobs) == ""
    first = dock.panel.controller
    assert message(dock).startswith("30 tracks, 30 of them named, through 20 of 20 volumes.")
    assert not reference.visible

    for volume in (3, 12):
        place = TRUTH.volumes.nuclei.centres[row_of(TRUTH, volume, 20)]
        viewer_model.dims.set_point(0, 10 + volume / 2)
        viewer_model.scene.camera.zoom = 40  # so that no label is crowded out
        camera.centre_on(viewer_model, first.names.layer, place)
        first.names.update()
        assert written(first)["n20"][1:] == pytest.approx(place, abs=0.01)

    # Tracking again asks first, and the corrections stay until its result has come.
    first.state.corrections.rename(1, "mine")
    dialogs += ["Cancel", "Discard"]
    dock.button.click()
    assert not dock.jobs.busy
    dock.button.click()
    dock.jobs.cancel()
    assert dock.panel.controller is first
    qtbot.waitUntil(lambda: first.autosave.holds_corrections)

    reference.features = {"name": [name.upper() for name in names]}
    dock.name_button.click()
    finish(dock.jobs)
    named = first.state.recording.names.names
    assert (named[0], sum(name.startswith("N") for name in named)) == ("mine", 29)

    dialogs.append("Discard")
    dock.button.click()
    finish(dock.jobs)
    assert "mine" not in dock.panel.controller.state.recording.names.names
    assert (len(viewer_model.layers), find_recoverable("recording")) == (4, [])


def test_a_long_recording_holds_only_the_volumes_near_the_slider(viewer_model, dock, monkeypatch):
    monkeypatch.setattr(track_layer, "_MOST_POINTS", 60)
    controller = showing.show_recording(viewer_model, Corrections(TRUTH), [])
    layer = controller.tracks.layer
    for volume in (19, 3):
        viewer_model.dims.set_point(0, volume)
        assert volume in layer.data[:, 1]
        assert np.ptp(layer.data[:, 1]) < 8
        assert viewer_model.dims.range[0] == (0, 19, 1)
    assert len(layer.as_layer_data_tuple()[0]) == 19 * 30

    controller.state.go_to(15, 1)
    assert viewer_model.canvas.overlays["nucleonym volume"].text.endswith("not tracked: blurred.")
    assert written(controller) == {}
    assert dock.panel.heat_map.marked.tolist() == [15]
    assert not dock.panel.buttons["confirm"].isEnabled()


def test_next_passes_each_doubt_once_and_confirm_settles_a_name(viewer_model, dock, saved):
    read(saved, viewer_model)
    panel, seen = dock.panel, []
    for _ in range(3):
        panel.buttons["next"].click()
        seen.append(panel.heading.text())
    assert seen == ["AVAL", "AVAR", "RIML"]
    panel.buttons["confirm"].click()
    assert panel.controller.state.recording.names.pinned == {3}
    assert "That was the last in the queue" in message(dock)


def test_a_nucleus_starts_a_track_that_a_click_joins_to_another(viewer_model, dock):
    controller = showing.show_recording(viewer_model, Corrections(TRUTH), [])
    state, commands, row = controller.state, controller.commands, row_of(TRUTH, 4, 20)
    state.go_to_point(row)
    dock.panel.buttons["start_track"].click()
    assert (dock.panel.heading.text(), len(dock.panel.tracks.rows)) == ("Track 31", 31)

    state.select(20)
    assert "20?" in written(controller)
    choose(dock.panel.more, "Join")
    commands.click(row_of(TRUTH, 4, 21), gives=False)
    assert "they are two nuclei" in message(dock)
    commands.click(row, gives=False)
    assert (state.recording.tracks.ids == TRUTH.tracks.ids).all()
    for _ in range(2):
        dock.panel.buttons["undo"].click()
    assert (state.track, len(dock.panel.tracks.rows)) == (20, 30)


def test_a_failing_autosave_is_told_and_deleting_then_asks(
    viewer_model, dock, dialogs, tmp_path, monkeypatch, qtbot
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUCLEONYM_AUTOSAVE", str(tmp_path / "file" / "folder"))
    showing.show_recording(viewer_model, Corrections(TRUTH), []).state.corrections.rename(4, "RMEL")
    qtbot.waitUntil(lambda: "Autosave failed" in message(dock))
    dialogs += ["Save", tmp_path / "kept"]
    viewer_model.layers.clear()
    assert files.open_recording(tmp_path / "kept.recording").names.names[3] == "RMEL"


@pytest.mark.parametrize(
    ("answer", "names", "track"),
    [("Yes", ["AVAL", "RIML"], 1), ("Apply", ["RIML", "AVAL"], 3), ("Save", ["", "AVAL"], 3)],
)
def test_a_name_that_is_taken_is_asked_about(viewer_model, dock, dialogs, answer, names, track):
    controller = showing.show_recording(viewer_model, Corrections(TRUTH), [])
    controller.state.go_to(4, 3)
    dialogs.append(answer)
    controller.commands.name("aval")
    recording = controller.state.recording
    assert recording.names.names[[0, 2]].tolist() == names
    assert recording.tracks.ids[row_of(TRUTH, 4, 3)] == track


@pytest.mark.parametrize(
    ("change", "problem"),
    [({"volumes": 12}, "has 12 volumes, and 20 were tracked"), ({"seed": 1}, "holds other data")],
)
def test_old_tracks_are_never_drawn_on_another_movie(
    viewer_model, dock, saved, dialogs, change, problem
):
    movie, moved = saved.with_name("movie.ome.tif"), saved.with_name("moved.ome.tif")
    movie.rename(moved)
    write_movie(movie, **change)
    viewer_model.open(movie, plugin="nucleonym")
    read(saved, viewer_model)
    controller = dock.panel.controller
    assert problem in message(dock)
    assert [layer for layer in viewer_model.layers if layer.visible] == list(controller.layers)

    dialogs += [movie, moved]
    choose(dock.panel.more, "Locate movie")
    assert (problem in message(dock), controller.sources) == (True, [])
    choose(dock.panel.more, "Locate movie")
    shown = [layer for layer in viewer_model.layers if layer.visible]
    assert shown == [*controller.sources, *controller.layers]
    dock.panel.buttons["save"].click()
    assert files.open_recording(saved).source.path == moved

    controller.sources[0].data = controller.sources[0].data[::-1]
    assert not any(layer.visible for layer in controller.layers)


def test_corrections_survive_the_deletion_of_their_layers(viewer_model, dock, saved, finish):
    read(saved, viewer_model)
    movie = dock.panel.controller.sources
    dock.panel.controller.state.corrections.rename(4, "RMEL")
    viewer_model.layers.remove("movie names")
    assert dock.panel is None
    assert "Your corrections to movie of" in dock.banner.jobs.message.text()

    dock.banner.recover_button.click()
    finish(dock.banner.jobs)
    controller = dock.panel.controller
    assert controller.state.recording.names.names[3] == "RMEL"
    assert list(viewer_model.layers) == [*movie, *controller.layers]
    assert (dock.panel.buttons["save"].text(), dock.banner.isHidden()) == ("Save *", True)


def test_saving_asks_before_it_replaces_other_work(viewer_model, dock, saved, dialogs):
    read(saved, viewer_model)
    dock.panel.controller.state.corrections.rename(4, "mine")
    other = Corrections.open(saved)
    other.rename(4, "theirs")
    other.save(saved)
    dialogs += ["Cancel", "Save", saved.with_name("copy")]
    for _ in range(2):
        dock.panel.buttons["save"].click()
    assert "saved from another window" in dialogs.asked
    assert files.open_recording(saved).names.names[3] == "theirs"
    assert files.open_recording(saved.with_name("copy.recording")).names.names[3] == "mine"

    dialogs += [saved, "No"]
    choose(dock.panel.more, "Save as")
    assert files.open_recording(saved).names.names[3] == "theirs"


def test_napari_and_export_write_the_whole_result(viewer_model, dock, saved, dialogs, tmp_path):
    read(saved, viewer_model)
    controller = dock.panel.controller
    controller.state.corrections.rename(4, "=1+1")
    tracks, names = controller.layers
    names.save(str(tmp_path / "plain.csv"))
    names.save(str(tmp_path / "a.tracks.csv"), plugin="nucleonym")
    dialogs.append(tmp_path / "b")
    dock.panel.export_button.click()
    for name in ("plain.csv", "a.tracks.csv", "b.tracks.csv"):
        table = pd.read_csv(tmp_path / name)
        assert (len(table), set(table.name[table.track == 4])) == (600, {"'=1+1"})
    tracks.save(str(tmp_path / "c.recording"))
    assert not controller.state.corrections.unsaved

    *movie, (lines, _, kind), _ = read(tmp_path / "c.recording")
    assert (len(movie), kind, len(Tracks(lines).data)) == (2, "tracks", 570)
    [writer] = PluginManager.instance().iter_compatible_writers(["tracks"])
    assert writer.filename_extensions[1:] == [each.suffix for each in files.EXPORTERS.values()]


def test_a_layer_with_a_channel_axis_is_split_so_that_tracks_lie_on_it(viewer_model, dock):
    voxels = np.random.default_rng(0).random((20, 6, 2, 9, 8))
    whole = viewer_model.add_image(voxels, axis_labels=tuple("tzcyx"), scale=(1, 2, 1, 0.5, 0.5))
    series = io.TimeSeries.of_arrays(voxels, "TZCYX")
    layers = with_time_first(viewer_model, [whole], series, "movie")
    assert list(viewer_model.layers) == layers
    assert layers[1].scale.tolist() == [1, 2, 0.5, 0.5]
    assert np.array_equal(layers[1].data[7].compute(), voxels[7, :, 1])


def test_the_sample_is_lazy_and_comes_with_its_channels_and_a_reference(viewer_model, dock):
    *movie, reference = viewer_model.open_sample("nucleonym", "recording")
    assert [isinstance(layer.data, np.ndarray) for layer in movie] == [False, False]
    assert dock.input.channel_names == ("RFP", "GCaMP")
    assert dock.reference.itemText(1) == reference.name
