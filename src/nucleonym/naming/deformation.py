"""The most likely displacements of the atlas, given where some of its nuclei seem to be."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from nucleonym.atlas import Atlas
from nucleonym.naming.field_kernels import add_gradients


def gradients_at(atlas: Atlas, displacements: np.ndarray) -> np.ndarray:
    """(N, 3) gradient of the field's energy."""
    gradients = np.zeros_like(displacements)
    add_gradients(atlas.field.parents, atlas.field.weights, displacements, gradients)
    return gradients


def apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each of (N, 3, 3) matrices times its own of (N, 3) vectors."""
    return np.einsum("nab,nb->na", matrices, vectors)


def smooth(
    atlas: Atlas, observed: np.ndarray, weights: np.ndarray, start: np.ndarray, steps: int
) -> np.ndarray:
    """Displacements given (N, 3) observed ones with (N,) precisions, by conjugate gradients."""

    def system(flat: np.ndarray) -> np.ndarray:
        vectors = flat.reshape(-1, 3)
        return (gradients_at(atlas, vectors) + weights[:, None] * vectors).ravel()

    diagonal = (np.einsum("naa->na", atlas.field.own_precisions) + weights[:, None]).ravel()
    shape = (start.size, start.size)
    solution, _ = cg(
        LinearOperator(shape, system, dtype=float),
        (weights[:, None] * observed).ravel(),
        start.ravel(),
        maxiter=steps,
        M=LinearOperator(shape, lambda flat: flat / diagonal, dtype=float),
    )
    return solution.reshape(-1, 3)
