"""How bright each nucleus is in one channel, and whether it expresses."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

_ALWAYS_STORED = ("mean", "background", "spill", "level", "on")


class Intensities(NamedTuple):
    """(n,) values of each nucleus in one channel; NaN for a nucleus without a mask."""

    mean: np.ndarray
    """The mean grey level within the mask."""
    background: np.ndarray
    """The median of the voxels nearby that lie in no mask, or the body's glow if that is more."""
    spill: np.ndarray
    """The part of the mean that is the light of neighbouring nuclei."""
    level: np.ndarray
    """The reporter's level: `nuclear` or `cytoplasm`, whichever is the channel's compartment."""
    on: np.ndarray
    """1 if the cell expresses, or else 0: as the user says, or else as `threshold` does."""
    threshold: np.ndarray
    """The level that noise and the uncertainty of stray light could give this nucleus."""
    marked: np.ndarray
    """1 or 0 where the user has marked the cell as on or off, and NaN elsewhere."""
    bleed: np.ndarray
    """The part of the mean that is the stain's light; 0 without bleed-through."""
    granules: np.ndarray
    """The part of the mean that is the light of things that do not fill the nucleus."""
    nuclear: np.ndarray
    """The mean less the background, the spill, the bleed and the granules."""
    cytoplasm: np.ndarray
    """The light that surrounds the nucleus on all sides, less the background and the bleed."""
    depth_corrected: np.ndarray
    """The level as it would be at the animal's middle depth, going by how the stain fades."""
    saturated: np.ndarray
    """The share of the compartment's voxels that are at the detector's ceiling."""

    def called(self, given_threshold: float | None) -> "Intensities":
        """Return these values with `on` made anew from the marks and the threshold that counts."""
        threshold = self.threshold if given_threshold is None else given_threshold
        # Earlier releases stored their calls without the thresholds.
        is_known = np.isfinite(self.level + threshold)
        automatic = np.where(is_known, self.level > threshold, self.on)
        return self._replace(on=np.where(np.isnan(self.marked), automatic, self.marked))


def intensity_titles(titles: Collection[str]) -> list[str]:
    """Return those of a table's titles that are of intensities, such as `GFP_level`."""
    ours = (f"{c}_{kind}" for c in measured_channels(titles) for kind in Intensities._fields)
    return [title for title in ours if title in titles]


def measured_channels(titles: Collection[str]) -> list[str]:
    """Return the channels whose intensities are among a table's titles."""
    channels = (title.removesuffix("_on") for title in titles if title.endswith("_on"))
    return [c for c in channels if all(f"{c}_{kind}" in titles for kind in _ALWAYS_STORED)]
