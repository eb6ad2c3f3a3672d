"""Settling what a specimen's arrays show."""

from nucleonym.detection.mask_checks import holds_masks, on_zero
from nucleonym.detection.measurement import as_volume
from nucleonym.detection.stain_names import stain_by_name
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
        if alone and holds_masks(masks := on_zero(image)):
            specimen = specimen.replace(channels=(), channel_names=(), masks=masks)
            source = source.replace(channel=None, channel_name="")
        else:
            specimen = _with_stain(specimen)
            source = specimen.source
    return specimen.replace(source=source.replace(fingerprint=specimen.fingerprint()))


def _with_stain(specimen: Specimen) -> Specimen:
    """The user's channel, or else the one named after a stain, or else the fullest of nuclei."""
    channel = specimen.source.channel
    if channel is None:
        channel = stain_by_name(specimen.channel_names) if len(specimen.channels) > 1 else 0
    if channel is not None:
        return specimen.with_channel(channel)
    # Imported late, since its kernels take a while to load and most files never need them.
    from nucleonym.detection.preparation import nuclear_area

    areas = [nuclear_area(image, specimen.voxel_size) for image in specimen.channels]
    chosen = specimen.with_channel(areas.index(max(areas)))
    if not max(areas):
        return chosen
    number, name = chosen.source.channel, chosen.source.channel_name
    called = f" ({name})" if name not in ("", f"channel {number}") else ""
    note = (
        f"Channel {number}{called}, counted from 0, was taken as the nuclear stain, because it "
        "shows the most nuclei."
    )
    return chosen.replace(notes=(*chosen.notes, note))
