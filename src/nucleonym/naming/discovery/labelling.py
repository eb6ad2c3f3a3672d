"""One specimen's nuclei, each taken for a cell of an atlas that is still being learned."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import fit_affine_robustly, is_flat
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.turns import run_loop
from nucleonym.naming.pose.search import find_pose
from nucleonym.naming.sampling.marginals import sample_once
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform
from nucleonym.naming.verdict.judgement import dismissal
from nucleonym.nuclei import Nuclei
from nucleonym.posture import Posture


@dataclass(frozen=True, eq=False)
class Labelling:
    """The cell that each nucleus of one specimen is taken for so far."""

    nuclei: Nuclei
    """The specimen, with physical centres and the names that it was given."""
    cells: np.ndarray
    """(n,) the cell that each nucleus is taken for, or ""."""
    confidence: np.ndarray
    """(n,) the probability of that cell, or 0."""
    warp: Posture | None = None
    misfit: float = np.inf
    """The misfit of the latest atlas, from 0 to 1.8; infinite until one has been fitted."""

    @classmethod
    def blank(cls, nuclei: Nuclei) -> Labelling:
        return cls(nuclei, np.full(len(nuclei), "", object), np.zeros(len(nuclei)))

    @cached_property
    def straight(self) -> Nuclei:
        """The nuclei straightened, with their cells as names."""
        centres = self.nuclei.centres
        straight = centres if self.warp is None else self.warp.from_input(centres)
        return self.nuclei.replace(centres=straight, names=self.cells)

    def renamed(self, names: Mapping[str, str]) -> Labelling:
        """Return the labelling with other names for these cells; "" takes a cell away."""
        return replace(self, cells=np.array([names.get(c, c) for c in self.cells], object))

    def matches(self, atlas: Atlas) -> np.ndarray:
        """Return the (N,) row of each of the atlas's cells, or -1."""
        row_of = {cell: row for row, cell in enumerate(self.cells)}
        return np.array([row_of.get(cell, -1) for cell in atlas.names])


def relabel(old: Labelling, atlas: Atlas, *, search: bool, pin: bool = True) -> Labelling:
    """Name a specimen again, in its last pose unless told to `search`. Nothing is refused."""
    cells_there = set(atlas.names) if pin else set()
    pinned = np.array([name in cells_there for name in old.nuclei.names])
    target = Target(old.nuclei.replace(pinned=pinned), atlas)
    matches = old.matches(atlas)
    known, straight = matches >= 0, old.straight.centres
    if search or is_flat(straight[matches[known]]):
        if dismissal(old.nuclei.centres, atlas) or not (placement := find_pose(target)):
            return Labelling.blank(old.nuclei)
        fit = run_loop(FieldFit.placed(target, placement.poses[0]), 1)[0]
    else:
        pose = Transform(fit_affine_robustly(atlas.mean[known], straight[matches[known]]), old.warp)
        matches = np.where(target.open_names & ~pinned[matches], matches, -1)
        fit = FieldFit.from_matches(target, pose, np.maximum(matches, target.pins))
    marginals = sample_once(fit)
    fit, (cells, confidence) = marginals.fit, marginals.labels
    if is_flat(straight[cells != ""]):
        return Labelling.blank(old.nuclei)
    warp = fit.transform.simplified(atlas.mean[fit.matches >= 0], atlas.spacing).warp
    return Labelling(old.nuclei, cells, confidence, warp, fit.misfit)
