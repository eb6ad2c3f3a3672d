"""Finding a result's input again after a move, and knowing that it is still the same."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np
from pydantic import BaseModel

from nucleonym import detection, io
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.joining.file_set import StoredPart, placed_parts, stored_parts
from nucleonym.review.model import Review
from nucleonym.review.snapshot import Snapshot
from nucleonym.specimen import Part, Source, Specimen


class SourceLink(BaseModel):
    """A `Source` as it is stored in a file that may move."""

    relative: str | None = None
    absolute: str | None = None
    scene: int | None = None
    channel: int | None = None
    channel_name: str = ""
    unit: str = ""
    fingerprint: str = ""
    columns: str = ""
    animal: int | None = None
    z_reversed: bool = False
    parts: tuple[StoredPart, ...] = ()
    time: float | None = None

    @classmethod
    def of(cls, source: Source, folder: PathLike) -> SourceLink:
        """Return the link to a source from a file in `folder`."""
        fields = vars(source).copy()
        if (path := fields.pop("path")) is not None:
            fields["relative"] = fields["absolute"] = path.as_posix()
            fields["parts"] = stored_parts(source.parts)
            with suppress(ValueError):  # On another Windows drive there is no relative path.
                fields["relative"] = Path(os.path.relpath(path, folder)).as_posix()
        return cls(**fields)

    def source(self, folder: Path) -> Source:
        """Return the source as seen from `folder`, at its last known path if it cannot be found."""
        source = Source(**self.model_dump(exclude={"relative", "absolute", "parts"}))
        if self.relative is None or self.absolute is None:
            return source
        # Another worm may have the same file name, so an image that did not move comes first.
        places = [self.relative, self.absolute, PureWindowsPath(self.absolute).name]
        paths = [Path(os.path.normpath(folder / place)) for place in places]
        path = next((p for p in paths if os.access(p, os.R_OK)), paths[1])
        return source.replace(path=path, parts=placed_parts(self.parts, path))


def attach_if_own(review: Review, specimen: Specimen) -> bool:
    """Give a review the specimen if it was made from that, and return whether it was."""
    if specimen.source.channel is None and review.source.channel in range(len(specimen.channels)):
        specimen = specimen.with_channel(review.source.channel or 0)  # the likeliest, tried first
    if review.source.fingerprint:
        own = specimen.matching(review.source.fingerprint)
    else:
        own = _matching_by_brightness(specimen, review.now)
    if own is not None:
        review.take_specimen(own)
    return own is not None


def load_specimen(review: Review, path: PathLike) -> None:
    """Read a review's image from `path`, whichever scene and channel it now is there."""
    files = _files_at(Path(path).absolute(), review.source.parts)
    source = review.source
    scenes = io.stack_scenes(files.path, timed=source.time is not None)
    scenes.sort(key=lambda scene: scene != source.scene)
    read = partial(io.read_specimen, files, time=source.time, columns=source.columns)
    if not any(attach_if_own(review, read(scene=scene)) for scene in scenes):
        name = Path(path).name
        raise InputError(f"{name} does not hold the data that these names were given on.")


def with_specimen(review: Review) -> Review:
    """Return the review with its image, or with its `image_problem`.

    The corrections open either way.
    """
    path = review.source.path
    if path is not None and review.source.channel is not None:
        try:
            load_specimen(review, path)
        except (InputError, OSError) as error:
            review.image_problem = f"The image {path} is not shown. {error}"
    return review


def _files_at(path: Path, parts: tuple[Part, ...]) -> io.FileSet:
    """Return the files of a result whose `parts` have moved, so that one of them is at `path`."""
    if not parts:
        return io.FileSet(path)
    own = next((part.path for part in parts if part.path.name == path.name), None)
    if own is None:  # the files were renamed, or merged into one
        return io.file_set(path)
    first = Path(os.path.normpath(path.parent / os.path.relpath(parts[0].path, own.parent)))
    placed = parts if own == path else placed_parts(stored_parts(parts), first)
    # A result has its own masks, so only a missing channel keeps its image from being shown.
    return io.FileSet(first, tuple(p for p in placed if p.path.exists() or not p.holds_masks))


def _matching_by_brightness(specimen: Specimen, now: Snapshot) -> Specimen | None:
    """Return the specimen with the channel whose nuclei lie under the result's masks, or None.

    This identifies the image of a result that has no fingerprint.
    """
    shares = [
        detection.share_centred(now.nuclei, now.masks, now.radius, image)
        for image in specimen.channels
    ]
    if max(shares, default=0) < detection.LEAST_CENTRED:
        return None
    chosen = specimen.with_channel(int(np.argmax(shares)))
    return chosen.matching(chosen.fingerprint())
