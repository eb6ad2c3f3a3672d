"""A small network that looks around an ellipsoid, corrects it, and says how likely it is real.

It sees the image in the ellipsoid's own frame and relative to its brightness, so it is the same
for any orientation, size and intensity. `scripts/fitter` trains it, on simulated images alone.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from nucleonym.compiled import even_size, in_parts, thread_count
from nucleonym.detection.dense_layer import aligned_layer, weighted_sums
from nucleonym.detection.grid import RADIUS
from nucleonym.detection.interpolation import read_points
from nucleonym.detection.sphere import directions
from nucleonym.progress import Listener, ignore, portion

Network = Literal["larval", "general"]
"""The trained networks: "larval" for confocal larvae, "general" also for embryos and recordings."""

Layers = Sequence[np.ndarray]
"""A network's layers. Each is (inputs + 1, outputs): weights, and biases in the last row."""

# Multiples of the way to the surface, and the number of points at each.
_SHELLS = {0.2: 8, 0.45: 32, 0.68: 62, 0.9: 94, 1.12: 110, 1.36: 110, 1.68: 100, 2.15: 80}
_POINTS = np.vstack([np.float32(reach) * directions(count) for reach, count in _SHELLS.items()])
_INSIDE = np.count_nonzero(np.linalg.norm(_POINTS, axis=1) < 1)
_SURROUNDINGS = np.float32(1.3) * directions(24)
_FAINTEST = 0.02
# In training most very bright things are specks, but no real nucleus may be lost for being bright.
_BRIGHTEST = 0.7
_STAGE = "Fitting ellipsoids"
_BATCH = 256
_LEAST_LOG_ODDS = -4.5
# Ellipsoids that differ by less than these are one.
_SAME_PLACE, _SAME_RADII = 0.25 * RADIUS, 0.4 * RADIUS
_SMALLEST, _LARGEST = 0.35 * RADIUS, 3 * RADIUS
# Where the outputs after the shift go in the symmetric logarithm of the strain.
STRAIN = np.array([[3, 4, 5], [4, 6, 7], [5, 7, 8]])


def weights_file(network: Network) -> Path:
    """Return where a network's weights are kept."""
    return Path(__file__).with_name("weights") / f"{network}.npz"


@cache
def trained_layers(network: Network) -> Layers:
    """Return the weights that ship with the package."""
    with np.load(weights_file(network)) as file:
        return [aligned_layer(file[name]) for name in sorted(file)]


def refine(
    network: Network,
    volume: np.ndarray,
    noise: float,
    ellipsoids: np.ndarray,
    rounds: int,
    on_progress: Listener = ignore,
) -> tuple[np.ndarray, np.ndarray]:
    """Apply `refine_once` several times, each time to the ellipsoids that are `worth_keeping`."""
    for done in range(rounds):
        listener = portion(on_progress, done / rounds, (done + 1) / rounds)
        ellipsoids, log_odds = refine_once(network, volume, noise, ellipsoids, listener)
        rows = worth_keeping(ellipsoids, log_odds)
        ellipsoids, log_odds = ellipsoids[rows], log_odds[rows]
    return ellipsoids, log_odds


def worth_keeping(ellipsoids: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """Return rows, the best first, without the very unlikely and the duplicates of better ones."""
    rows = np.argsort(-log_odds, kind="stable")[: np.count_nonzero(log_odds > _LEAST_LOG_ODDS)]
    return rows[_distinct(ellipsoids[rows])]


def refine_once(
    network: Network,
    volume: np.ndarray,
    noise: float,
    ellipsoids: np.ndarray,
    on_progress: Listener = ignore,
) -> tuple[np.ndarray, np.ndarray]:
    """Return better (n, 4, 3) ellipsoids, and the (n,) log odds that each is on a nucleus."""
    better, log_odds = np.empty_like(ellipsoids), np.empty(len(ellipsoids))

    # Neighbours read the same memory.
    order = np.argsort(ellipsoids[:, 0, 2])

    def fit(part: slice) -> None:
        rows = order[part]
        frames = canonical_frames(volume, ellipsoids[rows])
        features = patch_features(volume, noise, frames, _BRIGHTEST)
        outputs = activations(trained_layers(network), features)[-1]
        better[rows], log_odds[rows] = corrected(frames, outputs), outputs[:, -1]

    size = even_size(len(ellipsoids), _BATCH) if thread_count() > 1 else _BATCH
    in_parts(fit, len(ellipsoids), size, _STAGE, on_progress)
    return better, log_odds


def canonical_frames(volume: np.ndarray, ellipsoids: np.ndarray) -> np.ndarray:
    """Return the ellipsoids with each semi-axis pointing to its brighter side.

    This picks one of the eight equivalent frames of each ellipsoid.
    """
    frames = ellipsoids.copy()
    frames[:, 1:][read_points(volume, ellipsoids, _SURROUNDINGS) @ _SURROUNDINGS < 0] *= -1
    return frames


def patch_features(
    volume: np.ndarray, noise: float, ellipsoids: np.ndarray, brightest: float = np.inf
) -> np.ndarray:
    """Return (n, inputs) for the network: the image around each ellipsoid, its radii and so on.

    After the image's values come the three radii, the brightness and the noise.
    """
    values = read_points(volume, ellipsoids, _POINTS)
    level = np.abs(values[:, :_INSIDE]).mean(axis=1, keepdims=True) + np.float32(_FAINTEST)
    # The values saturate, so that a bright neighbour does not drown a dim nucleus.
    scale = np.abs(values)
    scale += level
    values /= scale
    values *= 4
    values -= 1.4
    radii = np.linalg.norm(ellipsoids[:, 1:], axis=2) / RADIUS
    brightness = np.log(np.minimum(level, brightest)) + 1
    return np.hstack([values, 3 * np.log(radii), brightness, 5 * noise / level])


def activations(layers: Layers, inputs: np.ndarray) -> list[np.ndarray]:
    """Return the inputs of each layer, and then the outputs: shift (3), strain (6) and log odds."""
    values = [inputs]
    for layer in layers:
        sums = weighted_sums(values[-1], layer)
        values.append(sums if layer is layers[-1] else np.maximum(sums, 0, out=sums))
    return values


def corrected(ellipsoids: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return the ellipsoids shifted and strained in their own frames, longest semi-axis first."""
    strain = outputs[:, STRAIN].clip(-0.7, 0.7)
    frames = ellipsoids[:, 1:]
    stretch = np.eye(3, dtype=np.float32) + strain + strain @ strain / 2
    _, radii, axes = np.linalg.svd(stretch @ frames)
    centres = ellipsoids[:, :1] + outputs[:, None, :3].clip(-1.5, 1.5) @ frames
    return np.concatenate([centres, radii.clip(_SMALLEST, _LARGEST)[:, :, None] * axes], axis=1)


def _distinct(ellipsoids: np.ndarray) -> np.ndarray:
    """Return (n,) whether no earlier ellipsoid has nearly the same place and radii as each."""
    radii = np.linalg.norm(ellipsoids[:, 1:], axis=2)
    features = np.hstack([ellipsoids[:, 0] / _SAME_PLACE, radii / _SAME_RADII])
    distinct = [True] * len(ellipsoids)
    pairs = KDTree(features, balanced_tree=False).query_pairs(1, output_type="ndarray")
    for earlier, later in pairs[np.argsort(pairs[:, 0])].tolist():
        if distinct[earlier]:
            distinct[later] = False
    return np.array(distinct, bool)
