"""Which channel of a recording is the even marker, and which is the indicator of activity."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.detection import one_named
from nucleonym.measurement.readings import quantile
from nucleonym.nuclei import Nuclei
from nucleonym.settings import RecordingSettings, Settings
from nucleonym.specimen import checked_channel

# These patterns go from the surest sign to the weakest. A sensor may be red, so its name comes
# before any colour.
_SENSOR = r"camp|geco|cameleon|calcium|indicator|activity"
_MARKER = (
    r"marker|reference",
    r"rfp",
    r"cherry|tomato|scarlet|dsred|kate|neptune",
    r"(?<![a-z])red(?![a-z])|(?<!\d)(561|594)(?!\d)",
)
_GREEN = r"[gy]fp|(?<![a-z])green(?![a-z])|(?<!\d)488(?!\d)"
_LEVEL = "|".join(
    [_SENSOR, *_MARKER, _GREEN, r"fp|mean|intensity|signal|fluor|^(c|ch|channel).?\d"]
)
_OTHER_STATISTIC = r"(?<![a-z])(max|min|sd|sdev|std|stdev|sum|median|background|ratio)(?![a-z])"
_LEAST_EVEN = 0.05  # the level of a marker's dimmer nuclei, as a share of its brighter ones'
_EVEN_WEIGHT = 0.1
_LEAST_LIT = 0.5  # the sum of the levels over that of their sizes, which is 0 for noise


class Roles(NamedTuple):
    """The numbers of two channels; None for one that is lacking, or not yet known."""

    marker: int | None
    indicator: int | None

    @property
    def nuclear(self) -> int | None:
        """The channel in which nuclei are found."""
        return self.indicator if self.marker is None else self.marker


NO_ROLES = Roles(None, None)


def named_roles(names: Sequence[str], settings: Settings) -> Roles:
    """Return the roles that the user states, or else that the channels' names tell."""
    stated = settings.traces.indicator if isinstance(settings, RecordingSettings) else None
    marker, indicator = (
        number if number is None else checked_channel(number, len(names))
        for number in (settings.reading.channel, stated)
    )

    def named(signs: Sequence[str], taken: int | None) -> int | None:
        return one_named([name * (number != taken) for number, name in enumerate(names)], signs)

    marker = marker if len(names) > 1 else None  # To choose the only channel says nothing of it.
    indicator = named([_SENSOR], None) if indicator is None else indicator
    marker = named(_MARKER, indicator) if marker is None else marker
    indicator = named([_GREEN], marker) if indicator is None else indicator
    return Roles(None if marker == indicator else marker, indicator)


def completed(
    roles: Roles, volumes: Sequence[Nuclei], titles: Sequence[str], settings: Settings
) -> Roles:
    """Return the roles with those that are lacking told from the levels in a few volumes.

    A marker lights all nuclei, and changes least. A channel that alone lights any is an indicator.
    """
    each = [np.array([nuclei.features[title] for title in titles]) for nuclei in volumes]
    levels = np.hstack(each)
    dim, bright = quantile(levels, np.array([[0.2], [0.8]]))
    evenness = np.nan_to_num(dim.clip(0) / np.where(bright > 0, bright, np.inf))
    lit = np.nansum(levels, axis=1) / np.nansum(np.abs(levels), axis=1).clip(1e-30)

    def best(merits: np.ndarray, least: float, taken: int | None) -> int | None:
        merits = np.where(np.arange(len(merits)) == taken, -np.inf, merits)
        return int(merits.argmax()) if merits.max() > least else None

    marker, indicator = roles
    if marker is None and settings.reading.channel is None:
        merits = 1 - _change(volumes, each) + _EVEN_WEIGHT * evenness
        marker = best(merits * (evenness > _LEAST_EVEN), 0, indicator)
    if indicator is None:
        indicator = best(lit, _LEAST_LIT, marker)
    is_alone = indicator is None and roles.marker is None
    return Roles(None, marker) if is_alone else Roles(marker, indicator)


def _change(volumes: Sequence[Nuclei], levels: Sequence[np.ndarray]) -> np.ndarray:
    """Return (channels,) from 0 to 1 how far levels differ between the volumes, place by place.

    In an animal that moves, this compares different nuclei, in which a marker is also more alike.
    """
    known = [np.nan_to_num(each).clip(0) for each in levels]
    shares = [each / each.mean(axis=1, keepdims=True).clip(1e-30) for each in known]
    changes = []
    for later, nuclei in enumerate(volumes):
        nearest = KDTree(volumes[later - 1].physical).query(nuclei.physical)[1]
        changes.append(np.abs(shares[later] - shares[later - 1][:, nearest]).mean(axis=1) / 2)
    return np.mean(changes, axis=0)


def role_notes(named: Roles, roles: Roles, titles: Sequence[str]) -> tuple[str, ...]:
    """Return what a user should know about roles that were guessed, or that no channel has."""
    marker, indicator = (None if number is None else titles[number] for number in roles)
    if indicator is None:
        return ("No channel shows an indicator, so there is no activity.",)
    if marker is None:
        return (f"There is no marker, so the activity of {indicator} may also show motion.",)
    guess = (
        f"By their contents, {marker} was taken as the even marker and {indicator} as the "
        "indicator. If that is wrong, set the channel and the indicator."
    )
    return (guess,) * (roles != named)


def level_columns(nuclei: Nuclei) -> tuple[str, ...]:
    """Return those of a table's columns that hold the level of a channel."""
    numeric = [title for title, values in nuclei.features.items() if values.dtype != object]
    return tuple(title for title in numeric if title.lower().endswith("level")) or tuple(
        title
        for title in numeric
        if re.search(_LEVEL, title.lower()) and not re.search(_OTHER_STATISTIC, title.lower())
    )
