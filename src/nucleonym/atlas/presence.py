"""How often each name has a nucleus, when specimens leave some of theirs unnamed."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveInt

_MOST_FILLED = 0.95  # the greatest share of a specimen's lacking names that unnamed nuclei can fill
_NEWTON_STEPS = 6


class Census(BaseModel):
    """How many nuclei the training specimens have, named or not."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    fewest: PositiveInt
    most: PositiveInt
    nameless: NonNegativeFloat
    """The mean number of nuclei for which none of the atlas's names is left."""


def learn_presence(
    named: np.ndarray, counts: np.ndarray, in_view: np.ndarray
) -> tuple[np.ndarray, Census]:
    """Return the (n,) probability that a specimen has a nucleus for each name, and the counts.

    `named` and `in_view` are (specimens, n), and `counts` are the specimens' numbers of nuclei.
    Unnamed nuclei are shared among the names that their specimen lacks, by
    expectation-maximisation.
    """
    unnamed, in_view = counts - named.sum(axis=1), in_view | named
    lacking = in_view & ~named
    filled = np.minimum(unnamed, _MOST_FILLED * lacking.sum(axis=1))
    present = 1.0 * named
    for _ in range(3):
        presence = present.mean(axis=0, where=in_view).clip(max=0.99)
        for row in np.flatnonzero(filled):
            present[row, lacking[row]] = with_total(presence[lacking[row]], filled[row])
    census = Census(fewest=counts.min(), most=counts.max(), nameless=(unnamed - filled).mean())
    return present.mean(axis=0, where=in_view), census


def with_total(probabilities: np.ndarray, total: ArrayLike, weights: ArrayLike = 1.0) -> np.ndarray:
    """Return (n,) probabilities with their odds scaled alike, to a weighted sum near `total`.

    With (s,) totals and (s, n) weights the result is (s, n).
    """
    odds = (probabilities / (1 - probabilities).clip(1e-9)).astype(np.result_type(weights, "f4"))
    factors = np.ones((*np.shape(total), 1), odds.dtype)
    for _ in range(_NEWTON_STEPS):
        scaled = 1 - 1 / (1 + odds * factors)
        sums, slopes = ((weights * p).sum(axis=-1) for p in (scaled, scaled * (1 - scaled)))
        factors *= np.exp(np.clip((total - sums) / (slopes + 1e-9), -2, 2))[..., None]
    return 1 - 1 / (1 + odds * factors)
