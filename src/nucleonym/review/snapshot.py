"""One state of a specimen under review. Every edit makes a new one."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nucleonym.atlas.alignment import spacing
from nucleonym.atlas.cells import written_names
from nucleonym.atlas.specimens import name_key
from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.measurement.features import intensities_of
from nucleonym.naming.annotation import Annotation
from nucleonym.nuclei import Nuclei
from nucleonym.settings import Settings

Item = int | str
"""What can be selected: a nucleus by its id, or a name that no nucleus has."""

NOTE = "note"
"""The feature that holds a user's notes."""

_PER_NUCLEUS = {"confidence": 0.0, "alternatives": "", "alternative_probabilities": 0.0}


class UnknownNameError(InputError):
    """The atlas lacks the name. It is a slip, or else the user's own name for a cell."""


class State(StrEnum):
    """The review status of a nucleus or a name."""

    AUTOMATIC = "automatic"
    CONFIRMED = "confirmed"
    CHANGED = "changed"
    OWN_NAME = "own name"
    UNNAMED = "unnamed"
    REJECTED = "not a nucleus"
    MISSING = "missing"
    ABSENT = "absent"


@dataclass(frozen=True, eq=False)
class Edit:
    """The gesture that led to a snapshot."""

    description: str = ""
    subject: Item | None = None
    names_before: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An annotation with its corrections. Sets hold ids of nuclei."""

    annotation: Annotation
    renamed: frozenset[int] = frozenset()
    """The nuclei that are pinned to another name than they had."""
    rejected: frozenset[int] = frozenset()
    """The blobs that are marked as not a nucleus."""
    reshaped: frozenset[int] = frozenset()
    """The nuclei that were added, moved, merged, split or painted."""
    noted: frozenset[int] = frozenset()
    """The nuclei that were given a note in this review, and not by the table that was named."""
    vacated: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    """(k, 3) where deleted and reshaped nuclei were, so that a new run does not restore them."""
    last_id: int = 0
    """The largest id ever used. Ids are never used twice."""
    solved: bool = True
    """Whether the names that are not pinned have been solved again since the last edit."""
    marked: bool = False
    """Whether the marker of the settings was given here, and not to the run."""
    edit: Edit = field(default_factory=Edit)
    last_solution: Annotation | None = None
    """The result before the unsolved edits, which shows what they affect; None once `solved`."""
    sides_chosen: bool = False
    """Whether `mirrored` of the settings was given here, and not to the run."""

    @classmethod
    def of(cls, annotation: Annotation) -> Snapshot:
        """Return the snapshot of an annotation that nobody has corrected yet."""
        masks = annotation.masks
        last_id = max([0, *annotation.nuclei.ids.tolist(), *(masks.runs if masks else ())])
        return cls(annotation, last_id=last_id)

    @property
    def nuclei(self) -> Nuclei:
        return self.annotation.nuclei

    @property
    def masks(self) -> Masks | None:
        return self.annotation.masks

    @cached_property
    def rows(self) -> dict[int, int]:
        """The row of each id."""
        return {id: row for row, id in enumerate(self.nuclei.ids.tolist())}

    @cached_property
    def names(self) -> dict[int, str]:
        """The name of each id."""
        return dict(zip(self.rows, self.nuclei.names, strict=True))

    @cached_property
    def owners(self) -> dict[str, int]:
        """The id that has each name."""
        return {name: id for id, name in self.names.items() if name}

    @cached_property
    def own_names(self) -> dict[int, str]:
        """The names that the atlas lacks, by id. They are always pinned."""
        known = set(self.annotation.atlas.names)
        return {id: name for name, id in self.owners.items() if name not in known}

    @cached_property
    def knock_on(self) -> dict[int, str]:
        """The former names of the nuclei that changed as a result of the last edit."""
        before = self.edit.names_before
        return {
            id: before[id]
            for id, name in self.names.items()
            if before.get(id, name) != name and id != self.edit.subject
        }

    @cached_property
    def states(self) -> list[State]:
        """The state of each row."""
        return [self._state(id, row) for id, row in self.rows.items()]

    @cached_property
    def radius(self) -> float:
        """The physical radius of a typical nucleus; from the atlas's spacing if none has one."""
        radii = np.cbrt(self.nuclei.radii.prod(axis=1))
        if (radii > 0).any():
            return float(np.median(radii[radii > 0]))
        if not self.annotation.fitted:
            return spacing(self.nuclei.physical) / 2
        to_physical = self.annotation.affine[:3, :3] * self.nuclei.voxel_size[:, None]
        scale = np.cbrt(abs(np.linalg.det(to_physical)))
        return float(scale * self.annotation.atlas_at_stage.spacing / 2)

    @cached_property
    def given_thresholds(self) -> dict[str, float]:
        """The threshold of each channel for which the user has set one."""
        given = {title: each.given_threshold for title, each in self.annotation.channels.items()}
        return {title: level for title, level in given.items() if level is not None}

    @cached_property
    def marks(self) -> dict[tuple[int, str], bool]:
        """What the user has marked as on (True) or off, by the nucleus's id and the channel."""
        return {
            (int(self.nuclei.ids[row]), title): bool(values.marked[row])
            for title, values in intensities_of(self.nuclei).items()
            for row in np.flatnonzero(np.isin(values.marked, (0, 1)))
        }

    @property
    def edited_channels(self) -> list[str]:
        """The titles of the channels that have a threshold or marks of the user's."""
        return sorted({*self.given_thresholds, *(title for _, title in self.marks)})

    @property
    def corrected(self) -> bool:
        """Whether the snapshot holds anything that a plain run would not give again."""
        return self.needs_own_solution or self.annotation.given_midline is not None

    @property
    def needs_own_solution(self) -> bool:
        """Whether there are corrections that a run would not know of.

        A given midline is not one.
        """
        named = self.nuclei.pinned.any() or self.annotation.absent
        told = self.marked or self.sides_chosen or self.edited_channels
        return bool(named or told or self.reshaped or self.noted or len(self.vacated))

    @property
    def run_settings(self) -> Settings:
        """The settings without what was said here of this one animal, to name others with."""
        own: dict[str, Any] = {"marker": ""} if self.marked else {}
        return self.naming_with(**own, **{"mirrored": None} if self.sides_chosen else {})

    def naming_with(self, **options: Any) -> Settings:
        """Return the annotation's settings with other options for naming."""
        settings = self.annotation.settings
        return settings.model_copy(update={"naming": settings.naming.model_copy(update=options)})

    @property
    def expected_errors(self) -> float:
        """How many nuclei probably still have a wrong name."""
        return float((1 - self.annotation.confidence[~self.nuclei.pinned]).sum())

    @property
    def table(self) -> pd.DataFrame:
        """The annotation's table, with the state of each nucleus."""
        return self.annotation.table.assign(state=[str(state) for state in self.states])

    def row(self, id: int) -> int:
        if id not in self.rows:
            is_background = id == 0 and self.masks is not None
            raise InputError(
                "That is the background." if is_background else f"There is no nucleus {id}."
            )
        return self.rows[id]

    def among(self, ids: Iterable[int]) -> np.ndarray:
        """Return (n,) whether each nucleus is one of `ids`."""
        return np.isin(self.nuclei.ids, np.fromiter(ids, np.int64))

    def pinned(self, id: int) -> bool:
        return bool(self.nuclei.pinned[self.row(id)])

    def title(self, id: int) -> str:
        """Return what messages call a nucleus: its name, or else "nucleus 12"."""
        return self.written(self.nuclei.names[self.row(id)]) or f"nucleus {id}"

    def written(self, name: str) -> str:
        """Return a name as it is shown to people, such as AMsoL for AMSOL."""
        return self._written.get(name, name)

    @cached_property
    def _written(self) -> dict[str, str]:
        own = list(self.own_names.values())
        return written_names((*self.annotation.atlas.names, *own)) | {name: name for name in own}

    def note(self, id: int) -> str:
        notes = self.nuclei.features.get(NOTE)
        return "" if notes is None else as_note(notes[self.row(id)])

    def spelled(self, name: str) -> str:
        """Return a name, given in any case, as the atlas spells it or as it was first typed."""
        atlas = self.annotation.atlas
        for own in self.own_names.values():
            if name_key(own) == name_key(name):
                return own
        try:
            spelled = atlas.names[atlas.index(name.strip())]
        except InputError as error:
            raise UnknownNameError(str(error)) from None
        if spelled in atlas.info.inpainted:
            raise InputError(f"{spelled} only holds a place in the atlas, and is not a name.")
        return spelled

    @cached_property
    def expected(self) -> np.ndarray:
        """(atlas names, 3) where each name is expected; with its relatives if it is not alive."""
        course, expected = self.annotation.atlas.development, self.annotation.expected
        return expected if course is None else course.inherited(expected)

    def position(self, item: Item) -> np.ndarray:
        """Return the centre of a nucleus, or where a name is expected."""
        if isinstance(item, str):
            return self.expected[self.annotation.atlas.index(item)]
        return self.nuclei.centres[self.row(item)]

    def distances(self, point: np.ndarray) -> np.ndarray:
        """Return the (n,) physical distance of each nucleus from a z, y, x point."""
        return np.linalg.norm((self.nuclei.centres - point) * self.nuclei.voxel_size, axis=1)

    def replace(self, **fields: Any) -> Snapshot:
        return dataclasses.replace(self, **fields)

    def annotated(self, **fields: Any) -> Snapshot:
        """Return a copy with the given fields of its annotation replaced."""
        return self.replace(annotation=dataclasses.replace(self.annotation, **fields))

    def taking(self, rows: np.ndarray) -> Snapshot:
        """Return a copy with only these rows, in this order."""
        columns = {name: getattr(self.annotation, name)[rows] for name in _PER_NUCLEUS}
        return self.annotated(nuclei=self.nuclei.take(rows), **columns)

    def dropping(self, ids: set[int] | frozenset[int]) -> Snapshot:
        """Return a copy without these nuclei and their masks."""
        kept = self.taking(~self.among(ids)).annotated(masks=self.masks and self.masks.without(ids))
        return kept.replace(
            renamed=self.renamed - ids,
            rejected=self.rejected - ids,
            reshaped=self.reshaped - ids,
            noted=self.noted - ids,
        )

    def adding(self, nuclei: Nuclei) -> Snapshot:
        """Return a copy with more rows, which lack confidence and alternatives until solved."""
        columns = {}
        for name, blank in _PER_NUCLEUS.items():
            old = getattr(self.annotation, name)
            new = np.full((len(nuclei), *old.shape[1:]), blank, old.dtype)
            columns[name] = np.concatenate([old, new])
        columns["confidence"][len(self.nuclei) :] = nuclei.pinned
        added = self.annotated(nuclei=self.nuclei.extended(nuclei), **columns)
        return added.replace(last_id=max([self.last_id, *nuclei.ids.tolist()]))

    def _state(self, id: int, row: int) -> State:
        if id in self.rejected:
            return State.REJECTED
        if not self.names[id]:
            return State.UNNAMED
        if id in self.own_names:
            return State.OWN_NAME
        if not self.nuclei.pinned[row]:
            return State.AUTOMATIC
        return State.CHANGED if id in self.renamed else State.CONFIRMED


def as_note(value: str | float) -> str:
    """Return a cell of the notes column as text.

    A column of blanks or numbers is read as floats.
    """
    return value if isinstance(value, str) else "" if np.isnan(value) else f"{value:.15g}"
