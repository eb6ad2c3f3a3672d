import numpy as np
import pytest
from PIL import ImageQt
from qtpy.QtCore import QPointF, Qt
from qtpy.QtTest import QTest

import nucleonym as nn
from nucleonym import io, pipeline
from nucleonym.gui.review import close_review, show_review
from nucleonym.nuclei import COLOURS
from nucleonym.review import Review, load_project, save_project
from nucleonym.review.colours import OFF, expected_colours
from nucleonym.simulation import simulate_head

EXPRESSING = ["ADAL", "ADAR", "AVAL", "Z1", "Z4"]


@pytest.fixture
def reporter(annotation, worm):
    """A review of a worm in whose `EXPRESSING` cells GFP is on, each brighter than the last."""
    levels = np.zeros(worm.labels.max() + 1)
    levels[[Review(annotation).now.owners[name] for name in EXPRESSING]] = [60, 90, 120, 150, 180]
    noise = np.random.default_rng(0).normal(20, 2, worm.labels.shape)
    gfp = (levels[worm.labels] + noise).astype(np.uint8)
    specimen = nn.Specimen((gfp, worm.image), ("GFP", "DAPI"), source=nn.Source(channel=1))
    review = Review(annotation, title="worm")
    review.take_specimen(specimen)
    return review


def middle_colour(sections):
    picture, middle = np.array(ImageQt.fromqpixmap(sections.grab())), sections.frame(0).center()
    x, y = round(middle.x()), round(middle.y())
    return np.median(picture[y - 9 : y + 9, x - 9 : x + 9, :3], axis=(0, 1))


def test_a_reporter_is_shown_sorted_filtered_coloured_and_queued(
    viewer_model, dock, reporter, choose, qtbot
):
    show_review(viewer_model, reporter)
    panel, owners = dock.panel, reporter.now.owners
    table, controller = panel.table, panel.controller
    assert [layer.name for layer in viewer_model.layers][:2] == ["worm: DAPI", "worm: GFP"]
    assert controller.nuclei.layer.contour == 1

    choose(table.filter_button, "Expression", "GFP on")
    table.view.horizontalHeader().setSortIndicator(
        2, table.view.horizontalHeader().sortIndicatorOrder()
    )
    assert table.view.rows["name"].tolist() == EXPRESSING
    choose(table.colour_button, "GFP")
    dim, bright, off = (
        controller.nuclei.layer.get_color(owners[n])[:3] for n in ("ADAL", "Z4", "Z2")
    )
    assert off == pytest.approx(OFF, abs=0.01)
    assert bright.sum() > dim.sum() > off.sum()

    panel.queue.sections.resize(360, 260)
    for name, is_green in [("Z4", True), ("Z2", False)]:
        controller.state.selection.select(name)
        red, green, _ = middle_colour(panel.queue.sections)
        assert (green > red + 60) == is_green
        assert f"GFP {'on' if is_green else 'off'}" in panel.queue.details.text()

    doubt = dict(zip(reporter.now.nuclei.names, reporter.now.annotation.confidence, strict=True))
    choose(panel.queue.queue_button, "Nuclei in which GFP")
    visited = []
    for _ in EXPRESSING:
        visited.append(reporter.now.names[controller.state.selection.item])
        panel.queue.buttons["confirm"].click()
    assert sorted(visited) == EXPRESSING
    assert doubt[visited[0]] == min(map(doubt.get, EXPRESSING))
    qtbot.waitUntil(lambda: "5 of 5 with GFP checked" in panel.summary.text())

    reporter.move(owners["Z4"], [3, 3, 3])
    qtbot.waitUntil(lambda: "Z4" not in table.view.rows["name"].tolist())


def test_a_marker_is_asked_for_again_until_it_makes_sense(
    viewer_model, dock, reporter, choose, dialogs
):
    show_review(viewer_model, reporter)
    dialogs += ["YFP: ADAL", "GFP: ADAL, ADAR"]
    choose(dock.panel.name_button, "Say which cells a marker")
    assert "YFP" in dialogs.asked
    assert reporter.now.annotation.settings.naming.marker == "GFP: ADAL, ADAR"


def test_a_project_brings_its_channels_and_takes_no_other_image_for_them(
    viewer_model, dock, reporter, tmp_path
):
    path = tmp_path / "worm.tif"
    io.write_image(reporter.specimen.channels, path)
    specimen = io.read_specimen(path).with_channel(1)
    reporter.take_specimen(specimen.matching(specimen.fingerprint()))
    save_project(reporter, tmp_path / "worm.nucleonym")
    backward, middle = reporter.image[::-1].copy(), len(reporter.image) // 2
    backward[middle] = reporter.image[middle]  # as it is whenever the slices are odd in number
    stale = viewer_model.add_image(backward, metadata={"nucleonym source": specimen.source})

    show_review(viewer_model, opened := load_project(tmp_path / "worm.nucleonym"))
    _, stain, gfp, *_ = viewer_model.layers
    assert dock.panel.controller.source_layer is stain
    assert np.array_equal([gfp.data, stain.data], specimen.channels)
    close_review(viewer_model, opened)
    assert list(viewer_model.layers) == [stale]


def test_a_head_is_shown_in_its_colours_beside_those_of_each_name(viewer_model, dock):
    head, atlas = simulate_head(), nn.Atlas.builtin("adult-head")
    specimen = pipeline.load(head.specimen)
    review = Review(nn.annotate(specimen, atlas)[0], specimen)
    show_review(viewer_model, review)
    shown = [layer.colormap.name for layer in viewer_model.layers[:4] if layer.visible]
    assert shown == ["gray", "red", "green", "blue"]
    queue, controller = dock.panel.queue, dock.panel.controller
    queue.buttons["next"].click()
    for button in queue.alternatives:
        name = button.text().split()[1]
        colour = button.icon().pixmap(8).toImage().pixelColor(4, 4).getRgbF()[:3]
        assert colour == pytest.approx(expected_colours(atlas)[name], abs=0.01)
    assert controller.nuclei.layer.opacity == 0  # Its outlines would cover the colours.
    viewer_model.layers.selection.active = controller.nuclei.layer
    assert controller.nuclei.layer.opacity > 0.5


def test_a_heads_table_is_drawn_in_the_colours_that_were_measured(viewer_model, dock):
    atlas, rng = nn.Atlas.builtin("adult-head"), np.random.default_rng(0)
    levels = dict(zip(COLOURS, (atlas.colours * [4000, 200, 900] + 100).T, strict=True))
    nuclei = nn.Nuclei.at(atlas.sample(rng)).replace(features=levels)
    review = Review(nn.annotate(nn.Specimen(nuclei=nuclei), atlas)[0])
    show_review(viewer_model, review)
    expected = np.array([*expected_colours(atlas).values()])
    drawn = dock.panel.controller.nuclei.layer.face_color[:, :3]
    assert np.median(abs(drawn - expected)) < 0.1
    assert expected.max(axis=1).min() > 0.3
    assert np.array_equal(expected.argmax(axis=1), atlas.colours.argmax(axis=1))
    dock.panel.controller.state.selection.select(int(nuclei.ids[7]))
    swatch = dock.panel.queue.measured.pixmap().toImage().pixelColor(4, 4).getRgbF()[:3]
    assert swatch == pytest.approx(drawn[7], abs=0.01)


def test_a_users_masks_are_shown_with_the_channels_of_a_hyperstack(
    viewer_model, dock, reporter, worm, load, tmp_path
):
    channels = reporter.specimen.channels
    io.write_image(channels, tmp_path / "worm.tif", worm.voxel_size)
    [hyperstack] = viewer_model.open(tmp_path / "worm.tif", plugin="napari")
    assert hyperstack.data.shape[1] == 2
    masks = viewer_model.add_labels(worm.labels)
    specimen = load(masks)
    show_review(viewer_model, Review(nn.annotate(specimen)[0], specimen), masks)
    assert dock.panel.controller.state.reporters == ["channel 0"]
    assert np.array_equal(viewer_model.layers["worm: channel 0"].data, channels[0])


def test_a_threshold_is_dragged_and_a_cell_is_marked(sit_down, reporter):
    user = sit_down(reporter)
    user.push(user.panel.calls_button)
    calls, histogram = user.panel.calls, user.panel.calls.histogram
    user.qtbot.wait(50)
    assert user.window.size().height() <= 768
    assert calls.counts.text().startswith("5 of 558 on")

    def pixel(place):
        return histogram.mapFromScene(histogram.plotItem.vb.mapViewToScene(QPointF(place, 0.5)))

    start, end = pixel(histogram.line.value()), pixel(histogram.place_of(105))
    QTest.mouseMove(histogram.viewport(), start)
    QTest.mousePress(histogram.viewport(), Qt.MouseButton.LeftButton, pos=start)
    for step in (0.5, 1):
        user.qtbot.wait(20)
        QTest.mouseMove(histogram.viewport(), start + (end - start) * step)
    QTest.mouseRelease(histogram.viewport(), Qt.MouseButton.LeftButton, pos=end)
    assert reporter.now.given_thresholds["GFP"] == pytest.approx(105, rel=0.05)
    assert calls.counts.text().startswith("3 of 558 on")
    assert user.panel.buttons["save"].text() == "Save *"

    user.controller.state.selection.select("Z4")
    user.press("Shift+O")
    assert "GFP marked off" in user.panel.queue.details.text()
    user.press("Shift+E")
    assert not reporter.now.marks
    user.push(calls.mark_buttons[False])
    user.push(calls.automatic_button)
    assert calls.counts.text().startswith("4 of 558 on · 1 marked")

    for typed, given in [("many", {}), ("170", {"GFP": 170})]:
        calls.threshold.setFocus()
        user.type(typed)
        user.press("Return")
        assert reporter.now.given_thresholds == given
    user.press(*"UUUUUU")
    assert not reporter.now.corrected
    assert not reporter.can_undo
