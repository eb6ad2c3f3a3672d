"""A result with its image, as if the animal lay straight: head left and dorsal up."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.naming.annotation import Annotation
from nucleonym.nuclei import Nuclei
from nucleonym.posture import Straightening
from nucleonym.review.files.suffixes import LABELS_SUFFIX
from nucleonym.review.model import Review


class Straightened(NamedTuple):
    """All in the voxels of the straightened stack."""

    nuclei: Nuclei
    channels: list[np.ndarray]
    labels: np.ndarray | None


def straightened(review: Review) -> Straightened:
    """The corrected nuclei, their masks, and every channel that is at hand."""
    annotation = review.annotation
    straightening, masks = Straightening.of(annotation.posture), annotation.masks
    channels = review.specimen.channels if review.specimen else ()
    return Straightened(
        straightening.nuclei(annotation.nuclei),
        [straightening.image(channel) for channel in channels],
        None if masks is None else straightening.labels(masks),
    )


def lies_straight(annotation: Annotation) -> bool:
    """Whether it is alone in its image, and its midline keeps within a radius of a line."""
    if not annotation.atlas.body.has_midline or not annotation.fitted:
        return True
    posture = annotation.posture
    chord = np.linspace(posture.centres[0], posture.centres[-1], len(posture.centres))
    bend = np.linalg.norm(posture.centres - chord, axis=1).max()
    return annotation.source.animal is None and bool(bend < posture.radii.max())


def write_straightened(review: Review, path: Path) -> None:
    """Write the `straightened_files`."""
    if review.image_problem:
        raise InputError(f"There is no image to straighten. {review.image_problem}")
    nuclei, channels, labels = straightened(review)
    calibration = nuclei.voxel_size, review.source.unit
    table = review.annotation.table.assign(**dict(zip("zyx", nuclei.centres.T, strict=True)))
    path.parent.mkdir(parents=True, exist_ok=True)
    io.write_csv(table, path.with_suffix(".csv"))
    if labels is not None:
        io.write_labels(labels, path.with_suffix(LABELS_SUFFIX), *calibration)
    if review.specimen and channels:
        io.write_image(channels, path, *calibration, review.specimen.channel_names)


def straightened_files(review: Review, path: Path) -> list[Path]:
    """The image at `path` and the masks beside it, where there are any, and the table."""
    image = [path] if review.image is not None else []
    masks = [path.with_suffix(LABELS_SUFFIX)] if review.now.masks is not None else []
    return [*image, *masks, path.with_suffix(".csv")]
