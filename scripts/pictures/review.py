"""The pictures of docs/correcting.md."""

import nucleonym as nn
from nucleonym.gui.review import ViewerReviews, open_dock, show_review
from nucleonym.review import Review, least_confident_first
from nucleonym.review.colours import Level
from nucleonym.review.queue import choices
from nucleonym.simulation import simulate_field, simulate_worm
from scripts.pictures.screenshots import laptop_viewer, save, settle


def main():
    with laptop_viewer() as viewer:
        _one_worm(viewer)
    with laptop_viewer() as viewer:
        _field(viewer)


def _show(viewer, simulated, title):
    specimen = nn.Specimen(
        (simulated.image, simulated.reporter),
        ("DAPI", "GFP"),
        voxel_size=simulated.voxel_size,
        source=nn.Source(channel=0, unit="µm"),
    )
    for result in nn.annotate(specimen):
        show_review(viewer, Review(result, specimen, title=title))
    return ViewerReviews.of(viewer).current, open_dock(viewer).widget().panel


def _solve(controller):
    while controller.solver.busy:
        settle(0.05)


def _save(controller, name):
    """Save the window, once each alternative says what it would do."""
    state = controller.state
    _solve(controller)
    while any(state.foreseen.get(choice) is None for choice in state.choices):
        settle(0.05)
    save(f"review-{name}")


def _one_worm(viewer):
    controller, panel = _show(viewer, simulate_worm(reporter=True), "simulated L1")
    review, state, now = controller.review, controller.state, controller.review.now
    doubtful = next(
        id
        for id in least_confident_first(now)
        if now.names.get(id)
        and (best := choices(now, id)[0]).probability > 0.25
        and best.name in now.owners
    )
    state.selection.select(doubtful)
    _save(controller, "queue")
    state.point_at(0)
    _save(controller, "alternative")
    state.point_at(None)
    controller.commands.take(0)
    _save(controller, "knock-on")

    review.delete(review.now.owners["BDUL"])
    _solve(controller)
    state.selection.select("BDUL")
    state.say("")
    _save(controller, "missing")

    review.undo()
    review.undo()
    panel.calls_button.click()
    state.selection.select("DL8")
    state.say("")
    _save(controller, "calls")
    panel.calls_button.click()

    viewer.theme = "light"
    for layer in controller.channels.added:
        layer.visible = False
    state.listed_only, state.colouring = True, Level("GFP")
    panel.table.search.setText("body muscle")
    viewer.dims.ndisplay = 3
    state.selection.select("DL8")
    viewer.scene.camera.zoom /= 3
    state.say("")
    _save(controller, "group")


def _field(viewer):
    controller, panel = _show(viewer, simulate_field(scale=0.6, reporter=True), "field")
    panel.straightened.click()
    controller.state.selection.select("AVAL")
    viewer.scene.camera.zoom /= 2
    _save(controller, "straightened")
