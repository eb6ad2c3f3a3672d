"""Choosing a typical specimen, and making a first atlas of it."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from nucleonym.atlas import Atlas, AtlasInfo, TrainingSet, check_specimens
from nucleonym.atlas.alignment import is_elongated, spacing
from nucleonym.atlas.straightening import self_straightened
from nucleonym.atlas.training import learn
from nucleonym.nuclei import Nuclei
from nucleonym.progress import ignore

# Lengths are in spacings.
_SMOOTH, _SMOOTH_LENGTH, _INDEPENDENT = 0.4, 8.0, 0.25  # of the noise on copies
_LENGTHWISE = 3.0, 1.5  # factors on those two noises along a slender body
_COPIES, _WAVES = 20, 100
_WHOLE = 0.85  # of the upper quartile of the numbers of nuclei
_QUANTILES = np.linspace(0.02, 0.98, 25)


def along_midline(nuclei: Nuclei) -> Nuclei:
    """Return the nuclei straightened by their own midline if they are slender, with any twist."""
    straight = self_straightened(nuclei.physical)
    return Nuclei.at(straight if is_elongated(straight) else nuclei.physical)


def most_typical(specimens: Sequence[Nuclei]) -> list[int]:
    """Their positions, by how like the others each is in number and layout. Parts come last."""
    counts = np.array([len(nuclei) for nuclei in specimens])
    layouts = np.array([_layout(along_midline(nuclei).centres) for nuclei in specimens])
    unlike = cdist(layouts, layouts, "cityblock") / len(_QUANTILES)
    unlike += np.abs(np.log(counts[:, None] / counts))
    is_part = counts < _WHOLE * np.quantile(counts, 0.75)
    return np.lexsort((np.quantile(unlike, 0.6, axis=1), is_part)).tolist()


def _layout(points: np.ndarray) -> np.ndarray:
    """Quantiles of the log distances between the points, whatever their pose and scale."""
    distances = cdist(points, points[:: len(points) // 300 + 1])
    return np.log(np.quantile(distances[distances > 0], _QUANTILES) / spacing(points))


def atlas_of_copies(specimens: Sequence[Nuclei]) -> Atlas:
    """An atlas of one or two straight, named specimens, which vary as bodies usually do."""
    rng = np.random.default_rng(0)
    copies = [_noisy(specimens[n % len(specimens)], rng) for n in range(_COPIES)]
    return draft_atlas(check_specimens(copies), specimens=len(specimens))


def draft_atlas(training: TrainingSet, specimens: int | None = None) -> Atlas:
    """An atlas to name by but never to refuse by, which needs no calibration."""
    info = AtlasInfo(specimens=specimens or len(training.usable))
    return Atlas(**learn(training, info, None, ignore))


def _noisy(nuclei: Nuclei, rng: np.random.Generator) -> Nuclei:
    points = nuclei.physical - nuclei.physical.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1] / spacing(points)
    # Random Fourier features, with the heavy tails of an exponential covariance.
    frequencies = rng.normal(size=(3, _WAVES)) / np.abs(rng.normal(size=_WAVES)) / _SMOOTH_LENGTH
    waves = np.cos(points @ frequencies + rng.uniform(0, 2 * np.pi, _WAVES))
    smooth = _SMOOTH * np.sqrt(2 / _WAVES) * waves @ rng.normal(size=(_WAVES, 3))
    noise = np.array([smooth, _INDEPENDENT * rng.normal(size=points.shape)])
    if is_elongated(points):
        noise[..., 2] *= np.array(_LENGTHWISE)[:, None]
    return Nuclei.at(points + noise.sum(axis=0), names=nuclei.names)
