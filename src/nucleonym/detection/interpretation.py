"""Deciding whether a specimen's arrays are masks or images, and which channel is the stain."""

import numpy as np

from nucleonym.detection.mask_checks import holds_masks, on_zero
from nucleonym.detection.measurement import as_volume
from nucleonym.detection.stain_names import colours_by_name, stain_by_name
from nucleonym.nuclei import COLOURS
from nucleonym.specimen import Specimen

# The share of the nuclei by which another channel must light more. A name is not final among many
# channels, since NeuroPAL's blue is often called after the filter or the laser of DAPI.
_FOR_CLEAREST, _FOR_NAMED = 0.02, 0.12


def interpret(specimen: Specimen) -> Specimen:
    """Return the specimen with its nuclear channel chosen and its fingerprint taken.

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
    """Return the specimen with a nuclear channel: the user's, a named stain, or the fullest."""
    count = len(specimen.channels)
    if specimen.source.channel is not None or count == 1:
        return specimen.with_channel(specimen.source.channel or 0)
    named = stain_by_name(specimen.channel_names)
    if named is not None and (count <= len(COLOURS) or colours_by_name(specimen.channel_names)):
        return specimen.with_channel(named)
    if (scores := _stain_scores(specimen, named)) is None:
        return specimen.with_channel(named or 0)
    chosen = specimen.with_channel(int(scores.argmax()))
    notes = (stain_note(chosen),) * (chosen.source.channel != named)
    return chosen.replace(stain_scores=tuple(scores.round(3).tolist()), notes=chosen.notes + notes)


def stain_note(specimen: Specimen, reason: str = "because it shows the most nuclei") -> str:
    """Return the sentence that says which channel was taken as the stain, and why."""
    number, name = specimen.source.channel, specimen.source.channel_name
    called = f" ({name})" if name not in ("", f"channel {number}") else ""
    return f"Channel {number}{called}, counted from 0, was taken as the nuclear stain, {reason}."


def _stain_scores(specimen: Specimen, named: int | None) -> np.ndarray | None:
    """Return `Specimen.stain_scores`, or None if no channel shows nuclei."""
    # These are imported late, since their kernels take a while to load and most files never need
    # them.
    from nucleonym.detection.coverage import is_noise, shares_lit
    from nucleonym.detection.preparation import nuclear_area

    favourite = named
    if favourite is None:
        areas = [
            0 if is_noise(image) else nuclear_area(image, specimen.voxel_size)
            for image in specimen.channels
        ]
        if not max(areas):
            return None
        favourite = areas.index(max(areas))
    scores = shares_lit(specimen.channels, favourite, specimen.voxel_size)
    scores[favourite] += _FOR_CLEAREST if named is None else _FOR_NAMED
    return scores
