"""The one edge where axes, channels, dask and multiscale input are resolved."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.guards import check_image_size, shape_text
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


def resolve_axes(shape: Sequence[int], axes: Axes = None) -> str:
    """A letter of "TCZYX" for each axis of one 3D stack, or an InputError if it is not one.

    `axes` holds letters or words; any other label counts as unknown. Unknown axes are z, y, x in
    order, except that of four the shortest holds the channels. Spare axes of length 1 are "T".
    """
    labels = [""] * len(shape) if axes is None else list(axes)
    if len(labels) != len(shape):
        raise InputError(f"The axes {axes!r} do not fit an image of {shape_text(shape)}.")
    letters = [
        "T" if length == 1 else _AXIS_LETTERS.get(str(label).strip().lower(), "?")
        for label, length in zip(labels, shape, strict=True)
    ]
    if 0 in shape:
        raise InputError(f"The image is empty ({shape_text(shape)}).")
    if any(letter == "T" and length > 1 for letter, length in zip(letters, shape, strict=True)):
        raise NotAStackError(
            f"The image is a time series ({_described(shape, letters)}), and one 3D stack is "
            "needed. Save one time point or, if the frames are really slices, say so in Fiji "
            "under Image > Properties."
        )
    unknown = [axis for axis, letter in enumerate(letters) if letter == "?"]
    wanted = [letter for letter in "ZYX" if letter not in letters]
    if len(unknown) == len(wanted) + 1 and "C" not in letters:
        shortest = min(unknown, key=lambda axis: shape[axis])
        if shape[shortest] <= _MAX_UNLABELLED_CHANNELS:
            letters[shortest] = "C"
            unknown.remove(shortest)
    if len(unknown) < len(wanted):
        hint = " If the channels are really slices, say so in Fiji under Image > Properties."
        raise NotAStackError(
            f"The image is 2D ({_described(shape, letters)}), and a 3D stack of several slices is "
            f"needed.{hint if letters == list('CYX') else ''}"
        )
    if len(unknown) > len(wanted) or any(letters.count(letter) > 1 for letter in "CZYX"):
        raise NotAStackError(
            f"The image has too many axes ({shape_text(shape)}), as a time series does. "
            "One 3D stack is needed, with or without channels."
        )
    for axis, letter in zip(unknown, wanted, strict=True):
        letters[axis] = letter
    return "".join(letters)


def to_volume(data: Any, axes: Axes = None, channel: int | None = None) -> np.ndarray:
    """One (z, y, x) channel, the first by default, of an array, a dask array or a pyramid.

    A pyramid gives its full resolution, and a lazy array loads only that channel. Axes are
    settled by `resolve_axes`.
    """
    array = _full_resolution(data)
    letters = resolve_axes(array.shape, axes)
    count = array.shape[letters.index("C")] if "C" in letters else 1
    channel = checked_channel(channel or 0, count)
    spatial = [letter for letter in letters if letter in "ZYX"]
    check_image_size([array.shape[letters.index(letter)] for letter in spatial], array.dtype)
    index = tuple({"T": 0, "C": channel}.get(letter, slice(None)) for letter in letters)
    volume = np.asarray(array[index]).transpose([spatial.index(letter) for letter in "ZYX"])
    return as_numbers(volume)


def _full_resolution(data: Any) -> Any:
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
    """The voxels, contiguous and in this computer's byte order."""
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
