"""Whether nearly symmetric animals are mirrored, judged from all of a batch together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, softmax

from nucleonym.naming.annotate import solve_again
from nucleonym.naming.annotation import Annotation

# The share of a batch that is mirrored. One microscope gives one handedness, so it is mostly near
# 0 or 1, but a lab's folder may hold stacks that were scanned both ways.
_SHARES = np.array([0.01, 0.2, 0.5, 0.8, 0.99])
_PRIOR = np.array([0.47, 0.02, 0.02, 0.02, 0.47])
_NEGLIGIBLE = 0.02  # a change in the probability of being mirrored


def pooled_priors(log_odds: Sequence[float]) -> list[float]:
    """Return, for each animal of a batch, the log odds that it is mirrored going by the others.

    `log_odds` holds the `Annotation.mirrored_log_odds` of every animal. Whatever misleads in one
    animal may mislead in its whole batch, so none becomes surer than the surest is by itself.
    """
    own = np.asarray(log_odds, float)
    mirrored = expit(own)[:, None]
    evidence = np.log(mirrored * _SHARES + (1 - mirrored) * (1 - _SHARES))
    shares = softmax(np.log(_PRIOR) + evidence.sum(axis=0) - evidence, axis=1)
    pooled = own + logit(shares @ _SHARES)
    return (pooled.clip(own.min(initial=0), own.max(initial=0)) - own).tolist()


def with_mirrored_prior(result: Annotation, log_odds: float) -> Annotation:
    """Name a result's nuclei again, expecting a mirror image with these log odds.

    A result whose names and confidences would hardly change is returned as it is.
    """
    expected = replace(result, mirrored_prior=log_odds)
    change = abs(expected.mirrored_probability - result.mirrored_probability)
    if not result.fitted or change < _NEGLIGIBLE:
        return result
    doubtful = replace(expected, pose_probability=0.0)
    named = solve_again(
        result.nuclei, result.atlas, result.settings, result.absent, previous=doubtful
    )
    return replace(named, mirrored_log_odds=result.mirrored_log_odds)
