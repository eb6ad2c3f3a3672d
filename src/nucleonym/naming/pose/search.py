"""The search for the pose: anneal the starts, vary the best, and weigh the rivals that remain."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from nucleonym.naming.parameters import SEARCH, Rounds
from nucleonym.naming.pose.annealing import Annealer, Pose
from nucleonym.naming.pose.plans import plan_of
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform

_SAME_POSE = 0.3  # the mean distance between two poses' nuclei, in spacings
_SAME_ANSWER = 0.7  # the share of equal matches
_PROGRESS = 0.2  # in evidence, after which the best pose is varied again
_CERTAIN = 20.0  # log odds


@dataclass(frozen=True, eq=False)
class Placement:
    """The best pose of an atlas of N names on one body, and the doubt about it."""

    transforms: tuple[Transform, ...]
    """The transform of the best pose, and then those of its rivals."""
    displacements: np.ndarray
    """(N, 3) the displacement of each name from the atlas's mean."""
    matches: np.ndarray
    """(N,) the likeliest row for each name, or -1. Two names may have the same."""
    evidence: float
    """The log odds, per nucleus, that these are the atlas's cells and not just its shape."""
    explained: float
    """The share of the nuclei that found a name, among as many as could have one."""
    log_likelihood: float
    """The log likelihood of the nuclei in this pose, per nucleus."""
    probability: float
    """The probability that this pose is right, if any is."""
    rivals: tuple[tuple[float, np.ndarray], ...]
    """The probability and the matches of each other pose that may be right."""
    mirrored_log_odds: float
    """The log odds that the body is a mirror image, by its own nuclei and pins."""


def find_pose(target: Target, starts: Sequence[Transform] = ()) -> Placement | None:
    """Return the best pose from these starts, or else from those of the atlas's body plan.

    The result is None if the nuclei offer no start.
    """
    annealer, plan, usual = Annealer(target), plan_of(target.atlas), target.expectation
    finished, convincing = list[Pose](), SEARCH.convincing * usual.evidence

    def begun(transforms: Iterable[Transform]) -> list[Pose]:
        return [annealer.start(t) for t in transforms if target.mirrored in (None, t.mirrored)]

    for batch in [starts] if starts else plan.starts(target):
        if not (poses := begun(batch)):
            continue
        poses = _annealed(poses, SEARCH.from_starts, annealer)
        reached = -_PROGRESS
        while reached + _PROGRESS < annealer.evidence(poses[0]) < convincing:
            reached, count = annealer.evidence(poses[0]), 1 if target.mirrored is None else 2
            best = [pose.transform for pose in _distinct(poses, count, annealer)]
            varied = begun(each for t in best for each in plan.variations(t, target.atlas))
            varied += begun(t.after(target.atlas.body.reflection) for t in best)
            poses = _annealed(poses + varied, SEARCH.from_variations, annealer)
        finished = _distinct(finished + _annealed(poses, SEARCH.finish, annealer), 3, annealer)
        evidence, explained = annealer.evidence(finished[0]), annealer.explained(finished[0])
        if evidence > SEARCH.fair[0] * usual.evidence and explained > SEARCH.fair[1]:
            break
    return _weighed(finished, annealer) if finished else None


def _annealed(poses: list[Pose], rounds: Rounds, annealer: Annealer) -> list[Pose]:
    """Return the poses that survive these rounds, best first."""
    for blurs, count in rounds:
        for blur in blurs:
            poses = annealer.step(poses, blur * annealer.first_blur)
            best = max(poses, key=_log_weight)
            least = best.log_likelihood - SEARCH.lead * np.sqrt(len(best.points))
            poses = [pose for pose in poses if not pose.log_likelihood < least]
        poses = _distinct(poses, count, annealer)
    return poses


def _log_weight(pose: Pose) -> float:
    """Return the log probability of a pose, less a constant. Only a user's pins count in full."""
    temperature = SEARCH.temperature * np.sqrt(len(pose.points))
    return pose.log_likelihood / temperature + pose.pin_log_likelihood


def _distinct(poses: list[Pose], count: int, annealer: Annealer) -> list[Pose]:
    """Return so many of each handedness, best first, less those that converged on a better one."""
    kept: list[Pose] = []
    for pose in sorted(poses, key=_log_weight, reverse=True):
        alike = [other for other in kept if other.transform.mirrored == pose.transform.mirrored]
        if len(alike) < count and all(annealer.gap(pose, other) > _SAME_POSE for other in alike):
            kept.append(pose)
    return kept


def _weighed(finished: list[Pose], annealer: Annealer) -> Placement:
    """Return the most probable pose, with each rival that names the nuclei differently.

    A body's nuclei tell its handedness at most as surely as the atlas's calibration allows.
    """
    target, polished = annealer.target, list(map(annealer.polished, finished))
    poses = sorted((pose for pose, _ in polished), key=_log_weight, reverse=True)
    sides = [_different_answers(poses, side) for side in (False, True)]
    if all(sides):
        direct, mirrored = (side[0] for side in sides)
        of_pins = mirrored.pin_log_likelihood - direct.pin_log_likelihood
        own = _log_weight(mirrored) - _log_weight(direct) - of_pins
    else:
        own = np.inf if sides[1] else -np.inf
        of_pins = own if len(annealer.pinned) else 0.0
    most = target.expectation.asymmetry if target.mirrored is None else _CERTAIN
    log_odds = float(np.clip(most * np.tanh(own / most) + of_pins, -_CERTAIN, _CERTAIN))
    # The evidence of a batch cannot make a pose that was not found.
    shares = expit(np.multiply([-1, 1], log_odds + all(sides) * target.mirrored_prior))
    weighed = [
        (float(share * chance), pose)
        for share, side in zip(shares, sides, strict=True)
        for chance, pose in zip(softmax([*map(_log_weight, side), -1e300]), side, strict=False)
    ]
    (probability, best), *rivals = sorted(weighed, key=lambda pair: -pair[0])
    index = [pose is best for pose, _ in polished].index(True)
    return Placement(
        (best.transform, *(pose.transform for _, pose in rivals)),
        polished[index][1],
        best.matches,
        annealer.evidence(finished[index]),
        annealer.explained(best),
        best.log_likelihood / len(best.points),
        probability,
        tuple((chance, pose.matches) for chance, pose in rivals if chance > 1e-3),
        log_odds,
    )


def _different_answers(poses: list[Pose], mirrored: bool) -> list[Pose]:
    """Return those of one handedness that name the nuclei unlike every pose before them."""
    kept: list[Pose] = []
    for pose in (pose for pose in poses if pose.transform.mirrored == mirrored):
        named = pose.matches >= 0
        agreements = (np.sum((pose.matches == other.matches)[named]) for other in kept)
        if all(agreement < _SAME_ANSWER * named.sum() for agreement in agreements):
            kept.append(pose)
    return kept
