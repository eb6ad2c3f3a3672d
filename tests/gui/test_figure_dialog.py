from dataclasses import replace

import numpy as np
from qtpy.QtWidgets import QWidget

import nucleonym as nn
from nucleonym.detection import Intensities
from nucleonym.gui.widgets.figure_dialog import show_figure_dialog


def test_a_figure_is_previewed_changed_and_saved(qtbot, finish, tmp_path):
    result = nn.annotate_points(nn.Atlas.builtin().sample(np.random.default_rng(0)))
    on = (result.nuclei.names == "AVG").astype(float)
    features = {f"GFP_{kind}": on for kind in Intensities._fields}
    qtbot.addWidget(parent := QWidget())
    measured = replace(result, nuclei=result.nuclei.replace(features=features))
    dialog = show_figure_dialog(parent, measured, "worm 7")
    finish(dialog.job)
    assert dialog.isModal()
    assert dialog.channel.currentText() == "GFP"
    assert dialog.preview.pixmap().width() > 500

    dialog.cells.setText("nothing")
    dialog.cells.returnPressed.emit()
    assert '"nothing"' in finish(dialog.job)
    assert dialog.preview.pixmap().isNull()

    dialog.cells.setText("PHAL")
    dialog.save(tmp_path / "worm.svg")
    finish(dialog.job)
    assert "PHAL" in (tmp_path / "worm.svg").read_text("utf-8")
