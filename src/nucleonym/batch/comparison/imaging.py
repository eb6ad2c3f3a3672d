"""How the two groups' images differ, going by the nuclear stain."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nucleonym.batch.comparison.design import Design
from nucleonym.batch.comparison.observations import Observations
from nucleonym.batch.comparison.stages import could_follow_stage
from nucleonym.batch.comparison.statistics import contrast

# The least ratios between the groups that count as a difference in imaging.
_CONTRAST, _STEP, _NOISE, _EXPOSURE, _FADING = 1.03, 1.25, 1.5, 1.25, 1.1
_MANY_CELLS = 0.25
_SIGNIFICANT = 0.05


@dataclass(frozen=True, eq=False)
class Imaging:
    """The group's images against the control's. A sign is 1 if the group's are the worse."""

    exposure: float
    """The log2 ratio of the stain's level in a typical nucleus; NaN without a stain."""
    is_exposure_clear: bool
    cell_exposure: pd.Series
    """The log2 ratio of the stain's level in each cell, less the part that chance explains.

    The test of a level allows for chance itself.
    """
    is_depth_clear: bool
    """Whether the groups lie so differently that the light fades in other cells."""
    blur: int
    """The sign of a clear difference in sharpness or in the distance between voxels, or else 0."""
    noise: int
    """The sign of a clear difference in noise, or else 0."""

    @classmethod
    def of(cls, observed: Observations, design: Design) -> "Imaging":
        """Compare the stain of the cells that are in view in both groups."""

        def logs(table: pd.DataFrame) -> pd.DataFrame:
            known = observed.sure(table.where(table > 0))[design.worms]
            return np.log2(known[np.minimum(*design.counts(known)) > 0])

        stain = observed.stain
        levels = logs(stain.level * stain.depth_gain)
        exposures = worm_wide(levels)
        local = contrast(levels - exposures, design)
        differences, errors = (pd.Series(part, levels.index) for part in local[:2])
        signal = np.fmax(1 - (errors**2).mean() / (differences**2 + 1e-12).mean(), 0)
        blur = -clear_sign(worm_wide(logs(stain.contrast)), design, _CONTRAST)
        coarser = (
            clear_sign(np.log2(row), design, _STEP) for _, row in observed.sampling.iterrows()
        )
        overall = contrast(exposures.to_frame().T, design)
        further = (signal * differences).reindex(observed.confidence.index).fillna(0)
        fading = contrast(np.log2(stain.depth_gain), design)
        return cls(
            float(overall.difference[0]),
            bool(clear_sign(exposures, design, _EXPOSURE)),
            overall.beyond_chance()[0] + further,
            bool(np.mean(fading.p_values(least=np.log2(_FADING)) <= _SIGNIFICANT) > _MANY_CELLS),
            max(coarser, key=abs) or blur,
            clear_sign(worm_wide(logs(stain.noise)), design, _NOISE),
        )


def worm_wide(logs: pd.DataFrame) -> pd.Series:
    """Return how far each worm's typical cell lies above that cell's mean in all worms."""
    return logs.sub(logs.mean(axis=1), axis=0).median()


def clear_sign(logs: pd.Series, design: Design, least_ratio: float) -> int:
    """Return 1 or -1 if the worms' log2 values are clearly higher or lower in the group, or 0.

    A difference that could follow from the stages of embryos is not clear.
    """
    result = contrast(logs.to_frame().T, design)
    is_clear = result.p_values(least=np.log2(least_ratio))[0] <= _SIGNIFICANT
    is_clear &= not could_follow_stage(logs.to_frame().T, design).iloc[0]
    return int(np.sign(result.difference[0])) if is_clear else 0
