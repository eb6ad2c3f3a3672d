"""Left and right partners, found from positions alone. Each is an extra sample of the other."""

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import fit_affine, spacing, transform

_CLOSE = 0.8  # spacings between a mirrored nucleus and its partner
_LEAST_PAIRED = 0.5  # share of nuclei; a cloud with no symmetry pairs about a third


def mirror_partners(mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each nucleus's mirror image (itself on the midline, -1 if none), and the (3, 3) mirror.

    `mean` is centred, with its longest axis along x; the mirror plane contains that axis.
    """
    tree, unit = KDTree(mean), spacing(mean)
    angles = np.linspace(0, np.pi, 36, endpoint=False)
    normals = np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])
    mirrors = np.eye(3) - 2 * normals[:, :, None] * normals[:, None, :]
    affine = np.eye(4)
    affine[:3, :3] = min(mirrors, key=lambda mirror: tree.query(mean @ mirror)[0].mean())
    for _ in range(8):
        distances, partners = tree.query(transform(affine, mean))
        affine = fit_affine(mean, mean[partners], 1 / (1 + (2 * distances / unit) ** 4))

    paired = (distances < _CLOSE * unit) & (partners[partners] == np.arange(len(mean)))
    paired &= paired[partners]
    precise = paired & (distances < _CLOSE * unit / 2)
    return np.where(paired & (precise.mean() >= _LEAST_PAIRED), partners, -1), affine[:3, :3]
