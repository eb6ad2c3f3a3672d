"""What an atlas has learned to expect of specimens that it has not seen."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

_EXTREME = 1e-3  # no finite sample supports a probability nearer to 0 or 1
_PRIOR_NAMES = 3.0  # the weight of taking the model's probabilities as they are


class Expectation(BaseModel):
    """How unseen specimens and decoys scored. Evidence is in log odds per nucleus."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    evidence: float = 2.0
    """The median evidence of genuine specimens."""
    spread: float = Field(default=0.45, gt=0)
    """The standard deviation of that evidence, with damaged specimens among them."""
    chance: float = 0.0
    """The evidence of decoys ("strangers"), which have the body's shape but none of its cells."""
    accuracy: float = Field(default=0.95, ge=0, le=1)
    """The share of names that were right, once the pose was."""
    asymmetry: float = Field(default=16.0, gt=0)
    """The greatest log odds with which a body's own nuclei can tell left from right."""
    slope: float = Field(default=1.0, gt=0)
    intercept: float = 0.0
    """A name's true log odds are `slope` times the model's log odds, plus this intercept."""

    def believed(self, probabilities: np.ndarray) -> np.ndarray:
        """Return how often names were right that the model gave these probabilities."""
        return expit(self.slope * log_odds_of(probabilities) + self.intercept)


class Calibration(BaseModel):
    """What to expect of specimens with the atlas's features, and of those without.

    The defaults are about those of a larva, and serve an atlas that could not be cross-validated.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    with_features: Expectation = Expectation()
    by_position: Expectation = Expectation()
    specimens: int = 0
    """How many specimens were named for it, each by an atlas that had not seen them."""


def log_odds_of(probabilities: np.ndarray) -> np.ndarray:
    """Return finite log odds for probabilities that were counted in a sample."""
    return logit(np.clip(probabilities, _EXTREME, 1 - _EXTREME))


def fit_claims(claims: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Return the line of a logistic regression of being right on the log odds that were claimed."""
    signs, log_odds = 2 * right - 1, log_odds_of(claims)

    def loss(line: np.ndarray) -> float:
        prior = _PRIOR_NAMES * np.square(line - [1, 0]) @ [4, 1]
        return prior - log_expit(signs * (line[0] * log_odds + line[1])).sum()

    return tuple(minimize(loss, [1.0, 0.0], bounds=[(0.1, None), (None, None)]).x)
