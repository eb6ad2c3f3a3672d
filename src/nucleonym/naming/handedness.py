"""Whether nearly symmetric animals are mirrored, judged from all of a batch together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, softmax

from nucleonym.naming.annotate import solve_again
from nucleonym.naming.annotation import Annotation

# The share of a batch that is mirrored. One microscope gives one handedness, so it is mostly near
# 0 or 1, but a lab's folder may hold stacks that were scanned both ways.
_SHARES = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
_PRIOR = np.array([0.4, 0.05, 0.03, 0.04, 0.03, 0.05, 0.4])


def pooled_priors(log_odds: Sequence[float]) -> list[float]:
    """Return, for each animal of a batch, the log odds that it is mirrored going by the others.

    `log_odds` holds the `Annotation.mirrored_log_odds` of every animal.
    """
    mirrored = expit(np.asarray(log_odds, float))[:, None]
    evidence = np.log(mirrored * _SHARES + (1 - mirrored) * (1 - _SHARES))
    shares = softmax(np.log(_PRIOR) + evidence.sum(axis=0) - evidence, axis=1)
    return logit(shares @ _SHARES).tolist()


def with_mirrored_prior(result: Annotation, log_odds: float) -> Annotation:
    """Name a result's nuclei again, expecting a mirror image with these log odds.

    A result whose names and confidences would hardly change is returned as it is.
    """
    expected = replace(result, mirrored_prior=log_odds)
    if not result.fitted or abs(expected.mirrored_probability - result.mirrored_probability) < 0.02:
        return result
    likelier = {"mirrored": expected.mirrored_probability > 0.5}
    naming = result.settings.naming.model_copy(update=likelier)
    settings = result.settings.model_copy(update={"naming": naming})
    named = solve_again(result.nuclei, result.atlas, settings, result.absent, previous=expected)
    return replace(
        named,
        settings=result.settings,
        mirrored_prior=log_odds,
        mirrored_log_odds=result.mirrored_log_odds,
    )


def pool_hands(log_odds: Sequence[float]) -> list[bool | None]:
    """Whether each animal is mirrored, where that is over 90% probable."""
    chances = expit(np.add(log_odds, pooled_priors(log_odds)))
    return [bool(chance > 0.5) if max(chance, 1 - chance) > 0.9 else None for chance in chances]
