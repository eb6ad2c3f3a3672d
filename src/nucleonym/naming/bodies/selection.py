"""Choosing the animals of a field of view: score each proposal once, and keep the best set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym import posture
from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import spacing
from nucleonym.left_out import LeftOut
from nucleonym.naming.bodies.proposals import (
    Proposal,
    apart,
    by_gaps,
    by_tracing,
    joined,
)
from nucleonym.naming.parameters import SEPARATION
from nucleonym.naming.pose.slender import profile_of
from nucleonym.naming.pose.view import past_the_ends
from nucleonym.naming.pose.windows import body_radius
from nucleonym.naming.target import Target
from nucleonym.naming.verdict.judgement import Accepted, Refusal, dismissal, judge
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress

_UNSEEN = 1.0  # spacings added for a name that is out of view
_HELD = 0.3  # spacings taken off for a body's own nucleus
_ALONE = 0.9  # the share of all nuclei from which a proposal has no neighbours
_OVERLAPPING = "It lies across another body, and their nuclei cannot be told apart."


class Body(NamedTuple):
    """A proposal that the atlas accepted."""

    rows: np.ndarray
    verdict: Accepted


@dataclass(eq=False)
class Selection:
    """The proposals among `nuclei` that have been scored so far, and the animals among them."""

    nuclei: Nuclei
    atlas: Atlas
    target_of: Callable[[np.ndarray], Target]
    """Gives the target for some rows of `nuclei`."""
    listener: Listener
    _verdicts: dict[bytes, Accepted | Refusal] = field(default_factory=dict)
    _accepted: dict[bytes, tuple[Body, np.ndarray]] = field(default_factory=dict)
    """Each body, and how far every nucleus is from where it expects one."""

    def animals(self) -> list[Body]:
        """Return every animal. Each kind of proposal is made among the nuclei still free."""
        everything = np.arange(len(self.nuclei))
        most = SEPARATION.one_animal * self.atlas.greatest_count
        for proposals in self._proposals(everything):
            self._score([proposal for proposal in proposals if len(proposal.rows) <= most])
        self._score([Proposal(rows) for rows in self._groups(self._free(), SEPARATION.loose_gap)])
        return self._settled(self._best_set())

    def along(self, midline: np.ndarray) -> Body | Refusal:
        """Return the animal along a user's (k, 3) midline, or why there is none."""
        line, profile = midline * self.nuclei.voxel_size, profile_of(self.atlas)
        verdict: Accepted | Refusal = Refusal("scrap", "There are no nuclei along this midline.")
        for rows in posture.along_midline(self._points, line, profile, self._radius):
            if len(rows) > len(self.nuclei) / 2:
                rows = np.union1d(rows, np.flatnonzero(self.nuclei.names != ""))
            target = replace(self.target_of(rows), midline=midline)
            verdict = dismissal(self._points[rows], self.atlas) or judge(target)
            if isinstance(verdict, Accepted):
                return Body(rows, verdict)
        assert isinstance(verdict, Refusal)
        return verdict

    def left_out(self, animals: list[Body]) -> list[LeftOut]:
        """Return each group of nuclei outside these animals, with its likely cause."""
        taken = np.concatenate([np.empty(0, int), *(animal.rows for animal in animals)])
        rest, parts = np.setdiff1d(np.arange(len(self.nuclei)), taken), []
        for rows in self._groups(rest, SEPARATION.tight_gap if animals else SEPARATION.loose_gap):
            cause = self._verdicts.get(rows.tobytes()) or self._dismissal(rows)
            if not isinstance(cause, Refusal):
                cause = Refusal("unresolved", _OVERLAPPING)
            parts.append(LeftOut.around(self.nuclei.centres[rows], cause.kind, cause.finding))
        return parts

    def finding(self, parts: list[LeftOut]) -> str:
        """Return why there is no animal, when at most one group was left out."""
        whole = self._verdicts.get(np.arange(len(self.nuclei)).tobytes())
        if isinstance(whole, Refusal):
            return whole.finding
        return parts[0].reason if parts else "The nuclei are scattered, and form no body."

    def _proposals(self, everything: np.ndarray) -> Iterator[list[Proposal]]:
        """Yield the cheapest and likeliest proposals first."""
        points = self._points
        yield [Proposal(everything)]
        yield by_gaps(points, self._free(), SEPARATION.loose_gap)
        yield by_gaps(points, self._free(), SEPARATION.tight_gap)
        if not self.atlas.body.has_midline:
            return
        for from_tail in (False, True):
            for rows in self._groups(self._free(), SEPARATION.tight_gap):
                if len(rows) > self.atlas.greatest_count or not self._dismissal(rows):
                    yield by_tracing(points, rows, profile_of(self.atlas, from_tail))
            yield by_gaps(points, self._free(), SEPARATION.tight_gap)
        if SEPARATION.join_pieces:
            yield list(self._with_nearest_pieces())

    def _with_nearest_pieces(self) -> Iterator[Proposal]:
        """Yield each partial animal with the nearest piece that could be the rest of it."""
        chosen = [self._own(*pair) for pair in self._best_set()]
        pieces = chosen + self._groups(self._free(), SEPARATION.tight_gap)
        length = np.ptp(self.atlas.mean[:, 2]) / self.atlas.spacing * self._spacing
        for own in chosen:
            lacking, tree = 1 - len(own) / self.atlas.usual_count, KDTree(self._points[own])
            most = min(1.2 * lacking * self.atlas.usual_count, len(own))
            small = [piece for piece in pieces if piece is not own and len(piece) <= most]
            gaps = [tree.query(self._points[piece])[0].min() for piece in small]
            if small and min(gaps) < lacking * length:
                yield joined(self._points, own, small[np.argmin(gaps)], self._radius)

    def _score(self, proposals: list[Proposal]) -> None:
        for rows, traced in proposals:
            key = rows.tobytes() + (b"" if traced is None else traced.tobytes())
            if key in self._verdicts:
                continue
            taken = sum(len(body.rows) for body, _ in self._accepted.values())
            self.listener(Progress("Finding the body axes", min(taken / len(self.nuclei), 1)))
            line = None if traced is None else traced / self.nuclei.voxel_size
            verdict = self._dismissal(rows) or judge(replace(self.target_of(rows), traced=line))
            self._verdicts[key] = verdict
            if isinstance(verdict, Accepted):
                self._accepted[key] = Body(rows, verdict), self._distances(verdict)

    def _best_set(self) -> list[tuple[Body, np.ndarray]]:
        """Return bodies that do not overlap, taking those with the most evidence in all first."""
        chosen, taken = [], np.zeros(len(self.nuclei), bool)
        by_evidence = sorted(
            self._accepted.values(), key=lambda b: -b[0].verdict.placement.evidence * len(b[0].rows)
        )
        for body, distances in by_evidence:
            core = body.rows[distances[body.rows] < SEPARATION.border_reach]
            if len(core) and taken[core].mean() < SEPARATION.most_overlap:
                chosen.append((body, distances))
                taken[core] = True
        return chosen

    def _free(self) -> np.ndarray:
        """Return the rows outside every chosen body that explains its proposal."""
        free = np.ones(len(self.nuclei), bool)
        for body, distances in self._best_set():
            own = self._own(body, distances)
            explained = body.verdict.placement.explained * len(body.rows) / len(own)
            free[own] &= explained < SEPARATION.complete
        return np.flatnonzero(free)

    def _own(self, body: Body, distances: np.ndarray) -> np.ndarray:
        """Return a body's rows, less groups outside it, unless the atlas has such nuclei too."""
        outside = body.rows[distances[body.rows] > SEPARATION.body_reach]
        if len(outside) < 2 * (1 - self.atlas.share_with_names) * len(body.rows):
            return body.rows
        groups = self._groups(outside[~self.nuclei.pinned[outside]], SEPARATION.tight_gap)
        return np.setdiff1d(body.rows, np.concatenate([outside[:0], *groups]))

    def _settled(self, chosen: list[tuple[Body, np.ndarray]]) -> list[Body]:
        """Give each nucleus to the body that expects one nearest. Pose those that change again."""
        costs = np.full((len(chosen) + 1, len(self.nuclei)), SEPARATION.border_reach)
        for cost, (body, distances) in zip(costs[1:], chosen, strict=True):
            own = self._own(body, distances)
            cost[:] = distances
            cost[own] = np.minimum(distances[own] - _HELD, SEPARATION.border_reach - 1e-9)
        if len(chosen) == 1:  # a name that a user pinned is of the one animal, wherever it lies
            costs[1, self.nuclei.names != ""] = 0
        animals = []
        for number, (body, _) in enumerate(chosen, 1):
            rows = np.flatnonzero(costs.argmin(axis=0) == number)
            verdict: Accepted | Refusal = body.verdict
            if not np.array_equal(rows, body.rows):
                verdict = judge(self.target_of(rows), body.verdict.placement.transforms)
            if isinstance(verdict, Accepted):
                animals.append(Body(rows, verdict))
        return animals

    def _distances(self, verdict: Accepted) -> np.ndarray:
        """Return each nucleus's distance, in spacings, from where a body expects one."""
        placement, target = verdict.placement, verdict.target
        transform, places = placement.transforms[0], self.atlas.mean + placement.displacements
        seen = transform.to_atlas(target.nuclei.centres[placement.matches[placement.matches >= 0]])
        unseen = past_the_ends(self.atlas, places, seen if len(seen) else places) > 0
        physical = transform.to_input(places) * self.nuclei.voxel_size
        unit = np.cbrt(np.exp(transform.log_volume(places)) * self.nuclei.voxel_size.prod())
        unit *= self.atlas.spacing
        tree = KDTree(np.column_stack([physical / unit, _UNSEEN * unseen]))
        reach = 2 * SEPARATION.body_reach
        return tree.query(
            np.pad(self._points / unit, [(0, 0), (0, 1)]), distance_upper_bound=reach
        )[0]

    def _dismissal(self, rows: np.ndarray) -> Refusal | None:
        return dismissal(self._points[rows], self.atlas, len(rows) >= _ALONE * len(self.nuclei))

    def _groups(self, rows: np.ndarray, gap: float) -> list[np.ndarray]:
        groups = apart(self._points, rows, gap)
        return [group for group in groups if len(group) >= SEPARATION.smallest_group]

    @cached_property
    def _points(self) -> np.ndarray:
        return self.nuclei.physical

    @cached_property
    def _spacing(self) -> float:
        return spacing(self._points)

    @cached_property
    def _radius(self) -> float:
        return body_radius(self.atlas, self._points)
