"""The one edge where axes, channels, dask and multiscale input are resolved."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.guards import check_image_size, shape_text
from nucleonym.io.time_points import RECORDING_ADVICE
from nucleonym.specimen import checked_channel

Axes = str | Sequence[str] | None

_AXIS_LETTERS = {
    **{letter.lower(): letter for letter in "TCZYX"},
    **dict.fromkeys(["channel", "channels", "ch", "s"], "C"),
    **dict.fromkeys(["time", "frame", "frames"], "T"),
}
_MAX_UNLABELLED_CHANNELS = 8


class NotAStackError(InputError):
    """The image is sound, but it is 2D, a time series or otherwise not one 3D stack."""


class RecordingError(NotAStackError):
    """The input has several time points, and one was needed."""


def resolve_axes(shape: Sequence[int], axes: Axes = None, *, timed: bool = False) -> str:
    """Return a letter of "TCZYX" for each axis of one 3D stack, or of a recording if `timed`.

    `axes` holds letters or words; any other label counts as unknown. Unknown axes are z, y, x in
    order. Of those to spare, the first is a recording's time, and the shortest holds the channels.
    Spare axes of length 1 are "T".
    """
    letters = _letters(shape, axes, timed)
    if not timed and time_axis(shape, letters) is not None:
        raise RecordingError(
            f"The image is a time series ({_described(shape, letters)}). {RECORDING_ADVICE}"
        )
    return letters


def time_axis(shape: Sequence[int], letters: Sequence[str]) -> int | None:
    """Return the axis along which an image has several time points, if it has one."""
    return next((axis for axis, n in enumerate(shape) if letters[axis] == "T" and n > 1), None)


def _letters(shape: Sequence[int], axes: Axes, timed: bool) -> str:
    labels = [""] * len(shape) if axes is None else list(axes)
    if len(labels) != len(shape):
        raise InputError(f"The axes {axes!r} do not fit an image of {shape_text(shape)}.")
    letters = [
        "T" if length == 1 else _AXIS_LETTERS.get(str(label).strip().lower(), "?")
        for label, length in zip(labels, shape, strict=True)
    ]
    if 0 in shape:
        raise InputError(f"The image is empty ({shape_text(shape)}).")
    unknown = [axis for axis, letter in enumerate(letters) if letter == "?"]
    wanted = [letter for letter in "ZYX" if letter not in letters]
    has_time = time_axis(shape, letters) is not None
    if (spare := len(unknown) - len(wanted)) > 0 and not has_time:
        may_be_channels = spare == 1 and _channel_axis(shape, letters, unknown) is not None
        if timed or not may_be_channels:
            letters[unknown.pop(0)] = "T"
    if len(unknown) > len(wanted) and (axis := _channel_axis(shape, letters, unknown)) is not None:
        letters[axis] = "C"
        unknown.remove(axis)
    if len(unknown) < len(wanted):
        kind = "a time series in 2D" if has_time else "2D"
        mistaken = {"CYX": "channels", "TYX": "frames", "TCYX": "frames"}.get("".join(letters))
        hint = f" If the {mistaken} are really slices, say so in Fiji under Image > Properties."
        raise NotAStackError(
            f"The image is {kind} ({_described(shape, letters)}), and a 3D stack of several "
            f"slices is needed.{hint if mistaken and shape[0] > 1 else ''}"
        )
    long = [letter for letter, length in zip(letters, shape, strict=True) if length > 1]
    if len(unknown) > len(wanted) or any(long.count(letter) > 1 for letter in "TCZYX"):
        raise NotAStackError(
            f"The image has too many axes ({shape_text(shape)}). A 3D stack is needed, or a time "
            "series of them, with or without channels."
        )
    for axis, letter in zip(unknown, wanted, strict=True):
        letters[axis] = letter
    return "".join(letters)


def _channel_axis(shape: Sequence[int], letters: list[str], unknown: list[int]) -> int | None:
    """Return the unknown axis that is short enough to hold channels, if no axis is marked so."""
    shortest = min(unknown, key=lambda axis: shape[axis])
    return shortest if "C" not in letters and shape[shortest] <= _MAX_UNLABELLED_CHANNELS else None


def to_volume(
    data: Any, axes: Axes = None, channel: int | None = None, time: int | None = None
) -> np.ndarray:
    """Return one (z, y, x) channel, by default the first, of an array, dask array or pyramid.

    A pyramid gives its full resolution, and a lazy array loads only that channel. Axes are
    settled by `resolve_axes`. A recording needs a `time`, which counts from 0.
    """
    array = full_resolution(data)
    letters = resolve_axes(array.shape, axes, timed=time is not None)
    count = array.shape[letters.index("C")] if "C" in letters else 1
    channel = checked_channel(channel or 0, count)
    spatial = [letter for letter in letters if letter in "ZYX"]
    check_image_size([array.shape[letters.index(letter)] for letter in spatial], array.dtype)
    index = [{"T": 0, "C": channel}.get(letter, slice(None)) for letter in letters]
    if (along := time_axis(array.shape, letters)) is not None:
        index[along] = time or 0
    volume = np.asarray(array[tuple(index)]).transpose([spatial.index(letter) for letter in "ZYX"])
    return as_numbers(volume)


def full_resolution(data: Any) -> Any:
    """Return an array, which may be lazy, or else the finest resolution of a pyramid."""
    # numpy would turn napari's pyramids into their lowest resolution without a word.
    if isinstance(data, Sequence) and len(data) and all(hasattr(level, "shape") for level in data):
        shapes = [tuple(level.shape) for level in data]
        if len(set(shapes)) == len(shapes):
            return data[int(np.argmax([np.prod(shape) for shape in shapes]))]
    if hasattr(data, "shape"):
        return data
    try:
        return np.asarray(data)
    except ValueError as error:
        raise InputError("The slices of the image differ in size.") from error


def as_numbers(voxels: np.ndarray) -> np.ndarray:
    """Return the voxels as a contiguous array in this computer's byte order."""
    if voxels.dtype.kind not in "buif":
        raise InputError(f"The voxels must be real numbers, not {voxels.dtype}.")
    return np.ascontiguousarray(voxels, voxels.dtype.newbyteorder("="))


def _described(shape: Sequence[int], letters: Sequence[str]) -> str:
    nouns = {"T": " frames", "C": " channels"}
    return shape_text(
        [
            f"{n}{nouns.get(letter, '') if n > 1 else ''}"
            for n, letter in zip(shape, letters, strict=True)
        ]
    )
