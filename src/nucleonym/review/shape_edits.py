"""Edits to which nuclei there are and where, as functions from one snapshot to the next."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from nucleonym import detection, measurement
from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.review import call_edits, name_edits
from nucleonym.review.correspondence import renumbered_masks
from nucleonym.review.snapshot import Snapshot
from nucleonym.slice_shifts import image_in_register

# These distances are in typical radii. Real nuclei lie at least one radius apart.
_SAME_PLACE = 0.4
_SAME_NUCLEUS = 0.9
_SPLIT_ROUNDS = 10


def add(now: Snapshot, point: ArrayLike, image: np.ndarray | None, id: int) -> Snapshot:
    """Add a nucleus at a point: the image's best ellipsoid there, or else a ball."""
    centre = _free_place(now, point, id)
    new = Nuclei.at([centre], voxel_size=now.nuclei.voxel_size)
    inside = None
    if image is not None:
        _require_inside(centre, image.shape)
        found, voxels = _snapped(now, image, centre)
        # A bright neighbour draws the ellipsoid to itself, and that one is there already.
        if (now.distances(found.centres[0]) > _SAME_NUCLEUS * now.radius).all() and len(voxels):
            inside = voxels
            # The user vouches for it, however faint it is.
            new = found.replace(scores=new.scores)
    if now.masks is None:
        return _placing(now, new.replace(ids=np.array([id])))
    if inside is None:
        new = new.replace(radii=np.full((1, 3), now.radius))
        inside = _ball(centre, now.radius / new.voxel_size)
    return _placing(_claiming(now, id, new.centres[0], inside), new.replace(ids=np.array([id])))


def _snapped(now: Snapshot, image: np.ndarray, centre: np.ndarray) -> tuple[Nuclei, np.ndarray]:
    """Return the image's best ellipsoid at a place, and the (k, 3) voxels of its mask."""
    if (shifts := now.annotation.slice_shifts) is not None:
        image, centre = image_in_register(image, shifts), shifts.points_in_register(centre)
    found, box, mask = detection.snap(image, centre, now.nuclei.voxel_size, now.radius)
    voxels = np.argwhere(mask) + [side.start for side in box]
    if shifts is None:
        return found, voxels
    voxels[:, 1:] += np.array(shifts.offsets)[voxels[:, 0]]
    return shifts.nuclei_in_file(found), voxels


def delete(now: Snapshot, ids: set[int]) -> Snapshot:
    rows = [now.row(id) for id in ids]
    if len(rows) == len(now.nuclei):
        raise InputError("The last nucleus cannot be deleted.")
    return now.dropping(ids).replace(vacated=np.vstack([now.vacated, now.nuclei.centres[rows]]))


def move(now: Snapshot, id: int, point: ArrayLike) -> Snapshot:
    """Put a nucleus exactly at `point`, and shift its mask along."""
    old = now.nuclei.take([now.row(id)])
    centre = _free_place(now, point, id)
    if now.masks is not None:
        shift = np.rint(centre - old.centres[0]).astype(int)
        now = _claiming(now, id, centre, now.masks.coordinates(now.masks.voxels(id)) + shift)
    return _placing(now, old.replace(centres=centre[None]))


def merge(now: Snapshot, id: int, other: int) -> Snapshot:
    """Make `other` part of `id`, which keeps its name unless only that of `other` is pinned."""
    rows = [now.row(id), now.row(other)]
    if id == other:
        raise InputError("A nucleus cannot be merged with itself.")
    merged = delete(now, {other})
    if now.pinned(other) and now.names[other] and not (now.pinned(id) and now.names[id]):
        merged = name_edits.pin(merged, id, now.names[other], own=True)
    if now.masks is None:
        middle = now.nuclei.centres[rows].mean(axis=0, keepdims=True)
        return _placing(merged, now.nuclei.take(rows[:1]).replace(centres=middle))
    return _redrawing(merged, {id: np.union1d(now.masks.voxels(id), now.masks.voxels(other))})


def split(now: Snapshot, id: int) -> Snapshot:
    """Cut a mask in two by 2-means. The half nearer the name's expected place keeps the id."""
    now.row(id)
    if now.masks is None:
        raise InputError("Points have no masks to split. Move this one and add another.")
    voxels = now.masks.voxels(id)
    if len(voxels) < 2:
        raise InputError("This mask is too small to split.")
    size = now.nuclei.voxel_size
    points = now.masks.coordinates(voxels) * size
    middle = points.mean(axis=0)
    across = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    for _ in range(_SPLIT_ROUNDS):
        beyond = (points - middle) @ across > 0
        near, far = points[~beyond].mean(axis=0), points[beyond].mean(axis=0)
        middle, across = (near + far) / 2, far - near
    is_expected = now.names[id] and id not in now.own_names
    if is_expected and (now.position(now.names[id]) * size - middle) @ across > 0:
        beyond = ~beyond
    return _redrawing(now, {id: voxels[~beyond], now.last_id + 1: voxels[beyond]})


def take_labels(now: Snapshot, labels: np.ndarray | Masks) -> Snapshot:
    """Follow masks that were painted on, and so have kept their ids."""
    _require_same_shape(now, labels)
    return _taking(now, labels if isinstance(labels, Masks) else Masks.from_array(labels))


def take_labels_by_place(now: Snapshot, labels: np.ndarray) -> Snapshot:
    """Follow masks that another program has edited, and may have renumbered."""
    _require_same_shape(now, labels)
    return _taking(now, renumbered_masks(now, labels))


def _require_same_shape(now: Snapshot, labels: np.ndarray | Masks) -> None:
    if now.masks is None or labels.shape != now.masks.shape:
        raise InputError("These masks do not have the shape of the reviewed ones.")


def _taking(now: Snapshot, masks: Masks) -> Snapshot:
    assert now.masks is not None
    changed = masks.differing(now.masks)
    if not changed:
        return now
    if min(changed) < 0 or max(changed) >= 2**63 - 1:
        raise InputError("Mask ids must lie between 0 and 2^63.")
    sharing = Masks(masks.shape, {**masks.runs, **now.masks.without(changed).runs})
    return _following(now, sharing, changed)


def take_points(now: Snapshot, ids: ArrayLike, centres: ArrayLike) -> Snapshot:
    """Follow points that were edited elsewhere. A repeated or unknown id is a new point."""
    points = Nuclei.at(centres, ids=ids, voxel_size=now.nuclei.voxel_size)
    unseen = set(now.rows)
    for row, id in enumerate(points.ids.tolist()):
        if id not in unseen:
            now = _placing(now, points.take([row]).replace(ids=np.array([now.last_id + 1])))
        elif not np.array_equal(points.centres[row], now.position(id)):
            now = move(now, id, points.centres[row])
        unseen.discard(id)
    return delete(now, unseen) if unseen else now


def _placing(now: Snapshot, shapes: Nuclei) -> Snapshot:
    """Give nuclei these centres and ellipsoids, and add those whose ids are new."""
    known = np.isin(shapes.ids, now.nuclei.ids)
    rows = [now.rows[id] for id in shapes.ids[known].tolist()]
    columns = {name: getattr(now.nuclei, name).copy() for name in ("centres", "radii", "axes")}
    for name, column in columns.items():
        column[rows] = getattr(shapes, name)[known]
    nuclei = measurement.without_intensities(now.nuclei.replace(**columns), now.among(shapes.ids))
    placed = now.annotated(nuclei=nuclei).adding(shapes.take(~known))
    for title in now.edited_channels:  # A mark is about the cell, whatever its outline.
        placed = call_edits.with_calls_of(now, placed, title, title)
    return placed.replace(
        reshaped=now.reshaped.union(shapes.ids.tolist()),
        vacated=np.vstack([now.vacated, now.nuclei.centres[rows]]),
    )


def _following(now: Snapshot, masks: Masks, changed: set[int]) -> Snapshot:
    """Take these masks, and add, delete or measure again the nuclei whose ids have `changed`."""
    now = delete(now, (changed & now.rows.keys()) - masks.runs.keys()).annotated(masks=masks)
    shapes = [
        _measured(masks, id, now.nuclei.voxel_size) for id in sorted(changed & masks.runs.keys())
    ]
    return _placing(now, reduce(Nuclei.extended, shapes)) if shapes else now


def _redrawing(now: Snapshot, voxels_of: Mapping[int, np.ndarray]) -> Snapshot:
    assert now.masks is not None
    return _following(now, now.masks.painted(voxels_of), set(voxels_of))


def _claiming(now: Snapshot, id: int, centre: np.ndarray, inside: np.ndarray) -> Snapshot:
    """Make (k, 3) voxels the mask of `id`, but for those of a nucleus whose centre is nearer."""
    assert now.masks is not None
    masks, size = now.masks, now.nuclei.voxel_size
    _require_inside(centre, masks.shape)
    voxels = masks.voxels_at(inside)
    points, owners = masks.coordinates(voxels), masks.owners(voxels)
    won = np.ones(len(voxels), bool)
    for rival in set(owners.tolist()) & (now.rows.keys() - {id}):
        ours, theirs = (
            np.linalg.norm((points - at) * size, axis=1) for at in (centre, now.position(rival))
        )
        won &= (owners != rival) | (ours < theirs)
    painted = masks.painted({id: voxels[won]})
    if id not in painted.runs or masks.runs.keys() - painted.runs.keys():
        raise InputError("There is no room for a nucleus there.")
    return now.annotated(masks=painted)


def _free_place(now: Snapshot, point: ArrayLike, id: int) -> np.ndarray:
    centre = Nuclei.at(np.asarray(point)[None]).centres[0]
    taken = now.nuclei.ids[now.distances(centre) < _SAME_PLACE * now.radius]
    for other in taken[taken != id].tolist():
        raise InputError(f"That place is taken by {now.title(other)}.")
    return centre


def _require_inside(centre: np.ndarray, shape: tuple[int, ...]) -> None:
    if ((np.rint(centre) < 0) | (np.rint(centre) >= shape)).any():
        raise InputError("That place is outside the image.")


def _ball(centre: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Return the (k, 3) voxels within `reach` (per axis, in voxels) of a centre."""
    half = np.ceil(reach).astype(int)
    offsets = np.argwhere(np.ones(2 * half + 1)) - half
    return offsets[np.linalg.norm(offsets / reach, axis=1) <= 1] + np.rint(centre).astype(int)


def _measured(masks: Masks, id: int, voxel_size: np.ndarray) -> Nuclei:
    points = masks.coordinates(masks.voxels(id))
    corner = points.min(axis=0)
    crop = np.zeros(np.ptp(points, axis=0) + 2, np.uint8)
    crop[tuple((points - corner).T)] = 1
    _, nucleus = detection.measure_masks(crop, voxel_size)
    return nucleus.replace(centres=nucleus.centres + corner, ids=np.array([id]))
