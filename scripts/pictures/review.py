"""The pictures of docs/correcting.md."""

import nucleonym as nn
from nucleonym.gui.review import ViewerReviews, open_dock, show_review
from nucleonym.review import Review, least_confident_first
from nucleonym.review.queue import choices
from nucleonym.simulation import simulate_worm
from nucleonym.specimen import Specimen
from scripts.pictures.screenshots import laptop_viewer, save, settle


def main():
    worm = simulate_worm()
    named = nn.annotate_image(worm.image, worm.voxel_size)
    review = Review(named, Specimen((worm.image,)), title="simulated L1")
    with laptop_viewer() as viewer:
        show_review(viewer, review)
        controller, table = ViewerReviews.of(viewer).current, open_dock(viewer).widget().panel.table

        def solve():
            while controller.solver.busy:
                settle(0.05)

        now = review.now
        doubtful = next(
            id
            for id in least_confident_first(now)
            if now.names.get(id) and choices(now, id)[0].name in now.owners
        )
        controller.state.selection.select(doubtful)
        save("review-queue")
        controller.commands.take(0)
        solve()
        save("review-knock-on")

        review.delete(review.now.owners["BDUL"])
        solve()
        controller.state.selection.select("BDUL")
        controller.state.say("")
        save("review-missing")

        review.undo()
        viewer.theme, controller.source_layer.visible = "light", False
        controller.state.listed_only = True
        table.search.setText("body muscle")
        viewer.dims.ndisplay = 3
        controller.state.selection.select("DL8")
        viewer.scene.camera.zoom /= 3
        controller.state.say("")
        save("review-group")
        controller.autosave.discard()
