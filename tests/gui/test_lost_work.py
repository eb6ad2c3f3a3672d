"""Whatever a user changes in a field is an edit, and saving gives the whole result."""

import napari
import numpy as np
import pytest
import tifffile
from npe2 import PluginManager
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog

import nucleonym as nn
from nucleonym import io
from nucleonym.gui.review import ViewerReviews, close_review, open_dock, saving, show_review
from nucleonym.gui.widgets.dialogs import CloseGuard
from nucleonym.review import EXPORTERS, Review, find_recoverable, load_project, open_results
from nucleonym.simulation import simulate_field


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """The file of a field's masks, its specimen, and its two named animals."""
    field, path = simulate_field(2, eggs=0, debris=0), tmp_path_factory.mktemp("in") / "slide.tif"
    io.write_labels(field.labels, path, field.voxel_size, "µm")
    return nn.annotate(path), field


class Window:
    """A real window with both docks, in which the field has been named."""

    def __init__(self, viewer, qtbot, animals, field):
        self.viewer, self.qtbot = viewer, qtbot
        self.main = viewer.window.add_plugin_dock_widget("nucleonym", "Segment and name")[1]
        self.source = viewer.open(animals[0].source.path, plugin="napari")[0]
        self.source.scale = field.voxel_size
        self.reviews = [Review(animal) for animal in animals]
        for review in self.reviews:
            show_review(viewer, review, self.source)
        self.dock, self.registry = open_dock(viewer).widget(), ViewerReviews.of(viewer)
        self.frame = self.dock.window()
        qtbot.waitUntil(lambda: len(self.main.animals.reviews) == 2)

    @property
    def has_asterisk(self):
        return self.dock.panel.buttons["save"].text() == "Save *"

    def settle(self):
        solvers = [each.solver for each in self.registry.controllers]
        self.qtbot.waitUntil(lambda: not any(each.busy for each in solvers), timeout=300_000)


@pytest.fixture
def window(make_napari_viewer, qtbot, slide, dialogs, monkeypatch):
    # Each animal's layer is cropped to it, as in a large field.
    monkeypatch.setattr("nucleonym.gui.review.frames._MOST_SHARE", 1)
    window = Window(make_napari_viewer(show=True), qtbot, *slide)
    yield window
    window.settle()
    window.viewer.layers.clear()
    vars(window).clear()  # napari checks that nothing still holds its window


@pytest.fixture
def ctrl_s(window, monkeypatch):
    """Press Ctrl+S on layers, and choose a path and the file type whose title starts so."""

    def ctrl_s(layers, path, kind=""):
        def choose(*_, filter, **__):
            return str(path), next(each for each in filter.split(";;") if each.startswith(kind))

        window.viewer.layers.selection = layers
        window.frame.activateWindow()
        window.qtbot.waitUntil(window.frame.isActiveWindow)
        with monkeypatch.context() as patch:
            patch.setattr(QFileDialog, "getSaveFileName", choose)
            QTest.keyClick(window.frame, Qt.Key.Key_S, Qt.KeyboardModifier.ControlModifier)

    return ctrl_s


def test_a_corrected_midline_is_an_edit_like_any_other(window, finish, dialogs):
    review, animals = window.reviews[1], window.main.animals
    animals.correct_button.click()
    line = animals.editor.vertices + 1
    animals.editor.layer.data = [(line, "path")]
    animals.editor.name_button.click()
    assert finish(window.main.jobs) == ""
    assert window.has_asterisk
    assert review.now.edit.description == "Name along the midline"
    review.undo()
    assert (review.annotation.given_midline, window.has_asterisk) == (None, False)
    review.redo()

    dialogs.append("Cancel")
    assert not window.frame.close()
    assert dialogs.asked == "Save your corrections to slide, animal 2?"
    window.viewer.layers.clear()
    window.dock.banner.recover_button.click()
    finish(window.dock.banner.jobs)
    np.testing.assert_allclose(window.registry.current.review.annotation.given_midline, line)
    assert window.has_asterisk


def test_a_midline_drawn_for_a_new_animal_is_an_edit_too(window, finish, qtbot):
    lost, animals = window.reviews[1], window.main.animals
    close_review(window.viewer, lost)
    qtbot.waitUntil(lambda: len(animals.reviews) == 1)
    window.reviews[0].choose_sides(exchange=False)
    animals.draw_button.click()
    animals.editor.layer.add_paths([lost.annotation.midline[::10, 1:]])
    qtbot.waitUntil(animals.editor.name_button.isEnabled)
    animals.editor.name_button.click()
    finish(window.main.jobs)
    drawn = window.registry.current
    assert (drawn.review.source.animal, drawn.review.unsaved) == (2, True)
    assert drawn.autosave.holds_corrections
    assert drawn.review.annotation.settings.naming.mirrored is None  # unlike its neighbour's

    names = drawn.review.now.names
    window.dock.panel.buttons["undo"].click()
    assert (drawn.review.now.owners, drawn.review.unsaved) == ({}, False)
    window.dock.panel.buttons["redo"].click()
    assert drawn.review.now.names == names


def test_animals_keep_their_numbers_when_the_top_one_is_gone(window, finish):
    top, second = window.reviews
    window.source.data = np.roll(np.where(top.annotation.labels, 0, window.source.data), 2, axis=1)
    window.main.button.click()
    finish(window.main.jobs)
    [found] = window.main.animals.reviews
    assert found.source.fingerprint != second.source.fingerprint
    assert found.source.animal == 2


def test_a_field_is_saved_exported_and_recovered_in_one_step(window, finish, dialogs, tmp_path):
    first, second = window.reviews
    first.set_note(int(first.now.nuclei.ids[0]), "dim")
    second.set_note(int(second.now.nuclei.ids[0]), "bright")
    window.viewer.layers.clear()
    assert "slide, animals 1, 2 of" in window.dock.banner.jobs.message.text()
    window.dock.banner.recover_button.click()
    finish(window.dock.banner.jobs)
    first, second = (each.review for each in window.registry.controllers)
    assert find_recoverable() == []

    dialogs.append(tmp_path / "slide")
    window.dock.panel.buttons["save"].click()
    assert not window.has_asterisk
    first.set_note(int(first.now.nuclei.ids[0]), "very dim")
    assert window.registry.current.review is second
    assert window.has_asterisk
    window.dock.panel.buttons["save"].click()
    dialogs.append(tmp_path / "out")
    saving.export_files(window.registry.current.state)
    for number, note in [(1, "very dim"), (2, "bright")]:
        for name in (f"slide.animal{number}.nucleonym", f"out.animal{number}.names.csv"):
            saved = open_results(tmp_path / name)
            assert (saved.source.animal, saved.annotation.table["note"][0]) == (number, note)


def test_autosaves_are_discarded_only_once_the_window_has_gone(window, dialogs):
    for review in window.reviews:
        review.set_note(int(review.now.nuclei.ids[0]), "dim")
    autosaves = [each.autosave for each in window.registry.controllers]
    window.frame.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)
    another_question = CloseGuard(window.frame, lambda: agrees)
    another_question.watch(window.frame)
    window.registry.guard.watch(window.frame)  # which puts ours first
    for agrees in (False, True):
        dialogs.append("Discard")
        assert window.frame.close() == agrees
        assert [each.holds_corrections for each in autosaves] == [not agrees] * 2
    assert dialogs.asked == "Save your corrections to slide, animals 1, 2?" * 2


def test_naparis_own_formats_get_the_whole_result_in_the_images_frame(window, ctrl_s, tmp_path):
    controller, review = window.registry.current, window.reviews[1]
    review.rename(int(review.now.nuclei.ids[0]), "=mine", own=True)
    review.reject(int(review.now.nuclei.ids[1]))
    window.settle()
    result = review.annotation
    for straightened in (False, True):
        controller.straighten(straightened)
        assert controller.nuclei.layer.data.shape != result.labels.shape
        ctrl_s([controller.names.layer], table := tmp_path / f"{straightened}.csv")
        ctrl_s([controller.nuclei.layer], masks := tmp_path / f"{straightened}.tif")
        nuclei = nn.read_nuclei(table)
        assert list(nuclei.names) == list(result.nuclei.names)
        np.testing.assert_array_equal(nuclei.ids, result.nuclei.ids)
        np.testing.assert_array_equal(nuclei.pinned, result.nuclei.pinned)
        np.testing.assert_allclose(nuclei.centres, result.nuclei.centres)
        np.testing.assert_array_equal(tifffile.imread(masks), result.labels)
    assert ",'=mine," in table.read_text()

    written = window.viewer.layers.save(tmp_path / "all")
    assert len(nn.read_nuclei(tmp_path / "all" / "slide, animal 1 names.csv")) > 500, written


def test_ctrl_s_offers_our_formats(window, ctrl_s, dialogs, tmp_path):
    controller, (first, second) = window.registry.current, window.reviews
    second.confirm(id := int(second.now.nuclei.ids[0]))
    ctrl_s([controller.names.layer], tmp_path / "worm", "nucleonym project")
    assert load_project(tmp_path / "worm.nucleonym").now.pinned(id)
    assert not window.has_asterisk

    (tmp_path / "out.labels.tif").write_text("someone's masks")
    dialogs.append("Yes")
    ctrl_s([controller.nuclei.layer], tmp_path / "out", "nucleonym export")
    assert dialogs.asked == "Replace out.labels.tif?"
    exported = open_results(tmp_path / "out.names.csv").annotation
    np.testing.assert_array_equal(exported.labels, second.annotation.labels)

    ctrl_s(list(window.viewer.layers), tmp_path / "field", "nucleonym project")
    assert [each.path.name for each in (first, second)] == [
        "field.animal1.nucleonym",
        "field.animal2.nucleonym",
    ]


def test_other_layers_are_saved_as_before(window, ctrl_s, tmp_path):
    viewer = window.viewer
    points = viewer.add_points([[1, 2, 3]], name="spots")
    masks = viewer.add_labels(np.ones((2, 5, 6), np.uint8), name="blobs")
    ctrl_s([points], tmp_path / "spots")
    viewer.layers.selection = [points, masks]
    viewer.layers.save(tmp_path / "both", selected=True)
    points.save(str(tmp_path / "spots.names.csv"))
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")}
    assert written == {"spots.csv", "spots.names.csv", "both/spots.csv", "both/blobs.tif"}

    # A copy of a result's layer is the user's own from then on.
    data, options, kind = window.registry.current.nuclei.layer.as_layer_data_tuple()
    copy = napari.layers.Layer.create(data.copy(), options, kind)
    with pytest.raises(OSError, match="Only the layers of a nucleonym result"):
        copy.save(str(tmp_path / "copy.nucleonym"))


@pytest.mark.parametrize("kinds", [["image"], ["labels"], ["points"], ["labels", "points"]])
def test_napari_offers_every_exporter_and_starts_on_none(viewer_model, kinds):
    PluginManager.instance().discover()
    first, *others = PluginManager.instance().iter_compatible_writers(kinds)
    assert first.plugin_name != "nucleonym"
    [offered] = [w.filename_extensions for w in others if w.command == "nucleonym.write_export"]
    assert offered == [exporter.suffix for exporter in EXPORTERS.values()]


@pytest.mark.parametrize(
    "name", ["worm_labeled_DAPI.v3draw", "L1_segregant3.v3draw", "a_seg.v3draw"]
)
def test_only_a_name_that_ends_like_masks_opens_as_masks(viewer, tmp_path, name):
    voxels = np.random.default_rng(0).integers(0, 255, (5, 12, 13), np.uint8)
    io.write_v3draw(voxels[None], tmp_path / name)
    [layer] = viewer.open(tmp_path / name, plugin="nucleonym")
    assert isinstance(layer, napari.layers.Labels) == (name == "a_seg.v3draw")


def test_an_export_never_replaces_the_image(viewer, small_worm, dialogs, tmp_path):
    io.write_image([small_worm.image], path := tmp_path / "worm.straight.tif", None, "")
    [result] = nn.annotate(nn.Specimen(masks=small_worm.labels))
    review, before = Review(result), path.read_bytes()
    review.take_specimen(io.read_specimen(path))
    show_review(viewer, review)
    dialogs.append(path)
    with pytest.raises(nn.InputError, match="would replace this input"):
        saving.export_files(ViewerReviews.of(viewer).current.state)
    assert path.read_bytes() == before
