"""Carrying a gallery's edits to its worms, whether they are open in the viewer or only on disk."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from napari.components import ViewerModel

from nucleonym.batch import Worm
from nucleonym.batch.gallery import Gallery, Scoring, Tile
from nucleonym.batch.gallery.scoring import Change, Edit
from nucleonym.errors import InputError
from nucleonym.gui.review import ViewerReviews
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.progress import Listener, Progress
from nucleonym.review import Review, Snapshot
from nucleonym.review.files.suffixes import PROJECT_SUFFIX

Problems = dict[str, Exception]
"""Why a worm was left as it was, by its name."""
_Task = tuple[Worm, Callable[[Review], None]]


class GalleryEditor:
    """The editor of a gallery's worms.

    One that is open in the viewer is edited there, not on disk.
    """

    def __init__(self, viewer: ViewerModel, folder: Path) -> None:
        self._viewer, self._scoring = viewer, Scoring(folder)
        self.folder = folder

    @property
    def last_step(self) -> list[Change]:
        """The changes that `undo` would take back."""
        return list(self._scoring.steps[-1]) if self._scoring.steps else []

    def open_reviews(self) -> dict[str, Review]:
        """Return the viewer's reviews of this folder's worms, by name."""
        reviews = (each.review for each in ViewerReviews.of(self._viewer).controllers)
        return {
            review.path.name.removesuffix(PROJECT_SUFFIX): review
            for review in reviews
            if review.path and review.path.parent.resolve() == self.folder
        }

    def state_of(self, worm: Worm) -> Snapshot:
        return (self.open_reviews().get(worm.name) or self._scoring.open(worm)).now

    def edit(self, gallery: Gallery, tiles: Sequence[Tile], edit: Edit) -> Problems:
        """Apply an edit to each tile, as one step."""
        by_worm: dict[str, list[Tile]] = defaultdict(list)
        for tile in tiles:
            by_worm[tile.worm.name].append(tile)
        step: list[Change] = []
        apply = partial(self._scoring.edit, edit=edit, step=step)
        return self._run(gallery, [(t[0].worm, partial(apply, tiles=t)) for t in by_worm.values()])

    def undo(self, gallery: Gallery) -> Problems:
        """Take back the last step, which may have been made in the gallery of another cell."""
        changes = self.last_step
        return self._run(
            gallery, [(c.worm, partial(self._scoring.undo, change=c)) for c in changes]
        )

    def _run(self, gallery: Gallery, tasks: list[_Task]) -> Problems:
        opened, problems = self.open_reviews(), Problems()

        def run(worm: Worm, task: Callable[[Review], None]) -> None:
            review = opened.get(worm.name)
            try:
                task(review := review or self._scoring.open(worm))
            except (InputError, OSError) as error:
                problems[worm.name], review = error, opened.get(worm.name)
            gallery.refresh(worm, review.now if review else None)

        def run_on_disk(on_progress: Listener) -> None:
            for done, (worm, task) in enumerate(tasks):
                on_progress(Progress("Saving", done / len(tasks)))
                if worm.name not in opened:
                    run(worm, task)

        for worm, task in tasks:
            if worm.name in opened:  # its layers follow the review, so no other thread may edit it
                run(worm, task)
        wait_for(run_on_disk, "Saving")
        return problems
