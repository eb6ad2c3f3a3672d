import numpy as np
import pandas as pd
import pytest
from napari.layers import Points, Shapes, Surface

from nucleonym.atlas import Atlas
from nucleonym.batch.evaluation import naming_accuracy
from nucleonym.gui.docks.annotate import AnnotateDock
from nucleonym.gui.docks.stages import HypothesesDock, LoadAtlasDock, MatchDock
from nucleonym.gui.outlines import MOST_OUTLINES
from nucleonym.gui.review import review_of
from nucleonym.gui.widgets.choosers import AtlasChoice


def test_hypotheses_are_found_drawn_edited_and_matched(viewer, qtbot, finish, small_worm):
    image = viewer.add_image(small_worm.image, scale=(2, 2, 2), translate=(10, 0, 0))
    _, finder = viewer.window.add_plugin_dock_widget("nucleonym", "Find hypotheses")
    finder.button.native.click()
    assert "Found" in finish(finder.jobs)
    _, surface, points, outlines = viewer.layers
    assert (type(surface), type(outlines), type(points)) == (Surface, Shapes, Points)
    assert len(points.data) > len(small_worm.nuclei)
    scores = points.features["score"]
    assert points.face_color[scores.argmax(), 1] > points.face_color[scores.argmin(), 1]

    def outlined_slices():
        return {corners[0, 0] for corners in outlines.data}

    for plane in (15, 18):
        viewer.dims.set_point(0, 10 + 2 * plane)
        qtbot.waitUntil(lambda plane=plane: outlined_slices() == {plane})
        assert outlines.nshapes <= MOST_OUTLINES
    assert not surface.visible
    viewer.dims.ndisplay = 3
    assert surface.visible
    assert surface.opacity < 0.2
    assert surface.blending == "translucent_no_depth"
    qtbot.waitUntil(lambda: outlines.nshapes == 0)
    viewer.dims.ndisplay = 2

    gone = small_worm.nuclei.centres[-1]
    points.selected_data = np.flatnonzero(np.linalg.norm(points.data - gone, axis=1) < 3).tolist()
    points.remove_selected()
    matcher = viewer.window.add_plugin_dock_widget("nucleonym", "Match to atlas")[1].panel
    matcher.button.click()
    finish(matcher.jobs)
    annotation = review_of(viewer, image).annotation
    assert naming_accuracy(annotation.nuclei, small_worm.nuclei) > 0.8
    assert annotation.labels.shape == small_worm.image.shape
    assert np.linalg.norm(annotation.nuclei.centres - gone, axis=1).min() > 1


@pytest.mark.parametrize("radius", ["", "2.9"])
def test_finding_and_matching_give_what_the_button_does(
    viewer_model, qtbot, finish, small_worm, radius
):
    images = [viewer_model.add_image(small_worm.image.copy()) for _ in range(2)]
    button, finder = AnnotateDock(viewer_model), HypothesesDock(viewer_model)
    matcher = MatchDock(viewer_model)
    for widget in (button, finder.native, matcher.native):
        qtbot.addWidget(widget)
    button.input.layers.layer, finder.input.layers.layer = images
    button.settings["radius"].value = finder.settings["radius"].value = radius
    for press, jobs in (
        (button.button, button.jobs),
        (finder.button.native, finder.jobs),
        (matcher.panel.button, matcher.panel.jobs),
    ):
        press.click()
        finish(jobs)
    at_once, in_stages = (review_of(viewer_model, image).annotation for image in images)
    pd.testing.assert_frame_equal(in_stages.table, at_once.table, atol=1e-4)
    np.testing.assert_array_equal(in_stages.labels, at_once.labels)
    assert at_once.settings.detection.radius == (float(radius) if radius else None)


def test_an_atlas_loads_from_disk_and_is_then_chosen(viewer_model, qtbot, finish, tmp_path):
    dock, choice = LoadAtlasDock(viewer_model), AtlasChoice(viewer_model)
    qtbot.addWidget(dock.native)
    dock.file.value = path = tmp_path / "ours.atlas"
    dock.button.native.click()
    assert "ours.atlas" in finish(dock.jobs)
    assert not viewer_model.layers

    atlas = Atlas.builtin()
    atlas.save(path)
    dock.button.native.click()
    assert "558 cells" in finish(dock.jobs)
    shapes, positions, points = viewer_model.layers
    assert points.features["name"].tolist() == list(atlas.names)
    first = len(shapes.vertices) // len(atlas.names)
    offsets = positions.vertices[:first] - atlas.mean[0]
    whitened = offsets @ np.linalg.inv(atlas.position_covariances[0])
    np.testing.assert_allclose((whitened * offsets).sum(axis=1), 1, atol=1e-3)
    reach = np.abs(shapes.vertices[:first] - atlas.mean[0]).max()
    np.testing.assert_allclose(reach, atlas.radii[0, 0], rtol=0.1)

    first_loaded = choice.loader()
    assert choice.currentText() == "ours"
    assert first_loaded is not atlas
    viewer_model.layers.clear()
    dock.button.native.click()
    finish(dock.jobs)
    assert choice.loader() not in (atlas, first_loaded)


def test_the_stages_register_the_slices_of_a_worm_that_moves(viewer, finish, small_worm):
    offsets = np.random.default_rng(0).integers(-2, 3, (len(small_worm.image), 2))
    pairs = zip(small_worm.image, offsets, strict=True)
    image = viewer.add_image(np.stack([np.roll(*pair, (0, 1)) for pair in pairs]))
    _, finder = viewer.window.add_plugin_dock_widget("nucleonym", "Find hypotheses")
    finder.button.native.click()
    finish(finder.jobs)
    matcher = viewer.window.add_plugin_dock_widget("nucleonym", "Match to atlas")[1].panel
    matcher.button.click()
    finish(matcher.jobs)
    annotation = review_of(viewer, image).annotation
    assert annotation.slice_shifts is not None
    assert naming_accuracy(annotation.nuclei, small_worm.nuclei) > 0.9
