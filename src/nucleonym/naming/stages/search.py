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
from nucleonym.naming.pose.annealing import Pose
from nucleonym.naming.pose.search import Placement
from nucleonym.naming.sampling.marginals import sample_once
from nucleonym.naming.stage_atlas import stage_atlas
from nucleonym.naming.stages.likelihood import log_odds_by_stage, stage_prior
from nucleonym.naming.stages.propagation import Guess, Propagator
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
        staged = at_stage(target, stage)
        lent = [] if few else [each.fit.transform for each in namings[:2]]
        guesses = _guesses(staged, lent or starts, few, varied=not lent)
        fits = [StageFit(staged, t, np.full(len(d), -1), d) for t, d, _ in guesses]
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


def _guesses(target: Target, starts: Sequence[Transform], few: bool, varied: bool) -> list[Guess]:
    """Return the best poses at one stage, from these starts or else from the body plan's."""
    rough, fine = (Propagator(target, modes) for modes in STAGING.modes)
    starts = starts or next(developing.starts(target))
    guesses = [rough.improved(t, 2) for t in starts if target.mirrored in (None, t.mirrored)]
    for count in STAGING.finalists[few]:
        guesses = _leaders(guesses, count, target)
        guesses = [fine.improved(guess.transform, STAGING.steps) for guess in guesses]
    guesses = _leaders(guesses, count, target)
    for rank, guess in enumerate(guesses if varied and not few else ()):
        for _ in range(STAGING.variations):
            turned = [
                rough.improved(t, 3) for t in developing.variations(guess.transform, target.atlas)
            ]
            best = max(turned, key=lambda each: each.log_likelihood)
            best = fine.improved(
                fine.improved(best.transform, STAGING.steps).transform, STAGING.steps
            )
            if best.log_likelihood < guess.log_likelihood + 2:
                break
            guesses[rank] = guess = best
    return _leaders(guesses, count, target)


def _leaders(guesses: list[Guess], count: int, target: Target) -> list[Guess]:
    """Return up to `count` distinct guesses of each handedness that do not lag far behind."""
    guesses = sorted(guesses, key=lambda guess: -guess.log_likelihood)
    kept, points = list[tuple[Guess, np.ndarray]](), target.landmarks
    for guess in guesses:
        if guess.log_likelihood < guesses[0].log_likelihood - STAGING.lead * len(points) ** 0.5:
            break
        better = [p for g, p in kept if g.transform.mirrored == guess.transform.mirrored]
        if len(better) < count:
            own = guess.transform.to_atlas(points)
            gaps = [np.linalg.norm(own - other, axis=1).mean() for other in better]
            kept += [(guess, own)] * bool(min(gaps, default=np.inf) > 0.2 * target.atlas.spacing)
    return [guess for guess, _ in kept]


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
