"""What a newcomer meets in a window of a laptop's size."""

from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from napari.layers._source import layer_source
from qtpy.QtCore import QPoint, Qt
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QApplication, QLineEdit, QTabBar, QWidget

from nucleonym import Atlas
from nucleonym.gui import camera
from nucleonym.gui.docks.annotate import AnnotateDock
from nucleonym.gui.readers import read
from nucleonym.gui.review import open_dock, review_of
from nucleonym.gui.review.recovery import RecoveryBanner
from nucleonym.gui.widgets.choosers import BUILTIN_KEY
from nucleonym.gui.widgets.labels import SteadyLabel
from nucleonym.gui.widgets.layouts import column

LEFT = Qt.MouseButton.LeftButton


def is_whole_in_view(viewer, layer):
    pixels = camera.on_screen(viewer, layer, layer.extent.data)
    return 0.5 < (2 * abs(pixels) / viewer.canvas.size).max() <= 1


def test_docks_leave_the_image_whole_and_show_an_atlas_beside_it(
    make_napari_viewer, qtbot, finish, monkeypatch
):
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1366, 768)
    image = viewer.add_image(np.zeros((10, 20, 300), np.uint8), scale=(2, 2, 2), units="um")
    qtbot.wait(50)
    viewer.reset_view()
    wide, _ = viewer.canvas.size[1], open_dock(viewer, name="Load atlas")
    qtbot.waitUntil(lambda: viewer.canvas.size[1] < wide - 100)
    assert is_whole_in_view(viewer, image)

    loader = viewer.window.dock_widgets["Load atlas (nucleonym)"]
    loader.builtin.value, atlas = "adult-head", Atlas.builtin("adult-head")
    for _ in range(2):
        loader.button.native.click()
        assert f"Loaded {len(atlas.names)} cells" in finish(loader.jobs)
    _, surface, points = viewer.layers
    assert viewer.dims.ndisplay == 3
    assert surface.visible
    assert is_whole_in_view(viewer, points)
    assert points.extent.world[0, 1] > image.extent.world[1, 1]

    window = open_dock(viewer, name="Atlas browser").window()
    browser = viewer.window.dock_widgets["Atlas browser (nucleonym)"]
    finish(browser.jobs)
    assert browser.choice.loader() is atlas
    canvas, cell = window.centralWidget().findChild(QOpenGLWidget), atlas.mean[:, 2].argmax()
    down, across = camera.on_screen(viewer, points, points.data[[cell]])[0].round().astype(int)
    qtbot.mouseClick(canvas, LEFT, pos=canvas.rect().center() + QPoint(across, down))
    [row] = browser.cells.table.selectionModel().selectedRows()
    assert row.data().upper() == atlas.names[cell].upper()
    zoom = viewer.scene.camera.zoom = 2 * viewer.scene.camera.zoom
    qtbot.waitUntil(lambda: len(viewer.layers) == 4)
    finish(browser.jobs)
    assert viewer.scene.camera.zoom == pytest.approx(zoom)

    unsaved = Unsaved(title="worm", animal=None, fingerprint="", time=datetime.now())
    monkeypatch.setattr("nucleonym.gui.review.recovery.find_recoverable", lambda _: [unsaved])
    for name in ("Open table", "Review", "Segment and name"):
        frame = open_dock(viewer, name=name)
    [bar] = [x for x in window.findChildren(QTabBar) if x.isVisible() and x.count() == 5]
    titles = ["Load", "Browser", "Table", "Review", "Segment"]
    qtbot.waitUntil(lambda: list(map(bar.tabText, range(5))) == titles)
    assert bar.elideMode() == Qt.TextElideMode.ElideNone
    assert bar.tabRect(4).right() <= bar.width()

    later, pressed = frame.findChild(RecoveryBanner).later_button, []
    viewer.bind_key("J", pressed.append, overwrite=True)
    window.activateWindow()
    later.setFocus()
    qtbot.waitUntil(later.hasFocus)
    qtbot.mouseClick(later, LEFT)
    qtbot.keyClick(QApplication.focusWidget(), Qt.Key.Key_J)
    assert len(pressed) == 1
    pressed.clear()


class Unsaved(SimpleNamespace):
    __hash__ = object.__hash__


@pytest.mark.parametrize("corrected", [False, True])
def test_a_file_comes_into_view_and_closes_only_an_untouched_sample(
    viewer_model, qtbot, finish, tmp_path, corrected
):
    viewer, dock = viewer_model, AnnotateDock(viewer_model)
    qtbot.addWidget(dock)
    centres = Atlas.builtin("adult-head").sample(np.random.default_rng(0))
    with layer_source(sample=("nucleonym", "head")):
        sample = viewer.add_points(centres, units="um", metadata={BUILTIN_KEY: "adult-head"})
    viewer.scene.camera.center = (0, 1e4, 1e4)
    dock.run()
    finish(dock.jobs)
    assert is_whole_in_view(viewer, sample)
    if corrected:
        review_of(viewer, sample).reject(1)
    before = list(viewer.layers)
    tifffile.imwrite(tmp_path / "mine.tif", np.ones((127, 20, 900), np.uint8))
    [mine] = viewer.open(tmp_path / "mine.tif", plugin="napari")
    assert list(viewer.layers) == [*before * corrected, mine]
    assert dock.input.layers.layer is mine
    assert camera.slice_position(viewer, mine, 0) == pytest.approx(63, abs=1)
    assert is_whole_in_view(viewer, mine)
    assert corrected or (viewer.dims.nsteps[0] == 127 and viewer.layers.units is not None)


def test_a_longer_text_does_not_move_what_is_below_it(qtbot):
    page, label, below = QWidget(), SteadyLabel(), QLineEdit()
    qtbot.addWidget(page)
    layout = column(page, label, below)
    layout.addStretch()
    page.setFixedSize(200, 200)
    places = set()
    for text in ("", "short", "<b>many</b> words " * 9):
        label.setText(text)
        page.grab()
        layout.activate()
        places.add(below.y())
    assert len(places) == 1
    assert "&lt;b&gt;many" in label.toolTip()


def test_a_table_is_not_laid_on_a_sample_and_one_with_times_opens_in_3d(viewer_model, tmp_path):
    with layer_source(sample=("nucleonym", "worm")):
        viewer_model.add_image(np.zeros((9, 9, 9)), scale=(0.1, 0.1, 0.1))
    (tmp_path / "head.csv").write_text("z,y,x\n1,2,3\n4,1,6\n2,7,1\n")
    [(_, options, _)] = read(tmp_path / "head.csv", viewer_model)
    assert "scale" not in options
    viewer_model.layers.clear()
    rows = [f"{t},{z},{z * z},{t + z}" for t in range(3) for z in range(4)]
    (tmp_path / "movie.csv").write_text("\n".join(["t,z,y,x", *rows]))
    read(tmp_path / "movie.csv", viewer_model)
    assert viewer_model.dims.ndisplay == 3
