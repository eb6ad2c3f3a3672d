"""A simulated worm with voxels of 0.3 µm, and reporters whose true cells and levels are known."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import ndimage

import nucleonym as nn
from nucleonym import measurement
from nucleonym.masks import Masks


class Found(NamedTuple):
    values: measurement.Intensities
    channel: measurement.Channel
    notes: str

    def f1(self, levels):
        called, is_on = self.values.on == 1, levels > 0
        return 2 * (called & is_on).sum() / (called.sum() + is_on.sum())


class Bench:
    def __init__(self, worm):
        self.worm, self.masks = worm, Masks.from_array(worm.labels)
        self.gaps, nearest = ndimage.distance_transform_edt(worm.labels == 0, return_indices=True)
        self.owners = worm.labels[tuple(nearest)]

    def levels(self, count):
        rng = np.random.default_rng(count)
        return rng.uniform(90, 250, 558) * (rng.permutation(558) < count)

    def nuclear(self, levels):
        return np.append(0, levels)[self.worm.labels]

    def cytoplasm(self, levels):
        return np.append(0, levels)[self.owners] * (self.gaps > 0) * (self.gaps < 3.5)

    def glow(self):
        return 80.0 * (self.gaps < 3.5)

    def granules(self):
        beside = np.argwhere((self.gaps > 0) & (self.gaps < 1.5))
        seeds = np.zeros(self.gaps.shape, bool)
        seeds[tuple(np.random.default_rng(1).choice(beside, 120).T)] = True
        return 700.0 * ndimage.binary_dilation(seeds)

    def photograph(self, light, sharp=0.0):
        light = ndimage.gaussian_filter(light, (1, 0.5, 0.5)) + sharp
        return np.random.default_rng(0).poisson(light + 10) + 100

    def measure(self, *images):
        """Return what is found in the last image. The first is said to be the stain."""
        names, source = ("DAPI", "GFP")[-len(images) :], nn.Source(channel=0)
        specimen = nn.Specimen(images, names, masks=self.worm.labels, source=source)
        nuclei, channels = measurement.measure_channels(self.worm.nuclei, self.masks, specimen)
        notes = measurement.channel_notes(nuclei, {"GFP": channels["GFP"]})
        notes = " ".join(note for note in notes if "GFP" in note)
        return Found(measurement.intensities_of(nuclei)["GFP"], channels["GFP"], notes)

    def __call__(self, light, sharp=0.0):
        return self.measure(self.worm.image, self.photograph(light, sharp))


@pytest.fixture(scope="module")
def bench(worm):
    return Bench(worm)


@pytest.mark.parametrize("count", [0, 1, 40, 280, 558])
def test_a_clean_reporter_gets_no_correction_and_no_note(bench, count):
    found = bench(bench.nuclear(bench.levels(count)))
    assert found.notes == ""
    assert found.channel.shift == (0, 0, 0)
    assert not found.values.bleed.any()
    assert not found.values.granules.any()


@pytest.mark.parametrize("shift", [(2, 0, 0), (0, 0, 5), (-2, 2, -1)])
@pytest.mark.parametrize("count", [8, 40])
def test_a_shift_is_found_and_corrected(bench, shift, count):
    levels = bench.levels(count)
    light = bench.nuclear(levels)
    found, plain = bench(np.roll(light, shift, (0, 1, 2))), bench(light)
    assert found.channel.shift == shift
    assert "is shifted" in found.notes
    assert found.f1(levels) >= 0.95
    assert found.values.level[levels > 0] == pytest.approx(plain.values.level[levels > 0], rel=0.1)


@pytest.mark.parametrize(("stray", "note"), [("granules", "has granules"), ("glow", "glows")])
def test_stray_light_switches_no_cell_on_and_hides_none(bench, stray, note):
    light, levels = getattr(bench, stray)(), bench.levels(40)
    alone = bench(light)
    assert alone.values.on.sum() <= 2
    assert note in alone.notes
    assert (alone.channel.shift, alone.channel.compartment) == ((0, 0, 0), "nucleus")
    assert bench(light + bench.nuclear(levels)).f1(levels) >= 0.95


def test_a_shift_is_kept_after_an_edit_and_found_anew_for_other_masks(bench):
    image = bench.photograph(np.roll(bench.nuclear(bench.levels(40)), 4, 2))
    photometer, nuclei = measurement.Photometer([image]), bench.worm.nuclei
    moved = nuclei.replace(centres=nuclei.centres + np.array([0, 0, 4]))
    for own, masks, shift in (
        (nuclei, bench.masks, (0, 0, 4)),
        (nuclei, bench.masks.without([1]), (0, 0, 4)),
        (moved, bench.masks.moved([0, 0, 4], image.shape), (0, 0, 0)),
    ):
        assert photometer.measure(own, masks)[0].channel.shift == shift


@pytest.mark.parametrize("seed", range(4))
def test_granules_as_large_as_nuclei_give_no_shift(bench, seed):
    seeds = np.zeros(bench.gaps.shape)
    beside = np.argwhere((bench.gaps > 1) & (bench.gaps < 4))
    seeds[tuple(np.random.default_rng(seed).choice(beside, 60).T)] = 30_000
    assert bench(ndimage.gaussian_filter(seeds, 1.8)).channel.shift == (0, 0, 0)


def test_many_blurred_nuclei_are_no_glow(bench):
    levels = bench.levels(280)
    assert bench(ndimage.gaussian_filter(bench.nuclear(levels), (2.2, 0.6, 0.6))).f1(levels) > 0.9


def test_a_spot_within_each_nucleus_is_a_reporter_and_no_granule(bench):
    levels, light = bench.levels(40), np.zeros(bench.gaps.shape)
    light[tuple(np.rint(bench.worm.nuclei.centres).astype(int).T)] = 60 * levels
    assert bench(light).f1(levels) >= 0.95


@pytest.mark.parametrize(("own", "all_of_it"), [(0, 0), (4, 0), (0, 4)])
def test_bleed_through_is_taken_off_even_with_a_shift(bench, own, all_of_it):
    levels = bench.levels(40)
    light = np.roll(bench.nuclear(levels), own + all_of_it, 2)
    found = bench(light, np.roll(0.2 * bench.worm.image, all_of_it, 2))
    assert found.channel.bleed_through == pytest.approx(0.2, abs=0.02)
    assert "bleeds through" in found.notes
    assert found.f1(levels) >= 0.95


def test_bleed_through_may_change_with_depth(bench):
    shares = np.geomspace(0.12, 0.3, len(bench.gaps))[:, None, None]
    assert bench(0 * bench.gaps, shares * bench.worm.image).values.on.sum() <= 2


@pytest.mark.parametrize("kind", ["even", "varied", "histone"])
def test_a_reporter_in_all_nuclei_is_no_bleed_through(bench, kind):
    levels = np.full(558, 150.0) if kind == "even" else bench.levels(558)
    if kind == "histone":
        found = bench(0 * bench.gaps, bench.worm.image * levels[bench.owners - 1] / 150)
    else:
        found = bench(bench.nuclear(levels))
    assert found.channel.bleed_through == 0
    assert found.values.on.mean() > 0.95


@pytest.mark.parametrize("nucleus", [0, 1])
def test_a_reporter_in_the_cytoplasm_is_measured_there(bench, nucleus):
    levels = bench.levels(30)
    found = bench(bench.cytoplasm(levels) + nucleus * bench.nuclear(levels))
    assert (found.channel.compartment, found.channel.shift) == ("cytoplasm", (0, 0, 0))
    assert "in the cytoplasm" in found.notes
    assert found.f1(levels) >= 0.9
    assert np.array_equal(found.values.level, found.values.cytoplasm, equal_nan=True)


def test_a_shift_of_the_cytoplasm_is_found_too(bench):
    levels = bench.levels(30)
    found = bench(np.roll(bench.cytoplasm(levels), (2, -1), (0, 1)))
    assert (found.channel.compartment, found.channel.shift) == ("cytoplasm", (2, -1, 0))
    assert found.f1(levels) >= 0.9


@pytest.mark.parametrize("ceiling", [255, 1023, 4095, 65535, 3000.5])
def test_saturation_is_marked_at_any_ceiling(bench, ceiling):
    levels = bench.levels(40)
    levels *= np.where(levels > 200, 3, 0.4)
    image = bench.photograph(bench.nuclear(levels)) * (ceiling / 400)
    found = bench.measure(bench.worm.image, image.round().clip(max=ceiling))
    assert (found.values.saturated[levels > 200] > 0.2).all()
    assert np.count_nonzero(found.values.saturated[levels < 200] > 0.05) <= 2
    assert "is saturated in" in found.notes


def test_levels_are_corrected_for_depth_by_the_stain(bench):
    levels, gains = bench.levels(200), np.geomspace(1, 0.3, len(bench.gaps))[:, None, None]
    light, depths = bench.nuclear(levels), bench.worm.nuclei.centres[levels > 0, 0]
    plain = bench(light).values
    faded = bench.measure(bench.worm.image * gains, bench.photograph(light * gains)).values

    def fall(kind):
        ratios = getattr(faded, kind)[levels > 0] / getattr(plain, kind)[levels > 0]
        shallow, deep = np.quantile(depths, [0.2, 0.8])
        return np.median(ratios[depths > deep]) / np.median(ratios[depths < shallow])

    assert fall("level") < 0.75
    assert fall("depth_corrected") == pytest.approx(1, abs=0.05)


def test_only_a_channel_that_shows_most_nuclei_is_a_stain(bench):
    assert bench.measure(bench.worm.image).channel.is_stain
    assert not bench.measure(bench.photograph(bench.nuclear(bench.levels(40)))).channel.is_stain


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("fill", [0, 7, np.nan, np.inf])
@pytest.mark.parametrize("count", [1, 2, 558])
def test_a_blank_image_or_a_lone_nucleus_has_nothing_on(bench, fill, count):
    image, nuclei = np.full(bench.gaps.shape, fill, "f4"), bench.worm.nuclei.take(np.arange(count))
    specimen = nn.Specimen((image, image), source=nn.Source(channel=0))
    nuclei, channels = measurement.measure_channels(nuclei, bench.masks, specimen)
    assert not any(np.nansum(v.on) for v in measurement.intensities_of(nuclei).values())
    assert measurement.channel_notes(nuclei, channels) == ()
    assert all(np.isfinite([c.threshold, c.glow, c.fading]).all() for c in channels.values())
