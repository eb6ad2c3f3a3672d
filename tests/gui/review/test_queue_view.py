import numpy as np
import pytest
from PIL import ImageQt
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

import nucleonym as nn
from nucleonym.gui import camera
from nucleonym.gui.review import show_review
from nucleonym.gui.review.section_pictures import sections_through
from nucleonym.review import Review, State, least_confident_first
from nucleonym.review.queue import choices


def test_the_queue_is_worked_through_by_keys(user):
    review, viewer, queue = user.review, user.viewer, user.panel.queue
    first, second = least_confident_first(review.now)[:2]
    user.press("Y")
    assert "Select a nucleus first" in user.message
    overview = viewer.scene.camera.zoom
    user.press("N")
    assert user.selected == first
    world = user.controller.nuclei.layer.data_to_world(review.now.position(first))
    assert viewer.scene.camera.center[1:] == pytest.approx(world[1:])
    assert viewer.dims.current_step[0] == round(review.now.position(first)[0])
    assert viewer.scene.camera.zoom > 5 * overview
    assert review.now.title(first) in queue.heading.text()
    user.press("N")
    assert user.selected == second
    user.press("Shift+N")
    assert user.selected == first

    before, offer = review.now, choices(review.now, first)[1]
    owner = before.owners[offer.name]
    button, state = queue.alternatives[1], user.controller.state
    assert before.written(offer.name) in button.text()
    QApplication.sendEvent(button, QEvent(QEvent.Type.Enter))
    user.qtbot.waitUntil(lambda: bool(state.previewed), timeout=300_000)
    foreseen, written = state.previewed, set(user.controller.names.layer.text.values)
    assert ("swaps the two" if len(foreseen) == 1 else f"{len(foreseen)} others") in button.text()
    assert f"{before.title(owner)} → {before.written(foreseen[owner])}" in written
    assert queue.details.text().startswith("It would also rename")
    assert review.now is before
    QApplication.sendEvent(button, QEvent(QEvent.Type.Leave))
    assert not any("→" in text for text in user.controller.names.layer.text.values)
    user.press("2")
    user.wait()
    after = review.now
    assert foreseen == {id: after.names[id] for id in after.knock_on}
    assert user.message.startswith("Done: Rename")
    assert after.solved
    assert after.names[first] == offer.name
    assert after.knock_on[owner] == offer.name
    assert "As a result" in user.message
    user.press("U")
    assert review.now is before
    user.press("Control+Shift+Z")
    assert review.now is after

    user.press("N")
    confirmed = user.selected
    user.push(queue.buttons["confirm"])
    assert review.now.states[review.now.row(confirmed)] == State.CONFIRMED
    assert user.selected != confirmed
    assert "2 of 558 checked" in user.panel.summary.text()


def test_typed_names_complete_and_a_used_one_offers_a_swap(user):
    review, editor = user.review, user.panel.queue.name_editor
    user.press("N")
    id, old = user.selected, review.now.names[user.selected]
    owner = review.now.owners["EXC DUCT"]
    button = user.panel.queue.rename_button
    assert (button.isEnabled(), editor.field.isVisible()) == (True, False)
    user.push(button)
    assert (button.isVisible(), editor.field.hasFocus()) == (False, True)
    user.type("nucleus")  # its N and U must not act as keys
    user.press("Return")
    assert editor.question.text() == "The atlas has no name nucleus."
    user.press("Escape", "W")
    user.type("exc d")
    assert editor.field.completer().currentCompletion() == "EXC DUCT"
    user.press("Return")
    assert editor.question.text() == f"exc_duct belongs to nucleus {owner}."
    assert not review.can_undo
    user.push(editor.swap_button)
    assert (review.now.names[id], review.now.names[owner]) == ("EXC DUCT", old)
    assert review.now.pinned(owner)

    user.press("W")
    user.type(old.lower())
    user.press("Return")
    assert "is pinned to" in editor.question.text()
    user.press("Return")
    assert review.now.names[id] == old
    assert not review.now.pinned(owner)

    user.press("W")
    user.type("hyp10 (2)")
    user.press("Return", "Return")
    user.wait()
    assert review.now.names[id] == "HYP102"
    assert user.panel.queue.heading.text() == "hyp10 (2) · changed"
    assert button.isVisible()

    for key, state in [("C", State.UNNAMED), ("X", State.REJECTED)]:
        user.press(f"Shift+{key}")
        assert review.now.states[review.now.row(id)] == state
    user.press("Shift+R")
    assert not review.now.pinned(id)


def test_the_sections_show_the_nucleus_and_the_dock_fits_a_laptop(user):
    def picture(widget):
        return np.array(ImageQt.fromqpixmap(widget.grab()).convert("L"))

    sections = user.panel.queue.sections
    assert np.median(picture(sections)) == 0
    user.controller.state.selection.select("ADAL")
    for frame in map(sections.frame, range(3)):
        x, y = round(frame.center().x()), round(frame.center().y())
        assert picture(sections)[y - 6 : y + 6, x - 6 : x + 6].mean() > 80
        assert min(frame.width(), frame.height()) >= 130
    smallest = user.dock.minimumSizeHint()
    assert smallest.width() <= 350
    assert smallest.height() <= 560
    assert (user.window.width(), user.window.height()) == (1366, 768)

    dark = picture(user.panel.table.view.viewport()).mean()
    user.viewer.theme = "light"
    assert picture(user.panel.table.view.viewport()).mean() > dark + 80


def test_one_alternative_is_marked_clear_of_the_nucleus_and_a_key_hides_all_marks(user):
    user.press("N")
    now, layer, state = user.review.now, user.controller.names.layer, user.controller.state
    own, ranked = now.names[user.selected], choices(now, user.selected)
    for pointed_at, rank in [(None, 0), (2, 2)]:
        state.point_at(pointed_at)
        crosses = layer.data[[str(symbol) == "cross" for symbol in layer.symbol]]
        expected = [now.position(name)[1:] for name in (own, ranked[rank].name)]
        assert crosses[:, 1:] == pytest.approx(np.array(expected))
        texts = np.array(layer.text.values)
        assert {t for t in texts if ":" in t} == {f"{rank + 1}: {now.written(ranked[rank].name)}"}
        captions = layer.data[
            (np.char.rstrip(texts, "?") == now.written(own)) | (np.char.find(texts, ":") > 0)
        ]
        apart = (captions - now.position(user.selected)) * now.nuclei.voxel_size
        assert len(captions) == 4  # each with its shadow
        assert np.linalg.norm(apart, axis=1).min() > 1.5 * now.radius

    other = user.viewer.add_points(ndim=3, visible=False)
    user.viewer.layers.selection.active = layer
    shown = [each.visible for each in user.viewer.layers]
    user.press("H", "N")
    assert len(layer.data) == 0
    assert not user.controller.nuclei.layer.visible
    assert user.controller.source_layer.visible
    user.press("H")
    assert len(layer.data) > 0
    assert [each.visible for each in user.viewer.layers] == shown
    assert not other.visible


@pytest.mark.parametrize("scale", [(1, 1, 1), (1, -1, -1)])
def test_the_sections_and_the_strip_face_as_the_canvas_does(
    viewer_model, dock, review, worm, scale
):
    image = viewer_model.add_image(worm.image, affine=np.diag([*scale, 1]))
    show_review(viewer_model, review, image)
    state, now = dock.panel.controller.state, review.now
    state.selection.select("AVAL")
    canvas = camera.on_screen(viewer_model, image, now.nuclei.centres)
    strip = dock.panel.strip.pixels()[: len(canvas)]
    section = sections_through(state, now.position("AVAL"), 1)[0].pixels(now.nuclei.centres)
    near = now.distances(now.position("AVAL")) < 8 * now.radius
    for drawn in (strip, section):
        for axis in range(2):
            assert np.corrcoef(drawn[near, axis], canvas[near, axis])[0, 1] > 0.5


def test_a_specimen_that_no_atlas_fits_is_named_by_hand(viewer_model, dock, dialogs, choose, qtbot):
    centres = np.random.default_rng(0).uniform(0, 50, (30, 3))
    specimen = nn.Specimen(nuclei=nn.Nuclei.at(centres, ids=range(30)))
    review = Review(nn.segment(specimen))
    review.notes.append("Nothing fits.")
    show_review(viewer_model, review)
    panel, editor = dock.panel, dock.panel.queue.name_editor
    assert panel.jobs.message.text().endswith("Nothing fits.")
    assert not panel.straightened.isEnabled()
    panel.queue.buttons["next"].click()
    assert panel.queue.heading.text() == "Unnamed nucleus 0"
    editor.field.setText("HM")  # the start of one name of the atlas
    editor.field.returnPressed.emit()
    dialogs.append("<b>odd</b>")
    choose(panel.name_button, "Write a note")
    assert (review.now.names[0], review.now.note(0)) == ("HM", "<b>odd</b>")
    qtbot.waitUntil(lambda: "1 of 30 named by hand" in panel.summary.text())
    panel.table.search.setText("odd")
    assert panel.table.view.rows.index.tolist() == [0]
    assert not panel.grab().isNull()

    panel.controller.state.selection.select(1)
    choose(panel.shape_button, "Merge")
    panel.controller.commands.click(centres[0], 0)
    assert review.now.names[1] == "HM"


def test_a_numbered_cell_is_named_in_the_atlas_and_in_every_open_review(
    viewer_model, dock, points, dialogs, tmp_path
):
    path, now = tmp_path / "lab.atlas", points.now
    numbered = now.annotation.atlas.renamed({"ADAL": "cell001", "ADAR": "cell002"})
    numbered.save(path)
    first, second = points.holding(now), points.holding(now)
    for review in (first, second):
        review.take_renamed_atlas(numbered)
        show_review(viewer_model, review)
    first.rename(now.owners["Z1"], "ql.p", own=True)
    editor = dock.panel.queue.name_editor
    dialogs.append(path)
    for number, name in [("cell001", "QL.a"), ("cell002", "QL.p")]:
        dock.panel.controller.state.selection.select(number)
        editor.field.setText(name)
        editor.field.returnPressed.emit()
        assert not editor.atlas_button.isHidden()
        editor.atlas_button.click()
    assert {"QL.a", "QL.p"} <= set(nn.Atlas.load(path).names)
    assert first.now.owners["QL.a"] == second.now.owners["QL.a"] == now.owners["ADAL"]
    assert (first.now.owners["QL.p"], first.now.own_names) == (now.owners["Z1"], {})
