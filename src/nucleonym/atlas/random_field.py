"""One Gaussian over the displacements of all nuclei, with a sparse precision matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu, spsolve
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import spacing
from nucleonym.atlas.symmetry import mirror_partners
from nucleonym.compiled import inner_products

# These constants were chosen by cross-validation within the training worms. Lengths are in
# spacings.
_PARENTS = 32
_GLOBAL_MODES = 3
_TAPER_LENGTH = 1.9
_TAPER_ELONGATION = 0.42  # power of the body's aspect ratio that stretches the taper along it
_SMOOTH_LENGTH = 8.0
_SMOOTH_ROUGHNESS = 0.05
_JITTER = 0.055
_AFFINE_SLACK = 0.15
# This share of the scatter that in-painting loses is restored. Much of that scatter is outliers,
# which naming allows.
_RESTORED = 0.5
_PRIOR_SPECIMENS = 4
_BATCH = 128
_MAIN_MODES = 50
_CG_STEPS = 20


@dataclass(frozen=True, eq=False)
class GaussianRandomField:
    """Each nucleus's displacement, regressed on those of nearby nuclei that come before it.

    This is Vecchia's approximation. With `d` the displacements, the vectors
    `sum(weights[i, k] @ d[parents[i, k]] for k)` are independent standard normals.
    """

    parents: np.ndarray
    """(n, k) the nuclei that each is regressed on, then itself."""
    weights: np.ndarray
    """(n, k, 3, 3) float32; zero where a nucleus has too few before it."""

    @cached_property
    def _whitening(self) -> sparse.bsr_array:
        count, width = self.parents.shape
        rows = np.arange(count + 1) * width
        blocks = self.weights.reshape(-1, 3, 3).astype(float)
        return sparse.bsr_array((blocks, self.parents.ravel(), rows), shape=(3 * count, 3 * count))

    @cached_property
    def _transposed(self) -> sparse.bsr_array:
        return self._whitening.T

    @cached_property
    def precision(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The inverse covariance by rows of blocks: row starts, sorted columns, 3 × 3 blocks."""
        matrix = self._transposed @ self._whitening
        matrix.sort_indices()
        blocks = matrix.data.astype(np.float32)  # small enough to stay in the cache
        return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), blocks

    @property
    def _block_rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.parents)), np.diff(self.precision[0]))

    @cached_property
    def own_precisions(self) -> np.ndarray:
        """(n, 3, 3) the precision of each nucleus when all the others are known."""
        _, columns, blocks = self.precision
        return blocks[columns == self._block_rows].astype(float)

    @cached_property
    def own_covariances(self) -> np.ndarray:
        """(n, 3, 3) the inverses of `own_precisions`."""
        return np.linalg.inv(self.own_precisions)

    @cached_property
    def own_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 3) eigenvalues and the (n, 3, 3) eigenvectors of `own_covariances`."""
        return np.linalg.eigh(self.own_covariances)

    def strongest_pairs(self, per_nucleus: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the (pairs, 2) most strongly coupled nuclei, and their blocks of the precision."""
        pairs, blocks = self._pairs_by_strength
        count = per_nucleus * len(self.parents)
        return pairs[:count], blocks[:count]

    @cached_property
    def _pairs_by_strength(self) -> tuple[np.ndarray, np.ndarray]:
        rows, (_, columns, blocks) = self._block_rows, self.precision
        pairs, blocks = np.column_stack([rows, columns])[rows < columns], blocks[rows < columns]
        own = np.trace(self.own_precisions, axis1=1, axis2=2)
        order = np.argsort(-np.square(blocks).sum(axis=(1, 2)) / own[pairs].prod(axis=1))
        return pairs[order], blocks[order]

    @cached_property
    def main_modes(self) -> np.ndarray:
        """(modes, n, 3) the principal components at one standard deviation."""
        size, factor = self._whitening.shape[0], splu(self._whitening.tocsc())
        count = min(_MAIN_MODES, size // 6)
        span = np.random.default_rng(0).standard_normal((size, count + 10))
        for _ in range(2):  # subspace iteration
            span, lengths = _orthogonalised(factor.solve(span, "T"))
            span = _orthogonalised(factor.solve(span / lengths))[0]
        return span.T[:count].reshape(count, -1, 3).astype("f4")

    def gradients(self, displacements: np.ndarray) -> np.ndarray:
        """Return the (n, 3) gradient of the energy: the precision times (n, 3) displacements."""
        return (self._transposed @ (self._whitening @ displacements.ravel())).reshape(-1, 3)

    def smoothed(self, observed: np.ndarray, precisions: np.ndarray) -> np.ndarray:
        """Return the likeliest displacements, given (n, 3) observed ones with (n,) precisions."""
        weights, own = precisions.repeat(3), np.einsum("naa->na", self.own_precisions).ravel()
        system = LinearOperator((len(own),) * 2, lambda d: self.gradients(d).ravel() + weights * d)
        scaling = sparse.diags_array(1 / (own + weights))
        solution, _ = cg(system, weights * observed.ravel(), maxiter=_CG_STEPS, M=scaling)
        return solution.reshape(-1, 3)

    def innovations(self, seen: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, float]:
        """Return what the density of (s, m, 3) displacements of the m `seen` nuclei is made of.

        Its logarithm is the second result less half the sum of the first, which holds the (s, n)
        squared lengths of the whitened displacements. The unseen nuclei are integrated out.
        """
        known, hidden = self._by_column[:, seen.repeat(3)], self._by_column[:, ~seen.repeat(3)]
        whitened = known @ observed.reshape(len(observed), -1).T
        log_peak = np.linalg.slogdet(self.weights[:, -1])[1].sum(dtype=float)
        if not seen.all():
            factor = splu((hidden.T @ hidden).tocsc())
            whitened -= hidden @ factor.solve(hidden.T @ whitened)
            log_peak -= np.log(np.abs(factor.U.diagonal())).sum() / 2
        squares = np.square(whitened.T).reshape(len(observed), -1, 3).sum(axis=2)
        return squares, float(log_peak - 1.5 * seen.sum() * np.log(2 * np.pi))

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return self._whitening.tocsc()

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """Return (n, 3) random displacements."""
        noise = rng.standard_normal(3 * len(self.parents))
        return spsolve(self._whitening.tocsc(), noise).reshape(-1, 3)


def _orthogonalised(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns turned to be orthogonal, the longest first, and their lengths."""
    squares, turn = np.linalg.eigh(inner_products(columns, columns))
    turned = (columns[:, None] @ turn[:, ::-1])[:, 0]  # by rows, which needs no threads
    return turned, np.sqrt(squares[::-1])


def learn_random_field(
    mean: np.ndarray, displacements: np.ndarray, seen: np.ndarray, mirror_share: float
) -> GaussianRandomField:
    """Learn from (specimens, n, 3) displacements, of which the (n,) share `seen` were measured.

    `mirror_share` of each nucleus's covariance is taken from its left or right partner.
    """
    covariance = _Covariance(mean, displacements, seen, mirror_share)
    return field_of(covariance.among, mean / covariance.taper_lengths**0.5)


def field_of(
    among: Callable[[np.ndarray], np.ndarray], points: np.ndarray, width: int = _PARENTS
) -> GaussianRandomField:
    """Return the random field of nuclei at (n, 3) points, each regressed on `width` others.

    `among` gives the (groups, 3k, 3k) covariance within each row of (groups, k) nuclei.
    """
    parents, used = _choose_parents(points, width)
    weights = []
    for start in range(0, len(points), _BATCH):
        batch = slice(start, start + _BATCH)
        keep = np.repeat(used[batch], 3, axis=1)
        local = among(parents[batch])
        local = np.where(keep[:, :, None] & keep[:, None, :], local, np.eye(keep.shape[1]))
        last_columns = np.linalg.solve(local, np.eye(keep.shape[1])[:, -3:])
        rows = np.linalg.solve(np.linalg.cholesky(last_columns[:, -3:]), last_columns.mT)
        weights.append(rows.reshape(len(rows), 3, -1, 3).transpose(0, 2, 1, 3))
    blocks = np.concatenate(weights).astype(np.float32, "C")
    return GaussianRandomField(parents.astype(np.int32), blocks)


class _Covariance:
    """A covariance of global modes, the tapered rest, a smooth random field and jitter."""

    def __init__(
        self, mean: np.ndarray, displacements: np.ndarray, seen: np.ndarray, mirror_share: float
    ) -> None:
        specimens, count, _ = displacements.shape
        self.mean, self.unit = mean, spacing(mean)
        spread = mean.std(axis=0)
        elongation = (spread / spread.min()) ** _TAPER_ELONGATION
        self.taper_lengths = _TAPER_LENGTH * self.unit * elongation

        flat = displacements.reshape(specimens, -1) / np.sqrt(specimens - 1)
        _, deviations, modes = np.linalg.svd(flat, full_matrices=False)
        factors = (modes.T * deviations).reshape(count, 3, -1)
        # Modes fitted to few specimens would leave far too little variance for the rest.
        kept = min(_GLOBAL_MODES, specimens // 20)
        affine = np.kron(np.column_stack([mean / spread, np.ones(count)]), np.eye(3))
        slack = _AFFINE_SLACK * self.unit * affine.reshape(count, 3, 12)
        self.untapered = np.concatenate([factors[..., :kept], slack], axis=2)

        rest = factors[..., kept:]
        self.typical = np.einsum("nak,nbk->ab", rest, rest) / count
        self.smooth_share = 0.15 + 0.85 * 10 / (specimens + 9)  # few specimens say little
        # On a compact body the full length would be all but affine, and describe nothing.
        self.smooth_length = min(_SMOOTH_LENGTH * self.unit, 0.7 * np.linalg.norm(spread))
        self.roughness = _SMOOTH_ROUGHNESS * np.clip(30 / specimens, 1, 2)
        partners, mirror = mirror_partners(mean)
        share = (mirror_share * (partners >= 0))[:, None, None]
        both = [rest * np.sqrt(1 - share), mirror @ rest[partners] * np.sqrt(share)]
        self.tapered = np.concatenate(both, axis=2) * np.sqrt(1 - self.smooth_share)
        lost = _lost_scatter(mean, displacements, seen)
        self.jitter = (_JITTER * self.unit) ** 2 * np.eye(3) + lost

    def among(self, groups: np.ndarray) -> np.ndarray:
        """Return the (groups, 3k, 3k) covariance within each row of (groups, k) nuclei."""
        count, size = groups.shape

        def gram(factors: np.ndarray) -> np.ndarray:
            rows = factors[groups].reshape(count, 3 * size, -1)
            return (rows @ rows.mT).reshape(count, size, 3, size, 3)

        def decay(lengths: np.ndarray | float) -> np.ndarray:
            points = self.mean[groups] / lengths
            distances = np.linalg.norm(points[:, :, None] - points[:, None], axis=-1)
            return np.exp(-distances)[:, :, None, :, None]

        same = np.eye(size)[:, None, :, None]
        smooth = decay(self.smooth_length) + self.roughness * same
        total = gram(self.untapered) + gram(self.tapered) * decay(self.taper_lengths)
        total += self.smooth_share * smooth * self.typical[:, None, :]
        total += self.jitter[groups][:, :, :, None] * same
        return total.reshape(count, 3 * size, 3 * size)


def _lost_scatter(mean: np.ndarray, displacements: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return (n, 3, 3) what in-painting, which is too smooth, takes from each covariance.

    It is judged by the scatter about the neighbours where the nucleus was seen. The estimate for a
    rare nucleus is pulled toward those of others that are often lacking, and its mean is in doubt
    too.
    """
    neighbours = KDTree(mean).query(mean, range(2, 10))[1]
    local = displacements - sum(displacements[:, column] for column in neighbours.T) / 8
    scatter, counts = np.einsum("sna,snb->nab", local, local), len(local) * seen
    freedom, weights = (counts - 1).clip(0), 1.01 - seen
    typical = np.tensordot(weights, scatter, 1) / (weights @ freedom + 1)
    own = (scatter + _PRIOR_SPECIMENS * typical) / (freedom + _PRIOR_SPECIMENS)[:, None, None]
    return _RESTORED * own * ((1 - seen) * (1 + 1 / counts.clip(1)))[:, None, None]


def _choose_parents(points: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's nearest predecessors in a scattered order and itself; and which exist."""
    count = len(points)
    order = np.random.default_rng(0).permutation(count)
    width = min(width, count - 1)
    parents = np.repeat(np.arange(count)[:, None], width + 1, axis=1)
    start = 1
    while start < count:
        stop = min(2 * start, count)
        reach = np.arange(1, min(stop, 4 * width) + 1)
        nearest = KDTree(points[order[:stop]]).query(points[order[start:stop]], reach)[1]
        for rank, ranks in enumerate(nearest, start):
            earlier = order[ranks[ranks < rank][:width]]
            parents[order[rank], : len(earlier)] = earlier
        start = stop
    used = parents != parents[:, -1:]
    used[:, -1] = True
    return parents, used
