"""What a user should know about each channel, in plain sentences."""

from collections.abc import Iterator, Mapping

import numpy as np

from nucleonym.measurement.channel import Channel
from nucleonym.measurement.features import intensities_of
from nucleonym.measurement.intensities import Intensities
from nucleonym.nuclei import Nuclei

SATURATED_SHARE = 0.05
"""A nucleus counts as saturated if more than this share of its voxels are."""

_SATURATED_IN_STAIN = 0.25  # a share of the nuclei; a stain is often exposed for its dimmest ones


def channel_notes(nuclei: Nuclei, channels: Mapping[str, Channel]) -> tuple[str, ...]:
    """Return a note on each thing that measuring recognised in a channel; none if all are clean."""
    return tuple(
        note
        for title, values in intensities_of(nuclei).items()
        for note in _notes(title, channels.get(title, Channel()), values)
    )


def _notes(title: str, channel: Channel, values: Intensities) -> Iterator[str]:
    if any(channel.shift):
        steps = zip(channel.shift, "zyx", strict=True)
        shift = ", ".join(f"{step} in {axis}" for step, axis in steps if step)
        yield f"{title} is shifted against the nuclei (in voxels: {shift}). This was corrected."
    saturated = np.count_nonzero(values.saturated > SATURATED_SHARE)
    if saturated > channel.is_stain * _SATURATED_IN_STAIN * len(values.saturated):
        cells = "1 cell" if saturated == 1 else f"{saturated} cells"
        yield f"{title} is saturated in {cells}, where the true level is higher than measured."
    if channel.bleed_through:
        yield (
            f"The stain bleeds through into {title}, at {channel.bleed_through:.0%} of its grey "
            "levels. That light was taken off."
        )
    beside = np.count_nonzero(values.granules > channel.threshold)
    if beside > 1:
        yield f"{title} has granules at {beside} nuclei. Their light was taken off."
    if channel.glow:
        yield f"The body glows in {title}, by about {channel.glow:.3g}. That light was taken off."
    if channel.compartment == "cytoplasm":
        yield f"{title} seems to be in the cytoplasm, so its levels are of the cytoplasm."
