"""The nuclei of masks or of a table, and how any group of them is named."""

from dataclasses import replace

import numpy as np

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.atlas.features import feature_values
from nucleonym.errors import InputError
from nucleonym.left_out import LeftOut
from nucleonym.masks import Masks
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.engine import solve
from nucleonym.naming.inputs.colour_order import settle_colours
from nucleonym.naming.target import Target
from nucleonym.naming.verdict.judgement import Accepted
from nucleonym.nuclei import COLOURS, Nuclei, as_voxel_size
from nucleonym.progress import Listener, Progress
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen


class GivenNuclei:
    """The nuclei of masks or of a table. They keep their ids and their order."""

    shares = 0.1, 1.0
    """The fractions of the whole job at which naming starts and ends."""
    left_out: tuple[LeftOut, ...] = ()

    def __init__(
        self, specimen: Specimen, atlas: Atlas, settings: Settings, on_progress: Listener
    ) -> None:
        self.atlas = atlas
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
        nuclei = nuclei.replace(names=np.where(nuclei.pinned, nuclei.names, ""))
        self.settings, notes = settle_colours(nuclei.take(~specks), specimen, atlas, settings)
        self.notes += notes
        self.everything = with_colours(nuclei, specimen, atlas, self.settings)
        self._rows = np.flatnonzero(~specks)
        self.nuclei = self.everything.take(self._rows)

    def target(self, rows: np.ndarray) -> Target:
        """Return the target for these rows of `nuclei`."""
        return Target(self.nuclei.take(rows), self.atlas, mirrored=self.settings.naming.mirrored)

    def name(self, rows: np.ndarray, verdict: Accepted, listener: Listener) -> Annotation:
        """Name these rows of `nuclei`. The result has their row numbers in `everything` as ids."""
        solution = solve(verdict, self.settings.naming.method, listener)
        result = solution.annotation(np.arange(len(rows)), self.settings)
        return replace(result, nuclei=result.nuclei.replace(ids=self._rows[rows]))

    def finish(self, results: list[Annotation], alone: bool, _: Listener) -> list[Annotation]:
        """Return each result with its masks. An animal that is `alone` lists every nucleus."""
        everything = np.arange(len(self.everything))
        return [self._with_rows(r, everything if alone else r.nuclei.ids) for r in results]

    def _with_rows(self, result: Annotation, rows: np.ndarray) -> Annotation:
        """Return the result for these rows of `everything`. Those outside the body get no name."""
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


def with_colours(nuclei: Nuclei, specimen: Specimen, atlas: Atlas, settings: Settings) -> Nuclei:
    """Return the nuclei with their colours in the image, if the user or the atlas wants them."""
    needed = atlas.colours is not None and np.isnan(feature_values(nuclei, COLOURS)).any()
    if not (needed or settings.detection.colours):
        return nuclei
    if (numbers := detection.colour_channels(specimen, settings.detection)) is None:
        return nuclei
    return detection.measure_colours(nuclei, [specimen.channels[number] for number in numbers])


def _with_pins(nuclei: Nuclei, table: Nuclei | None) -> Nuclei:
    """Return the nuclei of masks, with the names that a table pins to their ids."""
    if table is None:
        return nuclei
    pins = table.take(table.pinned)
    name_of = dict(zip(pins.ids.tolist(), pins.names, strict=True))
    if unknown := name_of.keys() - nuclei.ids.tolist():
        raise InputError(f"The id {unknown.pop()} is pinned, but no mask has it.")
    names = np.array([name_of.get(id, "") for id in nuclei.ids.tolist()], object)
    return nuclei.replace(names=names, pinned=np.isin(nuclei.ids, pins.ids))
