import dataclasses

import numpy as np
import pytest
from napari.layers import Labels, Points

from nucleonym.gui.review import ReviewDock, ViewerReviews, is_result, review_of, show_review
from nucleonym.masks import Masks
from nucleonym.review import Review


@pytest.fixture
def show(viewer_model):
    def show(review, source=None):
        show_review(viewer_model, review, source)
        return ViewerReviews.of(viewer_model).current

    yield show
    viewer_model.layers.clear()


@pytest.mark.parametrize(
    "place",
    [
        {"scale": (5, 1.5, 1.5), "translate": (7, -3, 100)},
        {"scale": (2, 1, 1), "rotate": 30},
        {"affine": [[-2, 0, 0, 9], [0, 1, 0.2, 5], [0, 0, 1, 0], [0, 0, 0, 1]]},
    ],
)
def test_layers_lie_on_the_source_and_follow_it(viewer_model, show, review, worm, place):
    source = viewer_model.add_image(worm.image, **place)
    controller = show(review, source)
    for _ in range(2):
        for layer in controller.layers:
            assert layer.data_to_world((3, 4, 50)) == pytest.approx(
                source.data_to_world((3, 4, 50))
            )
        controller.state.selection.select("Z2")
        centre = source.data_to_world(review.now.position(controller.state.selection.item))
        assert (
            controller.nuclei.layer.get_value(viewer_model.dims.point[:1] + centre[1:], world=True)
            == controller.state.selection.item
        )
        assert (
            controller.names.layer.get_value(viewer_model.dims.point[:1] + centre[1:], world=True)
            is not None
        )
        source.translate = (20, 30, 40)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_the_nuclei_that_a_slice_cuts_are_named(viewer_model, show, review, worm, order):
    controller = show(review, viewer_model.add_image(worm.image))
    viewer_model.dims.order, viewer_model.canvas.size = order, (40_000, 40_000)
    viewer_model.scene.camera.zoom = 30
    for position in np.rint(review.now.position("AVAL")[order[0]]).astype(int) + np.array([1, 4]):
        viewer_model.dims.set_point(order[0], position)
        cut = np.unique(worm.labels.take(position, order[0]))[1:]
        written = set(controller.names.layer.text.values) - {""}
        assert written <= {review.now.title(id) for id in cut}
        assert len(written) >= 0.9 * len(cut) > 0
    viewer_model.scene.camera.zoom = 1
    controller.names.update()
    assert 0 < len(set(controller.names.layer.text.values)) < len(written) / 2


def test_cells_are_written_as_in_the_literature_and_exported_as_they_were(show, review):
    controller = show(review)
    for name, written in [("AMSOL", "AMsoL"), ("G2R", "g2R"), ("HYP101", "hyp10 (1)")]:
        controller.state.selection.select(name)
        assert written in {text.rstrip("?") for text in controller.names.layer.text.values}
        assert name in set(review.annotation.table["name"])


def test_the_status_bar_names_a_mask(show, review, qtbot):
    controller, name = show(review), review.now.names[2]
    review.swap(1, 2)
    controller.state.selection.select(1)
    layer = controller.nuclei.layer
    place = layer.data_to_world(review.now.position(1))
    qtbot.waitUntil(lambda: f"name: {name}," in layer.get_status(place, world=True)["value"])


@pytest.mark.parametrize("largest", [65534, 2**31 + 5])
def test_large_ids_keep_their_colours_and_widen(qtbot, viewer_model, show, annotation, largest):
    labels = annotation.labels.astype(np.min_scalar_type(largest))
    labels[labels == 558] = largest
    ids = np.where(annotation.nuclei.ids == 558, largest, annotation.nuclei.ids)
    review = Review(
        dataclasses.replace(
            annotation, masks=Masks.from_array(labels), nuclei=annotation.nuclei.replace(ids=ids)
        )
    )
    source = viewer_model.add_layer(Labels(labels.copy()))
    controller = show(review, source)
    review.add([2, 2, 2])
    review.add([2, 2, 12])
    layer = controller.nuclei.layer
    assert layer.data[2, 2, 12] == largest + 2
    qtbot.waitUntil(lambda: not controller.solver.busy, timeout=300_000)
    colours = layer.colormap.map(review.now.nuclei.ids.astype(layer.data.dtype))
    assert colours == pytest.approx(controller.state.colours(review.now), abs=1e-6)
    assert np.array_equal(source.data, labels)


def test_napari_tools_on_points_are_taken_in(viewer_model, show, points, qtbot):
    centres = points.now.nuclei.centres
    source = viewer_model.add_layer(Points(centres.copy()))
    layer = show(points, source).nuclei.layer
    assert isinstance(layer, Points)
    assert not source.visible
    layer.add([1, 2, 3])
    qtbot.waitUntil(lambda: 559 in points.now.rows)
    layer.selected_data = {0}
    layer.remove_selected()
    qtbot.waitUntil(lambda: 1 not in points.now.rows)
    assert np.array_equal(points.now.nuclei.centres, [*centres[1:], [1, 2, 3]])
    assert list(layer.features["id"]) == list(points.now.rows)
    points.undo()
    points.undo()
    assert np.array_equal(layer.data, centres)


def test_the_dock_follows_the_active_worm_and_keeps_nothing_of_a_deleted_one(
    viewer_model, show, review, points, qtbot
):
    dock = ReviewDock(viewer_model)
    qtbot.addWidget(dock)
    callbacks = list(viewer_model.mouse_drag_callbacks)
    first, second = show(review), show(points)
    assert dock.panel.controller is second
    viewer_model.layers.selection.active = image = first.source_layer
    assert dock.panel.controller is first
    assert review_of(viewer_model, image) is review_of(viewer_model, first.names.layer) is review
    assert [is_result(layer) for layer in viewer_model.layers] == [False] + [True] * 4

    viewer_model.layers.remove(first.names.layer)
    first.state.selection.select(1)
    assert first.names.layer in viewer_model.layers
    for controller in (first, second):
        viewer_model.layers.remove(controller.nuclei.layer)
    qtbot.waitUntil(lambda: list(viewer_model.layers) == [image])
    assert dock.panel is None
    assert review_of(viewer_model, image) is None
    assert (viewer_model.keymap, viewer_model.mouse_drag_callbacks) == ({}, callbacks)


@pytest.mark.filterwarnings("error:Contours")
def test_outlines_give_way_in_3d_without_complaint(viewer_model, show, review):
    layer = show(review).nuclei.layer
    viewer_model.dims.ndisplay = 3
    assert layer.contour == 0
    assert layer.get_status((5, 5, 5), view_direction=None, dims_displayed=[0, 1, 2], world=True)
    viewer_model.dims.ndisplay = 2
    assert layer.contour == 1
    assert layer.as_layer_data_tuple()[2] == "labels"
