"""The random walk of Bernardis and Yu, and the cycles in its complex eigenvectors.

Each segment has a down copy and an up copy. Down copies link forward and up copies backward, with
the weight exp(-d / σ) of their Equation 3. The self edge of their Equation 5 is the turn from one
copy to the other. A tube is then a directed cycle: down the stack, round, and up again.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from nucleonym.tubes.drift import Drift
from nucleonym.tubes.graph import Links, candidate_links
from nucleonym.tubes.segments import Segments
from nucleonym.tubes.settings import TubeSettings

_NEIGHBOURS = 18  # Two rings of a lattice; links beyond them weigh next to nothing.
_INNER_TURN = 0.1


@dataclass(frozen=True)
class Cycle:
    """A tube's cycle in the eigenvector that shows it best."""

    vector: int
    """The eigenvector's column in `Spectrum.vectors`."""
    period: float
    """The number of steps of the walk in one turn: 2π over the eigenvalue's angle."""
    winding: int
    """How often the tube's cycle goes round the origin."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvalues and eigenvectors of the walk on m segments."""

    rows: np.ndarray
    """(m,) the indices of the walk's segments, ascending."""
    eigenvalues: np.ndarray
    """(2m,) all eigenvalues of the walk."""
    cyclic: np.ndarray
    """(k,) the most persistent eigenvalues of positive angle, whose vectors are kept."""
    vectors: np.ndarray
    """(2, m, k) unit right eigenvectors, at the down and at the up copies."""

    @classmethod
    def of(
        cls, segments: Segments, rows: np.ndarray, links: Links, weights: np.ndarray
    ) -> Spectrum:
        """Solve the walk on `rows`, with those of the `links` that stay among them."""
        count, levels = len(rows), segments.levels[rows]
        inside = np.isin(links.sources, rows) & np.isin(links.targets, rows)
        sources, targets = np.searchsorted(rows, [links.sources[inside], links.targets[inside]])
        turns = np.where((levels == levels[0]) | (levels == levels[-1]), 1, _INNER_TURN)
        down, up = np.arange(count), np.arange(count) + count
        # Single precision halves the time, and the persistent eigenvalues hardly change.
        walk = np.zeros((2 * count, 2 * count), np.float32)
        walk[sources, targets] = walk[targets + count, sources + count] = weights[inside]
        walk[down, up] = walk[up, down] = turns
        walk /= walk.sum(axis=1, keepdims=True)
        eigenvalues, vectors = scipy.linalg.eig(walk, overwrite_a=True, check_finite=False)
        kept = np.flatnonzero((eigenvalues.imag > 0.01) & (eigenvalues.real > -0.01))
        kept = kept[np.argsort(-eigenvalues[kept].real)][: 2 * np.bincount(levels).max()]
        return cls(rows, eigenvalues, eigenvalues[kept], vectors[:, kept].reshape(2, count, -1))

    def holds(self, rows: np.ndarray) -> np.ndarray:
        """Return whether each of these segments is in the walk."""
        return np.isin(rows, self.rows)

    def outline(self, rows: np.ndarray) -> np.ndarray:
        """Return (2n + 1, k) the closed cycle of a tube's n segments in each eigenvector."""
        down, up = self.vectors[:, np.searchsorted(self.rows, rows)]
        return np.concatenate([down, up[::-1], down[:1]])

    def cycle(self, rows: np.ndarray) -> Cycle | None:
        """Return a tube's cycle in the lasting eigenvector where one period sweeps most area."""
        if not len(self.cyclic):
            return None
        outline = self.outline(rows)
        turns = outline[1:] * outline[:-1].conj()
        periods = 2 * np.pi / np.angle(self.cyclic)
        best = int(np.argmax(turns.imag.sum(axis=0) * periods * np.abs(self.cyclic) ** len(rows)))
        winding = round(np.angle(turns[:, best]).sum() / (2 * np.pi))
        return Cycle(best, float(periods[best]), winding)

    def agreement(self, links: Links) -> np.ndarray:
        """Return how well each link follows a cycle in all eigenvectors, from -1 to 1.

        Along a cycle, each step turns an eigenvector by its eigenvalue's angle and keeps its
        radius. This is the real part that the paper's Equation 7 maximises, for a single link.
        """
        down, up = self.vectors
        sources, targets = np.searchsorted(self.rows, [links.sources, links.targets])
        pairs = down[targets] * down[sources].conj() + up[sources] * up[targets].conj()
        lengths = np.sqrt((np.abs(down) ** 2 + np.abs(up) ** 2).sum(axis=1)) + 1e-12
        turned = pairs @ (self.cyclic.conj() / np.abs(self.cyclic))
        return turned.real / (lengths[sources] * lengths[targets])


def walk_links(
    segments: Segments, drift: Drift, spacing: float, settings: TubeSettings, rows: np.ndarray
) -> tuple[Links, np.ndarray]:
    """Return the links from `rows` that are no longer than the radius, and their weights."""
    reach = settings.max_gap + 1
    links = candidate_links(segments, drift, spacing, reach, _NEIGHBOURS, rows)
    path = drift.propagate(segments.positions[rows], segments.levels[rows], reach)
    carried = path[links.steps, np.searchsorted(rows, links.sources)]
    distances = np.abs(segments.positions[links.targets] - carried)
    near = distances <= settings.radius
    return links[near], np.exp(-distances[near] / settings.sigma)
