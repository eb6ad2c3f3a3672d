import dataclasses

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt, QThreadPool
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QOpenGLWidget

from nucleonym import annotate_labels
from nucleonym.gui.review import ReviewDock, ViewerReviews, open_dock, show_review
from nucleonym.review import Review
from nucleonym.simulation import simulate_worm
from nucleonym.specimen import Specimen


@pytest.fixture(scope="session")
def worm():
    return simulate_worm(scale=0.4)


@pytest.fixture(scope="session")
def annotation(worm):
    return annotate_labels(worm.labels, worm.voxel_size)


@pytest.fixture
def review(annotation, worm):
    return Review(annotation, Specimen((worm.image,)), title="worm")


@pytest.fixture
def points(annotation):
    return Review(dataclasses.replace(annotation, masks=None), title="worm")


@pytest.fixture(name="choose")
def choose_fixture():
    return choose


def choose(button, *path):
    """Trigger an entry of a button's menu, by the starts of the texts that lead to it."""
    menu = button.menu()
    for start in path:
        menu.aboutToShow.emit()
        action = next(each for each in menu.actions() if each.text().startswith(start))
        assert action.isEnabled()
        menu = action.menu()
    action.trigger()


@pytest.fixture(autouse=True)
def no_solver_left_running():
    yield
    QThreadPool.globalInstance().waitForDone()


class User:
    """Works on a review through the window, with keys and clicks."""

    def __init__(self, qtbot, viewer, review, source):
        show_review(viewer, review, source)
        self.qtbot, self.viewer, self.review = qtbot, viewer, review
        frame = open_dock(viewer)
        self.dock, self.window = frame.widget(), frame.parent()
        self.canvas = self.window.findChild(QOpenGLWidget)
        self.window.resize(1366, 768)
        self.window.activateWindow()
        qtbot.waitUntil(self.window.isActiveWindow)
        self.canvas.setFocus()

    @property
    def controller(self):
        return ViewerReviews.of(self.viewer).current

    @property
    def panel(self):
        return self.dock.panel

    @property
    def message(self):
        return self.panel.jobs.message.text()

    @property
    def selected(self):
        return self.controller.state.selection.item

    def press(self, *keys):
        for key in keys:
            *held, name = key.split("+")
            modifiers = Qt.KeyboardModifier.NoModifier
            for modifier in held:
                modifiers |= getattr(Qt.KeyboardModifier, f"{modifier}Modifier")
            QTest.keyClick(self._focus(), getattr(Qt.Key, f"Key_{name}"), modifiers)

    def type(self, text):
        for letter in text:
            QTest.keyClick(self._focus(), letter)

    def push(self, button):
        QTest.mouseClick(button, Qt.MouseButton.LeftButton)

    def aim(self, point):
        """Bring the input's z, y, x to the middle of the canvas, and return that pixel."""
        shown = self.controller.state.frame.from_input(np.array(point, float))
        world = np.array(self.controller.nuclei.layer.data_to_world(shown))
        if self.viewer.dims.ndisplay == 2:
            self.viewer.dims.set_point(self.viewer.dims.ndim - 3, world[0])
        self.viewer.scene.camera.center, self.viewer.scene.camera.zoom = world, 12
        QApplication.processEvents()
        return QPoint(self.canvas.width() // 2, self.canvas.height() // 2)

    def click(self, point, modifier=Qt.KeyboardModifier.NoModifier):
        QTest.mouseClick(self.canvas, Qt.MouseButton.LeftButton, modifier, self.aim(point))
        self.qtbot.wait(5)

    def wait(self):
        """Until the solver has answered."""
        self.qtbot.wait(5)
        self.qtbot.waitUntil(lambda: not self.controller.solver.busy, timeout=300_000)

    def _focus(self):
        # Without a window manager, no window is active after a dialog.
        return QApplication.activePopupWidget() or self.window.focusWidget()


@pytest.fixture
def sit_down(qtbot, make_napari_viewer):
    """Show a review in a real window; `add_source(viewer)` gives its source layer."""

    def sit_down(review, add_source=lambda viewer: None):
        viewer = make_napari_viewer(show=True)
        users.append(User(qtbot, viewer, review, add_source(viewer)))
        return users[-1]

    users = []
    yield sit_down
    for user in users:
        vars(user).clear()  # napari checks that nothing still holds its window


@pytest.fixture
def user(sit_down, review):
    return sit_down(review)


@pytest.fixture
def dock(viewer_model, qtbot):
    """The dock of a viewer that has no window, which is far quicker to make."""
    dock = ReviewDock(viewer_model)
    qtbot.addWidget(dock)
    yield dock
    viewer_model.layers.clear()
