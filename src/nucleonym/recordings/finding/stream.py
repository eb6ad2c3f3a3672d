"""Streaming the volumes of a recording over the cores, and gathering their nuclei."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from nucleonym.compiled import in_parts
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.recordings.finding.cache import remembering
from nucleonym.recordings.finding.faults import Seen, fault_notes, faults_of
from nucleonym.recordings.finding.finder import Finder
from nucleonym.recordings.finding.roles import (
    NO_ROLES,
    Roles,
    completed,
    level_columns,
    named_roles,
    role_notes,
)
from nucleonym.recordings.volumes import Volumes
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

_SAMPLED = 9  # volumes


class Series(Protocol):
    """What finding needs of an `io.TimeSeries`."""

    @property
    def times(self) -> np.ndarray:
        """(T,) the `t` of each volume."""

    def specimen(self, index: int) -> Specimen:
        """Return one volume. Several threads may ask at once."""


class Found(NamedTuple):
    """The nuclei of a recording, under the names of the `Recording`'s fields."""

    volumes: Volumes
    channels: tuple[str, ...]
    marker: str
    indicator: str
    notes: tuple[str, ...]


def find_volumes(
    series: Series,
    settings: Settings,
    *,
    cache: PathLike | None = None,
    on_progress: Listener = ignore,
) -> Found:
    """Find and measure the nuclei in each volume of images, masks or a table.

    A volume that is empty, blurred or unreadable has a fault, and only the nuclei that the input
    lists for it. With a `cache` folder, no volume is searched twice in the same way.

    Raises:
        InputError: no volume can be read, or those that were sampled show no nuclei.
    """
    on_progress(Progress("Measuring the recording", 0))
    samples = _samples(series)
    first = samples[0]
    if first.masks is None and first.nuclei is not None:
        return _of_table(series, first, settings, on_progress)
    finder = Finder.of(samples, settings)
    see = finder.see if cache is None else remembering(finder, Path(cache), samples, settings)
    volumes = _gathered(series, see, first, on_progress)
    return _found(volumes, finder.titles, finder.roles, first.notes + finder.notes)


def _samples(series: Series) -> list[Specimen]:
    """Return the first volume that can be read in each of a few even stretches of the series."""
    samples, refusals = [], []
    for stretch in np.array_split(np.arange(len(series.times)), _SAMPLED):
        for index in stretch.tolist():
            try:
                samples.append(series.specimen(index))
                break
            except InputError as error:
                refusals.append(error.with_traceback(None))
    if not samples:
        raise refusals[0]
    return [sample for sample in samples if len(sample.channels) == len(samples[0].channels)]


def _of_table(series: Series, first: Specimen, settings: Settings, listener: Listener) -> Found:
    def see(specimen: Specimen) -> Seen:
        assert specimen.nuclei is not None
        return Seen(specimen.nuclei)

    volumes = _gathered(series, see, first, listener)
    if not (titles := level_columns(volumes.nuclei)):
        return _found(volumes, (), NO_ROLES, first.notes)
    usable = np.flatnonzero(np.diff(volumes.starts))
    some = [
        volumes.nuclei.take(volumes.volume_of == v) for v in usable[:: len(usable) // _SAMPLED + 1]
    ]
    named = named_roles(titles, settings)
    roles = completed(named, some, titles, settings)
    return _found(volumes, titles, roles, first.notes + role_notes(named, roles, titles))


def _gathered(
    series: Series, see: Callable[[Specimen], Seen], first: Specimen, listener: Listener
) -> Volumes:
    """Return what each volume shows. One with other channels than the `first` is unreadable."""
    seen: list[Seen | None] = [None] * len(series.times)

    def look(part: slice) -> None:
        try:
            specimen = series.specimen(part.start)
        except InputError:
            return
        if len(specimen.channels) == len(first.channels):
            seen[part.start] = see(specimen)

    in_parts(look, len(seen), 1, "Finding nuclei", listener)
    faults = faults_of(seen)
    none = next(each.nuclei for each in seen if each and len(each.nuclei)).take([])
    kept = [
        each.nuclei if each and not (fault and each.is_detected) else none
        for each, fault in zip(seen, faults, strict=True)
    ]
    return Volumes.of(kept, series.times, faults)


def _found(volumes: Volumes, titles: Sequence[str], roles: Roles, notes: tuple[str, ...]) -> Found:
    marker, indicator = ("" if number is None else titles[number] for number in roles)
    return Found(volumes, tuple(titles), marker, indicator, notes + fault_notes(volumes.faults))
