"""The search for stage and pose: find poses at the likely stages, name quickly, and compare."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple, cast

import numpy as np
from scipy.special import logsumexp, softmax

from nucleonym.atlas.development.model import Stage
from nucleonym.atlas.specimens import name_key
from nucleonym.naming.loop.stage_fit import StageFit
from nucleonym.naming.loop.turns import run_loop
from nucleonym.naming.parameters import SEARCH, STAGING
from nucleonym.naming.pose.annealing import Pose
from nucleonym.naming.pose.search import Placement
from nucleonym.naming.sampling.marginals import sample_once
from nucleonym.naming.stage_atlas import stage_atlas
from nucleonym.naming.stages.likelihood import log_odds_by_stage, stage_prior
from nucleonym.naming.stages.poses import best_guesses, refined
from nucleonym.naming.stages.propagation import Guess
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform


class _Naming(NamedTuple):
    """One answer: a stage, a pose and a matching."""

    fit: StageFit
    by_stage: np.ndarray
    """(stages,) the log odds of this matching."""
    of_pose: float
    """The log likelihood of the pose that it came from, over all matchings."""

    @property
    def score(self) -> float:
        """The mean of the two measures. One is exact but chancy, and the other approximate."""
        return (self.log_odds + self.of_pose) / 2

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
    count, guesses = len(target.landmarks), list[tuple[Target, Guess]]()
    few = count < STAGING.few
    for stage in _seeds(target, few):
        # Many nuclei leave little doubt of the pose, which is the same at all stages.
        staged, lent = at_stage(target, stage), [] if few else [g.transform for _, g in guesses]
        guesses += [(staged, guess) for guess in best_guesses(staged, lent or starts)]
    least = max((guess.log_likelihood for _, guess in guesses), default=0) - STAGING.lead
    namings = _best(
        [_named(*each, few) for each in guesses if each[1].log_likelihood > least], count
    )
    for _ in range(STAGING.rounds if namings else 0):
        stage, best = namings[0].fit.atlas.stage, namings[: STAGING.improved[few]]
        namings = _best(namings + [_improved(naming, target, few) for naming in best], count)
        if namings[0].fit.atlas.stage == stage:
            break
    if not namings:
        return None
    fit, evidence = namings[0].fit, namings[0].log_odds / count
    explained = min(float((fit.matches >= 0).sum()) / count, 1.0)
    poses = [_as_pose(naming, fit) for naming in namings]
    return fit.target, Placement(poses, evidence, explained, named=True)


def _seeds(target: Target, few: bool) -> list[int]:
    """Return a few stages that together cover the likely ones, the likeliest first."""
    chances, seeds = softmax(stage_prior(target)), list[int]()
    reach = STAGING.stride[few]
    near = abs(np.subtract.outer(*[np.arange(len(chances))] * 2)) / (reach + 1)
    while chances.sum() > STAGING.uncovered and len(seeds) < STAGING.seeds[few]:
        seeds.append(int(((1 - near**2).clip(0) @ chances).argmax()))
        chances = chances * (near[seeds[-1]] >= 1)
    return seeds


def _named(target: Target, guess: Guess, few: bool) -> _Naming:
    """Return the naming that one turn of the loop gives in a pose."""
    transform, displacements, _, matches = guess if few else refined(target, guess)
    fit = run_loop(StageFit(target, transform, matches, displacements).refitted(matches), 1)[0]
    return _Naming(fit, log_odds_by_stage(fit), guess.log_likelihood)


def _improved(naming: _Naming, target: Target, few: bool) -> _Naming:
    """Return a naming after moving it to its likeliest stage, and sampling there."""
    fit, stage = naming.fit, int(naming.by_stage.argmax())
    if abs(stage - fit.atlas.stage) > (0 if few else 1):
        staged = at_stage(target, stage)
        matches = naming.matches[list(map(target.atlas.index, staged.atlas.names))]
        fit = run_loop(StageFit.from_matches(staged, fit.transform, matches), 1)[0]
    fit = cast(StageFit, sample_once(fit).fit)
    return naming._replace(fit=fit, by_stage=log_odds_by_stage(fit))


def _best(namings: list[_Naming], count: int) -> list[_Naming]:
    """Return the namings, best first, less those that lag far behind or repeat a better one."""
    kept = list[_Naming]()
    for naming in sorted(namings, key=lambda each: -each.score):
        is_close = naming.score > (kept or [naming])[0].score - STAGING.lead - count / 10
        if is_close and not any(_same(naming, other) for other in kept):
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
    temperature = STAGING.temperature[0] + STAGING.temperature[1] * len(points)
    score = naming.score / temperature * SEARCH.temperature * np.sqrt(len(points))
    return Pose(
        fit.transform, np.empty(0), displacements, points, 1.0 * (matches < 0), matches, score
    )
