"""Each channel's intensities as features of the nuclei: `GFP_level`, `GFP_on` and so on."""

from collections.abc import Sequence

import numpy as np

from nucleonym.detection.intensities import Intensities, measure_intensities
from nucleonym.detection.photometry import Photometer
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore
from nucleonym.specimen import Specimen


def measure_channels(
    nuclei: Nuclei,
    masks: Masks | None,
    specimen: Specimen,
    *,
    photometer: Photometer | None = None,
    on_progress: Listener = ignore,
) -> Nuclei:
    """The nuclei with the intensities of every channel, in place of any that they had.

    A `photometer` of the specimen's channels makes it quicker to measure again after an edit.
    """
    if masks is None or not specimen.channels:
        return nuclei
    channels = photometer or specimen.channels
    measured = measure_intensities(nuclei, masks, channels, on_progress=on_progress)
    stale = intensity_features(nuclei)
    features = {name: values for name, values in nuclei.features.items() if name not in stale}
    titles = channel_titles(specimen.channel_names, len(measured))
    for channel, intensities in zip(titles, measured, strict=True):
        features |= {f"{channel}_{kind}": values for kind, values in intensities._asdict().items()}
    return nuclei.replace(features=features)


def intensities_of(nuclei: Nuclei) -> dict[str, Intensities]:
    """What `measure_channels` found, by channel, in the file's order."""
    found = {}
    for channel in (name.removesuffix("_on") for name in nuclei.features if name.endswith("_on")):
        names = [f"{channel}_{kind}" for kind in Intensities._fields]
        if nuclei.features.keys() >= set(names):
            found[channel] = Intensities(*(nuclei.features[name] for name in names))
    return found


def without_intensities(nuclei: Nuclei, rows: np.ndarray) -> Nuclei:
    """The nuclei with the intensities of these rows unknown, as after a change of their masks."""
    blank = {
        name: np.where(rows, np.nan, nuclei.features[name]) for name in intensity_features(nuclei)
    }
    return nuclei.replace(features={**nuclei.features, **blank})


def channel_titles(names: Sequence[str] | None, count: int) -> list[str]:
    """A distinct title for each channel: its name, or else "channel 0", "channel 1" and so on."""
    given = [name.strip() for name in names or [""] * count]
    return [
        name if name and given.count(name) == 1 else f"{name or 'channel'} {number}"
        for number, name in enumerate(given)
    ]


def intensity_features(nuclei: Nuclei) -> list[str]:
    """The titles of the features that `measure_channels` gave."""
    return [
        f"{channel}_{kind}" for channel in intensities_of(nuclei) for kind in Intensities._fields
    ]
