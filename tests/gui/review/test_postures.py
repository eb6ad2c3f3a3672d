"""Worms that are bent, cut off, or several to a field."""

import itertools

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

import nucleonym as nn
from nucleonym.gui.review import ViewerReviews, close_review, show_review
from nucleonym.gui.review.orientation import body_directions, side_view
from nucleonym.review import Review, least_confident_first
from nucleonym.simulation import simulate_field


@pytest.fixture(scope="module")
def field():
    return simulate_field(worms=2, scale=0.3, eggs=0, debris=0)


@pytest.fixture(scope="module")
def results(field):
    results = []
    for animal, worm in enumerate(field.worms, 1):
        labels = np.where(np.isin(field.labels, worm.ids), field.labels, 0)
        result = nn.annotate_labels(labels, field.voxel_size)
        results.append(Review(result).now.annotated(source=nn.Source(channel=0, animal=animal)))
    return results


@pytest.fixture
def reviews(field, results):
    specimen = nn.Specimen((field.image,), source=nn.Source(channel=0))
    return [Review(result, specimen, title="field") for result in results]


def test_a_bent_worm_is_reviewed_straightened(sit_down, reviews):
    review = reviews[0]
    user, start = sit_down(review), review.now
    viewer, layer, raw = user.viewer, user.controller.nuclei.layer, user.controller.source_layer
    user.press("Shift+H")
    assert user.panel.straightened.isChecked()
    image = next(each for each in viewer.layers if each.visible)
    assert image is not raw

    def place(item):
        return np.argwhere(layer.data == start.owners.get(item, item)).mean(axis=0)

    assert place("IL1L")[2] < place("Z2")[2] < place("PHAL")[2]
    assert place("DL12")[1] < place("VL12")[1]
    assert image.data[layer.data > 0].mean() > 2 * image.data[layer.data == 0].mean()
    assert viewer.canvas.overlays["nucleonym_orientation"].text.startswith("← anterior    ↑ dorsal")

    id = start.owners["Z2"]
    centre = start.position(id)
    user.click(centre)
    assert user.selected == id
    user.press("Shift+D", "Shift+I")
    assert id not in layer.data
    user.click(centre)
    new = user.selected
    assert review.now.position(new) == pytest.approx(centre, abs=1.2)
    assert place(new) == pytest.approx(user.controller.state.frame.from_input(centre), abs=1.5)

    others = review.now.masks.without([new])
    layer.n_edit_dimensions = 3
    layer.fill(np.rint(place(new)).astype(int), 0)
    user.wait()
    assert review.now.masks == others
    layer.brush_size = 3
    layer.paint(np.rint(user.controller.state.frame.from_input(centre)), 9000)
    user.wait()
    assert review.now.position(9000) == pytest.approx(centre, abs=1.2)

    user.press(*["U"] * 4, "Shift+H")
    assert review.now is start
    assert [each.visible for each in viewer.layers] == [True] * 3
    world = raw.data_to_world(np.rint(centre))
    assert layer.get_value(world, world=True) == id


def test_points_stay_where_they_are_when_another_moves_in_the_straightened_worm(
    viewer_model, dock, results, qtbot
):
    review = Review(results[0].annotated(masks=None))
    show_review(viewer_model, review)
    controller, before = dock.panel.controller, review.now.nuclei.centres
    controller.straighten(True)
    layer = controller.nuclei.layer
    layer.data = np.vstack([layer.data[:1] + np.array([0, 0, 1]), layer.data[1:]])
    qtbot.waitUntil(lambda: review.can_undo)
    assert review.now.reshaped == {review.now.nuclei.ids[0]}
    assert np.array_equal(review.now.nuclei.centres[1:], before[1:])


def test_each_worm_of_a_field_has_its_review(sit_down, reviews, field, choose):
    first, second = reviews
    user = sit_down(first)
    viewer, image = user.viewer, user.controller.source_layer
    show_review(viewer, second)
    one, two = ViewerReviews.of(viewer).controllers
    assert two.source_layer is image
    assert two.nuclei.layer.data.size < field.labels.size / 2
    assert len(one.names.layer.data) == 0 < len(two.names.layer.data)

    user.push(user.dock.worms.next_button)
    assert user.controller is one
    assert len(one.state.in_view) == len(first.now.nuclei)
    user.panel.straightened.click()
    choose(user.dock.worms.list_button, "2.")
    assert (one.straightened, two.straightened) == (False, True)
    assert not one.nuclei.layer.visible
    user.panel.straightened.click()

    user.click(first.now.position(first.now.owners["Z1"]))
    assert (user.controller, user.selected) == (one, first.now.owners["Z1"])

    far = second.now.position(second.now.owners["Z1"])
    added = first.add(far)
    voxel = np.rint(one.nuclei.layer.world_to_data(image.data_to_world(far))).astype(int)
    assert one.nuclei.layer.data[*voxel] == added
    first.undo()
    close_review(viewer, first)
    assert image in viewer.layers
    close_review(viewer, second)
    assert not viewer.layers


@pytest.mark.parametrize("order", [*itertools.permutations(range(4))][::7])
def test_the_layers_of_a_straightened_worm_are_deleted_in_any_order(
    viewer_model, dock, reviews, qtbot, order
):
    show_review(viewer_model, reviews[0])
    controller = dock.panel.controller
    controller.straighten(True)
    layers = list(viewer_model.layers)
    for layer in map(layers.__getitem__, order):
        if layer in viewer_model.layers:
            viewer_model.layers.remove(layer)
        qtbot.wait(1)
        if controller.nuclei.layer not in viewer_model.layers:
            assert [each.visible for each in viewer_model.layers] in ([], [True])
    assert dock.panel is None


@pytest.mark.parametrize("flip", [1, -1])
def test_the_directions_are_those_of_the_names_in_either_hand(results, flip):
    nuclei = results[0].nuclei
    named = nn.annotate_points(nuclei.physical * [flip, 1, 1])
    now = Review(named).now
    for axis, pair in enumerate([("Z1", "Z4"), ("DL12", "VL12"), ("V3L", "V3R")]):
        toward, away = (now.position(now.owners[name]) for name in pair)
        direction = body_directions(named, np.array([(toward + away) / 2]))[0, axis]
        assert direction @ (toward - away) > 0.6 * np.linalg.norm(toward - away)


def test_names_out_of_view_are_no_work_and_the_strip_moves_the_view(viewer_model, dock, worm):
    along = worm.nuclei.physical[:, 2]
    review = Review(nn.annotate_points(worm.nuclei.physical[along < np.quantile(along, 0.7)]))
    show_review(viewer_model, review)
    panel, unseen = dock.panel, review.now.annotation.out_of_view
    assert len(unseen) > 100
    assert f"{len(unseen)} out of view" in panel.summary.text()
    assert not set(unseen) & {*least_confident_first(review.now), *panel.table.view.rows["name"]}

    panel.strip.resize(360, 52)
    row = side_view(review.now.annotation, review.now.nuclei.centres)[:, 1].argmax()
    down, across = np.rint(panel.strip.pixels()[row]).astype(int).tolist()
    QTest.mouseClick(panel.strip, Qt.MouseButton.LeftButton, pos=QPoint(across, down))
    assert viewer_model.scene.camera.center[1:] == pytest.approx(review.now.nuclei.centres[row, 1:])
