"""Simulated calcium movies: an even marker and an indicator in nuclei that move.

Lengths are in µm and times in seconds. A volume is rendered when it is asked for.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import dask.array as da
import numpy as np
from dask import delayed
from numpy.typing import ArrayLike
from scipy import ndimage, signal
from scipy.spatial import KDTree
from scipy.special import expit

from nucleonym.atlas import Atlas
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.simulation.bending import Bend
from nucleonym.simulation.worm_anatomy import pushed_apart
from nucleonym.simulation.worm_optics import blurred
from nucleonym.specimen import MICRONS, Source, Specimen

_VOXEL_SIZE = 1.5, 0.4, 0.4
_INTERVAL = 1 / 6
_MARGIN = 4.5
_RADII = np.array([1.9, 1.3, 1.3])  # the radii of a nucleus as it looks, blur included
_EDGE, _REACH = 4.5, 2.2  # the steepness of its outline, and the radii out to which it is painted
_HAZE, _HAZE_SHARE = np.array([4.0, 2.0, 2.0]), 0.4
_SMEAR_STEP = 0.5  # the distance between the places at which a moving nucleus is painted

# Photons at the centre of a typical nucleus, and the share of them that the whole movie bleaches.
_BRIGHTNESS, _BLEACHED = np.array([300.0, 90.0]), np.array([0.35, 0.15])
_SPREAD = np.array([0.3, 0.4])  # the standard deviation of the log brightness between nuclei
_OFFSET, _DARK_VARIANCE = 100, 16.0
# Both channels lose a factor of e over this depth, this distance from the axis, and this speed.
_FADING_DEPTH, _VIGNETTE, _FADING_SPEED = 60.0, 120.0, 150.0

_INACTIVE = 0.15  # share of the neurons
_STATE_TIMES, _DECAY_TIME, _AMPLITUDES = (0.7, 6.0), 0.8, (0.7, 3.0)

_L1_VOXELS = 4.3  # the voxels to a µm at which an adult head's nuclei are as crowded as a larva's
_JITTER, _DRIFT = 0.12, 0.6
_WAVE_PERIOD, _WAVE_LENGTH, _SWING = 3.0, 350.0, 0.4


@dataclass(frozen=True, eq=False)
class SimulatedMovie:
    """T volumes of K neurons, and their truth. It can stand in for an `io.TimeSeries`."""

    centres: np.ndarray
    """(T, K, 3) true centres in voxels; NaN where a neuron is absent."""
    names: np.ndarray
    """(K,) Python strings. A column with "" holds any nucleus, and not the same one throughout."""
    activity: np.ndarray
    """(K, T) the true relative change of the indicator; 0 throughout for an inactive neuron."""
    brightness: np.ndarray
    """(2, K) photons at the centre of each nucleus at rest, in the marker and the indicator."""
    radii: np.ndarray
    """(K, 3) the physical reach of each nucleus along z, y and x."""
    shape: tuple[int, ...]
    """The (Z, Y, X) shape of one volume."""
    voxel_size: np.ndarray
    interval: float
    """The seconds from one volume to the next."""
    exposure: float
    """The share of the interval for which a slice is exposed, which sets the motion blur."""
    seed: int

    channel_names = ("RFP", "GCaMP")
    source = Source(unit=MICRONS)

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def times(self) -> np.ndarray:
        """(T,) the number of each volume."""
        return np.arange(len(self))

    @property
    def array(self) -> da.Array:
        """(T, 2, Z, Y, X) the whole movie, as a lazy array."""
        render, shape = delayed(lambda index: self.volume(index)), (2, *self.shape)
        return da.stack([da.from_delayed(render(t), shape, np.uint16) for t in range(len(self))])

    def nuclei(self, index: int) -> Nuclei:
        """Return the true nuclei of a volume. Their ids count the K neurons from 1."""
        rows = np.flatnonzero(np.isfinite(self.centres[index, :, 0]))
        centres, names = self.centres[index, rows], self.names[rows]
        return Nuclei.at(centres, ids=rows + 1, names=names, voxel_size=self.voxel_size)

    def specimen(self, index: int) -> Specimen:
        """Return one volume, as if it were read from a file."""
        channels = tuple(self.volume(index))
        return Specimen(
            channels, self.channel_names, voxel_size=self.voxel_size, source=self.source
        )

    def volume(self, index: int) -> np.ndarray:
        """Render the (2, Z, Y, X) uint16 marker and indicator of one volume."""
        nuclei, light = self.nuclei(index), np.zeros((2, *self.shape), np.float32)
        rows, velocities = nuclei.ids - 1, self._velocities(index, nuclei)
        levels = self.brightness[:, rows] * self._gains(nuclei, velocities)
        levels *= (1 - _BLEACHED[:, None]) ** (index / len(self))
        levels[1] *= 1 + self.activity[rows, index]
        smears = velocities * self.interval * self.exposure
        for centre, radii, smear, level in zip(
            nuclei.physical, self.radii[rows], smears, levels.T.astype("f4"), strict=True
        ):
            box, profile = self._profile(centre, radii, smear)
            light[:, *box] += level[:, None, None, None] * profile
        rng = np.random.default_rng([self.seed, index])
        for channel in light:
            haze = blurred(channel[:, ::2, ::2].copy(), _HAZE / self.voxel_size / (1, 2, 2))
            haze = (_HAZE_SHARE * haze).repeat(2, axis=1).repeat(2, axis=2)
            channel += haze[:, : self.shape[1], : self.shape[2]]
            channel += np.sqrt(channel + _DARK_VARIANCE) * rng.standard_normal(self.shape, "f4")
        return (light + _OFFSET).clip(0, 2**16 - 1).astype(np.uint16)

    def _velocities(self, index: int, nuclei: Nuclei) -> np.ndarray:
        """Return the (n, 3) velocities of the nuclei in µm a second.

        A nucleus that cannot be followed moves as its neighbour.
        """
        before, after = max(index - 1, 0), min(index + 1, len(self) - 1)
        steps = (self.centres[after] - self.centres[before])[nuclei.ids - 1] * self.voxel_size
        is_known = np.isfinite(steps[:, 0]) & (nuclei.names != "")
        if before == after or not is_known.any():
            return np.zeros_like(steps)
        nearest = KDTree(nuclei.physical[is_known]).query(nuclei.physical)[1]
        return steps[is_known][nearest] / ((after - before) * self.interval)

    def _gains(self, nuclei: Nuclei, velocities: np.ndarray) -> np.ndarray:
        """Return (n,) the share of its light that each nucleus gives where and as it moves."""
        z, y, x = ((nuclei.centres - np.divide(self.shape, 2)) * self.voxel_size).T
        speeds = np.linalg.norm(velocities, axis=1)
        return np.exp(-z / _FADING_DEPTH - (y**2 + x**2) / _VIGNETTE**2 - speeds / _FADING_SPEED)

    def _profile(
        self, centre: np.ndarray, radii: np.ndarray, smear: np.ndarray
    ) -> tuple[tuple[slice, ...], np.ndarray]:
        """Return a box, and in it the light of a nucleus that moves by `smear` while exposed."""
        reach = _REACH * radii + np.abs(smear) / 2
        ends = np.ceil([centre - reach, centre + reach] / self.voxel_size).clip(0, self.shape)
        box, count = tuple(map(slice, *ends.astype(int))), np.linalg.norm(smear) // _SMEAR_STEP + 1
        places = centre + np.outer((np.arange(count) + 0.5) / count - 0.5, smear)
        squares = sum(
            ((grid * step - at[:, None, None, None]) / radius).astype("f4") ** 2
            for grid, step, at, radius in zip(
                np.ogrid[box], self.voxel_size, places.T, radii, strict=True
            )
        )
        return box, expit(_EDGE * (1 - np.sqrt(squares))).mean(axis=0)


def simulate_movie(
    centres: ArrayLike,
    names: Sequence[str] | np.ndarray | None = None,
    *,
    seed: int = 0,
    voxel_size: ArrayLike = _VOXEL_SIZE,
    shape: tuple[int, int, int] | None = None,
    interval: float = _INTERVAL,
    exposure: float = 0.15,
) -> SimulatedMovie:
    """Make a movie of nuclei at (T, K, 3) centres in µm, which are NaN where one is absent.

    The view is centred on them, and holds them all unless a `shape` is given. `interval` and
    `exposure` are as in `SimulatedMovie`.
    """
    places, size = np.asarray(centres, float), as_voxel_size(voxel_size)
    if places.ndim != 3 or places.shape[2] != 3 or not np.isfinite(places).any():
        raise InputError("The centres of a movie need the shape (volumes, nuclei, 3).")
    rng, (length, count, _) = np.random.default_rng(seed), places.shape
    low, high = np.nanmin(places, axis=(0, 1)), np.nanmax(places, axis=(0, 1))
    view = shape or tuple(np.ceil((high - low + 2 * _MARGIN) / size).astype(int).tolist())
    return SimulatedMovie(
        centres=(places - (low + high) / 2) / size + (np.array(view) - 1) / 2,
        names=np.array([f"n{k + 1}" for k in range(count)] if names is None else names, object),
        activity=_activity(count, length, interval, rng),
        brightness=_BRIGHTNESS[:, None] * rng.lognormal(0, _SPREAD[:, None], (2, count)),
        radii=_RADII * rng.lognormal(0, 0.08, (count, 1)) * rng.lognormal(0, 0.06, (count, 3)),
        shape=view,
        voxel_size=size,
        interval=interval,
        exposure=exposure,
        seed=seed,
    )


def simulated_recording(
    seed: int = 0, *, volumes: int = 60, crawling: bool = False, neurons: int = 120
) -> SimulatedMovie:
    """Make a movie of a random specimen of the built-in adult head, held still or crawling.

    It shows as many of the atlas's `neurons` as are asked for, those nearest to their middle.
    """
    rng, atlas = np.random.default_rng(seed), Atlas.builtin("adult-head")
    head = pushed_apart(_L1_VOXELS * atlas.sample(rng), rng) / _L1_VOXELS
    rows = np.sort(np.linalg.norm(head - np.median(head, axis=0), axis=1).argsort()[:neurons])
    centres = held_still(head[rows], volumes, rng)
    if crawling:
        along = np.linspace(0, np.ptp(head[rows, 2]), 50) / _WAVE_LENGTH
        for index, points in enumerate(centres):
            wave = _SWING * np.sin(2 * np.pi * (along - index * _INTERVAL / _WAVE_PERIOD))
            bent = Bend.of(points, wave).apply(points)
            centres[index] = bent - bent.mean(axis=0)
    return simulate_movie(centres, np.array(atlas.names, object)[rows], seed=seed)


def held_still(centres: np.ndarray, volumes: int, rng: np.random.Generator) -> np.ndarray:
    """Return (T, K, 3) positions in µm for (K, 3) centres that only jitter and drift."""
    drift = ndimage.gaussian_filter1d(rng.normal(size=(volumes, 1, 3)), 8, axis=0)
    jitter = rng.normal(0, _JITTER, (volumes, *centres.shape))
    return centres + _DRIFT * drift / np.sqrt(np.mean(drift**2)) + jitter


def _activity(count: int, length: int, interval: float, rng: np.random.Generator) -> np.ndarray:
    """Return (K, T) states that go on and off, as a slow indicator shows them."""
    decay, traces = np.exp(-interval / _DECAY_TIME), np.zeros((count, length))
    for row in np.flatnonzero(rng.random(count) > _INACTIVE):
        smoothing = min(rng.uniform(*_STATE_TIMES) / interval, length / 10)
        drive = ndimage.gaussian_filter1d(rng.normal(size=length), smoothing)
        is_on = drive > np.quantile(drive, rng.uniform(0.3, 0.85))
        traces[row] = rng.uniform(*_AMPLITUDES) * signal.lfilter([1 - decay], [1, -decay], is_on)
    return traces
