import numpy as np
import pytest
from PIL import ImageQt

import nucleonym as nn
from nucleonym.gui.review import show_review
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
    assert review.now.names[first] in queue.heading.text()
    user.press("N")
    assert user.selected == second
    user.press("Shift+N")
    assert user.selected == first

    before, offer = review.now, choices(review.now, first)[1]
    owner = before.owners[offer.name]
    assert offer.name in queue.alternatives[1].text()
    assert f"nucleus {owner}" in queue.alternatives[1].text()
    user.press("2")
    user.wait()
    after = review.now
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
    user.press("W")
    user.type("nucleus")  # its N and U must not act as keys
    user.press("Return")
    assert editor.question.text() == "The atlas has no name nucleus."
    user.press("Escape", "W")
    user.type("exc d")
    assert editor.field.completer().currentCompletion() == "EXC DUCT"
    user.press("Return")
    assert editor.question.text() == f"EXC DUCT belongs to nucleus {owner}."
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


def test_each_candidate_is_marked_where_it_is_expected(user):
    user.press("N")
    now, layer = user.review.now, user.controller.names.layer
    names = [
        now.names[user.selected],
        *(c.name for c in choices(now, user.selected) if c.probability >= 0.005),
    ]
    assert len(names) > 1
    texts = [f"{names[0]}?", *(f"{rank}: {name}" for rank, name in enumerate(names[1:], 1))]
    crosses = layer.data[[str(symbol) == "cross" for symbol in layer.symbol]]
    assert crosses[:, 1:] == pytest.approx(np.array([now.position(name)[1:] for name in names]))
    assert set(texts) <= set(layer.text.values)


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
