"""Detection in all the regions of an image, in the image's own coordinates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.detection.evidence import Evidence
from nucleonym.detection.hypotheses import appearances_of, look_near, search
from nucleonym.detection.masks import outline
from nucleonym.detection.measurement import as_volume
from nucleonym.detection.preparation import prepare
from nucleonym.detection.regions import Region, find_regions
from nucleonym.errors import InputError
from nucleonym.left_out import LeftOut
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.settings import DetectionSettings

_USUAL_MARGIN = 24  # pixels
# These lengths and areas are in radii of a nucleus.
_MARGIN, _LEAST_MARGIN = 3.0, 2.3
_SMALLEST_AREA, _LISTED_AREA = 120, 15
_MOST_LISTED = 20


@dataclass(frozen=True, eq=False)
class Tissue:
    """An image's regions, each with its own grey levels and size of nuclei."""

    shape: tuple[int, ...]
    parts: tuple[tuple[Region, Evidence], ...]
    hypotheses: Nuclei
    appearances: tuple[np.ndarray, ...]
    """The appearance of the hypotheses in each of `parts`, to compare later finds with."""
    left_out: tuple[LeftOut, ...] = ()
    """Bright patches that are too small for an animal, or that show no nuclei."""

    @classmethod
    def search(
        cls,
        image: ArrayLike,
        voxel_size: ArrayLike | None,
        settings: DetectionSettings,
        hypotheses: Nuclei | None = None,
        on_progress: Listener = ignore,
    ) -> Tissue:
        """Find the regions, and the hypotheses in them unless those are given."""
        stack = as_volume(image, "The image")
        if hypotheses is not None:
            evidence = prepare(stack, voxel_size, settings, on_progress=on_progress)
            looks = appearances_of(evidence, hypotheses)
            return cls(stack.shape, ((Region.whole(stack.shape), evidence),), hypotheses, (looks,))
        on_progress(Progress("Measuring the image", 0))
        regions = find_regions(stack, _USUAL_MARGIN)
        tissue = cls._in(regions, stack, voxel_size, settings, on_progress)
        radius = _pixels(tissue.parts[0][1])
        if np.isfinite(regions[0].area) and _LEAST_MARGIN * radius > _USUAL_MARGIN:
            regions = find_regions(stack, round(_MARGIN * radius))
            return cls._in(regions, stack, voxel_size, settings, portion(on_progress, 1, 1))
        return tissue

    @classmethod
    def _in(
        cls,
        regions: list[Region],
        stack: np.ndarray,
        voxel_size: ArrayLike | None,
        settings: DetectionSettings,
        on_progress: Listener,
    ) -> Tissue:
        parts: list[tuple[Region, Evidence]] = []
        found, looks, blank, refusals, radius = [], [], [], [], 0.0
        work = np.cumsum([0, *(region.cells.sum() for region in regions)])
        for region, start, stop in zip(regions, work / work[-1], work[1:] / work[-1], strict=False):
            if region.area < _SMALLEST_AREA * radius**2:
                blank.append(region)
                continue
            middle = start + 0.3 * (stop - start)
            measuring, finding = (
                portion(on_progress, start, middle),
                portion(on_progress, middle, stop),
            )
            try:
                evidence = prepare(
                    stack, voxel_size, settings, region=region, on_progress=measuring
                )
                hypotheses, own_looks = search(evidence, finding)
            except InputError as error:
                blank.append(region)
                refusals.append(error)
                continue
            found.append(hypotheses.take(region.holds(hypotheses.centres)))
            looks.append(own_looks)
            # Only the largest region keeps voxels, so that memory does not grow with the image.
            parts.append(
                (region, replace(evidence, grid=evidence.grid.emptied()) if parts else evidence)
            )
            voxel_size, radius = evidence.voxel_size, min(radius or np.inf, _pixels(evidence))
        if not parts:
            raise refusals[0]
        hypotheses = reduce(Nuclei.extended, found)
        listed = [region for region in blank if region.area > _LISTED_AREA * radius**2]
        left_out = tuple(map(_as_debris, listed[:_MOST_LISTED]))
        numbered = hypotheses.replace(ids=np.arange(1, len(hypotheses) + 1))
        return cls(stack.shape, tuple(parts), numbered, tuple(looks), left_out)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that tell the user how the image's largest region was interpreted."""
        return self.parts[0][1].notes

    def look_near(self, centres: np.ndarray, among: Nuclei) -> Nuclei:
        """Return the best ellipsoid near each of these places, as `look_near` does.

        The results are in any order.
        """
        found = among.take([])
        for number, rows in self._by_part(centres):
            region, evidence = self.parts[number]
            neighbours = among.take(region.holds(among.centres))
            near = look_near(evidence, centres[rows], neighbours, self.appearances[number])
            found = found.extended(near)
        return found

    def segment(self, chosen: Nuclei, on_progress: Listener = ignore) -> tuple[Masks, Nuclei]:
        """Return the masks and nuclei that `outline` gives for hypotheses with distinct ids."""
        runs: dict[int, bytes] = {}
        centres, parts = chosen.centres.copy(), self._by_part(chosen.centres)
        for done, (number, rows) in enumerate(parts):
            listener = portion(on_progress, done / len(parts), (done + 1) / len(parts))
            masks, own = outline(self.parts[number][1], chosen.take(rows), on_progress=listener)
            centres[rows] = own.centres
            runs |= masks.runs
        masks = Masks(self.shape, runs)
        return masks.disjoint() if len(parts) > 1 else masks, chosen.replace(centres=centres)

    def _by_part(self, points: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Return the number of each part that holds or is nearest to any points, and their rows."""
        gaps = [
            np.abs(points - points.clip(region.low, region.high)).sum(axis=1) - region.holds(points)
            for region, _ in self.parts
        ]
        owners = np.argmin(gaps, axis=0)
        return [(number, np.flatnonzero(owners == number)) for number in np.unique(owners).tolist()]


def _pixels(evidence: Evidence) -> float:
    """Return the radius of a typical nucleus within a slice, in pixels."""
    return float(evidence.radius / evidence.voxel_size[1:].min())


def _as_debris(region: Region) -> LeftOut:
    corners = np.array([region.low, region.high - 1])
    left = LeftOut.around(
        corners, "egg or debris", "It is too small for an animal, or has no nuclei."
    )
    return replace(left, count=0, centre=tuple(corners.mean(axis=0).tolist()))
