"""The one object that holds the truth about a specimen under review."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from psygnal import Signal

from nucleonym import io, measurement, naming
from nucleonym.atlas import Atlas
from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.naming import markers
from nucleonym.naming.annotation import Annotation
from nucleonym.review import call_edits, name_edits, rerun, shape_edits
from nucleonym.review.history import History
from nucleonym.review.snapshot import Edit, Item, Snapshot
from nucleonym.specimen import Specimen

_ALONG_MIDLINE = "Name along the midline"


def solved(now: Snapshot) -> Snapshot:
    """Return `now` with every name that is not pinned solved again. It is safe in a thread."""
    if not now.annotation.fitted:
        return now.replace(solved=True)
    # To the solver, a nucleus with a name of the user's own is one that must stay unnamed.
    is_own, names = now.among(now.own_names), now.nuclei.names
    old = now.annotated(nuclei=now.nuclei.replace(names=np.where(is_own, "", names))).annotation
    new = naming.solve_again(
        old.nuclei, old.atlas, old.settings, old.absent, previous=old, unedited=now.last_solution
    )
    nuclei = new.nuclei.replace(names=np.where(is_own, names, new.nuclei.names))
    solution = dataclasses.replace(new, nuclei=nuclei)
    return now.replace(annotation=solution, solved=True, last_solution=None)


class Review:
    """An annotation and its corrections, with undo.

    Nuclei are given by id, and places as z, y, x. Each edit is one undo step, and is followed by
    solving the other names again. An edit that raises `InputError` has changed nothing.
    """

    changed = Signal()

    def __init__(
        self,
        annotation: Annotation | Snapshot,
        specimen: Specimen | None = None,
        *,
        title: str = "",
    ) -> None:
        first = annotation if isinstance(annotation, Snapshot) else Snapshot.of(annotation)
        self.source = first.annotation.source
        """Where the specimen is now. Finding it again after a move is no edit."""
        self.specimen = specimen
        """The data that were named, if they are loaded."""
        self.title = title or io.source_stem(self.source)
        self.notes = list(first.annotation.notes)
        """Sentences that tell the user how the specimen was named or opened."""
        self.image_problem = ""
        """The reason why the image could not be loaded, if there should be one."""
        self.path: Path | None = None
        """The project file that saving writes."""
        self.path_checksum = ""
        """The project file's checksum when this review last read or wrote it; "" before that."""
        self.solves_at_once = True
        """Whether edits solve the names at once. If not, the caller passes `solved` to `accept`."""
        self._photometer = measurement.Photometer(())
        self._history = History(
            first if measurement.intensities_of(first.nuclei) else self._measured(first)
        )
        self.saved_edit: Edit | None = first.edit
        self._began_corrected = first.corrected

    @classmethod
    def along_drawn_midline(cls, annotation: Annotation, specimen: Specimen) -> "Review":
        """Start the review of an animal that was named along a midline that the user drew.

        That naming is its first edit, and undoing it leaves the nuclei without names.
        """
        nuclei = annotation.nuclei
        blank = nuclei.replace(names=np.where(nuclei.pinned, nuclei.names, ""))
        centres = Specimen(nuclei=blank, voxel_size=nuclei.voxel_size, source=annotation.source)
        unnamed = naming.segment_specimen(centres, annotation.atlas, annotation.settings)
        masks, left_out = annotation.masks, annotation.left_out
        review = cls(
            dataclasses.replace(unnamed, nuclei=blank, masks=masks, left_out=left_out), specimen
        )
        review.notes = list(annotation.notes)
        review._history.push(Snapshot.of(annotation).replace(edit=Edit(_ALONG_MIDLINE)))
        return review

    @property
    def now(self) -> Snapshot:
        """The present state, which is immutable and cheap to get."""
        return self._history.current

    @property
    def image(self) -> np.ndarray | None:
        """(z, y, x) the nuclear channel, if the image is loaded."""
        return None if self.specimen is None else self.specimen.image

    @property
    def annotation(self) -> Annotation:
        """The corrected result with its masks, less the blobs marked as not a nucleus."""
        return dataclasses.replace(
            self.now.dropping(self.now.rejected).annotation, source=self.source
        )

    @property
    def unsaved(self) -> bool:
        """Whether there are corrections that no project file holds."""
        differs = self.now.edit is not self.saved_edit
        return differs and (self.now.corrected or self._began_corrected or self.path is not None)

    @property
    def can_undo(self) -> bool:
        return self._history.can_undo

    @property
    def can_redo(self) -> bool:
        return self._history.can_redo

    def holding(self, now: Snapshot) -> "Review":
        """Return a new review of the same specimen, which starts from `now`."""
        return Review(now.annotated(source=self.source), self.specimen, title=self.title)

    def frozen(self) -> "Review":
        """Return a copy to write out, with the last edit solved if it can be.

        Any thread may call this.
        """
        now = self.now
        with suppress(InputError):
            now = now if now.solved else solved(now)
        return self.holding(now)

    def take_specimen(self, specimen: Specimen) -> None:
        """Show and measure these data from now on; `attach_if_own` first checks them."""
        self.specimen, self.image_problem = specimen, ""
        self.source = specimen.source.replace(unit=self.source.unit, animal=self.source.animal)
        now, lost = call_edits.follow_channels(self.now, self._measured(self.now))
        self.notes += [
            f"The image has no channel {c}, so your calls in it are not used." for c in lost
        ]
        self._history.amend(now)

    def prepare_edits(self) -> None:
        """Read the image now, so that the first edit of a mask is as quick as any.

        Call this in a thread.
        """
        self._measured(self.now)

    def confirm(self, *ids: int) -> None:
        """Pin nuclei to the names that they have."""
        free = [id for id in dict.fromkeys(ids) if not self.now.pinned(id)]
        if free:
            edited = reduce(lambda now, id: name_edits.pin(now, id, now.names[id]), free, self.now)
            self._apply(edited, f"Confirm {self._titles(free)}", free[0])

    def rename(self, id: int, name: str, *, force: bool = False, own: bool = False) -> None:
        """Pin a nucleus to a name in any letter case, or to "" to clear its name.

        The name is taken from its present owner. If that one is pinned, this raises
        `NameTakenError` unless `force` is given. A name that the atlas lacks raises
        `UnknownNameError` unless `own` is given.
        """
        edited = name_edits.pin(self.now, id, name, force, own)
        old, new = self.now.title(id), edited.written(edited.names[id])
        self._apply(edited, f"Rename {old} to {new}" if new else f"Clear the name of {old}", id)

    def set_note(self, id: int, text: str) -> None:
        """Keep any text with a nucleus. It is saved, and exported in the column `note`."""
        if text.strip() != self.now.note(id):
            edit = Edit(f"Note on {self.now.title(id)}", id, self.now.names)
            self._push(name_edits.set_note(self.now, id, text).replace(edit=edit))

    def swap(self, id: int, other: int) -> None:
        """Exchange two names, and pin both."""
        edited = name_edits.swap(self.now, id, other)
        self._apply(edited, f"Swap {self.now.title(id)} and {self.now.title(other)}", id)

    def unpin(self, id: int) -> None:
        """Leave a name to the solver again."""
        self._apply(name_edits.unpin(self.now, id), f"Unpin {self.now.title(id)}", id)

    def reject(self, *ids: int) -> None:
        """Mark blobs as not nuclei. They stay in view, and are left out of the result."""
        if ids:
            edited = reduce(name_edits.reject, ids, self.now)
            self._apply(edited, f"Mark {self._titles(ids)} as not a nucleus", ids[0])

    def mark_absent(self, name: str, absent: bool = True) -> None:
        """Say that the specimen lacks this cell, or take that back."""
        name = self.now.spelled(name)
        edited = name_edits.mark_absent(self.now, name, absent)
        state = "absent" if absent else "present"
        self._apply(edited, f"Mark {self.now.written(name)} as {state}", name)

    def take_renamed_atlas(self, atlas: Atlas) -> None:
        """Follow `Atlas.renamed` of the review's own atlas."""
        edited = name_edits.with_renamed_atlas(self.now, atlas)
        holds = self.now.solved and edited.own_names == self.now.own_names
        self._push(
            edited.replace(edit=Edit("Rename in the atlas"), solved=holds, last_solution=None)
        )

    def set_marker(self, text: str) -> None:
        """Say which cells a channel is known to label, as in "GFP: ADAL, AVA"; "" for none."""
        annotation = self.now.annotation
        text = markers.without_sets(text, annotation.atlas)
        if problems := markers.marker_notes(text, self.now.nuclei, annotation.atlas):
            raise InputError(" ".join(problems))
        if text != annotation.settings.naming.marker:
            edited = self.now.annotated(settings=annotation.settings.with_marker(text))
            self._apply(
                edited.replace(marked=True), "Set the marker" if text else "Clear the marker"
            )

    def set_threshold(self, channel: str, level: float | None) -> None:
        """Call a channel on wherever its level is above `level`, or automatically if that is None.

        The level is in the image's grey levels, as `<channel>_level` is. Marks stay as they are.
        """
        edited = call_edits.set_threshold(self.now, channel, level)
        if edited.given_thresholds != self.now.given_thresholds:
            to = "automatic" if level is None else f"{level:.4g}"
            self._apply_calls(edited, f"Set the threshold of {channel} to {to}")

    def mark_expression(self, id: int | Sequence[int], channel: str, on: bool | None) -> None:
        """Say that a channel is on or off in a nucleus, or in several. None takes that back."""
        ids: list[int] = np.ravel(id).tolist()
        edited = call_edits.mark(self.now, ids, channel, on)
        if edited.marks != self.now.marks:
            call = "automatic" if on is None else "on" if on else "off"
            self._apply_calls(edited, f"Mark {channel} as {call} in {self._titles(ids)}", ids[0])

    def choose_sides(self, *, exchange: bool) -> None:
        """Settle left and right: keep them as they are named, or exchange them."""
        if not self.now.annotation.fitted:
            raise InputError("No atlas fits this specimen, so its left and right are not known.")
        edited = name_edits.choose_sides(self.now, exchange)
        self._apply(edited, f"{'Exchange' if exchange else 'Keep'} left and right")

    def add(self, point: ArrayLike, name: str = "") -> int:
        """Add the nucleus at a place, pinned to `name` if one is given, and return its id."""
        id = self.now.last_id + 1
        edited = shape_edits.add(self.now, point, self.image, id)
        if name:
            edited = name_edits.pin(edited, id, name)
        self._apply(edited, f"Add {edited.title(id)}", id)
        return id

    def delete(self, id: int) -> None:
        self._apply(shape_edits.delete(self.now, {id}), f"Delete {self.now.title(id)}", id)

    def move(self, id: int, point: ArrayLike) -> None:
        self._apply(shape_edits.move(self.now, id, point), f"Move {self.now.title(id)}", id)

    def merge(self, id: int, other: int) -> None:
        """Make `other` part of `id`."""
        edited = shape_edits.merge(self.now, id, other)
        self._apply(edited, f"Merge {self.now.title(other)} into {self.now.title(id)}", id)

    def split(self, id: int) -> int:
        """Cut a mask in two, and return the id of the new half."""
        edited = shape_edits.split(self.now, id)
        self._apply(edited, f"Split {self.now.title(id)}", id)
        return edited.last_id

    def take_labels(self, labels: np.ndarray | Masks) -> None:
        """Take in masks that were painted on."""
        edited = shape_edits.take_labels(self.now, labels)
        if edited is not self.now:
            self._apply(edited, "Paint")

    def take_points(self, ids: ArrayLike, centres: ArrayLike) -> None:
        """Take in points that were added, moved or deleted."""
        edited = shape_edits.take_points(self.now, ids, centres)
        if edited is not self.now:
            self._apply(edited, "Edit points")

    def is_of_same_specimen(self, fresh: "Review") -> bool:
        """Return whether a new run is of the same specimen, so that `rerun` accepts it."""
        return rerun.is_same_specimen(self.now, self.source, fresh.now, fresh.specimen)

    def rerun(self, fresh: "Review") -> None:
        """Take a new run on the same specimen, and keep every correction."""
        # This is checked even without corrections, or Undo would put the old names on the new data.
        if not self.is_of_same_specimen(fresh):
            raise InputError("The corrections belong to other data, so they stay as they are.")
        edited = rerun.carry_over(self.now, fresh.now)
        self.source, self.notes = fresh.source, fresh.notes
        self.specimen = fresh.specimen or self.specimen
        line, before = fresh.now.annotation.given_midline, self.now.annotation.given_midline
        is_new_line = line is not None and (before is None or not np.array_equal(line, before))
        edit, holds = (
            Edit(_ALONG_MIDLINE if is_new_line else "Name the nuclei again"),
            not edited.needs_own_solution,
        )
        self._push(edited.replace(edit=edit, solved=holds, last_solution=None))

    def restore(self, earlier: Snapshot) -> None:
        """Go back to a state that this specimen had in another review of it, as a new edit."""
        edit = Edit("Take back an edit", names_before=self.now.names)
        restored = earlier.annotated(source=self.now.annotation.source)
        self._push(restored.replace(edit=edit, last_id=max(earlier.last_id, self.now.last_id)))

    def undo(self) -> None:
        self._history.undo()
        self.changed.emit()

    def redo(self) -> None:
        self._history.redo()
        self.changed.emit()

    def accept(self, solution: Snapshot) -> None:
        """Take the result of `solved`, unless another step has been made since."""
        if solution.edit is self.now.edit and not self.now.solved:
            self._history.amend(solution)
            self.changed.emit()

    def _titles(self, ids: Sequence[int]) -> str:
        return self.now.title(ids[0]) if len(ids) == 1 else f"{len(ids)} nuclei"

    def _apply(self, edited: Snapshot, description: str, subject: Item | None = None) -> None:
        last = self.now.annotation if self.now.solved else self.now.last_solution
        edit = Edit(description, subject, self.now.names)
        self._push(edited.replace(edit=edit, solved=False, last_solution=last))

    def _apply_calls(self, edited: Snapshot, description: str, subject: Item | None = None) -> None:
        """Apply an edit of on/off calls, which changes names only if a known marker is set.

        With a marker, names anywhere in the worm may change.
        """
        if edited.annotation.settings.naming.marker:
            edited = edited.replace(solved=False, last_solution=None)
        self._push(edited.replace(edit=Edit(description, subject, self.now.names)))

    def _measured(self, now: Snapshot) -> Snapshot:
        if self.specimen is None:
            return now
        channels, shifts = self.specimen.channels, now.annotation.slice_shifts
        if self._photometer.channels is not channels or self._photometer.slice_shifts != shifts:
            self._photometer = measurement.Photometer(channels, shifts)
        measured = measurement.measure_channels(
            now.nuclei,
            now.masks,
            self.specimen,
            earlier=now.annotation.channels,
            photometer=self._photometer,
        )
        return now.annotated(**measured._asdict())

    def _push(self, edited: Snapshot) -> None:
        if edited.masks is not self.now.masks:
            edited = self._measured(edited)
        self._history.push(solved(edited) if self.solves_at_once and not edited.solved else edited)
        self.changed.emit()
