"""Several bent worms in the main dock, and their midlines."""

from unittest.mock import Mock

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QPoint, Qt
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtTest import QTest

from nucleonym.batch.evaluation import naming_accuracy
from nucleonym.errors import PoorFitError
from nucleonym.gui.docks.annotate import AnnotateDock
from nucleonym.gui.readers import read
from nucleonym.gui.review import ViewerReviews, close_review, review_of
from nucleonym.gui.text_placement import CAPTIONS_KEY
from nucleonym.left_out import LeftOut
from nucleonym.review import save_project
from nucleonym.simulation import simulate_field


@pytest.fixture(scope="module")
def field():
    return simulate_field(2, debris=0)


@pytest.fixture
def dock(viewer_model, qtbot):
    dock = AnnotateDock(viewer_model)
    qtbot.addWidget(dock)
    return dock


def accuracy(review, field):
    return max(naming_accuracy(review.annotation.nuclei, worm) for worm in field.worms)


def rows(dock):
    items = map(dock.animals.list.topLevelItem, range(dock.animals.list.topLevelItemCount()))
    return [(item.text(0), item.text(1)) for item in items]


def select(dock, row):
    dock.animals.list.setCurrentItem(dock.animals.list.topLevelItem(row))


def marks(viewer):
    """For each text of the midlines, where the shape before it lies in the viewer."""
    (layer,) = [layer for layer in viewer.layers if layer.name.endswith("midlines")]
    places = [layer.data_to_world(path.mean(axis=0)) for path in layer.data]
    return dict(zip(layer.text.values[1:], np.array(places[:-1]), strict=True))


def test_one_button_names_each_worm_and_lists_the_egg(viewer_model, dock, finish, qtbot, field):
    image = viewer_model.add_image(field.image, name="slide", scale=[2] * 3, translate=(0, 50, 9))
    viewer_model.scene.camera.zoom = 2
    dock.button.click()
    assert finish(dock.jobs) == ""
    reviews = dock.animals.reviews
    assert [review.source.animal for review in reviews] == [1, 2]
    assert min(accuracy(review, field) for review in reviews) > 0.9
    assert [title for title, _ in rows(dock)] == ["Animal 1", "Animal 2", "Left out"]

    for viewer_model.dims.ndisplay in (3, 2):
        shown = viewer_model.dims.ndisplay
        qtbot.waitUntil(lambda shown=shown: len(marks(viewer_model)["head 1"]) == shown)
        for number, review in enumerate(reviews, 1):
            world = review.now.nuclei.centres * 2 + (0, 50, 9)
            distances = np.linalg.norm(
                world[:, -shown:] - marks(viewer_model)[f"head {number}"], axis=1
            )
            nearest = review.now.nuclei.centres[distances.argmin()]
            ring, tail = (review.now.position(review.now.owners[name]) for name in ("RID", "PHAL"))
            assert distances.min() < 40
            assert np.linalg.norm(nearest - ring) < np.linalg.norm(nearest - tail)

    names = viewer_model.layers["slide, animal 1 names"]
    captions, places = viewer_model.layers["slide midlines"].metadata[CAPTIONS_KEY]
    viewer_model.scene.camera.center = head = places[captions == "head 1"][0]
    viewer_model.dims.set_point(0, 2 * reviews[0].now.position("RID")[0])
    written = names.data[names.text.values != ""]
    gaps = abs(np.array([names.data_to_world(point) for point in written]) - head)[:, 1:]
    assert len(written)
    assert (gaps * viewer_model.scene.camera.zoom > [14, 40]).any(axis=1).all()

    assert review_of(viewer_model, image) is reviews[0]
    select(dock, 1)
    assert review_of(viewer_model, image) is reviews[1]
    select(dock, 2)
    assert "egg" in rows(dock)[2][1]
    assert dock.animals.left_out[0].reason in dock.animals.reason.text()
    egg = field.nuclei.centres[field.nuclei.names == ""].mean(axis=0)
    centre = viewer_model.scene.camera.center[-2:]
    np.testing.assert_allclose(centre, image.data_to_world(egg)[1:], atol=30)

    for review in reviews:
        close_review(viewer_model, review)
    qtbot.waitUntil(lambda: list(viewer_model.layers) == [image])


def test_a_midline_is_corrected_for_one_worm_and_kept(viewer_model, dock, finish, qtbot, field):
    viewer_model.add_points(field.nuclei.centres, scale=field.voxel_size)
    dock.button.click()
    finish(dock.jobs)
    (first, second), editor = dock.animals.reviews, dock.animals.editor
    id, name = second.now.owners["AVAL"], "AVEL"
    second.rename(id, name)
    untouched = first.now

    select(dock, 1)
    dock.animals.correct_button.click()
    line = editor.vertices
    editor.swap_button.click()
    np.testing.assert_array_equal(editor.vertices, line[::-1])
    editor.layer.data = [(line + 1, "path")]
    editor.name_button.click()
    assert "corrections are kept" in finish(dock.jobs)
    assert editor.layer is None
    assert first.now is untouched

    for pressed_again in (False, True):
        if pressed_again:
            dock.button.click()
            finish(dock.jobs)
        assert dock.animals.reviews == [first, second]
        np.testing.assert_allclose(second.annotation.given_midline[:, -2:], line + 1)
        assert (second.now.names[id], second.now.pinned(id), second.source.animal) == (
            name,
            True,
            2,
        )
        assert accuracy(second, field) > 0.9


def test_a_midline_is_drawn_with_the_mouse_for_a_worm_without_names(
    make_napari_viewer, finish, qtbot, field
):
    viewer = make_napari_viewer(show=True)
    dock = viewer.window.add_plugin_dock_widget("nucleonym", "Segment and name")[1]
    points = viewer.add_points(field.nuclei.centres, scale=field.voxel_size)
    dock.button.click()
    finish(dock.jobs)
    select(dock, 1)
    lost = dock.animals.review
    close_review(viewer, lost)
    qtbot.waitUntil(lambda: len(dock.animals.reviews) == 1)

    dock.animals.draw_button.click()
    canvas, camera = dock.window().centralWidget().findChild(QOpenGLWidget), viewer.scene.camera
    midline = lost.annotation.midline[
        np.linspace(0, -1 + len(lost.annotation.midline), 12, dtype=int)
    ]
    for vertex in midline:
        y, x = (np.array(points.data_to_world(vertex)) - camera.center)[1:] * camera.zoom
        pixel = canvas.rect().center() + QPoint(round(x), round(y))
        QTest.mouseMove(canvas, pixel)
        qtbot.wait(30)  # napari throttles moves
        QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=pixel)
    QTest.mouseDClick(canvas, Qt.MouseButton.LeftButton, pos=pixel)
    qtbot.waitUntil(dock.animals.editor.name_button.isEnabled)
    np.testing.assert_allclose(dock.animals.editor.vertices, midline[:, 1:], atol=8)
    dock.animals.editor.name_button.click()
    assert finish(dock.jobs) == ""
    assert [title for title, _ in rows(dock)] == ["Animal 1", "Animal 2", "Left out"]
    assert accuracy(dock.animals.reviews[1], field) > 0.9


def test_a_refused_worm_is_rescued_and_corrected_again_from_its_project(
    viewer_model, dock, finish, qtbot, small_worm, monkeypatch, tmp_path
):
    centres = small_worm.nuclei.centres
    middle, ends = centres.mean(axis=0), centres[[centres[:, 2].argmax(), centres[:, 2].argmin()]]
    refusal = PoorFitError("It crosses itself.")
    refusal.left_out = (LeftOut("unresolved", "It crosses itself.", 558, tuple(middle), animal=2),)
    monkeypatch.setattr("nucleonym.naming.annotate_animals", Mock(side_effect=refusal))
    tifffile.imwrite(tmp_path / "worm.tif", small_worm.image)
    viewer_model.open(tmp_path / "worm.tif", plugin="napari")
    dock.settings["mirrored"].value = False
    dock.button.click()
    assert finish(dock.jobs) == "It crosses itself."
    assert [title for title, _ in rows(dock)] == ["No names", "Animal 2"]

    editor = dock.animals.editor
    dock.animals.draw_button.click()
    editor.layer.add_paths([ends[:, 1:]])
    qtbot.waitUntil(editor.name_button.isEnabled)
    editor.name_button.click()
    assert finish(dock.jobs) == ""
    (review,) = dock.animals.reviews
    assert (review.source.animal, dock.animals.left_out) == (2, [])
    assert naming_accuracy(review.annotation.nuclei, small_worm.nuclei) > 0.9

    review.confirm(1)
    save_project(review, tmp_path / "worm.nucleonym")
    viewer_model.layers.clear()
    dock.settings["mirrored"].value = None
    read(tmp_path / "worm.nucleonym", viewer_model)
    qtbot.waitUntil(lambda: dock.animals.review not in (None, review))
    dock.animals.correct_button.click()
    editor.name_button.click()
    assert "corrections are kept" in finish(dock.jobs)
    (reopened,) = dock.animals.reviews
    assert reopened.now.pinned(1)
    assert reopened.annotation.settings.naming.mirrored is False


def test_later_animals_get_their_layers_when_they_are_first_chosen(
    viewer_model, dock, finish, qtbot, field, monkeypatch
):
    monkeypatch.setattr("nucleonym.gui.docks.run_results._SHOWN_AT_ONCE", 1)
    masks = viewer_model.add_labels(field.labels, name="slide", scale=field.voxel_size)
    registry = ViewerReviews.of(viewer_model)
    for goes_there in (False, True):
        dock.button.click()
        finish(dock.jobs)
        assert len(dock.animals.reviews) == 2
        assert "slide, animal 2 nuclei" not in viewer_model.layers
        if not goes_there:
            for review in dock.animals.reviews:
                close_review(viewer_model, review)
            assert not registry.controllers

    select(dock, 1)
    second, layer = registry.current.review, viewer_model.layers["slide, animal 2 nuclei"]
    second.delete(second.now.owners["AVAL"])
    assert set(np.unique(layer.data)) == {0, *second.now.rows}
    qtbot.waitUntil(lambda: not registry.current.solver.busy)
    viewer_model.layers.clear()
    assert review_of(viewer_model, masks) is None
