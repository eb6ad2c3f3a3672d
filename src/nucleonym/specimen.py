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
    """What to call its channel, if it has only one; "" for the name in the file."""
    holds_masks: bool = False


@dataclass(frozen=True)
class Source:
    """Where a specimen came from. It travels with every result."""

    path: Path | None = None
    """The file or folder, as an absolute path; None for arrays."""
    scene: int | None = None
    """Which image, if the file has several."""
    channel: int | None = None
    """Which channel shows the nuclei; None until that is settled, and without an image."""
    channel_name: str = ""
    unit: str = ""
    """Of the voxel size: "µm", or "" if that is unknown or gives only proportions."""
    fingerprint: str = ""
    """`Specimen.fingerprint` of the data that were named."""
    columns: str = ""
    """Which columns of a table hold what, if the user had to say so."""
    animal: int | None = None
    """Which animal, if the image has several: from 1 at the top, and the same in later runs."""
    z_reversed: bool = False
    """Whether the file states that it was scanned downward, toward a lower z of the stage."""
    parts: tuple[Part, ...] = ()
    """Each of its files, if it has several. `path` is then the first."""
    time: float | None = None
    """Which time point, if the file is a recording: a table's own value, or else counted from 0."""

    def replace(self, **fields: Any) -> Source:
        """A copy with other fields."""
        return dataclasses.replace(self, **fields)


@dataclass(frozen=True, eq=False)
class Specimen:
    """An image, masks, a table of nuclei, or several of these in one frame.

    Masks are named if there are any, or else the table, or else the image.
    """

    channels: tuple[np.ndarray, ...] = ()
    """The (z, y, x) voxels of each channel, in the file's order."""
    channel_names: tuple[str, ...] = ()
    """One for each channel, or none."""
    masks: np.ndarray | None = None
    """(z, y, x) ids, which are those of `nuclei`."""
    nuclei: Nuclei | None = None
    """A table's centres, pins and features."""
    voxel_size: np.ndarray | None = None
    """(3,) z, y, x in `source.unit`; None if unknown."""
    source: Source = Source()
    hypotheses: Nuclei | None = None
    """Detections in the image to choose among, in place of finding them anew."""
    midline: np.ndarray | None = None
    """(k, 3) a polyline along the body, head first, in place of finding it."""
    row_numbers: np.ndarray | None = None
    """(n,) the row of each of `nuclei` in its file, for messages."""
    notes: tuple[str, ...] = ()
    """What a user should know about how it was read."""
    stain_scores: tuple[float, ...] = ()
    """About the share of the nuclei that each channel lights, if that chose the stain."""

    @property
    def image(self) -> np.ndarray | None:
        """(z, y, x) the nuclear channel; the first, until that is settled."""
        if not self.channels:
            return None
        return self.channels[checked_channel(self.source.channel or 0, len(self.channels))]

    def fingerprint(self) -> str:
        """A checksum of the nuclear channel, or else of the masks, or else of the centres.

        It is of the values, so it survives moving a file and saving it in another format.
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
        """The same, with this channel as the nuclear one."""
        name = self.channel_names[channel] if channel < len(self.channel_names) else ""
        chosen = self.source.replace(channel=channel, channel_name=name, fingerprint="")
        return self.replace(source=chosen)

    def matching(self, fingerprint: str) -> Specimen | None:
        """The same, with the channel that has this fingerprint; None if its data are others.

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
        """A copy with other fields."""
        return dataclasses.replace(self, **fields)


def animal_name(stem: str, animal: int | None) -> str:
    """Return the stem of one animal's files: field.animal2, or `stem` for one without a number."""
    return stem if animal is None else f"{stem}.animal{animal}"


def time_text(time: float) -> str:
    """Return a time as users write it: 12 for 12.0, and 0.25 for a quarter."""
    return np.format_float_positional(float(time), trim="-")


def checked_channel(number: int, count: int) -> int:
    """The number, if an image with `count` channels has it."""
    if not 0 <= number < count:
        have = f"{count} channels, numbered 0 to {count - 1}" if count > 1 else "only channel 0"
        raise InputError(f"There is no channel {number}: the image has {have}.")
    return number
