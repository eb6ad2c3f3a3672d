from dataclasses import replace

import numpy as np
from qtpy.QtWidgets import QWidget

import nucleonym as nn
from nucleonym.gui.widgets.figure_dialog import show_figure_dialog
from nucleonym.measurement import Intensities
from nucleonym.simulation import simulate_worm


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
    dialog.sizes["font_size"].value = "small"
    dialog.cells.returnPressed.emit()
    assert "Font size" in finish(dialog.job)

    dialog.sizes["font_size"].value, dialog.sizes["width"].value = "7", "127"
    dialog.save(tmp_path / "worm.svg")
    finish(dialog.job)
    assert "PHAL" in (tmp_path / "worm.svg").read_text("utf-8")
    assert 'width="360pt"' in (tmp_path / "worm.svg").read_text("utf-8")


def test_the_micrograph_shows_an_image_that_is_in_no_file(qtbot, finish):
    worm = simulate_worm(scale=0.3, reporter=True)
    specimen = nn.Specimen(
        (worm.image, worm.reporter), masks=worm.labels, voxel_size=worm.voxel_size
    )
    [result] = nn.annotate(specimen)
    qtbot.addWidget(parent := QWidget())
    dialog = show_figure_dialog(parent, result, "worm 7", specimen)
    finish(dialog.job)
    dialog.kind.setCurrentText("Micrograph")
    finish(dialog.job)
    picture = dialog.preview.pixmap().toImage()
    column = [picture.pixelColor(picture.width() // 3, y) for y in range(picture.height())]
    assert sum(colour.green() > 100 + colour.red() for colour in column) > 10
