"""Each channel's intensities as features of the nuclei: `GFP_level`, `GFP_on` and so on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nucleonym.masks import Masks
from nucleonym.measurement.channel import Channel
from nucleonym.measurement.intensities import Intensities, intensity_titles, measured_channels
from nucleonym.measurement.photometry import Photometer
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore
from nucleonym.specimen import Specimen


class Measured(NamedTuple):
    """What measuring adds to a result, under the names of the `Annotation`'s fields."""

    nuclei: Nuclei
    channels: Mapping[str, Channel]


def measure_channels(
    nuclei: Nuclei,
    masks: Masks | None,
    specimen: Specimen,
    *,
    earlier: Mapping[str, Channel] | None = None,
    photometer: Photometer | None = None,
    on_progress: Listener = ignore,
) -> Measured:
    """Give the nuclei the intensities of every channel, in place of any that they had.

    The nuclei's marks are kept, and so are the thresholds that a user gave the `earlier` channels.
    A `photometer` of the specimen's channels makes it quicker to measure again after an edit.
    """
    if masks is None or not specimen.channels:
        return Measured(nuclei, earlier or {})
    stain, is_given = specimen.source.channel, specimen.masks is not None
    photometer = photometer or Photometer(specimen.channels)
    measured = photometer.measure(
        nuclei, masks, stain, has_given_masks=is_given, on_progress=on_progress
    )
    stale, before = intensity_features(nuclei), intensities_of(nuclei)
    features = {name: values for name, values in nuclei.features.items() if name not in stale}
    titles, facts = channel_titles(specimen.channel_names, len(measured)), {}
    nuclei = nuclei.replace(features=features)
    for title, (values, channel) in zip(titles, measured, strict=True):
        given = earlier[title].given_threshold if earlier and title in earlier else None
        facts[title] = replace(channel, given_threshold=given)
        values = values._replace(marked=before.get(title, values).marked)
        nuclei = with_intensities(nuclei, title, values.called(given))
    return Measured(nuclei, facts)


def with_intensities(nuclei: Nuclei, channel: str, values: Intensities) -> Nuclei:
    """Return the nuclei with these values as the features of one channel."""
    own = {f"{channel}_{kind}": column for kind, column in values._asdict().items()}
    return nuclei.replace(features={**nuclei.features, **own})


def intensities_of(nuclei: Nuclei) -> dict[str, Intensities]:
    """Return what `measure_channels` found, by channel, in the file's order.

    What an earlier release did not measure is NaN.
    """
    features, unknown = nuclei.features, np.full(len(nuclei), np.nan)
    return {
        channel: Intensities(
            *(features.get(f"{channel}_{k}", unknown) for k in Intensities._fields)
        )
        for channel in measured_channels(features)
    }


def without_intensities(nuclei: Nuclei, rows: np.ndarray) -> Nuclei:
    """Return the nuclei with the intensities of these rows unknown, as after a change of masks."""
    blank = {
        name: np.where(rows, np.nan, nuclei.features[name]) for name in intensity_features(nuclei)
    }
    return nuclei.replace(features={**nuclei.features, **blank})


def channel_titles(names: Sequence[str] | None, count: int) -> list[str]:
    """Return a distinct title for each channel: its name, or else "channel 0" and so on."""
    given = [name.strip() for name in names or [""] * count]
    return [
        name if name and given.count(name) == 1 else f"{name or 'channel'} {number}"
        for number, name in enumerate(given)
    ]


def intensity_features(nuclei: Nuclei) -> list[str]:
    """Return the titles of the features that `measure_channels` gave."""
    return intensity_titles(nuclei.features)
