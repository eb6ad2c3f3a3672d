import shutil

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QToolButton

from nucleonym import Atlas, Nuclei, batch, io
from nucleonym.gui.docks.batch import BatchDock
from nucleonym.gui.review import ViewerReviews
from nucleonym.simulation import simulate_worm

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    """Four controls and four mutants of 70 cells. Ten express, but one is off in the mutants."""
    home, whole, rows = tmp_path_factory.mktemp("screen"), Atlas.builtin(), slice(None, None, 8)
    rng, names = np.random.default_rng(0), np.array(whole.names, object)[rows]
    worms = [Nuclei.at(whole.sample(rng)[rows], names=names) for _ in range(41)]
    atlas, worm = Atlas.train(worms[1:]), simulate_worm(nuclei=worms[0], scale=0.3)
    for number in range(8):
        levels = np.zeros(worm.labels.max() + 1)
        levels[1 + (number >= 4) : 11] = 200 * rng.lognormal(0, 0.1, 10 - (number >= 4))
        gfp = levels[worm.labels] + rng.normal(20, 2, worm.labels.shape)
        path = home / "in" / ("wt" if number < 4 else "mutant") / f"secret{number}.ome.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        stack = np.stack([worm.image + rng.integers(2, size=gfp.shape), gfp]).astype("u2")
        metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}}
        tifffile.imwrite(path, stack, metadata=metadata)
    groups = batch.GroupSettings(group_by="folder")
    batch.run_screen(home / "in", home / "out", atlas=atlas, groups=groups, jobs=1)
    return home / "out", worm.nuclei.names[worm.nuclei.ids == 1].item()


@pytest.fixture
def out(screen, tmp_path):
    return shutil.copytree(screen[0], tmp_path / "out")


@pytest.fixture
def cell(screen):
    return screen[1]


@pytest.fixture
def open_gallery(out, finish):
    """Open the results in a dock, and click on their finding."""

    def open_gallery(dock):
        dock.choose_output(out)
        finish(dock.worms.jobs)
        dock.tabs.setCurrentIndex(1)
        table = dock.findings.table
        middle = table.visualItemRect(table.topLevelItem(0)).center()
        QTest.mouseClick(table.viewport(), LEFT, pos=middle)
        finish(dock.gallery.jobs)
        return dock.gallery

    return open_gallery


@pytest.fixture
def dock(viewer_model, qtbot):
    dock = BatchDock(viewer_model)
    qtbot.addWidget(dock)
    dock.show()
    yield dock
    viewer_model.layers.clear()


def texts(page, role=Qt.ItemDataRole.DisplayRole):
    model = page.grid.model()
    return [model.index(row).data(role) for row in range(model.rowCount())]


def click_tile(page, row, click=QTest.mouseClick):
    page.grid.scrollTo(index := page.grid.model().index(row))
    click(page.grid.viewport(), LEFT, pos=page.grid.visualRect(index).center())


def test_a_finding_leads_to_a_gallery_whose_scores_reach_the_summary(
    make_napari_viewer, qtbot, finish, open_gallery, out, cell
):
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1366, 768)
    _, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Name a batch")
    page = open_gallery(dock)
    assert dock.findings.headline.text().endswith("1 cell switched off.")
    assert dock.findings.headline.text() in dock.jobs.message.text()
    assert (page.cell.currentText(), page.channel.currentText()) == (cell, "GFP")
    assert texts(page)[::5] == ["wt: on in 4 of 4", "mutant: on in 0 of 4"]
    for tab in range(3):
        dock.tabs.setCurrentIndex(tab)
        qtbot.wait(30)
        assert dock.horizontalScrollBar().maximum() == dock.verticalScrollBar().maximum() == 0

    click_tile(page, 4)
    QTest.keyClicks(page.grid, "01y1u")  # The last control, and then the first three mutants.
    assert texts(page)[::5] == ["wt: on in 3 of 4", "mutant: on in 1 of 4"]
    assert {path.stem for path in out.glob("*.nucleonym")} == {"secret3", "secret4", "secret5"}
    dock.tabs.setCurrentIndex(1)
    assert dock.findings.outdated.isVisible()

    dock.tabs.setCurrentIndex(2)
    QTest.mouseClick(page.update_button, LEFT)
    assert "3 corrected" in finish(dock.jobs)
    cells = io.read_csv(out / "summary/cells.csv").query("cell == @cell and channel == 'GFP'")
    assert list(cells["on"]) == [1, 1, 1, 0, 1, 0, 0, 0]
    assert list(cells["worm"][cells["pinned"]]) == ["secret5"]
    dock.tabs.setCurrentIndex(1)
    assert not dock.findings.outdated.isVisible()

    dock.tabs.setCurrentIndex(2)
    finish(page.jobs)
    click_tile(page, 1)
    click_tile(page, 1, QTest.mouseDClick)
    finish(dock.worms.jobs)
    review = dock.worms.review
    selected = ViewerReviews.of(viewer).current.state.selection.item
    assert (review.title, review.now.names[selected]) == ("secret0", cell)


def test_hidden_groups_give_nothing_away(dock, open_gallery, out):
    page = open_gallery(dock)
    click_tile(page, 1)
    page.hide_groups.click()
    assert not page.grid.selected
    click_tile(page, 1)
    assert not page.open_button.isEnabled()
    (out / f"{page.grid.selected[0].worm.name}.nucleonym").write_text("damaged")
    page.confirm_button.click()
    assert page.jobs.message.text().startswith("Not changed: worm 1.")
    shown = [*texts(page), *texts(page, Qt.ItemDataRole.ToolTipRole), page.jobs.message.text()]
    assert not any(word in text for word in ("secret", "wt", "mutant") for text in shown)
    assert [text.split("\n")[0] for text in texts(page)[1:]] == [f"Worm {n}" for n in range(1, 9)]


def test_a_worm_that_is_open_is_edited_in_the_viewer(dock, open_gallery, finish, out, cell):
    page = open_gallery(dock)
    click_tile(page, 1)
    page.open_button.click()
    finish(dock.worms.jobs)
    review = dock.worms.review
    id = review.now.owners[cell]
    review.mark_expression(id, "GFP", False)
    assert texts(page)[1].endswith("off ✓")

    page.confirm_button.click()
    assert review.now.pinned(id)
    assert not review.unsaved
    page.undo_button.click()
    assert not review.now.pinned(id)
    assert review.now.marks == {(id, "GFP"): False}
    assert (out / "secret0.nucleonym").exists()


def test_names_are_corrected_from_the_menu(dock, open_gallery, dialogs, finish, cell):
    page = open_gallery(dock)
    menu = page.correct_button.menu()

    def choose(text):
        menu.refill()
        next(each for each in menu.actions() if each.text().startswith(text)).trigger()

    click_tile(page, 1)
    (before,) = page.grid.selected
    menu.refill()
    menu.actions()[1].defaultWidget().findChild(QToolButton).click()
    (tile,) = page.grid.selected
    assert tile.pinned
    assert tile.id != before.id
    dialogs.append("no such cell")
    choose("Rename")
    assert "no such cell" in page.jobs.message.text()

    page.grid.selectAll()
    choose("The worm lacks")
    assert sum(text.endswith("absent") for text in texts(page)) == 8
    page.undo_button.click()
    assert not any(text.endswith("absent") for text in texts(page))
    assert page.gallery.tiles[tile.key].id == tile.id


def test_a_cell_is_typed_in_any_letter_case(dock, open_gallery, finish):
    page = open_gallery(dock)
    other = page.cell.itemText(page.cell.currentIndex() + 1)
    for typed, message in [("nothing", 'The summary has no cell "nothing".'), (other.lower(), "")]:
        page.cell.lineEdit().selectAll()
        QTest.keyClicks(page.cell.lineEdit(), typed)
        QTest.keyClick(page.cell.lineEdit(), Qt.Key.Key_Return)
        assert finish(page.jobs) == message
    assert page.gallery.subject.cell == other


def test_a_blank_is_chosen_kept_and_dropped(dock, finish, out):
    dock.tabs.setCurrentIndex(2)
    assert "Name a batch first" in dock.gallery.jobs.message.text()
    dock.choose_output(out)
    finish(dock.worms.jobs)
    for blank, stored in [("mutant", "mutant"), ("None", None)]:
        dock.groups.blank.setCurrentText(blank)
        dock.update_button.click()
        finish(dock.jobs)
        assert batch.stored_group_settings(out).blank == stored
        assert dock.groups.blank.currentText() == blank


def test_the_control_makes_way_for_the_blank(dock, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("file,group\na,N2\nb,reporter\nc,mutant\n")
    dock.groups.show_settings(batch.GroupSettings(samples=sheet))
    QTest.keyClick(dock.groups.blank, Qt.Key.Key_Down)
    assert (dock.groups.value.blank, dock.groups.value.control) == ("N2", "reporter")
