"""NeuroPAL heads in the main dock."""

import dataclasses

import numpy as np
import pytest

import nucleonym as nn
from nucleonym.gui.docks.annotate import AnnotateDock
from nucleonym.gui.review import ViewerReviews, open_dock, review_of, show_review
from nucleonym.review import Review
from nucleonym.simulation import simulate_head

HEAD = "Adult head (NeuroPAL)"


@pytest.fixture
def new_dock(viewer_model, qtbot):
    def new_dock():
        dock = AnnotateDock(viewer_model)
        qtbot.addWidget(dock)
        return dock

    return new_dock


def choices(dock):
    return [box.currentText() for box in (*dock.colours.boxes, dock.input.channels)]


def test_the_sample_brings_its_atlas_and_its_colours(viewer_model, new_dock, finish):
    dock = new_dock()
    layers = viewer_model.open_sample("nucleonym", "head")
    assert [layer.colormap.name for layer in layers[:4]] == ["gray", "red", "green", "blue"]
    assert dock.atlas.currentText() == HEAD
    assert choices(dock) == ["red", "green", "blue", "automatic"]
    dock.button.click()
    assert finish(dock.jobs) == ""
    assert "agree with the true names" in dock.result.details.text()
    assert review_of(viewer_model, layers[0]).source.channel_name == "white"
    assert not dock.animals.correct_button.isVisibleTo(dock)


def test_channels_left_at_automatic_are_found_and_shown(viewer_model, new_dock, finish):
    head, dock = simulate_head(), new_dock()
    viewer_model.add_image(np.stack(head.channels[::-1]), scale=(1, *head.voxel_size))
    dock.atlas.setCurrentText(HEAD)
    assert choices(dock) == ["automatic"] * 4
    dock.button.click()
    assert finish(dock.jobs) == ""
    assert "Channels 3, 2 and 1" in dock.result.details.text()
    assert np.corrcoef(viewer_model.layers[1].data[..., 0].flat, head.channels[0].flat)[0, 1] > 0.9


def test_unnamed_channels_are_chosen_once_and_shown_as_a_composite(viewer_model, new_dock, finish):
    head, dock = simulate_head(), new_dock()
    red, green, blue, marker = head.channels
    image = viewer_model.add_image(
        np.stack([blue, marker, red, green]), scale=(1, *head.voxel_size)
    )
    assert not dock.colours.boxes[0].isVisibleTo(dock)
    dock.atlas.setCurrentText(HEAD)
    chosen = ["channel 2", "channel 3", "channel 0", "channel 1"]
    dock.colours.boxes[0].setCurrentText(chosen[0])
    dock.button.click()
    assert "three different channels" in finish(dock.jobs)

    for box, text in zip((*dock.colours.boxes, dock.input.channels), chosen, strict=True):
        box.setCurrentText(text)
    dock.button.click()
    assert finish(dock.jobs) == ""
    (expected,) = nn.annotate(head.specimen, nn.Atlas.builtin("adult-head"))
    assert list(review_of(viewer_model, image).now.nuclei.names) == list(expected.nuclei.names)
    assert "Red, green and blue are channels 2, 3, 0" in dock.result.details.text()
    composite = viewer_model.layers[1]
    assert dock.input.layers.count() == 1
    for shown, channel in zip(np.moveaxis(composite.data, 3, 0), (red, green, blue), strict=True):
        assert np.corrcoef(shown.ravel(), channel.ravel())[0, 1] > 0.9
    np.testing.assert_allclose(composite.scale, head.voxel_size)

    later = new_dock()
    assert later.input.channels.currentText() == "automatic"
    later.atlas.setCurrentText(HEAD)
    assert choices(later) == chosen
    viewer_model.add_image(np.ones((4, 9, 30, 30)))
    assert choices(later) == chosen
    later.atlas.setCurrentIndex(0)
    assert later.input.reading.channel is None
    assert later.colours.value is None


def test_a_head_table_under_the_wrong_atlas_is_told_the_right_one(viewer_model, qtbot, finish):
    qtbot.addWidget(dock := AnnotateDock(viewer_model))
    viewer_model.add_points(nn.Atlas.builtin("adult-head").sample(np.random.default_rng(0)))
    dock.button.click()
    assert "Adult head" in finish(dock.jobs)


def test_either_dock_settles_left_and_right_with_one_click(make_napari_viewer, qtbot):
    atlas, viewer = nn.Atlas.builtin("adult-head"), make_napari_viewer(show=True)
    main = viewer.window.add_plugin_dock_widget("nucleonym", "Segment and name")[1]
    points = viewer.add_points(atlas.sample(np.random.default_rng(0)))
    named = nn.annotate_points(points.data, atlas=atlas)
    review = Review(dataclasses.replace(named, mirrored_log_odds=0.0))
    show_review(viewer, review, points, raise_dock=False)
    controller = ViewerReviews.of(viewer).current
    qtbot.waitUntil(main.result.sides.isVisible)
    assert "only 50% sure" in main.result.sides.note.text()

    main.result.sides.exchange_button.click()
    qtbot.waitUntil(lambda: not controller.solver.busy, timeout=300_000)
    assert review.now.names[named.nuclei.ids[named.nuclei.names == "AVAL"][0]] == "AVAR"
    panel = open_dock(viewer).widget().panel
    assert main.result.sides.isHidden()
    assert panel.sides.isHidden()
    assert (panel.buttons["save"].text(), controller.autosave.holds_corrections) == ("Save *", True)

    panel.buttons["undo"].click()
    assert not panel.sides.isHidden()
    panel.sides.keep_button.click()
    qtbot.waitUntil(lambda: not controller.solver.busy, timeout=300_000)
    assert (review.annotation.mirrored, panel.sides.isHidden()) == (named.mirrored, True)
    viewer.layers.clear()


def test_the_atlas_that_fits_is_offered_with_one_click(viewer_model, new_dock, finish):
    dock, atlas = new_dock(), nn.Atlas.builtin()
    layer = viewer_model.add_points(atlas.sample(np.random.default_rng(0)))
    dock.atlas.choose_builtin("adult-head")
    assert not dock.other_atlas_button.isVisibleTo(dock)
    dock.button.click()
    assert "Another atlas does fit" in finish(dock.jobs)
    assert dock.other_atlas_button.isVisibleTo(dock)
    dock.other_atlas_button.click()
    assert finish(dock.jobs) == ""
    assert dock.atlas.currentText() == "L1 larva"
    assert review_of(viewer_model, layer).annotation.fitted
    assert not dock.other_atlas_button.isVisibleTo(dock)
