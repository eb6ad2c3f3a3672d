"""Moving a result between the file's coordinates and those in which its slices are in register."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nucleonym.left_out import LeftOut
from nucleonym.naming.annotation import Annotation
from nucleonym.slice_shifts import SliceShifts


def in_file(result: Annotation, shifts: SliceShifts | None) -> Annotation:
    """Return a result of the registered stack in the file's coordinates. It keeps the shifts."""
    if shifts is None:
        return result
    return replace(
        _with_points(result, shifts.points_in_file),
        masks=result.masks and shifts.masks_in_file(result.masks),
        transform=replace(result.transform, slice_shifts=shifts),
    )


def in_register(result: Annotation) -> Annotation:
    """Return a result as it lies in the registered stack: the inverse of `in_file`."""
    if (shifts := result.slice_shifts) is None:
        return result
    return replace(
        _with_points(result, shifts.points_in_register),
        masks=result.masks and shifts.masks_in_register(result.masks),
        transform=replace(result.transform, slice_shifts=None),
    )


def left_out_in_file(part: LeftOut, shifts: SliceShifts | None) -> LeftOut:
    """Return a part of the registered stack with its centre and box moved to the file's place."""
    if shifts is None or part.centre is None or part.box is None:
        return part
    centre = shifts.points_in_file(np.array(part.centre))
    low, high = map(tuple, (part.box + (centre - part.centre)).tolist())
    return replace(part, centre=tuple(centre.tolist()), box=(low, high))


def _with_points(result: Annotation, move: Callable[[np.ndarray], np.ndarray]) -> Annotation:
    return replace(
        result,
        nuclei=result.nuclei.replace(centres=move(result.nuclei.centres)),
        expected=move(result.expected),
        history=tuple(replace(turn, positions=move(turn.positions)) for turn in result.history),
        descent=tuple(replace(step, positions=move(step.positions)) for step in result.descent),
    )
