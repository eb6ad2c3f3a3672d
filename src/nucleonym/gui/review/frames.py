"""The voxels of a review's layers: the input's, a box of them, or the worm straightened.

The review itself always stays in the input's coordinates.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.posture import Straightening
from nucleonym.review.snapshot import Snapshot

_MARGIN = 6  # typical radii around the masks, in which a user can paint
_MOST_SHARE = 0.5  # the greatest share of the stack in a box; a larger box saves too little


class _MappedMasks:
    """A cache of masks mapped into a frame.

    Only those that changed since the last call are mapped again.
    """

    def __init__(self, mapping: Callable[[Masks], Masks]) -> None:
        self._mapping, self._given = mapping, Masks((), {})
        self._mapped = self._given

    def __call__(self, masks: Masks) -> Masks:
        if masks is not self._given and (changed := masks.differing(self._given)):
            new = self._mapping(masks.only(sorted(changed)))
            self._mapped = Masks(new.shape, {**self._mapped.without(changed).runs, **new.runs})
        self._given = masks
        return self._mapped


class InputFrame:
    """The input's stack, or the box around one worm of a large image."""

    def __init__(self, now: Snapshot) -> None:
        self.voxel_size = now.nuclei.voxel_size
        self._offset, self._box = np.zeros(3, int), _worm_box(now)
        self._within = now.masks
        self.masks = _MappedMasks(lambda masks: masks.cropped(self._box) if self._box else masks)
        if self._box is not None:
            self._offset += [side.start for side in self._box]

    def from_input(self, points: np.ndarray) -> np.ndarray:
        return points - self._offset

    def to_input(self, points: np.ndarray) -> np.ndarray:
        return points + self._offset

    def nuclei(self, now: Snapshot) -> Nuclei:
        return now.nuclei.replace(centres=self.from_input(now.nuclei.centres))

    def painted(self, masks: Masks, after: Masks) -> Masks:
        """Return the input's `masks`, now that painting has left them as `after` in this frame."""
        return after if self._box is None else after.moved(self._offset, masks.shape)

    def placement(self, of_input: dict[str, Any]) -> dict[str, Any]:
        """Return the keywords that place a layer in this frame, given those of the input."""
        return of_input | {"translate": of_input["translate"] + of_input["scale"] * self._offset}

    def suits(self, now: Snapshot) -> bool:
        """Return whether the frame still fits the masks' extent and the voxel size."""
        if self._box and self._within and now.masks:
            new = now.masks.only(now.masks.differing(self._within))
            sides = zip(new.box, self._box, strict=True) if new.runs else ()
            if any(own.start < side.start or own.stop > side.stop for own, side in sides):
                return False
        return np.array_equal(self.voxel_size, now.nuclei.voxel_size)


class StraightFrame:
    """The worm with its head on the left and its dorsal side up. It has `InputFrame`'s methods."""

    def __init__(self, now: Snapshot) -> None:
        self.straightening = straightening = Straightening.of(now.annotation.posture)
        self.voxel_size = straightening.voxel_size
        self.from_input, self.to_input = straightening.from_input, straightening.to_input
        self._nuclei = now.nuclei, straightening.nuclei(now.nuclei)
        self.masks = _MappedMasks(lambda masks: Masks.from_array(straightening.labels(masks)))

    def nuclei(self, now: Snapshot) -> Nuclei:
        if self._nuclei[0] is not now.nuclei:
            self._nuclei = now.nuclei, self.straightening.nuclei(now.nuclei)
        return self._nuclei[1]

    def painted(self, masks: Masks, after: Masks) -> Masks:
        """Return the input's `masks`, with each painted straightened voxel's id carried back."""
        before = self.masks(masks)
        if not (touched := after.differing(before)):
            return masks
        region = np.union1d(before.voxels(*touched), after.voxels(*touched))
        stroke = region[before.owners(region) != after.owners(region)]
        voxels = masks.voxels_at(_filled_box(self.to_input(after.coordinates(stroke))))
        places = np.rint(self.from_input(masks.coordinates(voxels))).astype(int)
        sources = np.ravel_multi_index(tuple(places.T), after.shape, mode="clip")
        # Rounding may put a voxel of a neighbour under a stroke that never touched it.
        is_painted = np.isin(sources, stroke) & np.isin(masks.owners(voxels), [0, *touched])
        voxels, ids = voxels[is_painted], after.owners(sources[is_painted])
        # Resampling would leave crumbs of a mask that was erased or filled as a whole.
        masks = masks.without(before.runs.keys() - after.runs.keys())
        voxels_of = {
            id: np.union1d(np.setdiff1d(masks.voxels(id), voxels), voxels[ids == id])
            for id in np.unique(ids).tolist()
        }
        return masks.painted(voxels_of).without([0])

    def placement(self, of_input: dict[str, Any]) -> dict[str, Any]:
        along_x = np.linalg.norm(of_input["affine"][:3, 2]) * abs(of_input["scale"][2])
        scale = self.voxel_size * along_x / self.straightening.posture.voxel_size[2]
        return of_input | {"scale": scale, "translate": np.zeros(3), "affine": np.eye(4)}

    def suits(self, now: Snapshot) -> bool:
        """Return whether the frame still fits, which it does not once an edit moves the midline."""
        if not now.annotation.fitted:
            return False
        old, new = self.straightening.posture, now.annotation.posture
        stays = np.linalg.norm(new.centres - old.centres, axis=1).max() < 2 * old.radii.max()
        return bool(stays and (new.axes[:, 1] * old.axes[:, 1]).sum(axis=1).mean() > 0.5)


Frame = InputFrame | StraightFrame


def _worm_box(now: Snapshot) -> tuple[slice, ...] | None:
    if now.masks is None:
        return None
    margin = np.ceil(_MARGIN * now.radius / now.nuclei.voxel_size).astype(int)
    starts, stops = np.transpose([(side.start, side.stop) for side in now.masks.box])
    low, high = (starts - margin).clip(0), np.minimum(stops + margin, now.masks.shape)
    if np.prod((high - low) / now.masks.shape) > _MOST_SHARE:
        return None
    return tuple(map(slice, low.tolist(), high.tolist()))


def _filled_box(points: np.ndarray) -> np.ndarray:
    """Return all (k, 3) whole coordinates in the box around some points."""
    low, high = np.floor(points.min(axis=0)).astype(int), np.ceil(points.max(axis=0)).astype(int)
    return np.argwhere(np.ones(high - low + 3, bool)) + low - 1
