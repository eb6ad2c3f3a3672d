"""Left and right partners. Each is an extra sample of the other."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import fit_affine, spacing, transform
from nucleonym.atlas.specimens import name_key

_CLOSE = 0.8  # spacings between a mirrored nucleus and its partner
_LEAST_PAIRED = 0.5  # share of nuclei; a cloud with no symmetry pairs about a third
_BILATERAL = 0.7  # share of names in left and right pairs, from which a body counts as symmetric
_ASYMMETRY = 4.0  # chi-squared of the difference between two sides that is put down to chance


def mirror_partners(mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n,) nucleus at each one's mirror image, or -1, and the (3, 3) mirror.

    `mean` is centred, with its longest axis along x, and the mirror's plane contains that axis.
    """
    tree, unit, affine = KDTree(mean), spacing(mean), np.eye(4)
    angles = np.linspace(0, np.pi, 36, endpoint=False)
    normals = np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])
    mirrors = np.eye(3) - 2 * normals[:, :, None] * normals[:, None, :]
    affine[:3, :3] = min(mirrors, key=lambda mirror: tree.query(mean @ mirror)[0].mean())
    for _ in range(8):
        distances, partners = tree.query(transform(affine, mean))
        affine = fit_affine(mean, mean[partners], 1 / (1 + (2 * distances / unit) ** 4))
    paired = (distances < _CLOSE * unit) & (partners[partners] == np.arange(len(mean)))
    paired &= paired[partners]
    precise = paired & (distances < _CLOSE * unit / 2)
    return np.where(paired & (precise.mean() >= _LEAST_PAIRED), partners, -1), affine[:3, :3]


def named_partners(names: Sequence[str]) -> np.ndarray:
    """Return the (n,) index of the name that differs from each by a final L or R, or its own."""
    index_of = {name_key(name): index for index, name in enumerate(names)}
    other_side = str.maketrans("lr", "rl")
    keys = (key[:-1] + key[-1].translate(other_side) for key in map(name_key, names))
    return np.array([index_of.get(key, index) for index, key in enumerate(keys)])


def symmetrised(
    mean: np.ndarray, displacements: np.ndarray, seen: np.ndarray, partners: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Return the first three arguments as if each specimen's mirror image had been seen too.

    Differences between the two sides of the mean are kept as far as they are significant. The
    rest is noise, which would otherwise pass for evidence of handedness. The result is None
    unless most names come in pairs that mirror each other.
    """
    paired = partners != np.arange(len(mean))
    if paired.mean() < _BILATERAL:
        return None
    normal = np.linalg.svd((mean - mean[partners])[paired], full_matrices=False)[2][0]
    mirror = np.eye(3) - 2 * np.outer(normal, normal)
    images = mean[partners] @ mirror + 2 * (mean[paired] @ normal).mean() * normal
    excess = (mean - images) / 2
    if np.median(np.linalg.norm(excess[paired], axis=1)) > _CLOSE * spacing(mean):
        return None

    # Displacements that both sides share cancel in their difference.
    mirrored = displacements[:, partners] @ mirror
    scatter = np.square((displacements - mirrored) / 2).mean(axis=0)
    counts = np.maximum(len(displacements) * np.minimum(seen, seen[partners]), 1)
    variances = (scatter + scatter[paired].mean(axis=0)) / 2 / counts[:, None]
    chi_squared = (np.square(excess) / (variances + 1e-12)).sum(axis=1)
    chance = _ASYMMETRY / np.maximum(chi_squared, _ASYMMETRY)
    both = np.concatenate([displacements, mirrored])
    return mean - chance[:, None] * excess, both, (seen + seen[partners]) / 2
