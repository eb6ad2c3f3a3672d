"""What a file or a layer holds, and where that came from."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei

MICRONS = "µm"


class Part(NamedTuple):
    """One of the files of a specimen whose channels or masks are in separate files."""

    path: Path
    channel_name: str = ""
    """The name for the file's channel, if it has only one; "" keeps the name in the file."""
    holds_masks: bool = False


@dataclass(frozen=True)
class Source:
    """Where a specimen came from. It travels with every result."""

    path: Path | None = None
    """The file or folder, as an absolute path; None for arrays."""
    scene: int | None = None
    """The index of the image, if the file has several."""
    channel: int | None = None
    """The index of the nuclear channel; None until it is chosen, or without an image."""
    channel_name: str = ""
    unit: str = ""
    """The unit of the voxel size: "µm", or "" if that is unknown or gives only proportions."""
    fingerprint: str = ""
    """`Specimen.fingerprint` of the data that were named."""
    columns: str = ""
    """Which columns of a table hold what, if the user had to say so."""
    animal: int | None = None
    """The animal's number, if the image has several: from 1 at the top, and kept in later runs."""
    z_reversed: bool = False
    """Whether the file states that it was scanned downward, toward a lower z of the stage."""
    parts: tuple[Part, ...] = ()
    """The specimen's files, if it has several. `path` is then the first."""
    time: float | None = None
    """The time point, if the file is a recording: a table's own value, or else counted from 0."""

    def replace(self, **fields: Any) -> Source:
        """Return a copy with the given fields replaced."""
        return dataclasses.replace(self, **fields)


@dataclass(frozen=True, eq=False)
class Specimen:
    """An image, masks, a table of nuclei, or several of these in one frame.

    Masks are named if there are any, or else the table, or else the image.
    """

    channels: tuple[np.ndarray, ...] = ()
    """The (z, y, x) voxels of each channel, in the file's order."""
    channel_names: tuple[str, ...] = ()
    """The name of each channel; empty if the channels have no names."""
    masks: np.ndarray | None = None
    """(z, y, x) label image, whose values are the ids of `nuclei`."""
    nuclei: Nuclei | None = None
    """A table's centres, pins and features."""
    voxel_size: np.ndarray | None = None
    """(3,) the size of a voxel along z, y and x, in `source.unit`; None if unknown."""
    source: Source = Source()
    hypotheses: Nuclei | None = None
    """Detections in the image to choose among, in place of finding them anew."""
    midline: np.ndarray | None = None
    """(k, 3) a polyline along the body, head first, in place of finding it."""
    row_numbers: np.ndarray | None = None
    """(n,) the row of each of `nuclei` in its file, for messages."""
    notes: tuple[str, ...] = ()
    """Sentences that tell the user how the specimen was read."""
    stain_scores: tuple[float, ...] = ()
    """Roughly the share of nuclei that each channel shows, if the stain was chosen by that."""

    @property
    def image(self) -> np.ndarray | None:
        """(z, y, x) voxels of the nuclear channel, or of the first channel until one is chosen."""
        if not self.channels:
            return None
        return self.channels[checked_channel(self.source.channel or 0, len(self.channels))]

    def fingerprint(self) -> str:
        """Return a checksum of the nuclear channel, or else of the masks, or else of the centres.

        Only the values count, so the checksum survives moving a file and saving it in another
        format.
        """
        centres = None if self.nuclei is None else self.nuclei.centres[None]
        data = next((part for part in (self.image, self.masks, centres) if part is not None), None)
        if data is None:
            raise InputError("The specimen has no image, masks or centres.")
        digest = xxhash.xxh3_128(repr(data.shape).encode())
        for plane in data:
            digest.update(np.ascontiguousarray(plane).data)
        return digest.hexdigest()

    def with_channel(self, channel: int) -> Specimen:
        """Return a copy that uses this channel as the nuclear stain."""
        name = self.channel_names[channel] if channel < len(self.channel_names) else ""
        chosen = self.source.replace(channel=channel, channel_name=name, fingerprint="")
        return self.replace(source=chosen)

    def matching(self, fingerprint: str) -> Specimen | None:
        """Return a copy whose nuclear channel has this fingerprint, or None if no data match.

        Masks that were named alone still match once their image has joined them.
        """
        numbers = sorted(range(len(self.channels)), key=lambda n: n != self.source.channel)
        for option in map(self.with_channel, numbers) if numbers else [self]:
            if option.fingerprint() == fingerprint:
                return option.replace(source=option.source.replace(fingerprint=fingerprint))
        is_joined = numbers and self.masks is not None
        if is_joined and self.replace(channels=()).fingerprint() == fingerprint:
            stained = self.with_channel(numbers[0])
            return stained.replace(source=stained.source.replace(fingerprint=fingerprint))
        return None

    def replace(self, **fields: Any) -> Specimen:
        """Return a copy with the given fields replaced."""
        return dataclasses.replace(self, **fields)


def animal_name(stem: str, animal: int | None) -> str:
    """Return the stem of one animal's files: field.animal2, or `stem` for one without a number."""
    return stem if animal is None else f"{stem}.animal{animal}"


def time_text(time: float) -> str:
    """Return a time as users write it: 12 for 12.0, and 0.25 for a quarter."""
    return np.format_float_positional(float(time), trim="-")


def checked_channel(number: int, count: int) -> int:
    """Return a channel number, or raise `InputError` if it is not among `count` channels."""
    if not 0 <= number < count:
        have = f"{count} channels, numbered 0 to {count - 1}" if count > 1 else "only channel 0"
        raise InputError(f"There is no channel {number}: the image has {have}.")
    return number
