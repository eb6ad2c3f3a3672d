"""The result of naming one specimen."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import expit

from nucleonym.atlas import Atlas, cells
from nucleonym.atlas.development.model import Stage
from nucleonym.errors import InputError
from nucleonym.left_out import LeftOut
from nucleonym.masks import Masks
from nucleonym.measurement import Channel
from nucleonym.naming.transform import Transform
from nucleonym.nuclei import Nuclei
from nucleonym.posture import Posture
from nucleonym.progress import Iteration, Step
from nucleonym.settings import Settings
from nucleonym.slice_shifts import SliceShifts
from nucleonym.specimen import Source

ALTERNATIVES = 4
_SETTLED_HANDEDNESS = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Annotation:
    """Named nuclei, and how sure each name is."""

    nuclei: Nuclei
    confidence: np.ndarray
    """(n,) probability that each nucleus's name, or its having none, is right."""
    alternatives: np.ndarray
    """(n, 4) other names for each nucleus, likeliest first, padded with ""."""
    alternative_probabilities: np.ndarray
    """(n, 4) the probabilities of the `alternatives`."""
    expected: np.ndarray
    """(atlas names, 3) where the other nuclei say that each name lies, in input coordinates.

    It is NaN for a cell that is not yet born or has divided.
    """
    transform: Transform
    """The map from atlas coordinates to the input's, and back."""
    misfit: float
    """How far the nuclei lie from where they are expected; lower is better."""
    atlas: Atlas
    settings: Settings = field(default_factory=Settings)
    """The settings that gave these names."""
    absent: frozenset[str] = frozenset()
    """Names that the user says this specimen lacks."""
    history: tuple[Iteration, ...] = ()
    """The energy and its lower bound at each iteration of the naming."""
    descent: tuple[Step, ...] = ()
    """Every step of the naming, from the start of its pose, with energies on one scale."""
    masks: Masks | None = None
    """The masks of the nuclei, encoded as runs. `labels` gives them as an array."""
    source: Source = field(default_factory=Source)
    """The file, scene and channel that were named."""
    left_out: tuple[LeftOut, ...] = ()
    """The groups of nuclei that got no names. All of an image's results have the same list."""
    given_midline: np.ndarray | None = None
    """(k, 3) or (k, 2) vertices of the midline that the user gave, if any."""
    notes: tuple[str, ...] = ()
    """Sentences that tell the user how the input was interpreted."""
    beyond_view: frozenset[str] = frozenset()
    """Names that are expected beyond the imaged part; see `out_of_view`."""
    pose_probability: float = 1.0
    """The probability that the pose and the handedness are right. `confidence` includes this."""
    mirrored_log_odds: float = 0.0
    """Log odds that the input is a mirror image, by its own nuclei and pinned names."""
    mirrored_prior: float = 0.0
    """Log odds that the input is a mirror image, going by the other animals of its batch."""
    channels: Mapping[str, Channel] = field(default_factory=dict)
    """The measurements of each channel as a whole, by the channel's title."""
    stage: Stage | None = None
    """How far the specimen has developed, if the atlas changes with time."""

    @cached_property
    def labels(self) -> np.ndarray | None:
        """The masks as an array, numbered by id; None when the input was points."""
        return None if self.masks is None else self.masks.to_array()

    @cached_property
    def atlas_at_stage(self) -> Atlas:
        """The atlas of the cells that usually live at this `stage`; without one, the `atlas`."""
        return self.atlas if self.stage is None else self.atlas.at(self.stage.minutes)

    @property
    def slice_shifts(self) -> SliceShifts | None:
        """How the image's slices were registered; None if they were taken as they are."""
        return self.transform.slice_shifts

    @property
    def fitted(self) -> bool:
        """Whether an atlas fits. A result of `segment` expects no places, and misses no name."""
        return not np.isnan(self.misfit)

    @property
    def affine(self) -> np.ndarray:
        """The (4, 4) map from the atlas to the input, which is `transform` for a straight body.

        For a bent body it holds only near the middle of `midline`.
        """
        middle, affine = self._axis.mean(axis=0, keepdims=True), np.eye(4)
        affine[:3, :3] = self.transform.jacobians(middle)[0]
        affine[:3, 3] = self.transform.to_input(middle)[0] - affine[:3, :3] @ middle[0]
        return affine

    @cached_property
    def posture(self) -> Posture:
        """The straightening that keeps lengths and handedness, for straight and bent bodies alike.

        Straightened x runs from the head over the part in view, and dorsal is toward -y.
        """
        if not self.fitted:
            raise InputError("No atlas fits this specimen, so its head and back are not known.")
        size, jacobians = self.nuclei.voxel_size, self.transform.jacobians(self._axis)
        ventral = -(jacobians @ self.atlas.body.axes[1]) * size
        midline = self.transform.to_input(self._axis)
        posture = Posture.along(midline, size, y_directions=ventral)
        straight = posture.from_input(self.expected[self._in_view])
        radius = np.quantile(np.hypot(straight[:, 0], straight[:, 1]), 0.98)
        return replace(posture, radii=np.full(len(posture.radii), radius))

    @property
    def midline(self) -> np.ndarray:
        """(m, 3) the part of the body's axis that is in view, head first, in input coordinates."""
        return self.posture.midline

    @property
    def dorsal(self) -> np.ndarray:
        """(m, 3) the step from each point of `midline` to the dorsal side, in input coordinates."""
        return -self.posture.axes[:, 1] * self.posture.radii[:, None] / self.nuclei.voxel_size

    @cached_property
    def _in_view(self) -> np.ndarray:
        is_cut_off = np.isin(self.atlas.names, list(self.beyond_view))
        return ~is_cut_off & (np.isfinite(self.expected[:, 0]) | (self.stage is None))

    @cached_property
    def _axis(self) -> np.ndarray:
        """(m, 3) the atlas's long axis, from the head to the tail of the part in view."""
        head = self.atlas.body.axes[0]
        ahead, margin = self.atlas.mean[self._in_view] @ head, self.atlas.spacing
        return np.outer(np.linspace(ahead.max() + margin, ahead.min() - margin, 128), head)

    @property
    def mirrored(self) -> bool:
        """Whether the input is a mirror image of the atlas, as when z is reversed."""
        return self.transform.mirrored

    @property
    def mirrored_probability(self) -> float:
        """The probability that the input is a mirror image; 0 or 1 if the settings say which."""
        given = self.settings.naming.mirrored
        evidence = self.mirrored_log_odds + self.mirrored_prior
        return float(expit(evidence) if given is None else given)

    @property
    def handedness_note(self) -> str:
        """A sentence for users if left and right may be exchanged, or else ""."""
        right = self.mirrored_probability if self.mirrored else 1 - self.mirrored_probability
        if not self.fitted or right > _SETTLED_HANDEDNESS:
            return ""
        return f"Left and right are only {right:.0%} sure: they may be exchanged throughout."

    @cached_property
    def missing(self) -> tuple[str, ...]:
        """The names that should be in view and that no nucleus got, unless marked as absent."""
        return tuple(name for name in self._unplaced() if name not in self.beyond_view)

    @cached_property
    def out_of_view(self) -> tuple[str, ...]:
        """The names that no nucleus got because they lie beyond the imaged part."""
        return tuple(name for name in self._unplaced() if name in self.beyond_view)

    def _unplaced(self) -> list[str]:
        accounted = self.absent.union(self.nuclei.names, self.atlas.info.inpainted)
        names, due = self.atlas.names, np.isfinite(self.expected[:, 0])
        if self.stage and (course := self.atlas.development):
            due &= course.living(self.stage.minutes, np.isin(names, self.nuclei.names))
        return [name for name in compress(names, due) if self.fitted and name not in accounted]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each nucleus: id, name, z, y, x, confidence, pinned, alternatives, features.

        Between the alternatives and the features come the cell's standard_name, lineage and tissue,
        and for an embryo its descendant_tissues.
        """
        nuclei = self.nuclei
        columns = {"id": nuclei.ids, "name": nuclei.names}
        columns |= dict(zip("zyx", nuclei.centres.T, strict=True))
        columns |= {"confidence": self.confidence, "pinned": nuclei.pinned}
        for rank in range(self.alternatives.shape[1]):
            columns[f"alternative_{rank + 1}"] = self.alternatives[:, rank]
            columns[f"probability_{rank + 1}"] = self.alternative_probabilities[:, rank]
        columns |= cells.cell_columns(nuclei.names, among=self.atlas.names)
        own = {name: values for name, values in nuclei.features.items() if name not in columns}
        return pd.DataFrame(columns | own)

    def __repr__(self) -> str:
        named = np.count_nonzero(self.nuclei.names != "")
        return f"<Annotation: {named} of {len(self.nuclei)} named, {len(self.missing)} missing>"
