"""Edits that are made from a gallery, each saved at once to its worm's project."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from nucleonym import review as reviews
from nucleonym.batch.gallery.tiles import Tile
from nucleonym.batch.results.worms import Worm
from nucleonym.errors import InputError
from nucleonym.review import Review, Snapshot
from nucleonym.review.files.baseline import read_baseline, write_baseline
from nucleonym.review.model import solved

Edit = Callable[[Review, Tile], object]


class ChangedMeanwhileError(InputError):
    """A worm is no longer as the gallery knew it. The message does not name the worm."""


@dataclass
class Change:
    """How to take back the edit of one worm."""

    worm: Worm
    description: str
    backup: str
    """The stem under which its earlier state is kept."""
    before: str | None
    """The checksum of the worm's project before the edit; None if there was unsaved work too."""
    after: str
    exported: int | None
    """The time at which the worm's table had last been written, if the edit made the project."""


class Scoring:
    """An editor for the worms of one results folder, with undo.

    Earlier states lie in a temporary folder, so that one step may take in a thousand worms.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.steps: list[list[Change]] = []
        """What can be undone, with the latest step last."""
        self._backups = tempfile.TemporaryDirectory(prefix="nucleonym-")
        self._stems = map(str, count())

    def project_of(self, worm: Worm) -> Path:
        return self.folder / (worm.name + reviews.PROJECT_SUFFIX)

    def open(self, worm: Worm) -> Review:
        """Open a worm without its image, which no edit of a gallery needs."""
        return reviews.open_results(self.folder / worm.names_file, image=False)

    def edit(self, review: Review, tiles: Sequence[Tile], edit: Edit, step: list[Change]) -> None:
        """Apply an edit to some tiles of one worm, save that worm, and add the change to `step`."""
        worm, before = tiles[0].worm, review.now
        if not all(tile.is_true_of(before) for tile in tiles):
            raise ChangedMeanwhileError("It has changed meanwhile. Look at it again.")
        checksum = None if review.unsaved else review.path_checksum
        is_new = checksum is not None and not self.project_of(worm).exists()
        for tile in tiles:
            edit(review, tile)
        if review.now is before:
            return
        stem, backups = next(self._stems), Path(self._backups.name)
        write_baseline(before, backups, stem, home=backups)
        self._save(review, worm)
        told, exported = review.now.edit.description, self._exported(worm) if is_new else None
        step.append(Change(worm, told, stem, checksum, review.path_checksum, exported))
        if len(step) == 1:
            self.steps.append(step)

    def undo(self, review: Review, change: Change) -> None:
        """Take back one change of the latest step, unless other work would be lost with it."""
        self._forget(change)
        if review.unsaved or review.path_checksum != change.after:
            raise ChangedMeanwhileError("It has been corrected elsewhere since, so it stays.")
        review.restore(self._earlier_state(change))
        self._save(review, change.worm)
        if change.exported == self._exported(change.worm):
            # The project would keep the worm from being named anew.
            self.project_of(change.worm).unlink()
            review.path_checksum = ""
        for earlier in (each for step in self.steps for each in step):
            if earlier.worm.name == change.worm.name and earlier.after == change.before:
                earlier.after = review.path_checksum

    def _earlier_state(self, change: Change) -> Snapshot:
        if (backup := read_baseline(Path(self._backups.name), change.backup)) is None:
            raise ChangedMeanwhileError("Its earlier state is no longer in the temporary folder.")
        return backup.now

    def _forget(self, change: Change) -> None:
        self.steps[-1].remove(change)
        if not self.steps[-1]:
            self.steps.pop()

    def _save(self, review: Review, worm: Worm) -> None:
        if not review.now.solved:
            review.accept(solved(review.now))
        reviews.save_project(review, self.project_of(worm))

    def _exported(self, worm: Worm) -> int:
        return (self.folder / worm.names_file).stat().st_mtime_ns
