from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from napari.layers import Tracks
from qtpy.QtCore import QPointF
from qtpy.QtWidgets import QFileDialog, QMainWindow
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.color import rgb2lab

from benchmarks.tube_scores import score_tubes
from nucleonym import io
from nucleonym.gui.tubes import TubesDock
from nucleonym.gui.tubes.layers import TubeLayers
from nucleonym.gui.widgets import dialogs
from nucleonym.simulation import simulate_bundle
from nucleonym.tubes import measure_tubes

BUNDLE = simulate_bundle(tubes=12, shift=3)


@pytest.fixture
def dock(viewer_model, qtbot):
    dock = TubesDock(viewer_model)
    qtbot.addWidget(dock)
    return dock


@pytest.fixture
def link(dock, finish):
    def link():
        dock.button.click()
        return finish(dock.job)

    return link


@pytest.fixture
def result(viewer_model, dock, link):
    viewer_model.add_labels(
        BUNDLE.segments, name="cilia", scale=(5, 1.5, 1.5), translate=(10, 3, 7)
    )
    assert link().startswith("12 tubes.")
    return dock.result


def click(viewer, result, tube, *modifiers):
    lines = result.edits.tubes.centre_lines
    position = result.layers.main.data_to_world(lines[lines["id"] == tube].iloc[0, 1:].to_numpy())
    viewer.dims.set_point(0, position[0])
    event = SimpleNamespace(
        type="mouse_release",
        pos=np.zeros(2),
        position=position,
        modifiers=modifiers,
        view_direction=None,
        dims_displayed=[1, 2],
    )
    list(viewer.mouse_drag_callbacks[-1](viewer, event))


def test_the_sample_is_linked_in_a_real_viewer(viewer, finish):
    viewer.open_sample("nucleonym", "hair-bundle")
    _, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Stack tubes")
    dock.button.click()
    finish(dock.job)
    result = dock.result
    assert 58 <= (result.edits.tubes.table["slices"] > 2).sum() <= 62
    assert isinstance(result.layers.lines, Tracks)
    viewer.dims.set_point(0, 3 * 0.3)
    result.buttons["Cut"].click()
    assert "starts at slice 3" in dock.job.message.text()
    viewer.dims.ndisplay = 3
    result.buttons["Undo"].click()
    assert np.array_equal(result.layers.main.data, result.edits.tubes.labels)
    viewer.dims.ndisplay = 2
    assert not result.layers.main.editable


def test_tubes_lie_on_their_layer_with_physical_sizes(viewer_model, result):
    assert score_tubes(result.layers.main.data, BUNDLE.truth).errors == 0
    for layer in result.layers.all:
        assert np.allclose(layer.data_to_world((1, 2, 4)), (15, 6, 13))
    assert result.edits.tubes.table["mean_radius"].mean() == pytest.approx(6, rel=0.15)


def test_masks_and_lines_share_their_colours(result):
    layers, lines = result.layers, result.edits.tubes.centre_lines
    for by_length in (False, True):
        result.by_length.setChecked(by_length)
        colours = np.array([layers.main.get_color(tube) for tube in lines["id"]])
        assert np.allclose(layers.lines.track_colors, colours, atol=0.01)
    lengths = result.edits.tubes.table.set_index("id")["length"]
    assert np.allclose(layers.main.get_color(lengths.idxmax())[:3], (0.99, 0.91, 0.15), atol=0.01)


def test_the_selection_is_an_outline_on_the_tubes_own_pixels(viewer_model, result):
    for tube in (2, 5):
        click(viewer_model, result, tube)
        inside, outline = result.layers.main.data == tube, result.layers.marks.data > 0
        core = ndimage.binary_erosion(inside, ndimage.generate_binary_structure(2, 1)[None])
        assert np.array_equal(outline, inside & ~core)
    assert viewer_model.layers.selection.active is result.layers.main
    result.select([])
    assert not result.layers.marks.data.any()


def test_neighbouring_tubes_differ_clearly_in_colour():
    tubes = measure_tubes(simulate_bundle(tubes=150, slices=2, radius=6.5).truth)
    points = tubes.points.query("z == 0")
    colours = rgb2lab(TubeLayers(tubes, "bundle").colours(points["id"])[:, :3])
    first, second = KDTree(points[["y", "x"]]).query_pairs(18, output_type="ndarray").T
    assert len(first) > 300
    assert np.linalg.norm(colours[first] - colours[second], axis=1).min() > 40


def test_a_cut_gives_a_new_colour_to_the_new_tube_alone(viewer_model, result):
    before = result.layers.colours(np.arange(1, 13))
    viewer_model.dims.set_point(0, 25)
    result.cut()
    assert np.array_equal(result.layers.colours(np.arange(1, 13)), before)
    assert np.abs(result.layers.colours([13]) - before[0]).max() > 0.4


def test_a_tube_selects_its_cycle_and_a_cycle_its_tube(viewer_model, result, finish):
    click(viewer_model, result, 2)
    assert [index.data() for index in result.table.selectionModel().selectedRows()] == ["2"]
    result.tabs.setCurrentWidget(result.cycles)
    finish(result.solving)
    cycles = result.cycles
    assert cycles.caption.text().startswith("Tube 2 ")
    vector, corner = cycles.vector, cycles.outlines[5][1, cycles.vector]
    place = cycles.embedding.getViewBox().mapViewToScene(QPointF(corner.real, corner.imag))
    cycles.embedding.scene().sigMouseClicked.emit(SimpleNamespace(scenePos=lambda: place))
    assert (result.selected, cycles.vector) == ([5], vector)


def test_cut_join_undo_and_save(viewer_model, dock, result, finish, tmp_path):
    body = result.layers.main
    before = body.data.copy()
    viewer_model.dims.set_point(0, 10 + 5 * 3)
    result.buttons["Cut"].click()
    cut = body.data.copy()
    assert np.array_equal(cut[3:] == 13, before[3:] == 1)
    click(viewer_model, result, 1)
    click(viewer_model, result, 13, "Shift")
    result.buttons["Join"].click()
    assert np.array_equal(body.data, before)
    result.buttons["Undo"].click()
    result.save(tmp_path / "tubes.tif")
    assert finish(dock.job) == "Saved tubes.tif and tubes.csv."
    assert np.array_equal(tifffile.imread(tmp_path / "tubes.tif"), cut)
    result.export_table(tmp_path / "table.csv")
    finish(dock.job)
    assert len(io.read_csv(tmp_path / "table.csv")["unit"]) == 13
    tifffile.imwrite(tmp_path / "raw.tif", BUNDLE.image())
    result.save(tmp_path / "raw.tif")
    assert "in the way" in finish(dock.job)
    assert np.array_equal(tifffile.imread(tmp_path / "raw.tif"), BUNDLE.image())


def test_linking_again_keeps_corrected_tubes(viewer_model, result, link):
    viewer_model.dims.set_point(0, 25)
    result.cut()
    link()
    assert viewer_model.layers["cilia: tubes (corrected)"].data.max() == 13
    link()
    assert len(viewer_model.layers) == 5


def test_deleting_the_result_leaves_no_stale_state(viewer_model, dock, result, link):
    callbacks = len(viewer_model.mouse_drag_callbacks)
    viewer_model.layers.clear()
    assert dock.result is None
    assert len(viewer_model.mouse_drag_callbacks) == callbacks - 1
    assert link().startswith("Open masks")


def test_a_deleted_input_or_cancel_drops_the_result(viewer_model, dock, finish):
    viewer_model.add_labels(BUNDLE.segments)
    dock.button.click()
    dock.job.cancel_button.click()
    assert finish(dock.job) == "Cancelled."
    dock.button.click()
    viewer_model.layers.clear()
    assert "was deleted" in finish(dock.job)
    assert not viewer_model.layers


def test_points_are_linked_along_another_axis(viewer_model, dock, link):
    viewer_model.add_points(measure_tubes(BUNDLE.truth).points[["y", "x", "z"]].to_numpy())
    dock.axis.setCurrentText("x")
    assert link().startswith("12 tubes.")
    assert viewer_model.dims.not_displayed == (2,)
    assert len(np.unique(dock.result.layers.main.face_color, axis=0)) == 12
    assert np.allclose(dock.result.layers.lines.data[:, 1, 2], 1)


def test_deleting_corrected_tubes_offers_to_save_them(viewer_model, result, monkeypatch, tmp_path):
    viewer_model.dims.set_point(0, 25)
    result.cut()
    monkeypatch.setattr(dialogs, "ask", lambda *_: dialogs.Button.Save)
    monkeypatch.setattr(QFileDialog, "exec", lambda _: True)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda _: [str(tmp_path / "tubes.tif")])
    viewer_model.layers.clear()
    assert len((tmp_path / "tubes.csv").read_text("utf-8").splitlines()) == 1 + 13


def test_closing_asks_about_unsaved_cuts(viewer_model, qtbot, finish, monkeypatch, tmp_path):
    window, dock = QMainWindow(), TubesDock(viewer_model)
    qtbot.addWidget(window)
    window.setCentralWidget(dock)
    window.show()
    monkeypatch.setattr(dialogs, "ask", lambda *_: dialogs.Button.Cancel)
    viewer_model.add_labels(BUNDLE.segments)
    dock.button.click()
    finish(dock.job)
    viewer_model.dims.set_point(0, 3)
    dock.result.buttons["Cut"].click()
    assert not window.close()
    dock.result.save(tmp_path / "tubes.tif")
    finish(dock.job)
    assert window.close()


def test_unsaved_cuts_are_recovered_by_linking_again(viewer_model, result, qtbot, finish, tmp_path):
    assert result.buttons["Recover"].isHidden()
    viewer_model.dims.set_point(0, 25)
    result.cut()
    assert result.buttons["Save…"].text() == "Save… *"

    after_a_crash = type(viewer_model)()
    after_a_crash.add_labels(BUNDLE.segments)
    qtbot.addWidget(dock := TubesDock(after_a_crash))
    dock.link()
    assert "Recover brings back" in finish(dock.job)
    dock.result.buttons["Recover"].click()
    np.testing.assert_array_equal(dock.result.layers.main.data, result.layers.main.data)
    assert len(dock.result.edits.tubes.table) == 13

    dock.result.save(tmp_path / "tubes.tif")
    finish(dock.job)
    assert dock.result.buttons["Save…"].text() == "Save…"
    assert result.autosave.earlier is None
