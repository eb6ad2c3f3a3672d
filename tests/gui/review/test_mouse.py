import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QToolTip


def placed(worm):
    """Adds the image scaled, turned and shifted, as the second channel of a 4D layer."""
    turn = np.eye(4)
    turn[2:, 2:] = [[0.8, -0.6], [0.6, 0.8]]
    place = {"scale": (1, 5, 1.5, 1.5), "translate": (0, 10, -40, 70), "rotate": turn}
    return lambda viewer: viewer.add_image(np.stack([worm.image] * 2), **place)


def test_nuclei_are_deleted_added_moved_merged_and_split(sit_down, review, worm, choose):
    user = sit_down(review, placed(worm))
    layer, start = user.controller.nuclei.layer, review.now
    id = start.owners["Z2"]
    centre = start.position(id)
    user.click(centre)
    assert user.selected == id
    user.press("Shift+D")
    assert id not in layer.data

    user.press("G")
    assert user.selected == "Z2"
    assert "Z2?" in "".join(user.controller.names.layer.text.values)
    user.press("Shift+B")
    assert review.now.annotation.absent == {"Z2"}
    user.press("Shift+I")
    assert "Click on Z2" in user.message
    user.click(centre + np.array([0, 1, -1]))
    new = review.now.owners["Z2"]
    assert user.selected == new == start.last_id + 1
    assert review.now.position(new) == pytest.approx(centre, abs=1.2)
    assert layer.data[tuple(np.rint(centre).astype(int))] == new

    target = np.rint(centre) + np.array([1, 0, 2])
    choose(user.panel.shape_button, "Move")
    user.click(target)
    assert review.now.position(new) == pytest.approx(target, abs=0.2)

    steps = review.now.edit
    for refused, message in [(target, "itself"), ([0, 0, 0], "background")]:
        user.press("Shift+M")
        user.click(refused)
        assert message in user.message
    user.press("Shift+M", "Escape")
    assert review.now.edit is steps
    assert user.controller.state.tool is None
    user.press("Shift+M")
    user.click(start.position(start.owners["Z1"]))
    assert len(review.now.nuclei) == 557
    user.press("Shift+S")
    assert len(review.now.nuclei) == 558
    assert np.array_equal(layer.data, review.annotation.labels)

    user.press(*["Control+Z"] * 6)
    assert review.now is start
    assert np.array_equal(layer.data, worm.labels)


def test_hover_and_clicks_work_in_2d_and_3d_and_a_drag_only_pans(user):
    now = user.review.now
    id = int(now.nuclei.ids[now.nuclei.centres[:, 0].argmin()])
    middle = user.aim(now.position(id))
    QTest.mouseMove(user.canvas, middle + QPoint(1, 1))
    user.qtbot.waitUntil(lambda: now.names[id] in QToolTip.text())
    QTest.mousePress(user.canvas, Qt.MouseButton.LeftButton, pos=middle)
    for step in (20, 40):
        QTest.mouseMove(user.canvas, middle + QPoint(step, 0))
        user.qtbot.wait(30)
    QTest.mouseRelease(user.canvas, Qt.MouseButton.LeftButton, pos=middle + QPoint(40, 0))
    assert user.selected is None

    user.viewer.dims.ndisplay = 3
    facing = user.viewer.scene.camera.view_direction[0]
    front = int(now.nuclei.ids[(facing * now.nuclei.centres[:, 0]).argmin()])
    user.click(now.position(front))
    assert user.selected == front
    assert now.title(front) in user.controller.names.layer.text.values
    user.press("N")
    world = user.controller.nuclei.layer.data_to_world(now.position(user.selected))
    assert user.viewer.scene.camera.center == pytest.approx(world)


def test_napari_painting_is_taken_in_one_stroke_a_step(user, worm):
    review, layer = user.review, user.controller.nuclei.layer
    user.viewer.layers.selection.active = layer
    layer.brush_size = 3
    user.press("M", "2")
    user.click([3, 3, 3])
    assert review.now.position(559) == pytest.approx([3, 3, 3], abs=0.6)
    layer.n_edit_dimensions = 3
    layer.fill(np.argwhere(worm.labels == 1)[0], 0)
    user.wait()
    assert np.array_equal(review.annotation.labels, layer.data)
    assert 1 not in review.now.rows
    user.press("Control+Z", "Control+Z")
    assert not review.can_undo
    assert np.array_equal(layer.data, worm.labels)
