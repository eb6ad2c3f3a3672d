import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

from nucleonym.review.colours import CLASS_COLOURS


def test_table_and_canvas_share_the_selection(user):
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

    table.state.setCurrentText("confirmed")
    assert view.rows["name"].tolist() == ["ADAR"]
    table.state.setCurrentIndex(0)
    user.press("Shift+F")
    user.type("pha")
    assert view.rows["name"].tolist() == ["PHAL", "PHAR"]
    user.press("Return")
    assert user.selected == user.review.now.owners["PHAL"]


def test_a_group_is_coloured_and_shown_alone(user):
    table, now, layer = user.panel.table, user.review.now, user.controller.nuclei.layer
    table.colouring.setCurrentText("By cell class")
    assert np.allclose(layer.get_color(now.owners["Z1"])[:3], CLASS_COLOURS["gonad"])
    table.cell_class.setCurrentText("gonad")
    QTest.mouseClick(table.alone, Qt.MouseButton.LeftButton, pos=QPoint(8, 8))
    drawn = now.nuclei.names[layer.colormap.map(now.nuclei.ids)[:, 3] > 0]
    assert sorted(drawn) == ["Z1", "Z2", "Z3", "Z4"]
    user.aim(now.position("Z2"))
    user.viewer.dims.ndisplay = 3
    user.controller.state.selection.select("Z2")
    assert "Z2" in set(user.controller.names.layer.text.values) <= {*drawn, ""}
