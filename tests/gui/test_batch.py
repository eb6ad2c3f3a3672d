from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt

from nucleonym import Atlas, Nuclei, batch, io, pipeline
from nucleonym.gui.docks.batch import BatchDock


@pytest.fixture
def plate(tmp_path):
    plate = tmp_path / "plate"
    plate.mkdir()
    for name, lost in (("whole", 0), ("holed", 30)):
        rng = np.random.default_rng(lost)
        centres = rng.permutation(Atlas.builtin().sample(rng))[lost:]
        io.write_nuclei(Nuclei.at(centres), plate / f"{name}.csv")
    return plate


def column(dock, number):
    table = dock.worms.table
    return [table.topLevelItem(row).text(number) for row in range(table.topLevelItemCount())]


def test_a_batch_is_run_reviewed_and_summed_up_again(viewer, qtbot, finish, plate):
    def click(button, panel):
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        return finish(panel)

    (plate / "<b>bad.csv").write_text("z,y,x\n1,2,\n")
    _, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Name a batch")
    worms, out = dock.worms, plate.with_name("plate results")
    dock.inputs.add([plate])
    dock.where["jobs"].value = "1"
    assert "1 failed, 2 named" in click(dock.run_button, dock.jobs)
    assert column(dock, 0) == ["<b>bad", "holed", "whole"]
    assert "&lt;b&gt;bad" in worms.table.topLevelItem(0).toolTip(0)
    worms.table.itemClicked.emit(worms.table.topLevelItem(0), 0)
    assert "x is empty" in finish(worms.jobs)

    click(worms.stepper.next_button, worms.jobs)
    assert worms.stepper.label.text() == "2 of 3: holed"
    assert not worms.stepper.previous_button.isEnabled()
    wanted = {"holed": worms.review.now.names[2]}
    worms.review.swap(1, 2)

    click(viewer.window.dock_widgets["Worms of the batch"].next_button, worms.jobs)
    assert viewer.layers
    assert all(layer.name.startswith("whole") for layer in viewer.layers)
    assert column(dock, 2) == ["failed", "corrected", "automatic"]
    wanted["whole"] = worms.review.now.names[2]
    worms.review.swap(1, 2)

    assert "2 corrected" in click(dock.update_button, dock.jobs)
    cells = io.read_csv(out / "summary/cells.csv").query("id == 1")
    assert dict(zip(cells["worm"], cells["cell"], strict=True)) == wanted
    assert dock.report_button.isEnabled()
    assert worms.stepper.label.text() == "3 of 3: whole"


def test_a_failed_worm_shows_its_image_until_the_next(viewer_model, qtbot, finish, tmp_path):
    tifffile.imwrite(tmp_path / "blank.tif", np.zeros((5, 32, 32), "u1"))
    batch.run_screen(tmp_path / "blank.tif", tmp_path / "out")
    dock = BatchDock(viewer_model)
    qtbot.addWidget(dock)
    dock.choose_output(tmp_path / "out")
    finish(dock.worms.jobs)
    for _ in range(2):
        dock.worms.open_worm(0)
        assert "blank.tif" in finish(dock.worms.jobs)
        assert [layer.data.shape for layer in viewer_model.layers] == [(5, 32, 32)]


def test_groups_are_shown_kept_and_changed(viewer_model, qtbot, finish, tmp_path, plate):
    sheet, out = tmp_path / "samples.csv", tmp_path / "out"
    sheet.write_text("file,group\nwhole.csv,N2\nholed.csv,ced-3\n")
    batch.run_screen(plate / "whole.csv", out, groups=batch.GroupSettings(samples=sheet))
    batch.run_screen(plate / "holed.csv", out)
    dock = BatchDock(viewer_model)
    qtbot.addWidget(dock)
    dock.choose_output(out)
    finish(dock.worms.jobs)
    assert (dock.groups.way.currentText(), dock.groups.control.currentText()) == (sheet.name, "N2")
    dock.groups.control.setCurrentText("ced-3")
    dock.update_button.click()
    assert "N2 (n = 1) against ced-3 (n = 1): too few worms" in finish(dock.jobs)
    with mock.patch("nucleonym.gui.widgets.figure_dialog.show_figure_dialog") as show:
        dock.figure_button.click()
    show.assert_called_once_with(dock, out)

    dock.groups.way.activated.emit(0)
    dock.update_button.click()
    finish(dock.jobs)
    assert not (out / "summary/comparison.csv").exists()


def test_earlier_results_are_listed_and_mistakes_explained(
    viewer_model, qtbot, finish, tmp_path, plate
):
    dock = BatchDock(viewer_model)
    qtbot.addWidget(dock)
    assert dock.widget().minimumSizeHint().width() < 350
    dock.run_button.click()
    assert "Add your worms" in dock.jobs.message.text()
    dock.update_button.click()
    assert "Choose a folder" in dock.jobs.message.text()

    batch.run_screen(plate / "whole.csv", tmp_path / "earlier")
    qtbot.keyClicks(dock.output, str(tmp_path / "earlier"))
    qtbot.keyClick(dock.output, Qt.Key.Key_Return)
    finish(dock.worms.jobs)
    assert column(dock, 0) == ["whole"]


def test_one_click_settles_left_and_right_for_the_batch(
    viewer_model, qtbot, finish, tmp_path, plate
):
    annotate_scene, out = pipeline.annotate_scene, tmp_path / "out"

    def in_doubt(*arguments, **options):
        scene = annotate_scene(*arguments, **options)
        return replace(scene, animals=(replace(scene.animals[0], mirrored_log_odds=0.0),))

    with mock.patch.object(pipeline, "annotate_scene", in_doubt):
        batch.run_screen(plate, out)
    dock = BatchDock(viewer_model)
    qtbot.addWidget(dock)
    assert dock.sides.isHidden()
    dock.choose_output(out)
    finish(dock.worms.jobs)
    assert not dock.sides.isHidden()
    assert dock.sides.note.text().endswith("in doubt in 2.")
    dock.sides.unmirrored_button.click()
    finish(dock.jobs)
    assert dock.sides.note.text().endswith("in doubt in none.")
    assert list(io.read_csv(out / "summary/worms.csv")["mirrored_probability"]) == [0, 0]


def test_every_setting_has_its_label(viewer_model, qtbot):
    dock = BatchDock(viewer_model)
    qtbot.addWidget(dock)
    for row in (*dock.settings, *dock.where):
        label = row.native.parentWidget().layout().labelForField(row.native)
        assert label.text() == row.label


def test_the_animal_is_asked_about_only_for_nwb(viewer_model, qtbot):
    qtbot.addWidget(dock := BatchDock(viewer_model))
    assert dock.settings["strain"].native.isHidden()
    dock.settings["export"].value, dock.settings["strain"].value = "nwb", "N2"
    assert not dock.settings["strain"].native.isHidden()
    assert dock.settings.value.subject.strain == "N2"
