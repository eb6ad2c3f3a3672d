"""Carrying corrections over to a new run on the same specimen."""

import numpy as np
from scipy.spatial import KDTree

from nucleonym import measurement
from nucleonym.errors import InputError, listed
from nucleonym.masks import Masks
from nucleonym.review import call_edits
from nucleonym.review.correspondence import ids_by_place
from nucleonym.review.snapshot import Snapshot, UnknownNameError
from nucleonym.specimen import Source, Specimen


def is_same_specimen(
    old: Snapshot, source: Source, fresh: Snapshot, specimen: Specimen | None
) -> bool:
    """Return whether a new run is of the same image, or of masks or centres an edit away."""
    if (old.masks and old.masks.shape) != (fresh.masks and fresh.masks.shape):
        return False
    if source.channel is not None and source.fingerprint and specimen and specimen.channels:
        known = source.fingerprint == specimen.source.fingerprint
        return known or specimen.matching(source.fingerprint) is not None
    size, before, after = fresh.nuclei.voxel_size, old.nuclei, fresh.nuclei
    places = after.physical, after.ids, before.centres * size, before.ids
    return ids_by_place(*places, within=fresh.radius / 2) is not None


def carry_over(old: Snapshot, fresh: Snapshot) -> Snapshot:
    """Return `fresh` with each nucleus that was pinned, marked or reshaped in `old` as it was.

    A new run numbers its nuclei anew, so they are recognised by where they lie.
    """
    is_kept = old.nuclei.pinned | old.among(old.reshaped | old.noted | {id for id, _ in old.marks})
    kept = old.nuclei.take(is_kept)
    try:
        measured = measurement.intensities_of(fresh.nuclei)
        if lacking := [title for title in old.edited_channels if title not in measured]:
            raise InputError(f"This run has no channel {listed(lacking)}.")
        names = np.where(kept.pinned, kept.names, "")
        pins = [_in_new_atlas(name, old, fresh) for name in names]
        absent = frozenset(map(fresh.spelled, old.annotation.absent))
    except InputError as error:
        raise InputError(f"{error} The corrections use it, so they stay as they are.") from None

    now = fresh.dropping(_superseded(old, is_kept, fresh))
    now = _renumbering(now.replace(last_id=max(old.last_id, fresh.last_id)), set(kept.ids.tolist()))
    yielding = now.among(now.owners[name] for name in absent.union(pins) & now.owners.keys())
    names, pinned = np.where(yielding, "", now.nuclei.names), now.nuclei.pinned & ~yielding
    now = now.annotated(nuclei=now.nuclei.replace(names=names, pinned=pinned), absent=absent)
    scale = np.cbrt(np.prod(fresh.nuclei.voxel_size / kept.voxel_size))
    now = now.adding(kept.replace(names=np.array(pins, object), radii=kept.radii * scale))
    if old.masks is not None and now.masks is not None:
        masks = now.masks.painted({id: old.masks.voxels(id) for id in kept.ids.tolist()})
        now = now.annotated(masks=masks).dropping(now.masks.runs.keys() - masks.runs.keys())
    if old.marked and not fresh.annotation.settings.naming.marker:
        settings = fresh.annotation.settings.with_marker(old.annotation.settings.naming.marker)
        now = now.annotated(settings=settings).replace(marked=True)
    if old.sides_chosen and fresh.annotation.settings.naming.mirrored is None:
        settings = now.naming_with(mirrored=old.annotation.settings.naming.mirrored)
        now = now.annotated(settings=settings).replace(sides_chosen=True)
    for title in old.edited_channels:
        now = call_edits.with_calls_of(old, now, title, title)
    as_before = np.argsort([old.rows.get(id, len(old.rows)) for id in now.rows], kind="stable")
    return now.taking(as_before).replace(
        renamed=old.renamed,
        rejected=old.rejected,
        reshaped=old.reshaped,
        noted=old.noted,
        vacated=old.vacated,
    )


def _in_new_atlas(name: str, old: Snapshot, fresh: Snapshot) -> str:
    try:
        return name and fresh.spelled(name)
    except UnknownNameError:
        if name not in old.own_names.values():
            raise
        return name


def _superseded(old: Snapshot, is_kept: np.ndarray, fresh: Snapshot) -> set[int]:
    """Return the ids of the fresh nuclei that stand for an old nucleus that was corrected."""
    places = np.vstack([old.nuclei.centres, old.vacated]) * fresh.nuclei.voxel_size
    corrected = np.concatenate([is_kept, np.ones(len(old.vacated), bool)])
    distances, nearest = KDTree(places).query(fresh.nuclei.physical)
    return set(fresh.nuclei.ids[corrected[nearest] & (distances < fresh.radius)].tolist())


def _renumbering(now: Snapshot, taken: set[int]) -> Snapshot:
    clashing = sorted(taken & now.rows.keys())
    new_ids = {id: now.last_id + number for number, id in enumerate(clashing, 1)}
    ids = np.array([new_ids.get(id, id) for id in now.rows], np.int64)
    masks = now.masks and Masks(
        now.masks.shape, {new_ids.get(id, id): runs for id, runs in now.masks.runs.items()}
    )
    renumbered = now.annotated(nuclei=now.nuclei.replace(ids=ids), masks=masks)
    return renumbered.replace(last_id=now.last_id + len(clashing))
