"""What is settled once for a recording, from a few of its volumes, and then applied to each."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import mode

import numpy as np

from nucleonym import detection, measurement, pipeline
from nucleonym.compiled import in_threads
from nucleonym.detection.coverage import is_noise
from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.recordings.finding.faults import LEAST_POWER, Seen, clarity
from nucleonym.recordings.finding.roles import NO_ROLES, Roles, completed, named_roles, role_notes
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

_JUDGED = 3  # volumes


@dataclass(frozen=True, eq=False)
class Finder:
    """The one way in which the nuclei of all volumes of images or masks are found and measured."""

    voxel_size: np.ndarray
    notes: tuple[str, ...]
    detector: detection.Detector | None = None
    """The detector of nuclei; None if the volumes have masks."""
    nuclear: int = 0
    """The channel that the detector searches."""
    power: float = 0.0
    """The `Clarity.power` of a typical volume."""
    titles: tuple[str, ...] = ()
    """The feature for the level of each channel."""
    channels: tuple[measurement.Channel, ...] = ()
    roles: Roles = NO_ROLES

    @classmethod
    def of(cls, samples: Sequence[Specimen], settings: Settings) -> Finder:
        """Settle the channels, the scale and the network on a few volumes that show nuclei."""
        samples = [each for each in samples if _shows_something(each)] or samples
        samples = samples[len(samples) // (2 * _JUDGED) :: max(len(samples) // _JUDGED, 1)]
        samples, first = samples[:_JUDGED], samples[0]
        if settings.reading.channel is None:
            reading = settings.reading.model_copy(update={"channel": first.source.channel})
            settings = settings.model_copy(update={"reading": reading})
        names = measurement.channel_titles(first.channel_names, len(first.channels))
        named = named_roles(names, settings) if names else NO_ROLES
        finder = cls._on(samples, settings, named.nuclear)
        if not finder.channels:
            return finder
        titles = tuple(f"{name}_level" for name in names)
        measured = [replace(finder, titles=titles)._measured(*f) for f in finder._in_each(samples)]
        roles = completed(named, measured, titles, settings)
        if finder.detector and roles.nuclear not in (None, finder.nuclear):
            finder = cls._on(samples, settings, roles.nuclear)
        notes = finder.notes + role_notes(named, roles, names)
        return replace(finder, titles=titles, roles=roles, notes=notes)

    @classmethod
    def _on(cls, samples: Sequence[Specimen], settings: Settings, nuclear: int | None) -> Finder:
        """Return the finder for this nuclear channel, or else for that with the most nuclei."""
        reading = settings.reading.model_copy(update={"channel": nuclear})

        def judged(sample: Specimen) -> tuple[float, Finder, Specimen] | InputError:
            try:
                sample = pipeline.load(sample, reading)
                return (*cls._judged(sample, settings), sample)
            except InputError as error:
                return error

        results = in_threads(judged, samples)
        usable = sorted((r for r in results if isinstance(r, tuple)), key=lambda r: r[0])
        if not usable:
            raise next(error for error in results if isinstance(error, InputError))
        # Blur makes nuclei look larger, so of two the smaller counts.
        _, finder, sample = usable[(len(usable) - 1) // 2]
        if not sample.channels:
            return finder
        stain, is_given = sample.source.channel, finder.detector is None
        facts = (
            measurement.Photometer(each.channels).measure(
                nuclei, masks, stain, has_given_masks=is_given
            )
            for nuclei, masks, each in finder._in_each(samples)
        )
        # One volume may show a shift or a compartment by chance, and so most must agree.
        channels = tuple(
            mode(
                measurement.Channel(False, m.channel.compartment, shift=m.channel.shift) for m in c
            )
            for c in zip(*facts, strict=True)
        )
        return replace(finder, channels=channels)

    @classmethod
    def _judged(cls, sample: Specimen, settings: Settings) -> tuple[float, Finder]:
        """Return the volume of a nucleus in one sample, and the finder that suits the sample."""
        if sample.masks is not None:
            masked = detection.nuclei_in_masks(sample.masks, sample.voxel_size)
            size = masked.nuclei.voxel_size
            return np.median(masked.nuclei.radii.prod(axis=1)), cls(size, masked.notes)
        assert sample.image is not None
        detector = detection.Detector.of(sample.image, sample.voxel_size, settings.detection)
        size, power = detector.resampling.voxel_size, clarity(sample.image, detector).power
        finder = cls(size, detector.notes, detector, sample.source.channel or 0, power)
        return detector.radii.prod(), finder

    def see(self, specimen: Specimen) -> Seen:
        """Return the nuclei of one volume, with their level in each channel."""
        sharpness, nuclei = np.nan, Nuclei.at(np.empty((0, 3)), voxel_size=self.voxel_size)
        with suppress(InputError):  # the volume is blank, or shows no nuclei
            if self.detector:
                power, sharpness = clarity(specimen.channels[self.nuclear], self.detector)
                if power < LEAST_POWER * self.power:
                    return Seen(nuclei)
            nuclei = self._measured(*self._outlined(specimen), specimen)
        return Seen(nuclei, sharpness)

    def _outlined(self, specimen: Specimen) -> tuple[Nuclei, Masks]:
        if self.detector:
            masks, nuclei = self.detector.find(specimen.channels[self.nuclear])
            return nuclei.take(np.isin(nuclei.ids, list(masks.runs))), masks
        labels = specimen.channels[0] if specimen.masks is None else specimen.masks
        masked = detection.nuclei_in_masks(labels, self.voxel_size)
        return masked.nuclei.take(~masked.specks), Masks.from_array(masked.labels)

    def _measured(self, nuclei: Nuclei, masks: Masks, specimen: Specimen) -> Nuclei:
        if not self.titles:
            return nuclei
        levels = measurement.measure_levels(nuclei, masks, specimen.channels, self.channels)
        return nuclei.replace(features=dict(zip(self.titles, levels, strict=True)))

    def _in_each(self, samples: Sequence[Specimen]) -> list[tuple[Nuclei, Masks, Specimen]]:
        """Return the nuclei and the masks of each sample that has any."""
        found = []
        for sample in samples:
            with suppress(InputError):
                found.append((*self._outlined(sample), sample))
        return found


def _shows_something(specimen: Specimen) -> bool:
    arrays = specimen.channels if specimen.masks is None else [specimen.masks]
    return not all(map(is_noise, arrays))
