"""Finding a result's image again, also after both have moved."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.review.model import Review


class ImageLink(BaseModel):
    """Where an image was when a file that refers to it was written."""

    relative: str
    absolute: str
    channel: int | None
    scene: int | None

    @classmethod
    def of(cls, review: Review, folder: PathLike) -> ImageLink | None:
        """The link to a review's image from a file in `folder`."""
        if review.image_path is None:
            return None
        relative = review.image_path
        with suppress(ValueError):  # On another Windows drive there is no relative path.
            relative = Path(os.path.relpath(relative, folder))
        places = {"relative": relative.as_posix(), "absolute": review.image_path.as_posix()}
        return cls(**places, channel=review.channel, scene=review.scene)

    def find(self, folder: Path) -> Path:
        """The image for a file in `folder`; where it last was, if it is nowhere."""
        # Another worm may have the same file name, so an image that did not move comes first.
        places = [self.relative, self.absolute, PureWindowsPath(self.absolute).name]
        paths = [Path(os.path.normpath(folder / place)) for place in places]
        return next((path for path in paths if os.access(path, os.R_OK)), paths[1])


def load_image(review: Review, path: PathLike) -> None:
    """Read a review's image, which must have the shape of its masks."""
    image = io.read_specimen(path, channel=review.channel, scene=review.scene).image
    masks = review.now.masks
    if image is None:
        raise InputError(f"{path}: this is not an image.")
    if masks is not None and image.shape != masks.shape:
        raise InputError(f"{path}: its shape is {image.shape}, but the masks have {masks.shape}.")
    review.image, review.image_path = image, Path(path).absolute()


def with_image(review: Review) -> Review:
    """`review` with its image if that can be read. The corrections must open even if not."""
    if review.image_path is not None:
        with suppress(InputError, OSError):
            load_image(review, review.image_path)
    return review
