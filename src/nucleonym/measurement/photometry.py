"""Measuring the nuclei of one animal in every channel of its image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.measurement.bleed import find_bleed_through
from nucleonym.measurement.channel import Channel, Compartment
from nucleonym.measurement.cytoplasm import cytoplasmic_light, is_cytoplasmic
from nucleonym.measurement.depth import find_fading
from nucleonym.measurement.intensities import Intensities
from nucleonym.measurement.nuclear import nuclear_light
from nucleonym.measurement.probes import Probes, place_probes
from nucleonym.measurement.readings import Readings, Shift, Signal, read, signal_of
from nucleonym.measurement.saturation import saturated_shares
from nucleonym.measurement.shift import find_cytoplasm_shift, find_shift
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.slice_shifts import SliceShifts, image_in_register

_STAINED = 0.6  # the share of the nuclei that a stain lights, at the least
_FEW_EDITS = 0.05  # as a share of the masks
_BLEED_ERROR = 0.15  # the share of the bleed-through that may be left in a level


class Measurement(NamedTuple):
    """One channel's values for each nucleus, and what holds for the whole channel."""

    values: Intensities
    channel: Channel


class _Stain(NamedTuple):
    signal: Signal
    readings: Readings


@dataclass(eq=False)
class Photometer:
    """A meter for masks in the (z, y, x) channels of one image.

    It remembers each channel's shift, which is slow to find and which a few edits do not change.
    """

    channels: Sequence[np.ndarray] | np.ndarray
    slice_shifts: SliceShifts | None = None
    """The shifts of slices that are out of register, which are undone as the channels are read."""
    _shifts: dict[int, Shift] = field(default_factory=dict)
    _shifted_against: Masks | None = None

    def measure(
        self,
        nuclei: Nuclei,
        masks: Masks,
        stain: int | None = None,
        *,
        has_given_masks: bool = True,
        on_progress: Listener = ignore,
    ) -> list[Measurement]:
        """Measure the masks that have the ids of `nuclei`, in each channel.

        `stain` is the number of the channel that is the control for bleed-through and depth. Masks
        that were given, and not found in it, may come with a reporter alone. It then counts as a
        stain only if most nuclei are on in it.
        """
        for image in self.channels:
            if image.shape != masks.shape:
                raise InputError(f"The image has the shape {image.shape}, its masks {masks.shape}.")
        if (slices := self.slice_shifts) is not None:
            nuclei, masks = slices.nuclei_in_register(nuclei), slices.masks_in_register(masks)
        earlier = self._shifted_against
        if earlier is None or len(masks.differing(earlier)) > _FEW_EDITS * len(earlier.runs):
            self._shifts, self._shifted_against = {}, masks
        has_mask = np.isin(nuclei.ids, list(masks.runs))
        columns = np.full((len(self.channels), len(Intensities._fields), len(nuclei)), np.nan)
        facts = [Channel()] * len(columns)
        if has_mask.any() and facts:
            probes = place_probes(nuclei.take(has_mask), masks)
            for number, found in self._measure(probes, stain, has_given_masks, on_progress).items():
                columns[number][:, has_mask], facts[number] = found
        return [Measurement(Intensities(*v), fact) for v, fact in zip(columns, facts, strict=True)]

    @cached_property
    def _in_register(self) -> list[np.ndarray]:
        return [image_in_register(image, self.slice_shifts) for image in self.channels]

    def _measure(
        self, probes: Probes, stain: int | None, has_given_masks: bool, on_progress: Listener
    ) -> dict[int, Measurement]:
        found: dict[int, Measurement] = {}
        control = None
        for done, number in enumerate(sorted(range(len(self.channels)), key=lambda n: n != stain)):
            on_progress(Progress("Measuring intensities", done / len(self.channels)))
            signal = signal_of(self._in_register[number])
            readings = read(signal, probes)
            if number == stain:
                found[number] = _levels(readings, readings, probes, is_stain=True)
                if not has_given_masks or np.mean(found[number].values.on == 1) >= _STAINED:
                    control = _Stain(signal, readings)
                    continue
            found[number] = _reporter(signal, readings, probes, control, self._shifts.get(number))
            self._shifts[number] = found[number].channel.shift
        if stain is None or control is None:
            return found
        fading = find_fading(probes.nuclei.physical, probes.volumes, found[stain].values.level)
        return {
            number: Measurement(
                values._replace(depth_corrected=values.level / fading.brightness),
                replace(channel, fading=fading.loss),
            )
            for number, (values, channel) in found.items()
        }


def measure_intensities(
    nuclei: Nuclei,
    masks: Masks,
    channels: Sequence[np.ndarray] | np.ndarray,
    *,
    on_progress: Listener = ignore,
) -> list[Intensities]:
    """Measure the masks that have the ids of `nuclei`, in (z, y, x) channels without a stain."""
    return [
        found.values
        for found in Photometer(channels).measure(nuclei, masks, on_progress=on_progress)
    ]


def measure_levels(
    nuclei: Nuclei, masks: Masks, channels: Sequence[np.ndarray], known: Sequence[Channel]
) -> np.ndarray:
    """Return the (channels, n) levels of nuclei that all have masks, and decide nothing anew.

    Each channel keeps its `known` shift and compartment, and no bleed-through or granules are taken
    off. So the levels in one image compare with those in the next.
    """
    probes, levels = place_probes(nuclei, masks), []
    for image, channel in zip(channels, known, strict=True):
        readings = read(signal_of(image), probes, channel.shift)
        if channel.compartment == "cytoplasm":
            levels.append(cytoplasmic_light(readings, probes).level)
        else:
            levels.append(nuclear_light(readings, probes, is_stain=True).level)
    return np.array(levels)


def _reporter(
    signal: Signal, raw: Readings, probes: Probes, stain: _Stain | None, shift: Shift | None
) -> Measurement:
    """Measure a channel where its nuclei lie, less the stain's light. `shift` may be known."""
    depths, is_known = probes.nuclei.centres[:, 0], shift is not None
    bleed = stain and find_bleed_through(raw, stain.readings, depths)
    if shift is None and stain and bleed:  # The stain's light would hold the masks where they are.
        share = np.float32(np.median(bleed.shares))
        shift = find_shift(lambda at: signal(at) - share * stain.signal(at), probes, raw.noise)
    elif shift is None:
        shift = find_shift(signal, probes, raw.noise)
    source = stain and stain.readings
    if any(shift):
        raw = read(signal, probes, shift)
    if stain and any(shift):
        # The stain's light has moved with the channel, or else it has stayed where the stain is.
        sources = [stain.readings, *([read(stain.signal, probes, shift)] if bleed else [])]
        fits = [(find_bleed_through(raw, each, depths), each) for each in sources]
        bleed, source = min(fits, key=lambda fit: fit[0].misfit if fit[0] else np.inf)
    own = raw.less(bleed.shares, source) if bleed and source else raw
    values, channel = _levels(raw, own, probes, is_stain=False)
    if channel.compartment == "cytoplasm" and not is_known and not any(shift):
        shift = find_cytoplasm_shift(signal, probes, np.where(values.on == 1, values.level, 0))
        if any(shift):
            return _reporter(signal, raw, probes, stain, shift)
    typical = float(np.median(bleed.shares)) if bleed else 0.0
    return Measurement(values, replace(channel, shift=shift, bleed_through=typical))


def _levels(raw: Readings, own: Readings, probes: Probes, *, is_stain: bool) -> Measurement:
    """Work out levels and calls. `own` are the `raw` readings less any bleed-through."""
    bleed, unknown = raw.mean - own.mean, np.full(len(raw.mean), np.nan)
    inner = nuclear_light(own, probes, is_stain, _BLEED_ERROR * bleed.clip(0))
    outer = cytoplasmic_light(own, probes)
    is_outer = not is_stain and is_cytoplasmic(own, outer, inner, probes)
    if is_outer:  # What reaches into the nuclei from outside is then the reporter.
        inner = inner._replace(level=inner.level + inner.granules, granules=0 * inner.granules)
    light = outer if is_outer else inner
    values = Intensities(
        mean=raw.mean,
        background=inner.background,
        spill=inner.spill,
        level=light.level,
        on=unknown,
        threshold=light.threshold,
        marked=unknown,
        bleed=bleed,
        granules=inner.granules,
        nuclear=inner.level,
        cytoplasm=outer.level,
        depth_corrected=light.level,
        saturated=saturated_shares(raw.shell if is_outer else raw.inside),
    )
    compartment: Compartment = "cytoplasm" if is_outer else "nucleus"
    channel = Channel(is_stain, compartment, light.least_threshold, glow=inner.glow)
    return Measurement(values.called(None), channel)
