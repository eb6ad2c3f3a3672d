"""A confocal microscope: blur that is worst along z, haze, and correlated shot noise."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

# Standard deviations along z, y and x, in voxels at full size.
_FOCUS = np.array([2.6, 1.3, 1.3])
_HAZE = np.array([10.0, 5.5, 5.5])
_HAZE_SHARE = 0.42

_BACKGROUND = 1.0
_VARIANCE_PER_LEVEL = 1.6
# This grain gives adjacent voxels a correlation of 0.6, as straightening does by resampling.
_NOISE_GRAIN = np.full(3, 0.66)


def photograph(stain: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Return the uint8 image of a float32 volume of stain; `scale` is 1 at full size."""
    light = blurred(stain, _FOCUS * scale)
    light *= 1 - _HAZE_SHARE
    _add_haze(light, stain, scale)
    light += _BACKGROUND
    noise = random_field(light.shape, _NOISE_GRAIN, rng)
    # Larger voxels gather more light.
    noise *= np.sqrt(light * np.float32(_VARIANCE_PER_LEVEL * scale))
    light += noise
    return light.clip(0, 255, out=light).astype(np.uint8)


def random_field(shape: tuple[int, ...], grain: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return noise of mean 0 and variance 1, smoothed by `grain` voxels along each axis."""
    # Bytes are far quicker to draw than normal numbers, and smoothing makes them normal.
    white = rng.integers(256, size=shape, dtype=np.uint8) - np.float32(127.5)
    field = blurred(white, grain)
    field /= field[len(field) // 2].std()
    return field


def blurred(volume: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """Return a volume with a Gaussian blur.

    Along the short axes, z and y, a matrix product is the quickest way.
    """
    depth, height, _ = volume.shape
    along_z, along_y = (
        gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, axis=0, truncate=3)
        for size, sigma in zip((depth, height), sigmas, strict=False)
    )
    volume = along_y @ (along_z @ volume.reshape(depth, -1)).reshape(volume.shape)
    return gaussian_filter1d(volume, sigmas[2], output=volume, truncate=3)


def _add_haze(light: np.ndarray, stain: np.ndarray, scale: float) -> None:
    step = max(1, round(3 * scale))
    haze = _HAZE_SHARE * blurred(stain[..., ::step].copy(), _HAZE * scale / (1, 1, step))
    light += haze.repeat(step, axis=2)[..., : light.shape[2]]
