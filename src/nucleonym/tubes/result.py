"""Linked tubes, and the masks, tables and cycles that are views of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nucleonym.errors import InputError
from nucleonym.tubes.drift import Drift
from nucleonym.tubes.segments import Segments
from nucleonym.tubes.settings import TubeSettings
from nucleonym.tubes.spectrum import Spectrum, walk_links

_AROUND = 240  # segments in a spectrum that is solved on demand
_DEEPEST = 24  # and the levels that they may span


@dataclass(frozen=True, eq=False)
class Tubes:
    """The tube that each segment belongs to."""

    segments: Segments
    ids: np.ndarray
    """(segments,) each segment's tube. Linking numbers the tubes from 1, longest first."""
    drift: Drift
    spacing: float
    """The typical distance between neighbouring segments, in pixels."""
    settings: TubeSettings
    spectra: tuple[Spectrum, ...] = ()
    """The windows in which the spectral method traced the tubes."""
    dot_radius: float | None = None
    """The typical radius, in pixels, of the dots that were found in a raw image."""
    corrected: bool = False
    """Whether the ids are a user's, which linking again would not give back."""

    @property
    def axis(self) -> int:
        """The input's axis along which the slices follow each other."""
        return self.segments.geometry.axis

    @property
    def has_masks(self) -> bool:
        """Whether the segments have pixels, which they lack if points were linked."""
        return self.segments.runs is not None

    @cached_property
    def labels(self) -> np.ndarray | None:
        """The masks numbered by tube, in the input's shape; None for points."""
        shape = self.segments.geometry.shape
        if shape is None:
            return None
        labels = np.zeros(shape, np.promote_types(np.uint16, np.min_scalar_type(self.ids.max())))
        self.segments.paint(labels, np.arange(len(self.ids)), self.ids)
        return labels

    @cached_property
    def points(self) -> pd.DataFrame:
        """Each segment's tube `id` and its `z`, `y`, `x`. Points keep their order."""
        segments = self.segments
        table = self._located(self.ids, segments.slices, segments.positions)
        if segments.input_rows is None:
            return table
        return table.set_axis(segments.input_rows).sort_index()

    @cached_property
    def centre_lines(self) -> pd.DataFrame:
        """A table of each tube's `id` and centre `z`, `y`, `x` in each of its slices, in order."""
        sections = self._sections
        return self._located(*(sections[name].to_numpy() for name in ("id", "slice", "position")))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A table of the tubes, with physical lengths, and `tilt` in degrees from the axis."""
        segments, sections = self.segments, self._sections
        geometry = segments.geometry
        thickness = geometry.voxel_size[geometry.axis] * segments.stride
        ids, starts, tube, counts = np.unique(sections["id"], True, True, True)
        slices = sections["slice"].to_numpy()
        levels = (slices - segments.slices[0]) // segments.stride
        positions = (sections["position"].to_numpy() - self._jolts[levels]) * geometry.pixel
        depths = levels * thickness
        steps = np.hypot(np.abs(np.diff(positions, prepend=0)), np.diff(depths, prepend=0))
        steps[starts] = thickness  # half a slice at each end
        depths = depths - (np.add.reduceat(depths, starts) / counts)[tube]
        slant = np.abs(np.add.reduceat(depths * positions, starts))
        tilts = np.degrees(np.arctan2(slant, np.add.reduceat(depths**2, starts)))
        ends = starts + counts - 1
        radii = np.sqrt(sections["area"].to_numpy() / np.pi) * geometry.pixel
        mean_radii = np.add.reduceat(radii, starts) / counts
        table = pd.DataFrame(
            {
                "id": ids,
                "first_slice": slices[starts],
                "last_slice": slices[ends],
                "slices": counts,
                "length": np.add.reduceat(steps, starts),
                "mean_radius": mean_radii if self.has_masks else np.nan,
                "tilt": np.where(counts > 1, tilts, np.nan),
                "gaps": levels[ends] - levels[starts] + 1 - counts,
            }
        )
        return table.join(self._cycles(), on="id") if self.spectra else table

    @cached_property
    def drift_table(self) -> pd.DataFrame:
        """A table of each slice's shift (pixels), scale and turn (degrees) from the one before."""
        segments = self.segments
        geometry, warps = segments.geometry, 1 + np.roll(self.drift.steps[:, 1], 1)
        warps[0] = 1
        names = [f"shift_{'zyx'[axis]}" for axis in geometry.across]
        table = pd.DataFrame(geometry.indices(self.drift.shifts(self.segments)), columns=names)
        table.insert(0, "slice", segments.slices[0] + segments.stride * np.arange(len(table)))
        return table.assign(scale=np.abs(warps), turn=np.angle(warps, deg=True))

    @property
    def summary(self) -> str:
        """A sentence on how many tubes there are and, for a raw image, how large its dots are."""
        sizes = np.unique(self.ids, return_counts=True)[1]
        linked, single = np.sum(sizes > 1), np.sum(sizes == 1)
        tubes = f"{linked:,} tube{'' if linked == 1 else 's'}"
        count = f"{tubes}, and {single:,} of a single segment." if single else f"{tubes}."
        if self.dot_radius is None:
            return count
        return f"{count} The dots have a radius of about {self.dot_radius:.1f} pixels."

    def rows_of(self, tube: int) -> np.ndarray:
        """Return the indices of a tube's segments, ordered by slice."""
        rows = np.flatnonzero(self.ids == tube)
        if not len(rows):
            raise InputError(f"There is no tube {tube}.")
        return rows

    def spectrum_around(self, tube: int) -> Spectrum:
        """Return the spectrum that holds a tube, or else solve one for its neighbourhood."""
        segments, own = self.segments, self.rows_of(tube)
        for spectrum in self.spectra:
            if spectrum.holds(own).all():
                return spectrum
        levels = segments.levels
        start = max(0, (len(own) - _DEEPEST) // 2)
        own = own[start : start + _DEEPEST]
        rows = np.arange(segments.bounds[levels[own[0]]], segments.bounds[levels[own[-1]] + 1])
        line = np.interp(levels[rows], levels[own], segments.positions[own])
        distances = pd.Series(np.abs(segments.positions[rows] - line)).groupby(self.ids[rows])
        closeness = np.where(np.isin(rows, own), -1, distances.transform("mean"))
        rows = np.sort(rows[np.argsort(closeness, kind="stable")[:_AROUND]])
        walk = walk_links(segments, self.drift, self.spacing, self.settings, rows)
        return Spectrum.of(segments, rows, *walk)

    @cached_property
    def _sections(self) -> pd.DataFrame:
        """A table of each tube's position and area in each slice, with split segments merged."""
        segments = self.segments
        tubes = np.unique(self.ids, return_inverse=True)[1]
        keys = tubes * (np.ptp(segments.slices) + 1) + segments.slices - segments.slices[0]
        _, rows, section = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.maximum(segments.areas, 1e-9)
        areas, positions = np.bincount(section, weights), np.zeros(len(rows), complex)
        np.add.at(positions, section, weights * segments.positions)
        sections = pd.DataFrame({"id": self.ids[rows], "slice": segments.slices[rows]})
        return sections.assign(position=positions / areas, area=areas)

    @cached_property
    def _jolts(self) -> np.ndarray:
        """(levels,) each level's offset from a steady drift, which may as well be a real slant."""
        offsets = self.drift.shifts(self.segments).cumsum()
        design = np.vander(np.arange(len(offsets)), 2)
        return offsets - design @ np.linalg.lstsq(design, offsets)[0]

    def _cycles(self) -> pd.DataFrame:
        """Return the period and winding of each tube that lies in one window."""
        sizes, cycles = np.bincount(self.ids), {}
        for spectrum in self.spectra:
            inside = self.ids[spectrum.rows]
            for tube, count in zip(*np.unique(inside, return_counts=True), strict=True):
                if 1 < count == sizes[tube] and (
                    cycle := spectrum.cycle(spectrum.rows[inside == tube])
                ):
                    cycles[tube] = (cycle.period, cycle.winding)
        return pd.DataFrame(cycles.values(), list(cycles), ["period", "winding"], float)

    def _located(self, ids: np.ndarray, slices: np.ndarray, positions: np.ndarray) -> pd.DataFrame:
        geometry = self.segments.geometry
        z, y, x = np.insert(geometry.indices(positions), geometry.axis, slices, axis=1).T
        return pd.DataFrame({"id": ids, "z": z, "y": y, "x": x})
