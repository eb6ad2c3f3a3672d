"""The hand of nearly symmetric animals, judged from all of a batch together."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, softmax

# The share of a batch that is mirrored. One microscope gives one hand, so it is mostly 0 or 1.
_SHARES = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
_PRIOR = np.array([0.4, 0.05, 0.03, 0.04, 0.03, 0.05, 0.4])
_SURE = 0.9


def pool_hands(log_odds: Sequence[float]) -> list[bool | None]:
    """Whether each animal is mirrored, from every `Annotation.mirrored_log_odds`; None if in doubt.

    An animal whose own evidence is strong keeps its hand against all the others.
    """
    mirrored = expit(np.asarray(log_odds, float))[:, None]
    likelihoods = mirrored * _SHARES + (1 - mirrored) * (1 - _SHARES)
    shares = softmax(np.log(_PRIOR) + np.log(likelihoods).sum(axis=0))
    chances = (mirrored * _SHARES / likelihoods) @ shares
    return [bool(chance > 0.5) if max(chance, 1 - chance) > _SURE else None for chance in chances]
