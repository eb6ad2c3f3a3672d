"""The search for stage and pose: anneal at the likely stages, name quickly, and compare."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from nucleonym.atlas.development.model import Stage
from nucleonym.atlas.specimens import name_key
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.stage_fit import StageFit
from nucleonym.naming.loop.turns import run_loop
from nucleonym.naming.parameters import SEARCH, STAGING
from nucleonym.naming.pose import developing
from nucleonym.naming.pose.annealing import Annealer, Pose
from nucleonym.naming.pose.search import Placement, annealed
from nucleonym.naming.sampling.marginals import sample_once
from nucleonym.naming.stage_atlas import stage_atlas
from nucleonym.naming.stages.likelihood import log_odds_by_stage, stage_prior
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform


class _Naming(NamedTuple):
    """One answer, with its (stages,) log odds."""

    fit: StageFit
    by_stage: np.ndarray

    @property
    def log_odds(self) -> float:
        return float(logsumexp(self.by_stage))

    @property
    def matches(self) -> np.ndarray:
        """The row of each name of the whole atlas, or -1."""
        return self.fit.atlas.in_whole(self.fit.matches, -1)


def at_stage(target: Target, stage: int, also: Sequence[str] = ()) -> Target:
    """Return the target of a developing atlas with the atlas of one stage in its place."""
    whole, pinned = target.atlas, np.flatnonzero(target.pins >= 0)
    atlas = stage_atlas(whole, stage, [*also, *(whole.names[index] for index in pinned)])
    return replace(target, atlas=atlas, absent=target.absent.intersection(atlas.names))


def at_named_stage(target: Target, known: Stage | None) -> Target:
    """Return the target at a `known` stage, or else at that of its names, with all of these."""
    course, keys = target.atlas.development, set(map(name_key, target.nuclei.names))
    assert course is not None
    named = np.array([name_key(name) in keys for name in course.names])
    by_names = int(course.alive(course.times)[:, named].sum(axis=1).argmax())
    stage = course.nearest_stage(known.minutes) if known else by_names
    return at_stage(target, stage, list(compress(course.names, named)))


def find_stage(target: Target, starts: Sequence[Transform] = ()) -> tuple[Target, Placement] | None:
    """Return the target at its likeliest stage and the best poses there, or None without any.

    Rivals that were found at other stages are given with the names of this one.
    """
    count, namings = len(target.landmarks), list[_Naming]()
    few = count < STAGING.few
    for stage in _seeds(target):
        annealer = Annealer(at_stage(target, stage))
        lent = [] if few else [each.fit.transform for each in namings[:2]]
        own = lent or starts or next(developing.starts(annealer.target))
        blurs = STAGING.blurs[len(STAGING.blurs) // 2 :] if lent else STAGING.blurs
        poses = annealed(annealer.starts(own), blurs, [], annealer, STAGING.finalists[few])
        fits = [StageFit.placed(annealer.target, pose) for pose in poses]
        namings = _best(namings + [_scored(run_loop(fit, 1)[0]) for fit in fits], count)
    for _ in range(STAGING.rounds):
        before = namings[:1]
        namings = _best(
            namings + [_improved(n, target) for n in namings[: STAGING.improved[few]]], count
        )
        if not before or namings[0].log_odds < before[0].log_odds + STAGING.progress * count:
            break
    if not namings:
        return None
    best = namings[0]
    explained = np.count_nonzero(best.fit.matches >= 0) / count
    poses = [_as_pose(naming, best.fit) for naming in namings]
    return best.fit.target, Placement(poses, best.log_odds / count, min(explained, 1.0), named=True)


def _seeds(target: Target) -> list[int]:
    """Return a few stages that together cover the likely ones, the likeliest first."""
    chances, seeds = softmax(stage_prior(target)), list[int]()
    reach = STAGING.stride[len(target.landmarks) < STAGING.few]
    near = abs(np.subtract.outer(*[np.arange(len(chances))] * 2)) / (reach + 1)
    while chances.sum() > STAGING.uncovered and len(seeds) < STAGING.seeds:
        seeds.append(int(((1 - near**2).clip(0) @ chances).argmax()))
        chances = chances * (near[seeds[-1]] >= 1)
    return seeds


def _scored(fit: FieldFit) -> _Naming:
    assert isinstance(fit, StageFit)
    return _Naming(fit, log_odds_by_stage(fit))


def _improved(naming: _Naming, target: Target) -> _Naming:
    """Return a naming after moving it to its likeliest stage, and sampling there."""
    fit, stage = naming.fit, int(naming.by_stage.argmax())
    if abs(stage - fit.atlas.stage) > (len(target.landmarks) >= STAGING.few):
        staged = at_stage(target, stage)
        matches = naming.matches[list(map(target.atlas.index, staged.atlas.names))]
        fit = run_loop(StageFit.from_matches(staged, fit.transform, matches), 1)[0]
    return _scored(sample_once(fit).fit)


def _best(namings: list[_Naming], count: int) -> list[_Naming]:
    """Return the namings, best first, less those that lag far behind or repeat a better one."""
    kept = list[_Naming]()
    for naming in sorted(namings, key=lambda each: -each.log_odds):
        best = (kept or [naming])[0]
        if not naming.log_odds > best.log_odds - SEARCH.lead * np.sqrt(count):
            break
        if not any(_same(naming, other) for other in kept):
            kept.append(naming)
    return kept


def _same(one: _Naming, other: _Naming) -> bool:
    """Return whether two namings differ no more than sampling in one pose would show."""
    named = one.matches >= 0
    agreement = (one.matches == other.matches)[named].mean()
    return one.fit.transform.mirrored == other.fit.transform.mirrored and agreement >= STAGING.same


def _as_pose(naming: _Naming, best: StageFit) -> Pose:
    """Return a naming as a pose of the `best` fit's stage."""
    fit, cells = naming.fit, best.atlas.cells
    displacements = fit.atlas.in_whole(fit.displacements, np.nan)
    displacements = np.nan_to_num(fit.atlas.course.inherited(displacements))[cells]
    matches, points = naming.matches[cells], fit.points[fit.target.landmark_rows]
    # Unlike the annealer's score, this one needs little tempering.
    score = naming.log_odds * SEARCH.temperature * np.sqrt(len(points)) / STAGING.temperature
    return Pose(
        fit.transform, np.empty(0), displacements, points, 1.0 * (matches < 0), matches, score
    )
