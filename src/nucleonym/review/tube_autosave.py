"""Unsaved cuts and joins of tubes, kept on disk after each edit so that a crash loses none.

An autosave holds only the tube of each segment. It is found again by linking the same stack.
"""

import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from nucleonym.errors import InputError
from nucleonym.files import atomic_path
from nucleonym.review.files.autosave import autosave_folder
from nucleonym.review.tube_edits import TubeEdits


class TubeAutosave:
    """The autosave of one result. Call `update` after each edit and each save."""

    def __init__(self, edits: TubeEdits) -> None:
        self._edits, segments = edits, edits.tubes.segments
        places = np.column_stack(
            [segments.slices, segments.positions.real, segments.positions.imag]
        )
        self._stack = xxhash.xxh3_128_hexdigest(np.rint(places).astype(np.int64).tobytes())
        self._path = autosave_folder() / f"{self._stack}-{uuid.uuid4().hex}.npy"

    @property
    def earlier(self) -> Path | None:
        """The newest autosave that another result of the same segments has left."""
        others = set(self._path.parent.glob(f"{self._stack}-*.npy")) - {self._path}
        return max(others, key=lambda path: path.stat().st_mtime, default=None)

    def update(self) -> None:
        """Write the corrections if they are unsaved. A failure is an `OSError`."""
        if not self._edits.unsaved:
            self.discard()
            return
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_path(self._path) as temporary:
            np.save(temporary, self._edits.tubes.ids)

    def recover(self) -> None:
        """Take the corrections of the `earlier` autosave, as one edit."""
        if (earlier := self.earlier) is None:
            raise InputError("There is nothing left to recover.")
        self._edits.take_ids(np.load(earlier))
        self.update()
        earlier.unlink()

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()
