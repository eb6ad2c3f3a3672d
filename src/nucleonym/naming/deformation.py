"""The most likely displacements of the atlas, given where some of its nuclei seem to be."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from nucleonym.atlas import Atlas
from nucleonym.compiled import bare_kernel


def gradients_at(atlas: Atlas, displacements: np.ndarray) -> np.ndarray:
    """Return the (N, 3) gradient of the random field's energy."""
    gradients = np.zeros_like(displacements)
    _add_gradients(atlas.field.parents, atlas.field.weights, displacements, gradients)
    return gradients


def apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return each of (N, 3, 3) matrices times its own of (N, 3) vectors."""
    return np.einsum("nab,nb->na", matrices, vectors)


def expected_places(atlas: Atlas, displacements: np.ndarray) -> np.ndarray:
    """Return the (N, 3) place of each name, going by the displacements of all the others."""
    slack = apply(atlas.field.own_covariances, gradients_at(atlas, displacements))
    return atlas.mean + displacements - slack


def smooth(
    atlas: Atlas, observed: np.ndarray, weights: np.ndarray, start: np.ndarray, steps: int
) -> np.ndarray:
    """Return the likeliest displacements, given (N, 3) observed ones with (N,) precisions."""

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


@bare_kernel
def _add_gradients(
    parents: np.ndarray, weights: np.ndarray, displacements: np.ndarray, gradients: np.ndarray
) -> None:
    """Add the precision times (N, 3) displacements, by way of its much smaller factor."""
    for i in range(len(parents)):
        blocks = weights[i]
        z = y = x = 0.0
        for b in range(len(blocks)):
            for a in range(3):
                moved = displacements[parents[i, b], a]
                z += blocks[b, 0, a] * moved
                y += blocks[b, 1, a] * moved
                x += blocks[b, 2, a] * moved
        for b in range(len(blocks)):
            for a in range(3):
                pushed = blocks[b, 0, a] * z + blocks[b, 1, a] * y + blocks[b, 2, a] * x
                gradients[parents[i, b], a] += pushed
