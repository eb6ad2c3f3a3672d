"""Finding nuclei in many similar images, with settings that were estimated from one of them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from nucleonym.detection.evidence import Resampling
from nucleonym.detection.hypotheses import find_hypotheses
from nucleonym.detection.levels import Levels, plain_levels
from nucleonym.detection.masks import outline
from nucleonym.detection.regions import box_around_tissue
from nucleonym.detection.selection import thin
from nucleonym.detection.tissue import Tissue
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.settings import DetectionSettings

# Nuclei that lie above each other in thick slices merge less on a grid that is finer along z.
# With a radius of under one slice, though, single nuclei fall apart.
_FINER = np.array([0.75, 1, 1])
_MARGIN = 4  # radii


@dataclass(frozen=True, eq=False)
class Detector:
    """A detector of nuclei, with the size of nuclei and the grey levels that suit one image.

    It uses the general network, which has learned small, crowded neurons in thick slices.
    """

    resampling: Resampling
    usual: Levels
    """The `plain_levels` of that image, from which those of a brighter or dimmer one follow."""
    notes: tuple[str, ...]
    """Sentences that tell the user how that image was interpreted."""

    @classmethod
    def of(
        cls, image: np.ndarray, voxel_size: np.ndarray | None, settings: DetectionSettings
    ) -> Detector:
        """Return the detector with the settings that a search of a (z, y, x) image chooses."""
        evidence = Tissue.search(image, voxel_size, settings).parts[0][1]
        resampling = replace(
            evidence.resampling,
            voxel_size=evidence.voxel_size,
            region=None,
            network="general",
        )
        return cls(resampling, plain_levels(image, resampling.levels.inverted), evidence.notes)

    @property
    def radii(self) -> np.ndarray:
        """(3,) the reach of a typical nucleus along each axis, in voxels."""
        return self.resampling.radii

    def levels_in(self, image: np.ndarray) -> Levels:
        """Return the grey levels to use for a (z, y, x) image. A blank image is refused."""
        return self.resampling.levels.carried(self.usual, plain_levels(image, self.usual.inverted))

    def find(self, image: np.ndarray) -> tuple[Masks, Nuclei]:
        """Return the masks and the nuclei, numbered from 1, that are likely in a (z, y, x) image.

        Raises:
            InputError: the image is blank, or shows no nuclei.
        """
        levels = self.levels_in(image)
        radii = np.maximum(self.radii * _FINER, self.radii.clip(max=1))
        margin = round(_MARGIN * radii[1:].max())
        region = None if levels.inverted else box_around_tissue(image, margin)
        resampling = replace(self.resampling, levels=levels, radii=radii, region=region)
        evidence = resampling.evidence(image)
        hypotheses = find_hypotheses(evidence)
        chosen = hypotheses.take(thin(hypotheses))
        return outline(evidence, chosen.replace(ids=np.arange(1, len(chosen) + 1)))
