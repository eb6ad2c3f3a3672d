"""The atlas: where each named nucleus lies, and how that varies."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.atlas import storage, training
from nucleonym.atlas.alignment import spacing
from nucleonym.atlas.field import Field
from nucleonym.atlas.info import AtlasInfo
from nucleonym.atlas.specimens import name_key, tabulate
from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore

BUILTIN_PATH = Path(__file__).with_name("l1.atlas")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Atlas:
    """A statistical model of n named nuclei. Coordinates are z, y, x in `info.units`."""

    names: tuple[str, ...]
    info: AtlasInfo
    mean: np.ndarray
    """(n, 3) mean centres."""
    presence: np.ndarray
    """(n,) share of the training specimens that have each name."""
    modes: np.ndarray
    """(modes, n, 3) displacements at one standard deviation of each principal component."""
    mode_range: np.ndarray
    """(modes, 2) least and greatest weight of each mode in training."""
    position_covariances: np.ndarray
    """(n, 3, 3) the paper's C(i)."""
    radii: np.ndarray
    """(n, 3) typical semi-axes, longest first; NaN where no specimen had them."""
    shape_covariances: np.ndarray
    """(n, 3, 3) the paper's S(i), of the logarithms of the semi-axes."""
    neighbours: np.ndarray
    """(pairs, 2) the paper's K-neighbourhood."""
    offset_covariances: np.ndarray
    """(pairs, 3, 3) the paper's D(i, j)."""
    field: Field
    """The joint Gaussian that the default method uses."""

    @staticmethod
    @cache
    def builtin() -> Atlas:
        """The 558 nuclei of a straightened *C. elegans* L1 larva."""
        return Atlas.load(BUILTIN_PATH)

    @classmethod
    def load(cls, path: PathLike | IO[bytes]) -> Atlas:
        """Read an atlas from a path or an open file."""
        return cls(**storage.read(path))

    @classmethod
    def train(
        cls,
        specimens: Sequence[Nuclei],
        *,
        info: AtlasInfo | None = None,
        inpaint_from: Nuclei | None = None,
        on_progress: Listener = ignore,
    ) -> Atlas:
        """Learn from three or more named specimens, in any pose; each may lack some names.

        Specimens and labels that disagree grossly with the rest are left out.
        `inpaint_from` is one complete segmentation: its unnamed nuclei are warped into every
        specimen, so that they do not attract the names of others.
        """
        if len(specimens) < training.FEWEST_SPECIMENS:
            raise InputError(f"An atlas needs at least three specimens, not {len(specimens)}.")
        return cls(**training.learn(specimens, info or AtlasInfo(), inpaint_from, on_progress))

    def adapted(self, specimens: Sequence[Nuclei]) -> Atlas:
        """This atlas with its mean moved toward corrected specimens of another strain or lab."""
        if not specimens:
            raise InputError("Adapting an atlas needs at least one specimen.")
        mean = training.adapted_mean(self.mean, tabulate(specimens, self.names)[0])
        summary = {"specimens": self.info.specimens + len(specimens), "left_out": ()}
        return dataclasses.replace(self, mean=mean, info=self.info.model_copy(update=summary))

    def save(self, path: PathLike) -> None:
        """Write one file, under exactly this name."""
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            self.write(file)

    def write(self, file: IO[bytes]) -> None:
        """Write to an open file. Equal atlases give equal bytes."""
        storage.write(vars(self), file)

    def index(self, name: str) -> int:
        """The position of a name, in any letter case, in `names`."""
        try:
            return self._index_of[name_key(name)]
        except KeyError:
            raise InputError(f"The atlas has no name {name!r}.") from None

    def instance(self, weights: ArrayLike) -> np.ndarray:
        """(n, 3) centres for weights of the first modes, confined to their training range."""
        count = np.size(weights)
        confined = np.clip(np.asarray(weights), *self.mode_range[:count].T)
        return self.mean + np.tensordot(confined, self.modes[:count], 1)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """(n, 3) centres of a random specimen."""
        return self.mean + self.field.sample(rng)

    @cached_property
    def spacing(self) -> float:
        """The median distance between nearest neighbours."""
        return spacing(self.mean)

    @cached_property
    def springs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Inverse offset covariances by rows, laid out as `Field.precision` is."""
        pairs = np.concatenate([self.neighbours, self.neighbours[:, ::-1]]).astype(np.int64)
        order = np.lexsort(pairs.T[::-1])
        starts = np.searchsorted(pairs[order, 0], np.arange(len(self.names) + 1))
        blocks = np.tile(np.linalg.inv(self.offset_covariances), (2, 1, 1))
        return starts, pairs[order, 1].astype(np.uint32), blocks[order].astype(np.float32)

    @cached_property
    def _index_of(self) -> dict[str, int]:
        return {name_key(name): index for index, name in enumerate(self.names)}

    def __repr__(self) -> str:
        return f"<Atlas {self.info.title!r}: {len(self.names)} names>"
