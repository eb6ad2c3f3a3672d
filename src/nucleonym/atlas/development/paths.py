"""Learning the paths of cells, by aligning whole series stage by stage."""

import numpy as np

from nucleonym.atlas.alignment import fit_affine, fit_similarity, fit_stiffly, transform
from nucleonym.atlas.development.model import POSSIBLE, Development, Lineage
from nucleonym.atlas.development.series import Tracks, cycle_lengths
from nucleonym.errors import InputError

_MOST_STAGES = 104
_MOST_MODES = 10
_FEWEST_CELLS = 3  # the fewest cells from which a frame can be aligned


def learn_paths(lineage: Lineage, tracks: list[Tracks]) -> Development:
    """Return the development over the time that at least half of the series cover."""
    last = np.median([each.times[-1] for each in tracks])
    times = np.linspace(0, last, min(_MOST_STAGES, max(len(each.times) for each in tracks)))
    progress = np.append(0, (cycle_lengths(lineage.lives, times)[1:] ** -0.5).cumsum())
    times = np.interp(np.linspace(0, progress[-1], len(times)), progress, times)
    centres = np.array([_sampled(each, lineage, times) for each in tracks])
    alive = lineage.alive(times)
    possible = (alive > POSSIBLE) & np.isfinite(centres[..., 0]).any(axis=0)
    centres[:, ~possible] = np.nan
    usable = (np.isfinite(centres[..., 0]).sum(axis=2) >= _FEWEST_CELLS).any(axis=0)
    living = np.array([lineage.living(minutes) for minutes in times])
    usable &= (living & possible).sum(axis=1) >= _FEWEST_CELLS
    if last <= 0 or usable.sum() < 2:
        raise InputError("The series have too few stages in common.")
    times, centres, alive, possible = (
        times[usable],
        centres[:, usable],
        alive[usable],
        possible[usable],
    )
    mean, displacements = _aligned(lineage, _with_one_handedness(centres), alive)

    flat = displacements[:, possible].reshape(len(tracks), -1) / np.sqrt(len(tracks) - 1)
    _, deviations, modes = np.linalg.svd(flat, full_matrices=False)
    count = min(len(tracks) - 1, _MOST_MODES)
    modes = (modes.T * deviations)[:, :count].reshape(-1, 3, count).mT
    step = max(np.abs(modes).max() / np.iinfo(np.int8).max, 1e-30)
    return Development(
        *(lineage.names, lineage.mothers, lineage.lives, lineage.life_scatter),
        times=times,
        possible=possible,
        paths=mean[possible].astype(np.float32),
        modes=np.rint(modes / step).astype(np.int8),
        mode_step=np.array(step),
    )


def _sampled(tracks: Tracks, lineage: Lineage, times: np.ndarray) -> np.ndarray:
    """Return (stages, n, 3) where each cell is, or would be if it were alive then.

    One that has divided lies amid its daughters. One that is not yet born follows its mother, at
    the offset that it will be born with.
    """
    centres, seen, (first, after) = tracks.centres.copy(), tracks.seen, tracks.spans.T
    frames = np.arange(len(centres))
    for cell in np.flatnonzero(seen.any(axis=0) & (seen.sum(axis=0) < after - first)):
        own, life = seen[:, cell], frames[first[cell] : after[cell]]
        for axis in range(3):
            centres[life, cell, axis] = np.interp(life, frames[own], centres[own, cell, axis])
    filled = lineage.inherited(centres.swapaxes(0, 1)).swapaxes(0, 1)
    for cell in np.flatnonzero((lineage.mothers >= 0) & (first > 0)):
        birth, mother = first[cell], filled[:, lineage.mothers[cell]]
        filled[:birth, cell] = mother[:birth] + filled[birth, cell] - mother[birth]
    filled[:, ~seen.any(axis=0)] = np.nan

    at = np.interp(times, tracks.times, frames)
    before = np.minimum(at.astype(int), len(frames) - 2)
    share = (at - before)[:, None, None]
    sampled = (1 - share) * filled[before] + share * filled[before + 1]
    margin = np.diff(tracks.times).mean()
    sampled[(times < tracks.times[0] - margin) | (times > tracks.times[-1] + margin)] = np.nan
    return sampled


def _with_one_handedness(centres: np.ndarray) -> np.ndarray:
    """Return (series, stages, n, 3) centres, with the series of the rarer handedness mirrored."""
    known = np.isfinite(centres[..., 0])
    reference, signs = known.sum(axis=(1, 2)).argmax(), np.zeros(len(centres))
    for index, shared in enumerate(known & known[reference]):
        for stage in np.argsort(-shared.sum(axis=1))[: len(shared) // 2 + 1]:
            pair = centres[[reference, index], stage][:, shared[stage]]
            affine = fit_affine(pair[0], pair[1], np.ones(pair.shape[1]))
            signs[index] += np.sign(np.linalg.det(affine)) * pair.shape[1]
    is_rare = (signs < 0) ^ ((signs < 0).mean() > 0.5)
    return centres * np.where(is_rare[:, None], [-1, 1, 1], 1)[:, None, None]


def _aligned(
    lineage: Lineage, centres: np.ndarray, alive: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (stages, n, 3) mean, and each series' displacements from it.

    Each stage is turned to lie on the one after it, and the last has its longest axis along x.
    """
    means, displacements = np.full(centres.shape[1:], np.nan), np.zeros(centres.shape)
    later = None
    for stage in reversed(range(len(means))):
        known = np.isfinite(centres[:, stage, :, 0])
        series = np.flatnonzero(known.sum(axis=1) >= _FEWEST_CELLS)
        cells = known[series].any(axis=0)
        own, weights = centres[series, stage][:, cells], alive[stage, cells]
        mean = _mean_shape(own, weights)
        if later is None:
            mean -= np.average(mean, axis=0, weights=weights)
            axes = np.linalg.eigh(np.cov(mean.T, aweights=weights))[1]
            mean = mean @ (axes * [np.linalg.det(axes), 1, 1])
        else:
            mean = transform(fit_similarity(mean, later[cells], weights, scaled=False), mean)
        moved = np.array([transform(np.linalg.inv(fit_stiffly(mean, e, weights)), e) for e in own])
        means[stage, cells] = np.nanmean(moved, axis=0)
        later = lineage.inherited(means[stage])
        # Series that do not cover this stage would otherwise make it seem to vary less.
        gain = np.sqrt((len(centres) - 1) / max(len(series) - 1, 1))
        offsets = np.full((len(later), len(series), 3), np.nan)
        offsets[cells] = gain * (moved - means[stage, cells]).swapaxes(0, 1)
        displacements[series, stage] = np.nan_to_num(lineage.inherited(offsets)).swapaxes(0, 1)
    return means, displacements


def _mean_shape(specimens: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the mean of (series, n, 3) centres after rigid alignment, at their mean size."""
    mean = specimens[np.isfinite(specimens[..., 0]).sum(axis=1).argmax()]
    for _ in range(3):
        maps = [fit_similarity(each, mean, weights, scaled=False) for each in specimens]
        mean = np.nanmean(list(map(transform, maps, specimens)), axis=0)
    return mean
