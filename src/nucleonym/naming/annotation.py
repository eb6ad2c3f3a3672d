"""The result of naming one specimen."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from nucleonym.atlas import Atlas
from nucleonym.left_out import LeftOut
from nucleonym.masks import Masks
from nucleonym.naming.transform import Transform
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Iteration
from nucleonym.settings import Settings
from nucleonym.specimen import Source

ALTERNATIVES = 4


@dataclass(frozen=True, eq=False, repr=False)
class Annotation:
    """Named nuclei, and how sure each name is."""

    nuclei: Nuclei
    confidence: np.ndarray
    """(n,) probability that the name, or having none, is right."""
    alternatives: np.ndarray
    """(n, 4) other names for each nucleus, likeliest first, padded with ""."""
    alternative_probabilities: np.ndarray
    """(n, 4) their probabilities."""
    expected: np.ndarray
    """(atlas names, 3) where the other nuclei say that each name lies, in input coordinates."""
    transform: Transform
    """From atlas coordinates to the input's, and back."""
    misfit: float
    """How far the nuclei lie from where they are expected; lower is better."""
    atlas: Atlas
    settings: Settings = field(default_factory=Settings)
    """Those that gave these names."""
    absent: frozenset[str] = frozenset()
    """Names that the user says this specimen lacks."""
    history: tuple[Iteration, ...] = ()
    """Energy and bound per iteration."""
    masks: Masks | None = None
    """`labels`, encoded as runs."""
    source: Source = field(default_factory=Source)
    """The file, scene and channel that were named."""
    left_out: tuple[LeftOut, ...] = ()
    """What else lay in the image and got no names. All of an image's results list the same."""
    notes: tuple[str, ...] = ()
    """What a user should know about how the input was taken."""

    @cached_property
    def labels(self) -> np.ndarray | None:
        """Masks numbered by id; None when the input was points."""
        return None if self.masks is None else self.masks.to_array()

    @property
    def affine(self) -> np.ndarray:
        """(4, 4) map from atlas coordinates to the input's: the affine part of `transform`."""
        return self.transform.affine

    @property
    def mirrored(self) -> bool:
        """Whether the input is a mirror image of the atlas, as when z is reversed."""
        return self.transform.mirrored

    @property
    def missing(self) -> tuple[str, ...]:
        """Names that no nucleus got, other than those marked as absent."""
        accounted = self.absent.union(self.nuclei.names, self.atlas.info.inpainted)
        return tuple(name for name in self.atlas.names if name not in accounted)

    @property
    def table(self) -> pd.DataFrame:
        """One row per nucleus: id, name, z, y, x, confidence, pinned, alternatives, features."""
        nuclei = self.nuclei
        columns = {"id": nuclei.ids, "name": nuclei.names}
        columns |= dict(zip("zyx", nuclei.centres.T, strict=True))
        columns |= {"confidence": self.confidence, "pinned": nuclei.pinned}
        for rank in range(self.alternatives.shape[1]):
            columns[f"alternative_{rank + 1}"] = self.alternatives[:, rank]
            columns[f"probability_{rank + 1}"] = self.alternative_probabilities[:, rank]
        own = {name: values for name, values in nuclei.features.items() if name not in columns}
        return pd.DataFrame(columns | own)

    def __repr__(self) -> str:
        named = np.count_nonzero(self.nuclei.names != "")
        return f"<Annotation: {named} of {len(self.nuclei)} named, {len(self.missing)} missing>"
