"""Choosing a typical specimen, and making a first atlas of it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from scipy.spatial.distance import cdist

from nucleonym.atlas import Atlas, AtlasInfo, TrainingSet, check_specimens
from nucleonym.atlas.alignment import is_elongated, spacing
from nucleonym.atlas.specimens import collect_names
from nucleonym.atlas.straightening import self_straightened
from nucleonym.atlas.training import learn
from nucleonym.atlas.training_set import FEWEST_NAMES
from nucleonym.errors import InputError
from nucleonym.naming.parameters import LEARNING
from nucleonym.nuclei import Nuclei
from nucleonym.progress import ignore

_COPIES, _WAVES = 20, 100
_QUANTILES = np.linspace(0.02, 0.98, 25)


def first_atlas(specimens: Sequence[Nuclei], fresh_names: Iterator[str]) -> Atlas:
    """Train an atlas on the named specimens if they cover the body, or else on the most typical."""
    counts = np.array([len(nuclei) for nuclei in specimens])
    named = [nuclei for nuclei in specimens if np.count_nonzero(nuclei.names != "") >= FEWEST_NAMES]
    if len(collect_names(named)) >= LEARNING.well_named * np.median(counts):
        with suppress(InputError):  # they are too few, or share too few names
            return draft_atlas(check_specimens(named))
    straight = [along_midline(nuclei.physical) for nuclei in specimens]
    # Numbers alone would not do: a specimen of another kind can have as many nuclei as the others.
    layouts = np.array(list(map(_layout, straight)))
    unlike = cdist(layouts, layouts, "cityblock") / len(_QUANTILES)
    unlike += np.abs(np.log(counts[:, None] / counts))
    is_part = counts < LEARNING.whole * np.quantile(counts, 0.75)
    typical = straight[np.lexsort((np.quantile(unlike, 0.6, axis=1), is_part))[0]]
    return atlas_of_copies([Nuclei.at(typical, names=[next(fresh_names) for _ in typical])])


def along_midline(points: np.ndarray) -> np.ndarray:
    """Return the points straightened by their own midline if they are slender, with any twist."""
    straight = self_straightened(points)
    return straight if is_elongated(straight) else points


def _layout(points: np.ndarray) -> np.ndarray:
    """Return quantiles of the log distances between the points, whatever their pose and scale."""
    distances = cdist(points, points[:: len(points) // 300 + 1])
    return np.log(np.quantile(distances[distances > 0], _QUANTILES) / spacing(points))


def atlas_of_copies(
    specimens: Sequence[Nuclei], noise: tuple[float, float] = LEARNING.noise
) -> Atlas:
    """Train an atlas on copies of a few named specimens, with smooth and independent noise."""
    rng = np.random.default_rng(0)
    count = max(_COPIES, len(specimens))
    copies = [_noisy(specimens[n % len(specimens)], noise, rng) for n in range(count)]
    return draft_atlas(check_specimens(copies), specimens=len(specimens))


def draft_atlas(training: TrainingSet, specimens: int | None = None) -> Atlas:
    """Train an atlas without a calibration, which can name specimens but not refuse them."""
    info = AtlasInfo(specimens=specimens or len(training.usable))
    return Atlas(**learn(training, info, None, ignore))


def _noisy(nuclei: Nuclei, sizes: tuple[float, float], rng: np.random.Generator) -> Nuclei:
    points = nuclei.physical - nuclei.physical.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1] / spacing(points)
    # Random Fourier features, with the heavy tails of an exponential covariance.
    frequencies = rng.normal(size=(3, _WAVES)) / np.abs(rng.normal(size=_WAVES))
    waves = np.cos(points @ frequencies / LEARNING.noise_length + rng.uniform(0, 2 * np.pi, _WAVES))
    smooth = np.sqrt(2 / _WAVES) * waves @ rng.normal(size=(_WAVES, 3))
    noise = np.array([smooth, rng.normal(size=points.shape)])
    noise *= np.array(sizes)[:, None, None]
    if is_elongated(points):
        noise[..., 2] *= np.array(LEARNING.lengthwise)[:, None]
    return Nuclei.at(points + noise.sum(axis=0), names=nuclei.names)
