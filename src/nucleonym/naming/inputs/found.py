"""Joint segmentation and naming: the atlas chooses among the overlapping hypotheses of an image."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.spatial import KDTree

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.masks import Masks
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.engine import Solution, solve
from nucleonym.naming.inputs.colour_order import settle_colours
from nucleonym.naming.inputs.given import with_colours
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.parameters import LOOP
from nucleonym.naming.target import Target
from nucleonym.naming.verdict.judgement import Accepted
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, portion
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

_OUTSIDE = 2.5  # spacings from every named nucleus, past which an unnamed one is debris
_WORTH_OFFERING = 0.01  # the least probability of what a second look finds


@dataclass(eq=False)
class FoundNuclei:
    """The nuclei of an image. Each stands for the overlapping hypotheses around it."""

    specimen: Specimen
    atlas: Atlas
    settings: Settings
    on_progress: Listener
    shares = 0.5, 0.85

    def __post_init__(self) -> None:
        specimen, searching = self.specimen, portion(self.on_progress, 0, self.shares[0])
        assert specimen.image is not None
        self.tissue = detection.Tissue.search(
            specimen.image,
            specimen.voxel_size,
            self.settings.detection,
            specimen.hypotheses,
            searching,
        )
        largest = self.tissue.parts[0][1]
        detection.check_voxel_size(largest.apparent_radii, largest.voxel_size)
        self.notes, self.left_out = self.tissue.notes, self.tissue.left_out
        plain = hypothesis_target(self.tissue.hypotheses, self.atlas)
        likely = plain.nuclei.take(plain.landmark_rows)
        self.settings, notes = settle_colours(likely, specimen, self.atlas, self.settings)
        self.notes += notes
        self._all = replace(plain, nuclei=self._coloured(plain.nuclei))
        self.nuclei = self._all.nuclei.take(self._all.landmark_rows)

    def target(self, rows: np.ndarray) -> Target:
        """Return the target of the hypotheses that are nearest to these rows of `nuclei`."""
        target = self._all
        if len(rows) < len(self.nuclei):
            target = hypothesis_target(target.nuclei.take(np.isin(self._nearest, rows)), self.atlas)
        return replace(target, mirrored=self.settings.naming.mirrored)

    def name(self, rows: np.ndarray, verdict: Accepted, listener: Listener) -> Annotation:
        """Choose among the hypotheses of these rows of `nuclei`, and name the chosen."""

        def look_again(fit: FieldFit) -> FieldFit:
            """Return the fit with new hypotheses where the atlas expects a nucleus and has none."""
            due = fit.living & (fit.visible > 0.5)
            wanted = fit.expected[due & (fit.surprises > LOOP.second_look)]
            if not len(wanted):
                return fit
            old = fit.target
            found = self.tissue.look_near(fit.transform.to_input(wanted), old.nuclei)
            distances, nearest = self._tree.query(found.physical)
            own = np.isin(nearest, rows) | (distances > found.radii[:, 1])
            hypotheses = old.nuclei.extended(found.take(own & (found.scores > _WORTH_OFFERING)))
            new = hypothesis_target(hypotheses, old.atlas)
            return replace(fit, target=replace(new, feature_order=old.feature_order))

        method = self.settings.naming.method
        return chosen_hypotheses(solve(verdict, method, listener, look_again), self.settings)

    def finish(
        self, results: list[Annotation], alone: bool, listener: Listener
    ) -> list[Annotation]:
        """Return each result with its masks. All are drawn together, so none overlap."""
        chosen = reduce(Nuclei.extended, (result.nuclei for result in results))
        numbered = chosen.replace(ids=np.arange(1, len(chosen) + 1))
        masks, centred = self.tissue.segment(numbered, listener)
        finished, first = [], 0
        for result in results:
            ids = result.nuclei.ids.tolist()
            runs = {id: masks.runs[first + id] for id in ids if first + id in masks.runs}
            nuclei = result.nuclei.replace(centres=centred.centres[first : first + len(ids)])
            own = Masks(masks.shape, runs)
            finished.append(replace(result, nuclei=self._coloured(nuclei), masks=own))
            first += len(ids)
        return finished

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.nuclei.physical)

    @cached_property
    def _nearest(self) -> np.ndarray:
        return self._tree.query(self._all.nuclei.physical)[1]

    def _coloured(self, nuclei: Nuclei) -> Nuclei:
        return with_colours(nuclei, self.specimen, self.atlas, self.settings)


def hypothesis_target(hypotheses: Nuclei, atlas: Atlas) -> Target:
    """Return a target of hypotheses, with their conflicts and their support in the image."""
    conflicts = detection.conflicts(hypotheses)
    return Target(
        hypotheses,
        atlas,
        conflicts=conflicts,
        probabilities=detection.probabilities(hypotheses),
        likely=detection.thin(hypotheses, pairs=conflicts),
    )


def chosen_hypotheses(solution: Solution, settings: Settings) -> Annotation:
    """Return the named hypotheses, then the convincing ones that got no name, numbered from 1."""
    fit, named = solution.marginals.fit, solution.matches[solution.matches >= 0]
    unnamed = np.setdiff1d(detection.thin(fit.target.nuclei, named, fit.target.conflicts), named)
    gaps = KDTree(fit.points[named]).query(fit.points[unnamed])[0]
    rows = np.concatenate([named, unnamed[gaps < _OUTSIDE * fit.target.atlas.spacing]])
    result = solution.annotation(rows, settings)
    return replace(result, nuclei=result.nuclei.replace(ids=np.arange(1, len(rows) + 1)))
