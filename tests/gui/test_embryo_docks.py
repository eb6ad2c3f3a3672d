"""Embryos in the main dock and in the atlas browser."""

from nucleonym.gui.docks.annotate import AnnotateDock
from nucleonym.gui.docks.atlas_browser import AtlasBrowser
from nucleonym.gui.fitted_atlas import FittedAtlas
from nucleonym.gui.review import review_of
from nucleonym.review.listing import Filter


def test_the_sample_is_named_with_its_stage(viewer_model, qtbot, finish):
    qtbot.addWidget(dock := AnnotateDock(viewer_model))
    image, *_ = viewer_model.open_sample("nucleonym", "embryo")
    dock.button.click()
    assert finish(dock.jobs) == ""
    now = review_of(viewer_model, image).now
    assert f"Stage: {now.annotation.stage}." in dock.result.details.text()
    assert Filter("E").passes(now).sum() == Filter("gut").passes(now).sum() in (4, 5, 6, 7, 8)
    assert len(FittedAtlas(now.annotation).ellipsoids.centres) == now.annotation.stage.cells


def test_the_browser_shows_the_stage_that_is_chosen(viewer_model, qtbot, finish):
    qtbot.addWidget(browser := AtlasBrowser(viewer_model))
    finish(browser.jobs)
    assert not browser.stage.isVisibleTo(browser)
    browser.choice.choose_builtin("embryo")
    finish(browser.jobs)
    browser.stage.setValue(0)
    assert finish(browser.jobs) == ""
    assert browser.stage_label.text() == "4 cells, 0 minutes"
    assert set(browser.cells.table.rows["cell"]) == {"ABa", "ABp", "EMS", "P2"}
