"""Making one specimen of several images and their masks, from files or from layers."""

from collections.abc import Sequence

import numpy as np

from nucleonym import detection
from nucleonym.errors import InputError
from nucleonym.io.guards import check_image_size, shape_text
from nucleonym.specimen import Specimen


def merge_channels(images: Sequence[Specimen], titles: Sequence[str]) -> Specimen:
    """Return the first image with the channels of all, and the best voxel size that any states.

    `titles` are what messages call the images. The nuclear channel is left to be chosen.
    """
    channels = tuple(channel for image in images for channel in image.channels)
    for image, title in zip(images, titles, strict=True):
        check_same_size(channels[0], image.channels[0], titles[0], title)
    check_image_size((len(channels), *channels[0].shape), channels[0].dtype)
    names = tuple(name for image in images for name in image.channel_names)
    best = max(images, key=lambda image: (bool(image.source.unit), image.voxel_size is not None))
    source = images[0].source.replace(unit=best.source.unit, channel=None, channel_name="")
    notes = best.notes if best.voxel_size is not None else images[0].notes
    return Specimen(channels, names, voxel_size=best.voxel_size, source=source, notes=notes)


def check_same_size(one: np.ndarray, other: np.ndarray, title: str, other_title: str) -> None:
    """Refuse to join two z, y, x stacks of different shapes."""
    if one.shape != other.shape:
        raise InputError(
            f"{title} is {shape_text(one.shape)} voxels and {other_title} is "
            f"{shape_text(other.shape)}, so they cannot be one specimen."
        )


def check_same_animal(specimen: Specimen, titles: Sequence[str], advice: str) -> None:
    """Refuse channels, one for each title, that show different animals. `advice` is the way on."""
    from nucleonym.io.joining.likeness import strangers  # its kernels take a while to load

    if len(specimen.channels) > 1 and (pair := strangers(specimen.channels, specimen.voxel_size)):
        raise InputError(
            f"{titles[pair[0]]} and {titles[pair[1]]} are named as channels of one specimen, but "
            f"their nuclei lie in different places. {advice}"
        )


def outlines_nuclei(masks: np.ndarray) -> bool:
    """Return whether an image may be masks of nuclei, and not a body's outline or grey levels."""
    from scipy import ndimage

    if not detection.holds_masks(masks):
        return False
    patches = ndimage.label(masks)[0] if detection.is_binary(masks) else masks
    volumes = np.unique(patches[patches > 0], return_counts=True)[1]
    return bool(volumes.max() < volumes.sum() / 2)
