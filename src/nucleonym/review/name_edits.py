"""Edits to names, as functions from one snapshot to the next."""

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.specimens import name_key
from nucleonym.atlas.symmetry import named_partners
from nucleonym.errors import InputError
from nucleonym.review.snapshot import NOTE, Snapshot, UnknownNameError

LONGEST_NAME, LONGEST_NOTE = 100, 2000


class NameTakenError(InputError):
    """Another nucleus is pinned to the name. Swap the two, or take the name by force."""


def pin(now: Snapshot, id: int, name: str, force: bool = False, own: bool = False) -> Snapshot:
    """Pin a nucleus to a name, or to none. The name's owner gets the old one, until solved.

    With `own`, it may be a name that the atlas lacks.
    """
    row = now.row(id)
    try:
        name = name.strip() and now.spelled(name)
    except UnknownNameError:
        if not own:
            raise
        name = _within(" ".join(name.split()), LONGEST_NAME, "name")
    owner = now.owners.get(name, id)
    names, pinned = now.nuclei.names.copy(), now.nuclei.pinned.copy()
    confidence = now.annotation.confidence.copy()
    renamed = now.renamed | {id} if name != names[row] else now.renamed
    if owner != id:
        if now.pinned(owner) and not force:
            raise NameTakenError(f"{name} is pinned to nucleus {owner}.")
        other = now.row(owner)
        given_up = "" if id in now.own_names or not now.annotation.fitted else names[row]
        names[other], pinned[other], confidence[other] = given_up, False, 0
        renamed -= {owner}
    names[row], pinned[row], confidence[row] = name, True, 1
    edited = now.annotated(
        nuclei=now.nuclei.replace(names=names, pinned=pinned),
        confidence=confidence,
        absent=now.annotation.absent - {name},
    )
    return _ruling_out(edited, name).replace(renamed=renamed, rejected=now.rejected - {id})


def swap(now: Snapshot, id: int, other: int) -> Snapshot:
    """Exchange the names of two nuclei, and pin both."""
    row, other_row = now.row(id), now.row(other)
    if id == other:
        raise InputError("A nucleus cannot swap names with itself.")
    names = now.nuclei.names
    swapped = pin(pin(now, id, names[other_row], force=True), other, names[row], own=True)
    return swapped.replace(renamed=now.renamed | {id, other})


def reject(now: Snapshot, id: int) -> Snapshot:
    """Mark a blob as not a nucleus."""
    return pin(now, id, "").replace(rejected=now.rejected | {id})


def unpin(now: Snapshot, id: int) -> Snapshot:
    """Leave the name of a nucleus to the solver again."""
    if not now.pinned(id):
        raise InputError(f"The name of nucleus {id} is not pinned.")
    pinned = now.nuclei.pinned & (now.nuclei.ids != id)
    # No solver would take these names away.
    is_dropped = now.among([id]) & (id in now.own_names or not now.annotation.fitted)
    names = np.where(is_dropped, "", now.nuclei.names)
    edited = now.annotated(nuclei=now.nuclei.replace(names=names, pinned=pinned))
    return edited.replace(renamed=now.renamed - {id}, rejected=now.rejected - {id})


def mark_absent(now: Snapshot, name: str, absent: bool = True) -> Snapshot:
    """Say that the specimen lacks a cell, or take that back.

    A nucleus that had it is solved again.
    """
    name = now.spelled(name)
    if name in now.own_names.values():
        return unpin(now, now.owners[name])
    if not absent:
        return now.annotated(absent=now.annotation.absent - {name})
    if name in now.owners:
        owner = now.owners[name]
        now = unpin(pin(now, owner, ""), owner)
    return _ruling_out(now.annotated(absent=now.annotation.absent | {name}), name)


def choose_sides(now: Snapshot, exchange: bool) -> Snapshot:
    """Say that left and right are as they are named, or the other way round.

    In an exchange, confirmed and absent names change sides too. Names that the user gave stay.
    """
    is_pending = now.sides_chosen and not now.solved  # The pose has yet to follow that choice.
    named_as = now.annotation.settings.naming.mirrored if is_pending else now.annotation.mirrored
    mirrored = named_as != exchange
    chosen = now.annotated(settings=now.naming_with(mirrored=mirrored)).replace(sides_chosen=True)
    if not exchange:
        return chosen
    cells, given = now.annotation.atlas.names, {now.names[id] for id in now.renamed}
    pairs = zip(cells, (cells[index] for index in named_partners(cells)), strict=True)
    other_side = {name: other for name, other in pairs if not given & {name, other}}
    names = np.array([other_side.get(name, name) for name in now.nuclei.names], object)
    absent = frozenset(other_side.get(name, name) for name in now.annotation.absent)
    return chosen.annotated(nuclei=now.nuclei.replace(names=names), absent=absent)


def with_renamed_atlas(now: Snapshot, atlas: Atlas) -> Snapshot:
    """Return the snapshot with its cells under the names that `atlas` has for them.

    A nucleus that had one of the new names as its own is now pinned to that cell.
    """
    new = dict(zip(now.annotation.atlas.names, atlas.names, strict=True))
    cell_of = {name_key(name): old for old, name in new.items()}
    for id, own in now.own_names.items():
        if name_key(own) in cell_of:
            now = pin(now, id, cell_of[name_key(own)], force=True)
    annotation, rename = now.annotation, np.vectorize(lambda name: new.get(name, name), [object])
    return now.annotated(
        atlas=atlas,
        nuclei=now.nuclei.replace(names=rename(now.nuclei.names)),
        alternatives=rename(annotation.alternatives),
        absent=frozenset(new[name] for name in annotation.absent),
        beyond_view=frozenset(new[name] for name in annotation.beyond_view),
    )


def set_note(now: Snapshot, id: int, text: str) -> Snapshot:
    """Give a nucleus a note, or "" for none."""
    notes = np.array([now.note(each) for each in now.rows], object)
    notes[now.row(id)] = _within(text.strip(), LONGEST_NOTE, "note")
    nuclei = now.nuclei.replace(features={**now.nuclei.features, NOTE: notes})
    return now.annotated(nuclei=nuclei).replace(noted=now.noted | {id})


def _within(text: str, longest: int, kind: str) -> str:
    if len(text) > longest:
        raise InputError(f"A {kind} may have at most {longest} characters.")
    return text


def _ruling_out(now: Snapshot, name: str) -> Snapshot:
    """Remove a name from the other nuclei's alternatives, and rescale their probabilities.

    This keeps the queue right until the names are solved again.
    """
    if not name:
        return now
    annotation = now.annotation
    ruled_out = annotation.alternatives == name
    lost = np.where(ruled_out, annotation.alternative_probabilities, 0).sum(axis=1)
    rest = np.maximum(1 - lost, 1e-9)
    order = np.argsort(ruled_out, axis=1, kind="stable")
    names = np.where(ruled_out, "", annotation.alternatives)
    probabilities = np.where(ruled_out, 0, annotation.alternative_probabilities / rest[:, None])
    return now.annotated(
        confidence=np.minimum(annotation.confidence / rest, 1),
        alternatives=np.take_along_axis(names, order, axis=1),
        alternative_probabilities=np.take_along_axis(probabilities, order, axis=1).clip(0, 1),
    )
