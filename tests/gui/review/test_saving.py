import dataclasses

import numpy as np
import tifffile

from nucleonym import Source, Specimen
from nucleonym.gui.review import ReviewDock, ViewerReviews, close_review, saving, show_review
from nucleonym.gui.review.view_state import ViewState
from nucleonym.review import Review, find_recoverable, load_project, open_results, save_project


def test_saving_exporting_and_closing(user, dialogs, tmp_path, choose):
    review = user.review
    user.press("N", "Y")
    assert user.panel.buttons["save"].text() == "Save *"
    dialogs.append(tmp_path / "absent" / "worm")
    user.press("Shift+W")
    assert "was not saved" in user.message
    dialogs.append(tmp_path / "worm")
    user.push(user.panel.buttons["save"])
    assert load_project(tmp_path / "worm.nucleonym").now.nuclei.pinned.sum() == 1
    assert user.panel.buttons["save"].text() == "Save"

    user.press("Y")
    (tmp_path / "worm.labels.tif").write_text("someone's masks")
    dialogs += [tmp_path / "worm", "No", tmp_path / "worm", "Yes"]
    choose(user.panel.project_button, "Export")
    assert "Replace worm.labels.tif?" in dialogs.asked
    assert not (tmp_path / "worm.names.csv").exists()
    choose(user.panel.project_button, "Export")
    assert "worm.overview.png" in user.message
    assert open_results(tmp_path / "worm.names.csv").now.nuclei.pinned.sum() == 2

    user.press("Y")
    dialogs.append("Cancel")
    assert not user.window.close()
    assert user.window.isVisible()
    dialogs.append("Save")
    assert saving.offer_to_save(user.controller.state)
    assert load_project(review.path).now.nuclei.pinned.sum() == 3
    assert find_recoverable() == []


def test_an_export_is_not_hidden_by_an_older_project_beside_it(points, dialogs, tmp_path, qapp):
    save_project(points.holding(points.now), tmp_path / "worm.nucleonym")
    points.confirm(1)
    dialogs += [tmp_path / "worm", "Yes"]
    saving.export_files(ViewState(points))
    assert "Replace worm.nucleonym?" in dialogs.asked
    assert open_results(tmp_path / "worm.names.csv").now.pinned(1)


def test_deleted_layers_leave_their_corrections_to_recover(
    viewer_model, review, qtbot, finish, dialogs
):
    dock = ReviewDock(viewer_model)
    qtbot.addWidget(dock)
    show_review(viewer_model, review)
    review.delete(7)
    assert dock.banner.isHidden()
    viewer_model.layers.clear()
    assert not dock.banner.isHidden()
    assert "corrections to worm" in dock.banner.jobs.message.text()

    dock.banner.recover_button.click()
    finish(dock.banner.jobs)
    recovered = dock.panel.controller.review
    assert recovered.unsaved
    assert np.array_equal(recovered.annotation.labels, review.annotation.labels)
    assert dock.banner.isHidden()
    viewer_model.layers.clear()
    dialogs += ["No", "Yes"]
    dock.banner.discard_button.click()
    assert len(find_recoverable()) == 1
    dock.banner.discard_button.click()
    assert find_recoverable() == []
    assert dock.banner.isHidden()


def test_a_failing_autosave_is_told_and_deleting_the_layers_then_asks(
    viewer_model, points, dialogs, tmp_path, qtbot, monkeypatch
):
    (tmp_path / "file").write_text("where the folder should be")
    monkeypatch.setenv("NUCLEONYM_AUTOSAVE", str(tmp_path / "file"))
    dock = ReviewDock(viewer_model)
    qtbot.addWidget(dock)
    show_review(viewer_model, points)
    points.confirm(1)
    assert "Autosave failed" in dock.panel.jobs.message.text()
    dialogs += ["Save", tmp_path / "kept.nucleonym"]
    viewer_model.layers.clear()
    assert load_project(tmp_path / "kept.nucleonym").now.pinned(1)


def test_a_lost_image_is_located_and_closing_saves(
    viewer_model, annotation, worm, dialogs, tmp_path, qtbot, choose
):
    dock = ReviewDock(viewer_model)
    qtbot.addWidget(dock)
    source = Source(
        tmp_path / "gone.tif", None, 0, fingerprint=Specimen((worm.image,)).fingerprint()
    )
    review = Review(dataclasses.replace(annotation, source=source))
    review.path = tmp_path / "worm.nucleonym"
    show_review(viewer_model, review)
    assert "Locate image" in dock.panel.jobs.message.text()
    tifffile.imwrite(tmp_path / "here.tif", worm.image)
    dialogs.append(tmp_path / "here.tif")
    choose(dock.panel.project_button, "Locate image")
    image, masks, _ = viewer_model.layers
    assert np.array_equal(image.data, worm.image)
    assert np.array_equal(image.scale, masks.scale)

    review.confirm(1)
    close_review(viewer_model, review)
    assert not viewer_model.layers
    assert ViewerReviews.of(viewer_model).current is None
    assert load_project(review.path).source.path == tmp_path / "here.tif"


def test_a_project_saved_from_another_window_is_replaced_only_on_request(
    viewer_model, points, dialogs, tmp_path
):
    path, copy = tmp_path / "worm.nucleonym", tmp_path / "copy.nucleonym"
    save_project(points, path)
    show_review(viewer_model, points)
    state, other = ViewerReviews.of(viewer_model).current.state, load_project(path)
    other.solves_at_once = False
    for id, answers, keeps_ours in [(1, ["Cancel"], False), (2, ["Discard"], True)]:
        other.confirm(id)
        save_project(other, path, force=True)
        points.confirm(10 + id)
        dialogs += answers
        assert saving.save(state) == keeps_ours
        assert load_project(path).now.pinned(10 + id) == keeps_ours
    assert "saved from another window" in dialogs.asked

    save_project(other, path, force=True)
    dialogs += ["Save", copy]
    assert saving.save(state)
    assert (load_project(path).now.pinned(1), load_project(copy).now.pinned(11)) == (True, True)
    viewer_model.layers.clear()
