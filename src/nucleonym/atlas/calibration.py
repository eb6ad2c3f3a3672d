"""What to expect of a good specimen, by cross-validation within an atlas's own."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from nucleonym.atlas.alignment import fit_affine_robustly, is_flat
from nucleonym.atlas.features import feature_values, to_ranks
from nucleonym.atlas.presence import presence_among
from nucleonym.atlas.soft_matching import FINAL_BLURS, MOST_POINTS, SoftMatching
from nucleonym.atlas.training_set import FEWEST_NAMES, FEWEST_SPECIMENS, TrainingSet
from nucleonym.errors import InputError

_FOLDS = 3
_MOST_TRIALS = 8  # in each fold
_SHARPNESSES = np.geomspace(0.5, 1.4, 9)
_WRONG_LABELS = 0.02
_MESSAGE_ROUNDS = 15


class Expectation(BaseModel):
    """How specimens fare that the atlas has not seen."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    evidence: float
    """The median, per nucleus, of the log odds of the atlas against a Gaussian cloud."""
    accuracy: float = Field(ge=0, le=1)
    """The share of names that are right, once the pose is."""
    sharpness: float = Field(gt=0)
    """The power of the likelihood that makes the true names most probable."""


class Calibration(BaseModel):
    """What to expect of specimens with the atlas's features, and of those without."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    with_features: Expectation
    by_position: Expectation


class _Trial(NamedTuple):
    evidence: float
    accuracy: float
    scores: np.ndarray
    """The mean log probability of the true names, at each of `_SHARPNESSES`."""


def calibrate(
    training: TrainingSet, learn: Callable[[TrainingSet], dict[str, Any]]
) -> Calibration | None:
    """Match specimens, less their names, to the fields of atlases that `learn` without them."""
    if len(training.usable) < FEWEST_SPECIMENS:
        return None
    trials = []
    for fold in (training.usable[first::_FOLDS] for first in range(_FOLDS)):
        with suppress(InputError):  # the rest may share too few names to be aligned
            fields = learn(training.without(fold))
            chosen = fold[:: -(-len(fold) // _MOST_TRIALS)]
            trials += [both for index in chosen if (both := list(_trials(training, index, fields)))]
    if not trials:
        return None
    by_position, with_features = (_summary([both[end] for both in trials]) for end in (0, -1))
    return Calibration(with_features=with_features, by_position=by_position)


def _trials(training: TrainingSet, index: int, fields: dict[str, Any]) -> Iterator[_Trial]:
    """One specimen by position, and then with its features, each from its true affine map."""
    specimen, mean, features = training.specimens[index], fields["mean"], fields["features"]
    column_of = {name: column for column, name in enumerate(training.names)}
    true_rows = training.rows[index, [column_of[name] for name in fields["names"]]]
    rows = np.random.default_rng(0).permutation(len(specimen))[:MOST_POINTS]
    names, places = np.nonzero(true_rows[:, None] == rows)
    points = specimen.physical[rows]
    if len(names) < FEWEST_NAMES or is_flat(points[places]):
        return
    start = fit_affine_robustly(mean[names], points[places])
    presence = presence_among(
        len(specimen), fields["presence"], fields["census"], len(training.usable)
    )
    presence = presence * len(rows) / len(specimen)
    all_log_odds = [np.zeros((len(mean), len(rows)))]
    if features:
        ranks = to_ranks(feature_values(specimen, features.names))
        all_log_odds.append(features.log_odds(ranks[rows]))
    for log_odds in all_log_odds:
        matching = SoftMatching(mean, fields["field"], points, presence, log_odds)
        pose = matching.annealed(matching.begin(start[None]), FINAL_BLURS)
        likelihoods = matching.likelihoods(pose)[0].astype(float)
        marginals = np.array([_marginals(likelihoods**power)[:, places] for power in _SHARPNESSES])
        scores = np.log(marginals[:, names, np.arange(len(names))] + _WRONG_LABELS / 10).mean(
            axis=1
        )
        accuracy = np.mean(marginals[scores.argmax()].argmax(axis=0) == names)
        yield _Trial(pose.evidence[0] / len(rows), accuracy, scores)


def _summary(trials: list[_Trial]) -> Expectation:
    evidence, accuracy, scores = map(np.array, zip(*trials, strict=True))
    # Where every name is clear, all powers do equally well, and none should be far from 1.
    scores = scores.mean(axis=0) - 0.01 * np.log(_SHARPNESSES) ** 2
    return Expectation(
        evidence=np.median(evidence),
        accuracy=accuracy.mean(),
        sharpness=_SHARPNESSES[scores.argmax()],
    )


def _marginals(likelihoods: np.ndarray) -> np.ndarray:
    """(N, n) that each name is at each point, by belief propagation (Williams and Lau 2014)."""
    offers = likelihoods
    for _ in range(_MESSAGE_ROUNDS):
        bids = likelihoods / (1 + (offers.sum(axis=1, keepdims=True) - offers).clip(0))
        offers = likelihoods / (1 + (bids.sum(axis=0) - bids).clip(0))
    return bids / (1 + bids.sum(axis=0))
