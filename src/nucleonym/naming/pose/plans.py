"""What a body plan supplies to the search. Nothing else in naming differs between plans."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.left_out import Kind
from nucleonym.naming.pose import compact, developing, slender
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform


class BodyPlan(Protocol):
    """A module that knows how bodies of one kind can lie."""

    def fewest_nuclei(self, atlas: Atlas, alone: bool) -> float:
        """Return how few nuclei can be placed, or are worth naming beside other animals."""

    def starts(self, target: Target) -> Iterator[list[Transform]]:
        """Yield rough transforms, in batches. Later batches are asked for only after a poor fit."""

    def variations(self, transform: Transform, atlas: Atlas) -> list[Transform]:
        """Return transforms that may free a pose which is stuck near the truth."""

    def misshapen(self, points: np.ndarray, atlas: Atlas, alone: bool) -> tuple[Kind, str] | None:
        """Return what physical (n, 3) centres are instead, if they are plainly no such body."""


def plan_of(atlas: Atlas) -> BodyPlan:
    """Return the body plan that the atlas states."""
    plans: dict[str, BodyPlan] = {"slender": slender, "compact": compact, "developing": developing}
    return plans[atlas.body.plan]
