import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

from nucleonym.review.colours import TISSUE_COLOURS


def test_table_and_canvas_share_the_selection(user, choose):
    table, now = user.panel.table, user.review.now
    view, header = table.view, table.view.horizontalHeader()
    confidences = view.rows["confidence"].tolist()
    assert confidences == sorted(confidences)
    QTest.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(20, 5))
    assert view.rows["name"].tolist()[:2] == ["ADAL", "ADAR"]

    cell = view.visualRect(view.model().index(0, 0)).center()
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    assert user.selected == now.owners["ADAL"]
    user.press("Down")
    assert user.selected == now.owners["ADAR"]
    assert user.viewer.dims.current_step[0] == round(now.position(user.selected)[0])
    user.press("Y")
    assert user.review.now.pinned(now.owners["ADAR"])

    user.click(now.position(now.owners["Z4"]))
    (index,) = view.selectionModel().selectedRows()
    assert index.data() == "Z4"
    assert view.viewport().rect().contains(view.visualRect(index).center())

    choose(table.filter_button, "State", "Confirmed")
    assert view.rows["name"].tolist() == ["ADAR"]
    assert table.filter_button.text() == "1 of 558"
    choose(table.filter_button, "No filter")
    user.press("Shift+F")
    user.type("pha")
    assert view.rows["name"].tolist() == ["PHAL", "PHAR"]
    user.press("Return")
    assert user.selected == user.review.now.owners["PHAL"]


def test_a_group_is_coloured_and_shown_alone(user, choose):
    table, now, layer = user.panel.table, user.review.now, user.controller.nuclei.layer
    choose(table.colour_button, "Tissue")
    assert np.allclose(layer.get_color(now.owners["Z1"])[:3], TISSUE_COLOURS["gonad"])
    choose(table.filter_button, "Tissue", "Gonad")
    choose(table.filter_button, "Show only")
    drawn = now.nuclei.names[layer.colormap.map(now.nuclei.ids)[:, 3] > 0]
    assert sorted(drawn) == ["Z1", "Z2", "Z3", "Z4"]
    user.aim(now.position("Z2"))
    user.viewer.dims.ndisplay = 3
    user.controller.state.selection.select("Z2")
    written = {text for text in user.controller.names.layer.text.values if text.isalnum()}
    assert "Z2" in written <= {*drawn}


def test_cells_are_searched_saved_as_a_set_and_confirmed_or_rejected_at_once(
    user, choose, dialogs, tmp_path, monkeypatch
):
    monkeypatch.setenv("NUCLEONYM_CELL_SETS", str(tmp_path / "sets.json"))
    table, review = user.panel.table, user.review

    def listed(text):
        table.search.setText(text)
        return sorted(table.view.rows["name"])

    assert listed("ADAL") == ["ADAL", "ADAR"]
    assert listed("P4.a") == ["Z3"]
    assert len(listed("BWM")) == 81
    assert listed("gonad") == ["Z1", "Z2", "Z3", "Z4"]
    dialogs.append("R&D")
    choose(table.sets_button, "Save the listed")
    table.search.clear()
    choose(table.sets_button, "R&&D")
    assert len(table.view.rows) == 4

    table.view.setFocus()
    user.press("Control+A", "Y")
    assert sorted(review.now.nuclei.names[review.now.nuclei.pinned]) == ["Z1", "Z2", "Z3", "Z4"]
    user.press("Shift+D")
    assert "single nucleus" in user.message
    user.press("U")
    assert not review.can_undo

    ids = [review.now.owners[name] for name in ("ADAL", "PHAL")]
    user.click(review.now.position(ids[0]))
    user.click(review.now.position(ids[1]), Qt.KeyboardModifier.ShiftModifier)
    assert user.panel.queue.heading.text() == "2 selected"
    user.press("Shift+X")
    assert review.now.rejected == set(ids)

    table.search.clear()
    edges = [table.view.columnViewportPosition(n) for n in range(table.view.model().columnCount())]
    assert table.view.viewport().width() in edges
