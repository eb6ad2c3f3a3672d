import numpy as np
import pytest
from napari.layers import Labels
from qtpy.QtCore import Qt

from nucleonym.atlas import Atlas
from nucleonym.batch.evaluation import naming_accuracy
from nucleonym.gui.docks.annotate import AnnotateDock
from nucleonym.gui.review import is_result, open_dock, review_of, reviews_of
from nucleonym.gui.widgets.energy_plot import names_changed
from nucleonym.progress import Step


@pytest.fixture
def dock(viewer):
    return viewer.window.add_plugin_dock_widget("nucleonym", "Segment and name")[1]


@pytest.fixture
def press(dock, qtbot, finish):
    def press(meanwhile=lambda: None):
        qtbot.mouseClick(dock.button, Qt.MouseButton.LeftButton)
        meanwhile()
        return finish(dock.jobs)

    return press


@pytest.fixture
def bare_dock(viewer_model, qtbot):
    dock = AnnotateDock(viewer_model)
    qtbot.addWidget(dock)
    return dock


def results(viewer):
    return [layer for layer in viewer.layers if is_result(layer)]


def test_one_button_names_the_chosen_channel_of_a_moved_image(viewer, dock, press, small_worm):
    truth = small_worm.nuclei
    channels = np.stack([np.zeros_like(small_worm.image), small_worm.image])
    image = viewer.add_image(channels, scale=(1, 0.3, 0.3, 0.3), translate=(0, 7, -20, 5))
    true_names = viewer.add_points(
        truth.centres * 0.3 + (7, -20, 5), features={"name": truth.names}
    )
    assert dock.input.channels.currentText() == "automatic"
    dock.input.channels.setCurrentText("channel 0")
    assert "blank" in press()

    dock.input.channels.setCurrentText("channel 1")
    dock.truth.layer = true_names
    plot, live = dock.result.plot, []
    dock.jobs.progressed.connect(lambda _: live.append(len(plot.accuracy.labels)))
    assert press() == ""

    annotation = review_of(viewer, image).annotation
    accuracy = naming_accuracy(annotation.nuclei, truth)
    assert accuracy > 0.8
    assert f"{accuracy:.1%} agree with the true names" in dock.result.details.text()
    assert "channel 1" in dock.result.details.text()
    assert 0 < min(filter(None, live)) < len(plot.accuracy.labels)
    assert plot.accuracy.labels[-1].toPlainText() == f"{100 * accuracy:.1f}"
    assert plot.energy.getData()[1].tolist() == [step.energy for step in annotation.descent]
    gaps = [f"{turn.energy - turn.bound:.1f}" for turn in annotation.history]
    assert [label.toPlainText() for label in plot.gap.labels] == gaps
    last = names_changed(*(step.positions for step in annotation.descent[-2:]))
    assert plot.changed.labels[-1].toPlainText() == str(last)
    plot.draw([Step.of_turn(turn) for turn in annotation.history])  # as for the paper's methods
    assert plot.energy.getData()[1].tolist() == [turn.energy for turn in annotation.history]
    assert plot.bound.getData()[1].tolist() == [turn.bound for turn in annotation.history]
    assert len(plot.changed.labels) == len(gaps) - 1
    (masks,) = [layer for layer in results(viewer) if isinstance(layer, Labels)]
    assert masks.data.shape == small_worm.image.shape
    np.testing.assert_allclose(masks.data_to_world((1, 2, 3)), (7.3, -19.4, 5.9))
    assert dock.input.layers.layer is image


def test_a_name_changes_with_its_nucleus_and_not_with_its_hypothesis():
    before = np.outer([0, 10, 20, 30, 40, np.nan], [0, 0, 1.0])
    swapped_nudged_lost_found = np.outer([10, 0, 21, 30, np.nan, 50], [0, 0, 1.0])
    assert names_changed(before, swapped_nudged_lost_found) == 4
    assert names_changed(before, before) == 0


def test_a_setting_in_use_is_never_hidden(bare_dock):
    radius, method = (bare_dock.settings[name] for name in ("radius", "method"))
    bare_dock.input.more.setChecked(True)
    radius.value = "3"
    bare_dock.input.more.setChecked(False)
    assert [row.native.isVisibleTo(bare_dock) for row in (radius, method)] == [True, False]


def test_masks_keep_their_ids_and_pins_and_show_the_fitted_atlas(
    viewer, dock, press, finish, qtbot, small_worm
):
    truth = small_worm.nuclei
    pin = {"index": [truth.ids[0]], "name": [truth.names[1]], "pinned": [True]}
    masks = viewer.add_labels(small_worm.labels, features=pin, scale=(2, 2, 2))
    press()
    nuclei = review_of(viewer, masks).now.nuclei
    assert nuclei.ids.tolist() == truth.ids.tolist()
    assert (nuclei.names[0], nuclei.pinned[0]) == (truth.names[1], True)

    before = [layer.name for layer in viewer.layers]
    dock.result.atlas_box.setChecked(True)
    finish(dock.jobs)
    fitted, centre_of = (
        viewer.layers["fitted atlas"],
        dict(zip(truth.names, truth.centres, strict=True)),
    )
    assert fitted.scale.tolist() == [2, 2, 2]
    assert not any(layer.visible for layer in results(viewer))
    qtbot.waitUntil(lambda: viewer.layers["fitted atlas: outlines"].nshapes > 10)
    for viewer.dims.ndisplay in (2, 3):
        qtbot.waitUntil(lambda: (np.ptp(fitted.data[:, 0]) > 0) == (viewer.dims.ndisplay == 3))
        true_places = [centre_of[name] for name in fitted.text.values]
        assert len(true_places) > 3
        assert np.median(np.linalg.norm(fitted.data - true_places, axis=1)) < 4
    dock.result.atlas_box.setChecked(False)
    assert [layer.name for layer in viewer.layers] == before
    assert all(layer.visible for layer in results(viewer))


def test_pressing_again_keeps_corrections_and_deleting_results_leaves_nothing_stale(
    viewer, dock, press, qtbot, small_worm
):
    mirrored = small_worm.nuclei.centres[3:] * (-1, 1, 1)
    points = viewer.add_points(mirrored)
    press()
    assert "mirrored" in dock.result.details.text()
    assert "missing" in dock.result.details.text()

    review, layer_count = review_of(viewer, points), len(viewer.layers)
    other_name = review.now.names[2]
    review.rename(1, other_name)
    dock.settings["method"].value = "paper"
    assert "corrections are kept" in press()
    assert (review.now.names[1], review.now.pinned(1)) == (other_name, True)
    assert review.now.annotation.settings.naming.method == "paper"
    assert len(viewer.layers) == layer_count

    review.undo()
    review.undo()
    viewer.layers.clear()
    next_points = viewer.add_points(small_worm.nuclei.centres)
    qtbot.waitUntil(lambda: not dock.result.headline.isVisibleTo(dock))
    press()
    assert "mirrored" not in dock.result.details.text()
    assert len(review_of(viewer, next_points).now.nuclei) == len(small_worm.nuclei)


def test_a_result_goes_with_its_own_layer_or_is_dropped(viewer, dock, press, small_worm):
    other = viewer.add_points(np.eye(3), name="other")
    points = viewer.add_points(small_worm.nuclei.centres, name="worm")
    assert "worm was closed" in press(lambda: viewer.layers.remove(points))
    assert not results(viewer)

    viewer.add_layer(points)
    assert press(dock.jobs.cancel_button.click) == "Cancelled."
    assert not results(viewer)

    def switch_and_rename():
        dock.input.layers.layer = other
        points.name = "renamed"

    assert press(switch_and_rename) == "renamed is named."
    assert review_of(viewer, points) is not None
    assert review_of(viewer, other) is None
    assert not dock.result.headline.isVisibleTo(dock)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda viewer: None, "Open a 3D image"),
        (lambda viewer: viewer.add_image(np.ones((40, 40))), "2D"),
        (lambda viewer: viewer.add_image(np.ones((20, 9, 9, 9, 9))), "too many axes"),
        (lambda viewer: viewer.add_labels(np.zeros((9, 40, 40), int)), "empty"),
    ],
)
def test_bad_input_gets_a_plain_message(viewer_model, bare_dock, finish, add, message):
    add(viewer_model)
    layers = list(viewer_model.layers)
    bare_dock.button.click()
    assert message in finish(bare_dock.jobs)
    assert bare_dock.jobs.error is not None
    assert list(viewer_model.layers) == layers
    assert bare_dock.button.isEnabled()


def test_the_list_turns_to_each_new_image_and_not_to_what_goes_with_it(viewer_model, bare_dock):
    viewer_model.add_image(np.ones((5, 9, 9)))
    second = viewer_model.add_image(np.ones((2, 5, 9, 9)), scale=(1, 0.5, 0.1, 0.1))
    viewer_model.add_points(np.eye(3))
    form = bare_dock.input
    assert form.layers.layer is second
    assert form.channels.isVisibleTo(form)
    boxes = form.sizes["voxel_size"]
    assert [box.native.placeholderText() for box in boxes] == ["0.5", "0.1", "0.1"]
    for box in boxes:
        box.value = "2"
    assert form.value("")[1]().voxel_size.tolist() == [2, 2, 2]

    viewer_model.layers.remove(second)
    assert not form.channels.isVisibleTo(form)
    assert form.value("")[1]().voxel_size is None


def test_an_atlas_file_can_be_chosen(bare_dock, tmp_path, monkeypatch):
    path = tmp_path / "ours.atlas"
    Atlas.builtin().save(path)
    answers = iter(["", str(path)])
    monkeypatch.setattr(
        "qtpy.QtWidgets.QFileDialog.getOpenFileName", lambda *_, **__: (next(answers), "")
    )
    choice = bare_dock.atlas
    choice.setCurrentText("From a file…")
    assert choice.loader() is Atlas.builtin()
    choice.setCurrentText("From a file…")
    assert choice.currentText() == "ours.atlas"
    assert choice.loader() is not Atlas.builtin()
    assert choice.loader().names == Atlas.builtin().names


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_masks_that_napari_opened_as_an_image_are_named_as_masks(
    viewer_model, bare_dock, finish, small_worm, dtype
):
    viewer_model.add_image(small_worm.image)
    masks = viewer_model.add_image(small_worm.labels.astype(dtype), scale=(2, 2, 2))
    bare_dock.button.click()
    assert finish(bare_dock.jobs) == ""
    assert masks in viewer_model.layers
    review = review_of(viewer_model, masks)
    np.testing.assert_array_equal(review.annotation.labels, small_worm.labels)
    np.testing.assert_array_equal(review.image, small_worm.image)


def test_what_the_atlas_does_not_fit_is_opened_without_names(
    viewer_model, bare_dock, finish, small_worm
):
    points = viewer_model.add_points(np.random.default_rng(0).random((558, 3)))
    bare_dock.button.click()
    assert "atlas" in finish(bare_dock.jobs)
    assert "558 nuclei, which the atlas does not name" in bare_dock.result.headline.text()

    points.data = small_worm.nuclei.centres
    bare_dock.button.click()
    assert finish(bare_dock.jobs) == ""
    (review,) = reviews_of(viewer_model, points)
    named = review.now

    bare_dock.atlas.setCurrentText("Adult head (NeuroPAL)")
    bare_dock.button.click()
    assert "atlas" in finish(bare_dock.jobs)
    assert [each.now for each in reviews_of(viewer_model, points)] == [named]


def test_a_result_is_not_left_behind_the_atlas_that_was_opened(viewer, press, small_worm, tmp_path):
    Atlas.builtin().save(tmp_path / "lab.atlas")
    atlas = viewer.open(tmp_path / "lab.atlas", plugin="nucleonym")
    viewer.add_points(small_worm.nuclei.centres + 5000)
    assert press() == ""
    assert not any(layer.visible for layer in atlas)
    assert min(viewer.scene.camera.center[1:]) > 5000


def test_a_run_on_replaced_data_never_joins_the_old_result(
    viewer_model, bare_dock, finish, small_worm
):
    def press():
        bare_dock.button.click()
        return finish(bare_dock.jobs)

    image = small_worm.image
    layer = viewer_model.add_image(image)
    press()
    first = review_of(viewer_model, layer)
    layer.data = image // 2
    press()
    (second,) = reviews_of(viewer_model, layer)
    assert second is not first
    assert not second.can_undo

    second.confirm(1)
    layer.data = image
    assert "other data" in press()
    assert reviews_of(viewer_model, layer) == [second]
    assert second.image is not image


def test_both_docks_expect_the_same_errors(make_napari_viewer, finish, qtbot, small_worm):
    viewer = make_napari_viewer(show=True)
    frame, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Segment and name")
    points = viewer.add_points(small_worm.nuclei.centres)
    dock.button.click()
    finish(dock.jobs)
    assert "probably wrong" in dock.result.details.text()
    dock.result.review_button.click()
    qtbot.wait(50)
    review = review_of(viewer, points)
    review.confirm(*review.now.rows)
    qtbot.waitUntil(lambda: "no errors left" in open_dock(viewer).widget().panel.summary.text())
    frame.raise_()
    qtbot.waitUntil(lambda: "probably wrong" not in dock.result.details.text())
