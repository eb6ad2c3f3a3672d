import numpy as np
import pandas as pd
import pytest
from napari.layers import Surface
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog

from nucleonym import Atlas
from nucleonym.gui.atlas_layers import ATLAS_KEY
from nucleonym.gui.docks.atlas_browser import AtlasBrowser
from nucleonym.gui.docks.atlas_building import BuildAtlasDock


@pytest.fixture
def tables(tmp_path):
    """Three sound specimens of 40 nuclei, and one with its names in the wrong order."""
    rng = np.random.default_rng(0)
    body, names = rng.uniform(size=(40, 3)) * (30, 45, 70), [f"n{row}" for row in range(40)]
    paths = [tmp_path / f"{stem}.csv" for stem in ("a", "b", "c", "&lt; wrong")]
    for path, step in zip(paths, (1, 1, 1, -1), strict=True):
        centres = pd.DataFrame(body + rng.normal(0, 0.4, body.shape), columns=list("zyx"))
        centres.assign(name=names[::step]).to_csv(path, index=False)
    return paths


@pytest.fixture
def click(qtbot):
    return lambda button: qtbot.mouseClick(button, Qt.MouseButton.LeftButton)


@pytest.fixture
def builder(viewer_model, qtbot, monkeypatch, tables, tmp_path):
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (list(map(str, tables)), ""))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "lab"), ""))
    dock = BuildAtlasDock(viewer_model)
    qtbot.addWidget(dock)
    return dock


def test_building_saves_reports_and_opens(builder, click, finish, tmp_path, viewer_model):
    click(builder.files.add_button)
    click(builder.files.add_button)
    assert len(builder.files.paths) == 4
    builder.description["citation"].setText("Us, 2027")
    click(builder.build_button)
    assert finish(builder.jobs) == ""
    report = builder.report.toPlainText()
    assert "40 names, from 3 of 4 specimens" in report
    assert "Leave-one-out accuracy" in report
    assert "&lt; wrong.csv" in report
    assert Atlas.load(tmp_path / "lab.atlas").info.citation == "Us, 2027"
    click(builder.open_button)
    assert viewer_model.layers[-1].metadata[ATLAS_KEY].info.title == "lab"
    click(builder.build_button)
    assert "lab.atlas exists" in finish(builder.jobs)


def test_specimens_without_names_give_numbered_cells(builder, tables, click, finish, tmp_path):
    for path in tables:
        pd.read_csv(path).drop(columns="name").to_csv(path, index=False)
    click(builder.files.add_button)
    click(builder.build_button)
    assert finish(builder.jobs) == ""
    assert "40 numbered cells, from 4 specimens" in builder.report.toPlainText()
    assert len(Atlas.load(tmp_path / "lab.atlas").names) == 40


def test_too_few_specimens_get_a_message(builder, click, finish, tmp_path):
    click(builder.build_button)
    assert "Add your specimens" in finish(builder.jobs)
    click(builder.files.add_button)
    builder.files.list.item(0).setSelected(True)
    builder.files.list.item(3).setSelected(True)
    click(builder.files.remove_button)
    click(builder.build_button)
    assert "3 or more specimens, not 2" in finish(builder.jobs)
    assert not (tmp_path / "lab.atlas").exists()


def test_one_worm_adapts_the_built_in_atlas(builder, click, finish, tmp_path):
    builtin = Atlas.builtin()
    centres = pd.DataFrame(builtin.sample(np.random.default_rng(0)), columns=list("zyx"))
    centres.assign(name=builtin.names).to_csv(tmp_path / "worm.csv", index=False)
    builder.files.add([tmp_path / "worm.csv"])
    builder.adapt.setChecked(True)
    builder.check.setCurrentText("none")
    click(builder.build_button)
    assert finish(builder.jobs) == ""
    assert Atlas.load(tmp_path / "lab.atlas").info.specimens == builtin.info.specimens + 1


def test_the_browser_describes_and_bends_an_atlas(viewer, qtbot, click, finish, tmp_path):
    browser, atlas = AtlasBrowser(viewer), Atlas.builtin()
    qtbot.addWidget(browser)
    finish(browser.jobs)
    assert browser.facts["Names"].text() == "558"
    click(browser.show_button)
    finish(browser.jobs)
    points, count = viewer.layers[-1], len(viewer.layers)
    browser.sliders[1].setValue(1.5)
    qtbot.waitUntil(lambda: np.allclose(points.data, atlas.mean + 1.5 * atlas.modes[1]))
    click(browser.reset_button)
    qtbot.waitUntil(lambda: np.allclose(points.data, atlas.mean))

    viewer.layers.clear()
    browser.sliders[0].setValue(1)
    qtbot.waitUntil(lambda: len(viewer.layers) == count, timeout=60_000)
    finish(browser.jobs)

    (tmp_path / "broken.atlas").write_text("not an atlas")
    browser.choice.choose_file(tmp_path / "broken.atlas")
    assert "atlas" in finish(browser.jobs)
    assert not browser.sliders


def test_the_browser_finds_and_renames_cells(viewer, qtbot, click, finish, tmp_path):
    builtin, path = Atlas.builtin(), tmp_path / "lab.atlas"
    builtin.renamed({"ADAL": "cell001", "ADAR": "cell002"}).save(path)
    browser = AtlasBrowser(viewer)
    qtbot.addWidget(browser)
    viewer.open(path, plugin="nucleonym")
    finish(browser.jobs)
    cells = browser.cells
    cells.search.setText("cell00")
    assert sorted(cells.table.rows["cell"]) == ["cell001", "cell002"]
    assert not cells.rename_button.isEnabled()
    cells.search.setText("cell001")
    qtbot.waitUntil(lambda: len(viewer.layers) == 4, timeout=60_000)
    finish(browser.jobs)
    qtbot.waitUntil(lambda: list(viewer.layers[-2].features["name"]) == ["cell001"])
    cells.new_name.setText("ASHL")
    click(cells.rename_button)
    assert "Two cells would be called ASHL" in finish(browser.jobs)
    cells.new_name.setText("Mine")
    click(cells.rename_button)
    assert "Saved 1 new name in lab.atlas" in finish(browser.jobs)
    click(cells.lend_button)
    finish(browser.jobs)
    expected = builtin.renamed({"ADAL": "Mine"}).names
    assert Atlas.load(path).names == browser.choice.loader().names == expected
    assert len(viewer.layers) == 4
    assert tuple(viewer.layers[-1].features["name"]) == expected


def test_an_atlas_is_never_drawn_on_an_image(viewer, qtbot, click, finish, tmp_path):
    image = viewer.add_image(np.zeros((20, 100, 900)), scale=(0.5, 0.1, 0.1), units="um")
    Atlas.builtin().save(tmp_path / "lab.atlas")
    viewer.open(tmp_path / "lab.atlas", plugin="nucleonym")
    assert [layer for layer in viewer.layers if layer.visible] == [image]
    browser = AtlasBrowser(viewer)
    qtbot.addWidget(browser)
    finish(browser.jobs)
    click(browser.show_button)
    finish(browser.jobs)
    assert all(layer.extent.world[0, 1] > 10 for layer in viewer.layers[1:] if len(layer.data))
    viewer.dims.ndisplay = 2
    assert not any(layer.visible for layer in viewer.layers if isinstance(layer, Surface))
