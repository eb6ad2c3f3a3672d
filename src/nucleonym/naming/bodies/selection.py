"""Choosing the animals of a field of view: score each proposal once, and keep the best set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym import posture
from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import spacing
from nucleonym.left_out import LeftOut
from nucleonym.naming.bodies import proposals
from nucleonym.naming.bodies.proposals import Proposal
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
_MOST_REFUSALS = 2  # refused traces in a row, after which the less convincing ones are not scored
_MOST_REFUSED_EGGS = 3  # refusals before any acceptance, after which a group holds no embryo
_SPOILT_BY_TWO = 10  # nuclei, with the polar bodies
_SURPLUS = 1.5  # the most nuclei of a piece, over those that a partial animal lacks
_OVERLAPPING = "It lies across another body, and their nuclei cannot be told apart."


class Body(NamedTuple):
    """Nuclei that the atlas accepted as one animal."""

    rows: np.ndarray
    verdict: Accepted


class _Candidate(NamedTuple):
    """An accepted proposal, among the n nuclei of a field of view."""

    proposal: Proposal
    verdict: Accepted
    own: np.ndarray
    """The proposal's rows, less any groups that lie outside the body."""
    core: np.ndarray
    """The rows of `own` that lie near where the body expects a nucleus."""
    distances: np.ndarray
    """(n,) how far each nucleus is from where the body expects one, in spacings."""

    @property
    def total_evidence(self) -> float:
        return len(self.own) * self.verdict.placement.evidence

    def overlap(self, taken: np.ndarray) -> float:
        """Return the share of the `core` that is among the (n,) `taken` nuclei."""
        return taken[self.core].mean() if len(self.core) else 1.0


@dataclass(eq=False)
class Selection:
    """The proposals among `nuclei` that have been scored so far, and the animals among them."""

    nuclei: Nuclei
    atlas: Atlas
    target_of: Callable[[np.ndarray], Target]
    """A function that gives the target for some rows of `nuclei`."""
    listener: Listener
    _verdicts: dict[bytes, Accepted | Refusal] = field(default_factory=dict)
    _candidates: list[_Candidate] = field(default_factory=list)

    def animals(self) -> list[Body]:
        """Return every animal. Each kind of proposal is made among the nuclei still free."""
        self._score(Proposal(self._free()))
        self._score_groups(SEPARATION.loose_gap)
        self._score_groups(SEPARATION.tight_gap)
        if self.atlas.body.has_midline:
            self._score_traces()
        if self.atlas.development:
            self._score_eggs()
            self._score_without_polar_bodies()
        for rows in self._groups(self._free(), SEPARATION.loose_gap):
            self._score(Proposal(rows), most=np.inf)
        if self.atlas.body.has_midline:
            for kind in self._with_tails_exchanged, self._with_nearest_pieces, self._untangled:
                for proposal in kind():
                    self._score(proposal)
        return list(self._settled(self._best_set()))

    def along(self, midline: np.ndarray) -> Body | Refusal:
        """Return the animal along a user's (k, 3) midline, or why there is none."""
        line, profile = midline * self.nuclei.voxel_size, profile_of(self.atlas)
        verdict: Accepted | Refusal = Refusal("scrap", "There are no nuclei along this midline.")
        for rows in posture.along_midline(self._points, line, profile, self._radius):
            if len(rows) > len(self.nuclei) / 2:
                rows = np.union1d(rows, np.flatnonzero(self.nuclei.names != ""))
            verdict = judge(replace(self.target_of(rows), midline=midline))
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

    def _score_groups(self, gap: float) -> None:
        for proposal in proposals.by_gaps(self._points, self._free(), gap, self._spacing):
            self._score(proposal)

    def _score_traces(self) -> None:
        """Trace bodies in each free group, and again in what they leave. Then try the rest.

        A group that was refused as a whole is passed over, since its own search has traced it.
        """
        most, done = SEPARATION.one_animal * self.atlas.greatest_count, set[bytes]()
        for _ in range(SEPARATION.tracings):
            for rows in self._groups(self._free(), SEPARATION.tight_gap):
                verdict = self._verdicts.get(key := rows.tobytes())
                if key in done or (len(rows) <= most and isinstance(verdict, Refusal)):
                    continue
                done.add(key)
                refusals = 0
                for proposal in proposals.by_tracing(self._points, rows, profile_of(self.atlas)):
                    if refusals < _MOST_REFUSALS:
                        refusals = 0 if self._score(proposal) else refusals + 1
            self._score_groups(SEPARATION.tight_gap)

    def _score_eggs(self) -> None:
        """Score the eggs that each group fills, unless the most convincing few are all refused."""
        width, length = np.sort(self.atlas.mean.std(axis=0))[1:]
        for rows in self._groups(np.arange(len(self.nuclei)), SEPARATION.loose_gap):
            refusals, has_embryo = 0, False
            for proposal in proposals.by_eggs(self._points, rows, length / width):
                if has_embryo or refusals < _MOST_REFUSED_EGGS:
                    judged = len(self._verdicts)
                    has_embryo |= self._score(proposal)
                    refusals += len(self._verdicts) - judged

    def _score_without_polar_bodies(self) -> None:
        """Score again each group that is so small that two more nuclei would spoil its fit."""
        for rows in self._groups(np.arange(len(self.nuclei)), SEPARATION.loose_gap):
            if len(rows) <= _SPOILT_BY_TWO:
                for proposal in proposals.without_polar_bodies(self._points, rows):
                    self._score(proposal)

    def _with_tails_exchanged(self) -> Iterator[Proposal]:
        """Yield each two traced animals that cross with each other's tails: they may only touch."""
        traced = [c.proposal for c in self._best_set() if c.proposal.traced is not None]
        for pair in combinations(traced, 2) if SEPARATION.exchange_tails else ():
            yield from proposals.with_tails_exchanged(self._points, pair, self._radius)

    def _with_nearest_pieces(self) -> Iterator[Proposal]:
        """Yield each partial animal with the nearest piece that could be the rest of it."""
        chosen = [rows for rows in self._shared_out(self._best_set()) if len(rows)]
        rest = np.setdiff1d(self._free(), np.concatenate([np.empty(0, int), *chosen]))
        pieces = chosen + self._groups(rest, SEPARATION.tight_gap)
        length = np.ptp(self.atlas.mean[:, 2]) / self.atlas.spacing * self._spacing
        for own in chosen if SEPARATION.join_pieces else ():
            lacking, tree = 1 - len(own) / self.atlas.usual_count, KDTree(self._points[own])
            most = min(_SURPLUS * lacking * self.atlas.usual_count, len(own))
            small = [piece for piece in pieces if piece is not own and len(piece) <= most]
            gaps = [tree.query(self._points[piece])[0].min() for piece in small]
            if small and min(gaps) < lacking * length:
                yield proposals.joined(self._points, own, small[np.argmin(gaps)], self._radius)

    def _untangled(self) -> Iterator[Proposal]:
        """Yield each traced animal's share of the nuclei, since neighbours distort a trace."""
        chosen = self._best_set() if SEPARATION.untangle else []
        for candidate, rows in zip(chosen, self._shared_out(chosen), strict=True):
            if candidate.proposal.traced is not None:
                yield Proposal(rows)

    def _score(self, proposal: Proposal, most: float = SEPARATION.one_animal) -> bool:
        """Judge a new proposal that has nuclei for at most `most` animals.

        Return whether it is accepted.
        """
        rows, traced = proposal
        if proposal.key not in self._verdicts and len(rows) <= most * self.atlas.greatest_count:
            taken = sum(len(candidate.own) for candidate in self._candidates)
            self.listener(Progress("Finding the body axes", min(taken / len(self.nuclei), 1)))
            line = None if traced is None else traced / self.nuclei.voxel_size
            verdict = self._dismissal(rows) or judge(replace(self.target_of(rows), traced=line))
            self._verdicts[proposal.key] = verdict
            if isinstance(verdict, Accepted):
                distances = self._distances(verdict)
                own = self._own(rows, distances)
                core = own[distances[own] < SEPARATION.border_reach]
                self._candidates.append(_Candidate(proposal, verdict, own, core, distances))
        return isinstance(self._verdicts.get(proposal.key), Accepted)

    def _best_set(self) -> list[_Candidate]:
        """Return bodies that hardly overlap, each with the most evidence in the nuclei left."""
        chosen, taken, rest = [], np.zeros(len(self.nuclei), bool), self._candidates
        while rest := [c for c in rest if c.overlap(taken) < SEPARATION.most_overlap]:
            chosen.append(max(rest, key=lambda c: c.total_evidence * (1 - c.overlap(taken))))
            taken[chosen[-1].core] = True
        return chosen

    def _free(self) -> np.ndarray:
        """Return the rows outside every chosen body that explains its proposal by itself."""
        free = np.ones(len(self.nuclei), bool)
        for (rows, _), verdict, own, *_ in self._best_set():
            explained = verdict.placement.explained * len(rows) - np.count_nonzero(~free[own])
            free[own] &= explained < SEPARATION.complete * len(own)
        return np.flatnonzero(free)

    def _own(self, rows: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Return a body's rows, less groups outside it, unless the atlas has such nuclei too."""
        outside = rows[distances[rows] > SEPARATION.body_reach]
        if len(outside) < 2 * (1 - self.atlas.share_with_names) * len(rows):
            return rows
        groups = self._groups(outside[~self.nuclei.pinned[outside]], SEPARATION.tight_gap)
        return np.setdiff1d(rows, np.concatenate([outside[:0], *groups]))

    def _shared_out(self, chosen: list[_Candidate]) -> list[np.ndarray]:
        """Return each body's rows, when every nucleus goes to the one that expects one nearest."""
        costs = np.full((len(chosen) + 1, len(self.nuclei)), SEPARATION.border_reach)
        for cost, (*_, own, _, distances) in zip(costs[1:], chosen, strict=True):
            # A young embryo's spacing reaches far into its neighbours, so it keeps to its egg.
            cost[:] = np.inf if self.atlas.development else distances
            cost[own] = np.minimum(distances[own] - _HELD, SEPARATION.border_reach - 1e-9)
        if len(chosen) == 1:  # a name that a user pinned is of the one animal, wherever it lies
            costs[1, self.nuclei.names != ""] = 0
        owners = costs.argmin(axis=0) - 1
        return [np.flatnonzero(owners == number) for number in range(len(chosen))]

    def _settled(self, chosen: list[_Candidate]) -> Iterator[Body]:
        """Yield the bodies with their final rows. Those whose rows change are judged again."""
        for rows, (proposal, first, *_) in zip(self._shared_out(chosen), chosen, strict=True):
            same = np.array_equal(rows, proposal.rows)
            verdict = first if same else judge(self.target_of(rows), first.placement.transforms)
            self._verdicts[rows.tobytes()] = verdict
            if isinstance(verdict, Accepted):
                yield Body(rows, verdict)

    def _distances(self, verdict: Accepted) -> np.ndarray:
        """Return each nucleus's distance, in spacings, from where a body expects one."""
        pose, size = verdict.placement.poses[0], self.nuclei.voxel_size
        atlas, transform = verdict.target.atlas, pose.transform
        places = atlas.mean + pose.displacements
        seen = transform.to_atlas(verdict.target.nuclei.centres[pose.matches[pose.matches >= 0]])
        unseen = past_the_ends(atlas, places, seen if len(seen) else places) > 0
        physical = transform.to_input(places) * size
        unit = transform.scale(places, size) * atlas.spacing
        tree = KDTree(np.column_stack([physical / unit, _UNSEEN * unseen]))
        nuclei = np.pad(self._points / unit, [(0, 0), (0, 1)])
        return tree.query(nuclei, distance_upper_bound=2 * SEPARATION.body_reach)[0]

    def _dismissal(self, rows: np.ndarray) -> Refusal | None:
        return dismissal(self._points[rows], self.atlas, len(rows) >= _ALONE * len(self.nuclei))

    def _groups(self, rows: np.ndarray, gap: float) -> list[np.ndarray]:
        groups = proposals.apart(self._points, rows, gap, self._spacing)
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
