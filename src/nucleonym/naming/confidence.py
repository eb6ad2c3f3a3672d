"""From sampled matchings to one name for each nucleus, its probability and its alternatives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from nucleonym.matching import Problem, solve
from nucleonym.naming.anatomy import crosswise_pairs, is_slender
from nucleonym.naming.annotation import ALTERNATIVES
from nucleonym.naming.field_fit import FieldFit

_SAME_PLACE = 0.45  # spacings within which two hypotheses count as one answer
_QUICK_CYCLES = 2  # of sampling
_CROSSWISE_DOUBT = 0.1
_WORTH_CHOOSING, _WORTH_SHOWING = 0.005, 1e-4
_TOLERATED_EXCESS, _DISTRUST, _MOST_DISTRUST = 0.26, 2.5, 0.7  # of the misfit of a patch
_HYSTERESIS = 0.25  # in favour of previous names, so that an edit does not flip toss-ups far away


@dataclass(frozen=True, eq=False)
class Marginals:
    """How probable it is that each of N names belongs to each of its candidate rows."""

    fit: FieldFit
    candidates: np.ndarray
    """(N, width) rows, padded with -1."""
    probabilities: np.ndarray
    """(N, width + 1) the last column is for no row."""

    @cached_property
    def pooled(self) -> sparse.csr_array:
        """(N, n) probability that a name belongs to a row, or to a near copy of it."""
        names, slots = np.nonzero(self.candidates >= 0)
        shape = (len(self.candidates), len(self.fit.points))
        own = (self.probabilities[names, slots], (names, self.candidates[names, slots]))
        return sparse.csr_array(own, shape) @ self._near_copies

    @cached_property
    def _pooled_by_slot(self) -> np.ndarray:
        """(N, width) `pooled` at the `candidates`."""
        real, table = self.candidates >= 0, np.zeros(self.candidates.shape)
        table[real] = self.pooled[np.nonzero(real)[0], self.candidates[real]]
        return table

    @cached_property
    def _near_copies(self) -> sparse.csr_array:
        target, points = self.fit.target, self.fit.points
        copies = target.rivals.tocoo(copy=True)
        apart = np.linalg.norm(points[copies.row] - points[copies.col], axis=1)
        copies.data = 1.0 * (apart < _SAME_PLACE * target.atlas.spacing)
        return copies.tocsr()

    def _over_all_poses(self) -> sparse.csr_array:
        """`pooled`, averaged over the poses that may be right."""
        total = self.fit.pose_probability * self.pooled
        for chance, matches in self.fit.other_poses:
            names = np.flatnonzero(matches >= 0)
            entries = (np.full(len(names), chance), (names, matches[names]))
            total += sparse.csr_array(entries, total.shape) @ self._near_copies
        return self._confusions() @ total

    def _confusions(self) -> sparse.csr_array:
        """(N, N) how likely each name is, given the one that the atlas's own labels imply."""
        target = self.fit.target
        pairs = crosswise_pairs(target.atlas)
        pairs = pairs[target.open_names[pairs].all(axis=1)]
        entries = (np.full(pairs.size, _CROSSWISE_DOUBT), (pairs.ravel(), pairs[:, ::-1].ravel()))
        swaps = sparse.csr_array(entries, (len(self.candidates),) * 2)
        return swaps + sparse.diags_array(1 - swaps.sum(axis=0))

    @cached_property
    def trust(self) -> np.ndarray:
        """(n,) the probability that the posture is right around each row.

        Sampling cannot see that it is not, but the nuclei there fit far worse than the rest.
        """
        fit, atlas = self.fit, self.fit.target.atlas
        if not is_slender(atlas) or not len(fit.misfits):
            return np.ones(len(fit.points))
        nearest = KDTree(fit.points[fit.matches[fit.matches >= 0]]).query(fit.points)[1]
        excess = fit.patch_misfits[nearest] - np.quantile(fit.patch_misfits, 0.25)
        tolerated = _TOLERATED_EXCESS + 0.2 / np.sqrt(max(atlas.info.specimens, 3))
        return 1 - (_DISTRUST * (excess - tolerated)).clip(0, _MOST_DISTRUST)

    @property
    def doubt(self) -> float:
        """The expected number of wrong names, in this pose."""
        likeliest = np.maximum(self._pooled_by_slot.max(axis=1), self.probabilities[:, -1])
        return float((1 - likeliest).sum())

    def best_matches(self, previous: np.ndarray | None) -> np.ndarray:
        """(N,) the matching with the most right names in expectation."""
        target, rows = self.fit.target, self.candidates
        doubts = self.probabilities[:, -1:]
        if target.expectation:  # names are often lacking, so ask whether the nucleus has none
            doubts = (1 - self.pooled.sum(axis=0)).clip(0)[rows] / 2
        gains = 0.8 * self._pooled_by_slot + 0.2 * self.probabilities[:, :-1] - doubts / 2
        if previous is not None:
            gains += _HYSTERESIS * (rows == previous[:, None])
        gains[(self.probabilities[:, :-1] < _WORTH_CHOOSING) & (gains < 0.5)] = -1
        problem = Problem.from_blocks(
            rows, -gains, [], [], required=target.pins >= 0, exclusive=target.conflicts
        )
        return solve(problem, start=self.fit.matches, effort=3).matches.astype(np.int64)

    def of_rows(self, rows: np.ndarray, matches: np.ndarray) -> dict[str, np.ndarray]:
        """Names, confidence and alternatives of these rows, under this matching."""
        atlas, nuclei = self.fit.target.atlas, self.fit.target.nuclei
        names = np.array([*atlas.names, ""], object)
        names[[atlas.index(placeholder) for placeholder in atlas.info.inpainted]] = ""
        given = np.full(len(nuclei), -1)
        given[matches[matches >= 0]] = np.flatnonzero(matches >= 0)
        given = np.where(names[given] == "", -1, given)[rows]

        table = self._over_all_poses()[:, rows].tocoo()
        real = names[table.row] != ""
        name, row, probability = table.row[real], table.col[real], table.data[real]
        totals = np.bincount(row, probability, len(rows))
        probability = probability / np.maximum(totals, 1)[row]
        own = name == given[row]
        confidence = np.where(
            given >= 0, np.bincount(row, probability * own, len(rows)), 1 - totals
        )

        confidence *= self.trust[rows]
        if (support := self.fit.target.probabilities) is not None:
            # Where the image speaks against a nucleus, its name rests on the atlas alone.
            unsupported = (given >= 0) & (support[rows] < 0.5)
            confidence[unsupported] = confidence[unsupported].clip(max=0.5)

        shown = np.flatnonzero(~own & (probability >= _WORTH_SHOWING))
        shown = shown[np.lexsort((-probability[shown], row[shown]))]
        rank = np.arange(len(shown)) - np.searchsorted(row[shown], row[shown])
        shown, rank = shown[rank < ALTERNATIVES], rank[rank < ALTERNATIVES]
        alternatives = np.full((len(rows), ALTERNATIVES), "", object)
        chances = np.zeros(alternatives.shape)
        alternatives[row[shown], rank] = names[name[shown]]
        chances[row[shown], rank] = probability[shown]
        return {
            "names": names[given],
            "confidence": np.where(nuclei.pinned[rows], 1.0, confidence.clip(0, 1)),
            "alternatives": alternatives,
            "alternative_probabilities": chances,
        }


def decide(
    fit: FieldFit, cycles: int = _QUICK_CYCLES, previous: np.ndarray | None = None
) -> tuple[Marginals, np.ndarray]:
    """The sampled marginals, and the matching that they favour."""
    marginals = Marginals(fit, *fit.sampler.marginals(fit.matches, cycles))
    matches = marginals.best_matches(previous)
    return replace(marginals, fit=fit.refitted(matches, 0)), matches
