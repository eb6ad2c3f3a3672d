"""Settling what a specimen's arrays show."""

from nucleonym.detection.mask_checks import holds_masks
from nucleonym.detection.measurement import as_volume
from nucleonym.specimen import Specimen


def interpret(specimen: Specimen) -> Specimen:
    """The specimen with its nuclear channel chosen and its fingerprint taken.

    An image that holds masks becomes masks. A specimen with a fingerprint is returned as it is.
    """
    if specimen.source.fingerprint:
        return specimen
    source = specimen.source
    if specimen.image is not None:
        image = as_volume(specimen.image, "The image")
        alone = specimen.masks is None and specimen.nuclei is None and len(specimen.channels) == 1
        if alone and holds_masks(image):
            specimen = specimen.replace(channels=(), channel_names=(), masks=image)
            source = source.replace(channel=None)
        else:
            source = specimen.with_channel(source.channel or 0).source
    return specimen.replace(source=source.replace(fingerprint=specimen.fingerprint()))
