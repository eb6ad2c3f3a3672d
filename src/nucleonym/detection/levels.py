"""The grey levels of an image: its background, its bright nuclei and its noise."""

from dataclasses import dataclass

import numpy as np

from nucleonym.errors import InputError

_SAMPLED_VOXELS = 400_000
# Quantiles. Most of a stack is background, and specks fill less than a thousandth of it.
_DARK, _BLACK, _WHITE = 0.1, 0.4, 0.999
# Specks are cut off at this multiple of the contrast.
_CEILING = 2


@dataclass(frozen=True)
class Levels:
    """The background and the level of bright nuclei."""

    black: float
    white: float
    floor: float = -np.inf
    """Darker voxels are padding, not image."""

    @classmethod
    def of(cls, sample: np.ndarray) -> "Levels":
        """From a sample of the voxels."""
        least, most = sample.min(), sample.max()
        if least == most:
            raise InputError(
                "The image is blank: nothing in it is brighter than its background. "
                "Choose the channel with the nuclear stain."
            )
        # Straightening or turning pads a stack with one value, maybe far below its background.
        dark, black, white = np.quantile(sample[sample > least], [_DARK, _BLACK, _WHITE])
        stands_apart = min(dark - least, white - black) > 3 * (black - dark)
        if stands_apart and np.mean(sample == least) > 0.01:
            return cls(float(black), float(white), floor=float(black))
        black, white = np.quantile(sample, [_BLACK, _WHITE])
        return cls(float(black), float(white)) if white > black else cls(float(least), float(most))

    @property
    def contrast(self) -> float:
        """From the background to bright nuclei."""
        return self.white - self.black

    @property
    def limits(self) -> tuple[float, float]:
        """The range outside which voxels say nothing more about nuclei."""
        return self.floor, self.black + _CEILING * self.contrast


def symmetric_sample(stack: np.ndarray) -> np.ndarray:
    """Evenly spread voxels, which are the same ones if an axis is reversed."""
    step = max(1, round(np.cbrt(stack.size / _SAMPLED_VOXELS)))
    halves = [np.arange(0, (size + 1) // 2, step) for size in stack.shape]
    picks = [np.union1d(h, size - 1 - h) for h, size in zip(halves, stack.shape, strict=True)]
    return stack[np.ix_(*picks)].astype(float)


def normalise(volume: np.ndarray) -> float:
    """Bring black to 0 and white to 1, in place, and return the noise of the background."""
    sample = symmetric_sample(volume)
    levels = Levels.of(sample)
    volume -= levels.black
    volume /= levels.contrast
    # Each is about one standard deviation or more. An uneven background inflates the first, and
    # crowded nuclei the second.
    spread = (levels.black - np.quantile(sample, _DARK)) / levels.contrast
    lines = volume[::4, ::4]
    return float(min(spread, 1.6 * np.median(np.abs(lines[..., 2:] - lines[..., :-2]))))
