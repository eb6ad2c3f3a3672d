"""The record of a naming, from the start of its pose to its last round of sampling, on one scale.

Each stage lowers an energy of its own, which changes whenever the model is refitted. So every step
is scored again by one fixed rule, which only reports and never decides.
"""

from dataclasses import replace

import numpy as np

from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.turns import positions_of
from nucleonym.naming.parameters import LOOP
from nucleonym.naming.pose.annealing import Pose
from nucleonym.naming.target import Target
from nucleonym.progress import Listener, Progress, Step

_FREEDOM = 6.0  # of the Student's t distribution of a nucleus around its expected place
_WORTHLESS = 60.0  # the squared Mahalanobis distance at which a name is worth no more than none


class Descent:
    """Collects the steps of one body's naming, and tells a listener of each."""

    def __init__(self, listener: Listener) -> None:
        self.steps: tuple[Step, ...] = ()
        self._listener = listener

    def add_pose(self, target: Target, pose: Pose) -> None:
        """Add those steps of the search for a pose that improved on all before them."""
        precisions = target.atlas.field.own_precisions
        for matches, offsets in pose.trail:
            surprises = np.einsum("na,na->n", offsets, (precisions @ offsets[..., None])[..., 0])
            value = energy(target, matches, surprises)
            if not self.steps or value < self.steps[-1].energy:
                self.steps += (Step("pose", value, positions_of(target, matches)),)

    def add_fit(self, fit: FieldFit, progress: Progress) -> None:
        """Add a turn of the loop if `progress` tells of one, and otherwise a round of sampling."""
        value, turn = energy(fit.target, fit.matches, fit.surprises), progress.iteration
        if turn is None:
            self.add(Step("sampling", value, positions_of(fit.target, fit.matches)), progress)
        else:
            self.add(Step("matching", value, turn.positions, turn.energy - turn.bound), progress)

    def add(self, step: Step, progress: Progress) -> None:
        """Add a step, and report `progress` with all the steps so far."""
        self.steps += (step,)
        self.report(progress)

    def report(self, progress: Progress) -> None:
        """Report `progress` with all the steps so far."""
        self._listener(replace(progress, descent=self.steps))


def energy(target: Target, matches: np.ndarray, surprises: np.ndarray) -> float:
    """Return minus the log odds of (N,) matches against giving no name at all.

    `surprises` are the (N,) squared Mahalanobis distances of the names from their expected places.
    Features and the image's support count too. A nucleus counts once, under its best name.
    """
    names = np.flatnonzero(matches >= 0)
    rows = matches[names]
    costs = (_FREEDOM + 3) / 2 * np.log((_FREEDOM + surprises[names]) / (_FREEDOM + _WORTHLESS))
    if target.log_odds is not None:
        costs -= target.log_odds[names, rows]
    if target.probabilities is not None:
        costs -= LOOP.image_weight * np.log(target.probabilities[rows].clip(1e-4))
    by_nucleus = np.zeros(len(target.nuclei))
    np.minimum.at(by_nucleus, rows, costs)
    return float(by_nucleus.sum())
