"""The nuclei that a specimen offers for naming, and how any subset of them is named."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.spatial import KDTree

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.errors import InputError
from nucleonym.left_out import LeftOut
from nucleonym.masks import Masks
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.diagnosis import check_distinct
from nucleonym.naming.features import with_colours
from nucleonym.naming.joining import Animal
from nucleonym.naming.joint import choose_and_name, hypothesis_target
from nucleonym.naming.steps import decide_or_refuse, fit_atlas, to_annotation
from nucleonym.naming.target import Target
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.progress import Listener, Progress, portion
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen


class GivenNuclei:
    """Those of masks or of a table. They keep their ids and their order."""

    shares = 0.1, 1.0
    """Of the whole job, at which naming starts and ends."""
    left_out: tuple[LeftOut, ...] = ()

    def __init__(
        self, specimen: Specimen, atlas: Atlas, settings: Settings, on_progress: Listener
    ) -> None:
        self.atlas, self.settings = atlas, settings
        self.masks: Masks | None = None
        self.notes: tuple[str, ...] = ()
        if specimen.masks is not None:
            on_progress(Progress("Measuring the masks", 0.0))
            measured = detection.nuclei_in_masks(specimen.masks, specimen.voxel_size)
            self.masks, self.notes = Masks.from_array(measured.labels), measured.notes
            nuclei = _with_pins(measured.nuclei, specimen.nuclei)
            specks = measured.specks & ~nuclei.pinned
        else:
            assert specimen.nuclei is not None
            nuclei, specks = specimen.nuclei, np.zeros(len(specimen.nuclei), bool)
            if specimen.voxel_size is not None:
                nuclei = nuclei.replace(voxel_size=as_voxel_size(specimen.voxel_size))
        nuclei = with_colours(nuclei, specimen, atlas, settings)
        self.everything = nuclei.replace(names=np.where(nuclei.pinned, nuclei.names, ""))
        self._rows = np.flatnonzero(~specks)
        self.nuclei = self.everything.take(self._rows)
        check_distinct(self.nuclei.centres)
        self.target = Target(self.nuclei, atlas)

    def name(self, rows: np.ndarray, midline: np.ndarray | None, listener: Listener) -> Annotation:
        """Name these rows of `nuclei`. The result has their row numbers in `everything` as ids."""
        target = Target(self.nuclei.take(rows), self.atlas, midline=midline)
        target.matches_of(np.flatnonzero(target.nuclei.pinned))  # refuse bad pins before the work
        fit, history = fit_atlas(target, self.settings.naming, portion(listener, 0, 0.6))
        listener(Progress("Weighing the alternatives", 0.6))
        result = to_annotation(*decide_or_refuse(fit), np.arange(len(rows)), self.settings, history)
        return replace(result, nuclei=result.nuclei.replace(ids=self._rows[rows]))

    def finish(self, animals: list[Animal], alone: bool, listener: Listener) -> list[Annotation]:
        """Each with its masks. An animal that is `alone` has a row for every nucleus."""
        if not alone:
            return [self._with_rows(result, self._rows[rows]) for rows, result in animals]
        [(rows, result)] = animals
        pinned = np.flatnonzero(self.nuclei.names != "")
        if not np.isin(self._rows[pinned], result.nuclei.ids).all():
            result = self.name(np.union1d(rows, pinned), None, listener)
        return [self._with_rows(result, np.arange(len(self.everything)))]

    def _with_rows(self, result: Annotation, rows: np.ndarray) -> Annotation:
        """With just these rows of `everything`. Those that were not matched surely have no name."""
        source = np.full(len(self.everything), -1)
        source[result.nuclei.ids] = np.arange(len(result.nuclei))

        def column(values: np.ndarray, blank: object) -> np.ndarray:
            last = np.full((1, *values.shape[1:]), blank, values.dtype)
            return np.concatenate([values, last])[source[rows]]

        nuclei = self.everything.take(rows).replace(names=column(result.nuclei.names, ""))
        return replace(
            result,
            nuclei=nuclei,
            masks=self.masks and self.masks.only(nuclei.ids.tolist()),
            confidence=column(result.confidence, 1),
            alternatives=column(result.alternatives, ""),
            alternative_probabilities=column(result.alternative_probabilities, 0),
        )


@dataclass(eq=False)
class FoundNuclei:
    """Those of an image. Each stands for the overlapping hypotheses around it."""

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
        self.target = hypothesis_target(self._coloured(self.tissue.hypotheses), self.atlas)
        assert self.target.likely is not None
        self.nuclei = self.target.nuclei.take(self.target.likely)

    def name(self, rows: np.ndarray, midline: np.ndarray | None, listener: Listener) -> Annotation:
        """Choose among the hypotheses that are nearest to these rows of `nuclei`."""
        target, own = self.target, np.isin(np.arange(len(self.nuclei)), rows)

        def look_near(centres: np.ndarray, among: Nuclei) -> Nuclei:
            found = self.tissue.look_near(centres, among)
            distances, nearest = self._tree.query(found.physical)
            return found.take(own[nearest] | (distances > found.radii[:, 1]))

        if not own.all():
            target = hypothesis_target(target.nuclei.take(own[self._nearest]), self.atlas)
        return choose_and_name(replace(target, midline=midline), look_near, self.settings, listener)

    def finish(self, animals: list[Animal], alone: bool, listener: Listener) -> list[Annotation]:
        """Each with its masks, which are drawn together so that they do not overlap."""
        results = [animal.result for animal in animals]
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
        return self._tree.query(self.target.nuclei.physical)[1]

    def _coloured(self, nuclei: Nuclei) -> Nuclei:
        return with_colours(nuclei, self.specimen, self.atlas, self.settings)


def _with_pins(nuclei: Nuclei, table: Nuclei | None) -> Nuclei:
    """The nuclei of masks, with the names that a table pins to their ids."""
    if table is None:
        return nuclei
    pins = table.take(table.pinned)
    name_of = dict(zip(pins.ids.tolist(), pins.names, strict=True))
    if unknown := name_of.keys() - nuclei.ids.tolist():
        raise InputError(f"The id {unknown.pop()} is pinned, but no mask has it.")
    names = np.array([name_of.get(id, "") for id in nuclei.ids.tolist()], object)
    return nuclei.replace(names=names, pinned=np.isin(nuclei.ids, pins.ids))
