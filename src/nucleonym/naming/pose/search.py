"""The search for the pose: anneal the body plan's starts, and vary the best until it convinces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nucleonym.naming.parameters import SEARCH
from nucleonym.naming.pose.annealing import Annealer, Pose
from nucleonym.naming.pose.plans import plan_of
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform

_SAME_POSE = 0.3  # the mean distance between two poses' nuclei, in spacings
_FINALISTS = 2  # the poses of each handedness that are kept to the end


class Placement(NamedTuple):
    """The likeliest poses of an atlas on one body, and how well the best of them fits."""

    poses: list[Pose]
    """The best pose, and then its rivals."""
    evidence: float
    """The log odds, per nucleus, that these are the atlas's cells and not just its shape."""
    explained: float
    """The share of the nuclei that found a name, among as many as could have one."""
    named: bool = False
    """Whether the poses were scored after a trial naming already."""

    @property
    def transforms(self) -> list[Transform]:
        """The transforms of the `poses`, from which a later search can start."""
        return [pose.transform for pose in self.poses]


def find_pose(target: Target, starts: Sequence[Transform] = ()) -> Placement | None:
    """Return the best poses from these starts, or else from those of the atlas's body plan.

    The result is None if the nuclei offer no start.
    """
    annealer, plan, usual = Annealer(target), plan_of(target.atlas), target.expectation.evidence
    atlas, poses = target.atlas, list[Pose]()
    for batch in [starts] if starts else plan.starts(target):
        if not (poses := _annealed(annealer.starts(batch), SEARCH.blurs, poses, annealer)):
            continue
        least = 0.0
        while least < (evidence := annealer.evidence(poses[0])) < SEARCH.convincing * usual:
            best = _leaders(poses, 1, annealer)
            varied = [each for pose in best for each in plan.variations(pose.transform, atlas)]
            varied += [pose.transform.after(atlas.body.reflection) for pose in best]
            poses = _annealed(best + annealer.starts(varied), SEARCH.again, poses, annealer)
            least = evidence + SEARCH.progress * usual
        if evidence > SEARCH.fair[0] * usual and annealer.explained(poses[0]) > SEARCH.fair[1]:
            break
    return Placement(poses, evidence, annealer.explained(poses[0])) if poses else None


def _annealed(
    poses: list[Pose], blurs: Sequence[float], finished: list[Pose], annealer: Annealer
) -> list[Pose]:
    """Anneal the poses through these blurs. Return the best of them and of the `finished`."""
    count = len(poses) / (2 if annealer.target.mirrored is None else 1)
    for blur in blurs if poses else ():
        count = max(SEARCH.survivors * count, _FINALISTS)
        poses = _leaders(annealer.step(poses, blur * annealer.first_blur), count, annealer)
    return _leaders(finished + poses, _FINALISTS, annealer)


def _leaders(poses: list[Pose], count: float, annealer: Annealer) -> list[Pose]:
    """Return up to `count` poses of each handedness, best first.

    Those that lag far behind the best are dropped, and so are those that converged on a better one.
    """
    poses, kept = sorted(poses, key=lambda pose: -pose.log_weight), []
    sides: tuple[list[Pose], ...] = [], []
    for pose in poses:
        better, lag = sides[pose.transform.mirrored], poses[0].log_likelihood - pose.log_likelihood
        if len(better) >= count or lag > SEARCH.lead * np.sqrt(len(pose.points)):
            continue
        if (annealer.gaps(pose, better) > _SAME_POSE).all():
            better.append(pose)
            kept.append(pose)
    return kept
