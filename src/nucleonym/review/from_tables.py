"""Tables of names that were edited in another program, or copied away from their record."""

import dataclasses

import numpy as np

from nucleonym import detection, io, naming
from nucleonym.atlas import Atlas
from nucleonym.io.guards import naming_file
from nucleonym.review import name_edits, shape_edits
from nucleonym.review.snapshot import Snapshot

# In radii. A spreadsheet rounds the numbers that it saves.
_ROUNDING = 0.2


def take_changes(now: Snapshot, table: io.Table, written: Snapshot) -> Snapshot:
    """Take in the rows that differ from those `written`. Nothing is solved again."""
    rows = table.nuclei
    ids = rows.ids.tolist()
    before = [written.names.get(id, "").casefold() for id in ids]
    typed = np.array([name.casefold() != old for name, old in zip(rows.names, before, strict=True)])
    pinned = rows.pinned | typed
    pins = dataclasses.replace(table, nuclei=rows.replace(pinned=pinned))
    pins.check_names(now.annotation.atlas.names, pins_only=True)
    with naming_file(table.path):
        now = shape_edits.delete(now, (written.rows.keys() & now.rows.keys()) - set(ids))
        for id, centre, name, pin in zip(ids, rows.centres, rows.names, pinned, strict=True):
            if id not in written.rows and id not in now.rows:
                now = shape_edits.add(now, centre, image=None, id=id)
            elif id in written.rows and id in now.rows:
                moved = np.linalg.norm((centre - written.position(id)) * now.nuclei.voxel_size)
                if moved > _ROUNDING * written.radius:
                    now = shape_edits.move(now, id, centre)
            if id in now.rows:
                now = _pinning(now, id, name, pin)
    return now


def read_afresh(table: io.Table, masks: io.Specimen | None, atlas: Atlas | None) -> Snapshot:
    """The table's names as they stand, with confidence and alternatives worked out anew."""
    atlas = atlas or Atlas.builtin()
    table.check_names(atlas.names)
    names = np.array([name and atlas.names[atlas.index(name)] for name in table.nuclei.names], "O")
    nuclei, labels = table.nuclei.replace(names=names), None
    with naming_file(table.path):
        if masks is not None and masks.masks is not None:
            labels, measured = detection.measure_masks(masks.masks, masks.voxel_size)
            shapes = measured.take(np.searchsorted(measured.ids[:-1], nuclei.ids))
            radii = np.where((shapes.ids == nuclei.ids)[:, None], shapes.radii, np.nan)
            nuclei = nuclei.replace(radii=radii, axes=shapes.axes, voxel_size=shapes.voxel_size)
        opinion = naming.solve_again(nuclei, atlas)

    # Rank the solver's names, and take the table's out from among them.
    ranked = np.column_stack([opinion.nuclei.names, opinion.alternatives])
    chances = np.column_stack([opinion.confidence, opinion.alternative_probabilities])
    own = ranked == names[:, None]
    others = np.argsort(own | (ranked == ""), axis=1, kind="stable")[:, :-1]
    annotation = dataclasses.replace(
        opinion,
        nuclei=nuclei,
        confidence=(chances * own).sum(axis=1),
        alternatives=np.take_along_axis(np.where(own, "", ranked), others, axis=1),
        alternative_probabilities=np.take_along_axis(chances * (~own & (ranked != "")), others, 1),
        labels=labels,
    )
    return Snapshot.of(annotation)


def _pinning(now: Snapshot, id: int, name: str, pin: bool) -> Snapshot:
    if not pin:
        return name_edits.unpin(now, id) if now.pinned(id) else now
    if now.pinned(id) and now.names[id] == name:
        return now
    if name and now.owners.get(now.spelled(name), id) != id:
        now = name_edits.mark_absent(now, name)  # leaves its former owner unnamed
    return name_edits.pin(now, id, name)
