"""Detection in all the regions of an image, in the image's own coordinates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.detection.evidence import Evidence
from nucleonym.detection.hypotheses import find_hypotheses, look_near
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
# In radii of a nucleus.
_MARGIN, _LEAST_MARGIN, _SEAM = 3.0, 2.3, 0.5
_SMALLEST_AREA, _LISTED_AREA = 120, 15
_MOST_LISTED = 20


@dataclass(frozen=True, eq=False)
class Tissue:
    """An image's regions, each with its own grey levels and size of nuclei."""

    shape: tuple[int, ...]
    parts: tuple[tuple[Region, Evidence], ...]
    hypotheses: Nuclei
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
            return cls(stack.shape, ((Region.whole(stack.shape), evidence),), hypotheses)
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
        parts, found, blank, refusals, radius = [], [], [], [], 0.0
        work = np.cumsum(
            [0, *((region.high - region.low).prod(axis=1).sum() for region in regions)]
        )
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
                evidence = prepare(region.cut(stack), voxel_size, settings, on_progress=measuring)
                found.append(
                    _in_field(find_hypotheses(evidence, on_progress=finding), region, evidence)
                )
            except InputError as error:
                blank.append(region)
                refusals.append(error)
                continue
            parts.append((region, evidence))
            voxel_size, radius = evidence.voxel_size, min(radius or np.inf, _pixels(evidence))
        if not parts:
            raise refusals[0]
        hypotheses = reduce(Nuclei.extended, found)
        listed = [region for region in blank if region.area > _LISTED_AREA * radius**2]
        left_out = tuple(map(_as_debris, listed[:_MOST_LISTED]))
        numbered = hypotheses.replace(ids=np.arange(1, len(hypotheses) + 1))
        return cls(stack.shape, tuple(parts), numbered, left_out)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about how the image was taken, by its largest region."""
        return self.parts[0][1].notes

    def look_near(self, centres: np.ndarray, among: Nuclei) -> Nuclei:
        """`look_near` each of these places. The results are in any order."""
        found = among.take([])
        for evidence, low, rows in self._boxes(centres):
            shown = ((among.centres >= low) & (among.centres < low + evidence.shape)).all(axis=1)
            near = look_near(evidence, centres[rows] - low, _moved(among.take(shown), -low))
            found = found.extended(_moved(near, low))
        return found

    def segment(self, chosen: Nuclei, on_progress: Listener = ignore) -> tuple[Masks, Nuclei]:
        """`outline` these hypotheses, which have ids of their own."""
        runs: dict[int, bytes] = {}
        centres, boxes = chosen.centres.copy(), list(self._boxes(chosen.centres))
        for done, (evidence, low, rows) in enumerate(boxes):
            listener = portion(on_progress, done / len(boxes), (done + 1) / len(boxes))
            masks, own = outline(evidence, _moved(chosen.take(rows), -low), on_progress=listener)
            centres[rows] = own.centres + low
            runs |= (masks if masks.shape == self.shape else masks.moved(low, self.shape)).runs
        masks = Masks(self.shape, runs)
        return masks.disjoint() if len(boxes) > 1 else masks, chosen.replace(centres=centres)

    def _boxes(self, points: np.ndarray) -> Iterator[tuple[Evidence, np.ndarray, np.ndarray]]:
        """Each box that is the best for any of the points: its evidence, corner and their rows."""
        held = np.array([region.holds(points) for region, _ in self.parts])
        depths = [region.depths(points) for region, _ in self.parts]
        owners = (np.array([d.max(axis=1) for d in depths]) + held * max(self.shape)).argmax(axis=0)
        for number, (region, evidence) in enumerate(self.parts):
            boxes = np.where(owners == number, depths[number].argmax(axis=1), -1)
            for box in np.unique(boxes[boxes >= 0]):
                low, to_box = region.low[box], evidence.to_input.copy()
                to_box[:3, 3] += region.offsets[box] - low
                shape = tuple((region.high[box] - low).tolist())
                yield (
                    replace(evidence, to_input=to_box, shape=shape),
                    low,
                    np.flatnonzero(boxes == box),
                )


def _in_field(hypotheses: Nuclei, region: Region, evidence: Evidence) -> Nuclei:
    """Those that are the region's own, each from the box that shows most around it.

    One that lies on a seam is taken from both sides, as rivals.
    """
    boxes = region.box_of_cut(hypotheses.centres)
    moved = _moved(hypotheses, region.offsets[boxes])
    depths = region.depths(moved.centres)
    own = depths[np.arange(len(boxes)), boxes] >= depths.max(axis=1) - _SEAM * _pixels(evidence)
    return moved.take(own & region.holds(moved.centres))


def _moved(nuclei: Nuclei, offsets: np.ndarray) -> Nuclei:
    return nuclei.replace(centres=nuclei.centres + offsets)


def _pixels(evidence: Evidence) -> float:
    """The radius of a typical nucleus within a slice."""
    return float(evidence.radius / evidence.voxel_size[1:].min())


def _as_debris(region: Region) -> LeftOut:
    corners = np.array([region.low.min(axis=0), region.high.max(axis=0) - 1])
    left = LeftOut.around(
        corners, "egg or debris", "It is too small for an animal, or has no nuclei."
    )
    return replace(left, count=0, centre=tuple(corners.mean(axis=0).tolist()))
