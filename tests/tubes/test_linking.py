from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from benchmarks.tube_scores import score_ids, score_tubes
from benchmarks.tube_stacks import simulate_fibres, simulate_lattice
from nucleonym import link_tubes
from nucleonym.simulation import SimulatedStack, simulate_bundle
from nucleonym.tubes.cycle_cover import best_cover
from nucleonym.tubes.neighbours import nearest
from nucleonym.tubes.segments import from_masks, from_points
from nucleonym.tubes.spectrum import Spectrum

seeds = st.integers(0, 2**32)


def score(stack, *method, **options):
    return score_tubes(link_tubes(stack.segments, *method, **options).labels, stack.truth)


@given(seeds, st.integers(1, 40), st.booleans())
def test_the_cover_is_the_best_there_is(seed, count, ties):
    rng = np.random.default_rng(seed)
    gains = rng.normal(1, 1, (count, count)).round(0 if ties else 9)
    gains *= rng.random(gains.shape) < rng.random()
    sources, targets = np.nonzero(gains)
    rows = best_cover(count, sources.copy(), targets.copy(), gains[sources, targets])
    assert len(set(sources[rows])) == len(set(targets[rows])) == len(rows)
    best = gains.clip(0)[linear_sum_assignment(gains.clip(0), maximize=True)].sum()
    assert gains[sources[rows], targets[rows]].sum() == pytest.approx(best)


@given(seeds)
def test_the_nearest_segments_are_those_of_a_full_search(seed):
    rng = np.random.default_rng(seed)
    segments = from_points(np.column_stack([np.arange(60) % 2, 50 * rng.random((60, 2))]))
    positions, reaches = segments.positions, rng.uniform(1, 9, 60)
    found = nearest(segments, positions[:30], np.ones(30, int), 4, (reaches[:30], reaches))
    distances = np.abs(positions[:30, None] - positions[30:]) / (reaches[:30, None] + reaches[30:])
    assert np.array_equal(found, 30 + distances.argsort(axis=1)[:, :4])


@given(seeds, st.integers(-5, 5), st.integers(-5, 5))
def test_overlaps_are_those_of_the_pixels(seed, down, right):
    masks = np.pad(np.random.default_rng(seed).random((2, 5, 5)) < 0.7, [(0, 0), (5, 5), (5, 5)])
    segments = from_masks(masks * np.array([1, 2])[:, None, None])
    shared = segments.shared_area(np.array([0]), np.array([1]), np.array([down + 1j * right]))
    assert shared == (np.roll(masks[0], (down, right), (0, 1)) & masks[1]).sum()


def test_scores_count_links_and_whole_tubes():
    found = score_ids(np.array([1, 2, 3, 1, 2, 3, 4, 3]), np.array([1, 2, 3, 1, 2, 3, 2, 4]))
    assert (found.right, found.false, found.missed) == (3, 1, 1)
    assert (found.f1, found.whole_tubes) == (0.75, pytest.approx(1 / 3))


@pytest.mark.parametrize(("spacing", "radius"), [(14, 4), (30, 7)])
def test_drifting_bundles_with_gaps_and_clutter_are_linked(spacing, radius):
    bundle = simulate_bundle(
        20, spacing=spacing, radius=radius, shrink=0.04, shift=6, jolt=3, missing=0.1, clutter=0.1
    )
    found = score(bundle)
    assert found.f1 >= 0.98
    assert found.whole_tubes >= 0.92


def test_the_drift_is_measured_and_is_needed():
    bundle = simulate_bundle(shrink=0.04, shift=9)
    drift = link_tubes(bundle.segments).drift_table[1:]
    assert np.allclose(np.hypot(drift["shift_y"], drift["shift_x"]), 9, atol=0.5)
    assert np.allclose(drift["scale"], 0.96, atol=0.01)
    assert score(bundle, remove_drift=False).f1 < 0.5


def test_a_few_segments_are_followed_through_large_jolts(discs):
    offsets = np.random.default_rng(0).integers(0, 25, (8, 2))
    cells = [(10, 10, 5), (12, 26, 7), (28, 14, 6), (30, 30, 4)]
    masks = discs(*[[(y + dy, x + dx, r) for y, x, r in cells] for dy, dx in offsets])
    assert score_tubes(link_tubes(masks).labels, masks).errors == 0


def test_crossing_fibres_keep_their_direction():
    assert score(simulate_fibres(20)).whole_tubes >= 0.85


def test_one_slanting_tube_among_straight_ones_stays_whole(discs):
    straight = [(y, x, 4) for y in (8, 20, 32) for x in range(8, 60, 12)]
    masks = discs(*[[*straight, (52, 10 + 3 * step, 5)] for step in range(12)])
    assert score_tubes(link_tubes(masks).labels, masks).errors == 0


def test_longer_gaps_are_bridged_on_request(discs):
    pair = [(15, 15, 5), (45, 40, 7)]
    masks = discs(pair, pair, pair[:1], pair[:1], pair, pair)
    assert len(link_tubes(masks).table) == 3
    assert link_tubes(masks, max_gap=2).table["gaps"].tolist() == [0, 2]


def test_real_neurons_are_linked_at_every_second_slice(real_data):
    objects = tifffile.imread(real_data / "tube-stacks" / "fibsem_truth.tif")[::2]
    assert score(SimulatedStack.from_objects(objects)).f1 >= 0.97


def test_progress_rises_and_can_cancel():
    masks, fractions = simulate_bundle(tubes=12).segments, []
    link_tubes(masks, on_progress=lambda step: fractions.append(step.fraction))
    assert fractions == sorted(fractions)
    with pytest.raises(ZeroDivisionError):
        link_tubes(masks, on_progress=lambda step: 1 / (step.fraction < 0.5))


def test_spectral_cycles_wind_once_with_a_period_that_follows_their_length():
    bundle = simulate_bundle(20)
    tubes = link_tubes(bundle.segments, "spectral")
    assert score_tubes(tubes.labels, bundle.truth).f1 >= 0.99
    assert (tubes.table["winding"] == 1).mean() >= 0.95
    assert (np.diff(tubes.table.groupby("slices")["period"].median()) > 0).all()


def test_spectral_tracing_fails_with_random_vectors(monkeypatch):
    solve, rng = Spectrum.of, np.random.default_rng(0)

    def scrambled(*arguments):
        spectrum = solve(*arguments)
        return replace(spectrum, vectors=rng.normal(size=(*spectrum.vectors.shape, 2)) @ [1, 1j])

    monkeypatch.setattr(Spectrum, "of", scrambled)
    assert score(simulate_bundle(tubes=30), "spectral").f1 < 0.5


def test_spectral_tubes_run_on_from_window_to_window():
    bundle = simulate_bundle(tubes=40, slices=24, missing=0.05, clutter=0.05)
    tubes = link_tubes(bundle.segments, "spectral")
    assert len(tubes.spectra) > 4
    assert score_tubes(tubes.labels, bundle.truth).f1 >= 0.97


def test_the_default_method_solves_an_embedding_on_demand():
    tubes = link_tubes(simulate_bundle().segments)
    spectrum = tubes.spectrum_around(1)
    assert len(spectrum.rows) < len(tubes.ids)
    assert spectrum.cycle(tubes.rows_of(1)).winding == 1


@pytest.mark.parametrize("options", [{"wobble": 0.7}, {"tubes": 150, "spacing": 12, "radius": 3}])
def test_a_regular_lattice_is_not_shifted_by_a_row(options):
    stacks = [simulate_lattice(seed, **options) for seed in range(200, 210)]
    scores = [score_tubes(link_tubes(stack.segments).labels, stack.truth) for stack in stacks]
    assert np.mean([score.f1 for score in scores]) >= 0.98
    assert np.mean([score.whole_tubes for score in scores]) >= 0.92
