"""The one verdict on a body: it is refused, or accepted with so much doubt."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import is_flat
from nucleonym.errors import InputError, PoorFitError
from nucleonym.left_out import Kind
from nucleonym.naming.parameters import VERDICT
from nucleonym.naming.pose.plans import plan_of
from nucleonym.naming.pose.search import Placement, find_pose
from nucleonym.naming.stages.search import find_stage
from nucleonym.naming.target import FEWEST_NUCLEI, Target
from nucleonym.naming.transform import Transform
from nucleonym.naming.verdict.features import best_reading, feature_fault

MOST_NUCLEI = 100_000

_MOST_SHARE = 2.0  # the most nuclei of a body, over those of the atlas's fullest specimen


@dataclass(frozen=True, eq=False)
class Refusal:
    """Why a group of nuclei gets no names."""

    kind: Kind
    finding: str
    """What was found in the nuclei, as a sentence of its own."""


@dataclass(frozen=True, eq=False)
class Accepted:
    """A body that the atlas fits."""

    target: Target
    """The body's nuclei, with the features that could be used."""
    placement: Placement
    log_odds: float
    """The log odds that the body is a genuine specimen in the right pose, and not a decoy."""


def judge(target: Target, starts: Sequence[Transform] = ()) -> Accepted | Refusal:
    """Find the pose of one body, from any `starts`, and accept or refuse it by its evidence."""
    if refusal := dismissal(target.landmarks * target.nuclei.voxel_size, target.atlas):
        return refusal
    tried: dict[tuple[int, ...], Accepted] = {}
    # Features that are wrong can spoil the pose, so each new reading of them gets its own.
    while target.feature_order not in tried and (placed := place(target, starts)):
        latest = tried[target.feature_order] = accept(*placed)
        placement = latest.placement
        starts = placement.transforms if latest.log_odds >= 0 else starts
        target = best_reading(target, placement.transforms[0], placement.poses[0].displacements)
    if (best := tried.get(target.feature_order)) is None or best.log_odds < 0:
        count = len(target.landmarks)
        return Refusal("unresolved", f"The {count:,} nuclei are not arranged as in the atlas.")
    fault = feature_fault(best.target)
    return Refusal("unresolved", fault) if fault else best


def place(target: Target, starts: Sequence[Transform] = ()) -> tuple[Target, Placement] | None:
    """Return the best poses, with the target that they are of: at its stage, if it has stages."""
    if target.atlas.development is not None:
        return find_stage(target, starts)
    placement = find_pose(target, starts)
    return placement and (target, placement)


def accept(target: Target, placement: Placement) -> Accepted:
    """Return a placed body with its log odds of being genuine, however low they are.

    They are 0 midway, in standard deviations, between the evidence of specimens and of decoys. They
    are no lower than that for a body that is unusual, but well above any decoy.
    """
    usual, evidence = target.expectation, net_evidence(placement)
    systematic, random = VERDICT.chance_spread
    noise = random / np.sqrt(len(placement.poses[0].points))
    above_chance = (evidence - usual.chance) / np.hypot(systematic * usual.evidence, noise)
    below_usual = max(usual.evidence - evidence, 0) / np.hypot(usual.spread, noise)
    unusual = min(above_chance - VERDICT.no_stranger, 0.0)
    return Accepted(target, placement, float(2 * max(above_chance - below_usual, unusual)))


def net_evidence(placement: Placement) -> float:
    """Return a placement's evidence per nucleus, less what any nuclei would gain from the search.

    Leaving nuclei unexplained is one such gain, and so is plain luck.
    """
    tolerated, cost = VERDICT.unexplained
    explained = max(placement.explained, 1e-3)
    unexplained = cost * max(1 - explained - tolerated, 0) / explained
    return placement.evidence - unexplained - VERDICT.luck / len(placement.poses[0].points)


def dismissal(points: np.ndarray, atlas: Atlas, alone: bool = True) -> Refusal | None:
    """Return why physical (n, 3) centres are plainly no specimen, by their number and shape.

    Beside other bodies, a group must be larger and more shapely to be worth a search.
    """
    plan, count = plan_of(atlas), len(points)
    counted = "There is 1 nucleus" if count == 1 else f"There are {count:,} nuclei"
    if count > _MOST_SHARE * atlas.greatest_count:
        finding = f"{counted}, and one animal of the atlas has {atlas.greatest_count:,}."
        return Refusal("older animal", f"{finding} It is older, or several overlap.")
    if count >= FEWEST_NUCLEI and is_flat(points):
        return Refusal("egg or debris", "The nuclei all lie in one plane.")
    if count >= FEWEST_NUCLEI and (cause := plan.misshapen(points, atlas, alone)):
        return Refusal(*cause)
    if count < (fewest := plan.fewest_nuclei(atlas, alone)):
        kind: Kind = "scrap" if count >= FEWEST_NUCLEI else "egg or debris"
        return Refusal(kind, f"{counted}, and naming needs at least {np.ceil(fewest):,.0f}.")
    return None


def check_nuclei(centres: np.ndarray) -> None:
    """Raise an `InputError` for (n, 3) centres that no atlas could name."""
    if len(centres) > MOST_NUCLEI:
        raise InputError(f"There are {len(centres):,} nuclei, and the limit is {MOST_NUCLEI:,}.")
    _, first, copy_of = np.unique(centres, axis=0, return_index=True, return_inverse=True)
    for row in np.flatnonzero(first[copy_of] != np.arange(len(centres)))[:1]:
        raise InputError(f"Rows {first[copy_of[row]]} and {row} are two nuclei at one place.")
    if len(centres) >= FEWEST_NUCLEI and is_flat(centres):
        raise InputError("The nuclei all lie in one plane, and naming needs three dimensions.")


def poor_fit(finding: str) -> PoorFitError:
    """Return the error that refuses an input, with what was found in it."""
    return PoorFitError(f"The atlas does not fit, so no names were given. {finding}")
