"""The atlas: where each named nucleus lies, and how that varies."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.atlas import storage
from nucleonym.atlas.alignment import spacing
from nucleonym.atlas.body import Body
from nucleonym.atlas.calibration import Calibration
from nucleonym.atlas.development.model import Development
from nucleonym.atlas.development.stills import still_fields
from nucleonym.atlas.extension import with_added_cells
from nucleonym.atlas.features import FeatureModel
from nucleonym.atlas.info import ATLAS_SUFFIX, BUILTIN_ATLASES, AtlasInfo
from nucleonym.atlas.numbering import Consistency, FormerNames, is_numbered
from nucleonym.atlas.presence import Census, with_total
from nucleonym.atlas.random_field import GaussianRandomField
from nucleonym.atlas.specimens import name_key
from nucleonym.atlas.training import adapted_mean, learn
from nucleonym.atlas.training_set import TrainingSet, check_specimens
from nucleonym.copies import arrangement, find_copies
from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.nuclei import COLOURS, Nuclei
from nucleonym.progress import Listener, ignore

# Two atlases that erred independently would agree as often as both are right, which gives 1/2.
_AGREEMENT_POWER = 0.6


def builtin_path(name: str) -> Path:
    """Return the file of a built-in atlas."""
    if name not in BUILTIN_ATLASES:
        *most, last = BUILTIN_ATLASES
        known = f"{', '.join(most)} and {last}"
        raise InputError(f"There is no built-in atlas {name!r}. There are {known}.")
    return Path(__file__).with_name(name + ATLAS_SUFFIX)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Atlas:
    """A statistical model of n named nuclei. Coordinates are z, y, x in `info.units`."""

    names: tuple[str, ...]
    info: AtlasInfo
    mean: np.ndarray
    """(n, 3) mean centres."""
    presence: np.ndarray
    """(n,) probability that a specimen has a nucleus for each name, labelled or not."""
    modes: np.ndarray
    """(modes, n, 3) displacements at one standard deviation of each principal component."""
    mode_range: np.ndarray
    """(modes, 2) least and greatest weight of each mode in training."""
    position_covariances: np.ndarray
    """(n, 3, 3) covariance of each cell's position: C(i) in Kainmueller et al. 2014."""
    radii: np.ndarray
    """(n, 3) typical semi-axes, longest first; NaN where no specimen had them."""
    shape_covariances: np.ndarray
    """(n, 3, 3) covariance of the logarithms of each cell's semi-axes: the paper's S(i)."""
    neighbours: np.ndarray
    """(pairs, 2) indices of neighbouring cells: the paper's K-neighbourhood."""
    offset_covariances: np.ndarray
    """(pairs, 3, 3) covariance of the offset between two neighbours: the paper's D(i, j)."""
    field: GaussianRandomField
    """The Gaussian random field of all cells' displacements, which the default method uses."""
    body: Body
    """The body plan and the anatomical axes."""
    features: FeatureModel | None = None
    """The colours, or other measurements, of each name."""
    census: Census | None = None
    """The counts of nuclei in the training specimens; None for files of version 1."""
    calibration: Calibration = Calibration()  # noqa: RUF009 (it is frozen)
    """How specimens fared in cross-validation, which sets the limit of refusal and confidences."""
    consistency: Consistency | None = None
    """How reproducibly the cells were found, if the atlas was learned from unnamed nuclei."""
    former_names: FormerNames | None = None
    development: Development | None = None
    """The lineage and the paths of cells that divide.

    The fields above then show each cell in the middle of its life, and `at` gives the atlas of one
    time.
    """

    @staticmethod
    def builtin(name: str = "l1") -> Atlas:
        """Return an atlas of *C. elegans* that comes with nucleonym.

        "l1" has the 558 nuclei of a newly hatched larva, and "adult-head" the neurons of an adult
        hermaphrodite's head, with their NeuroPAL colours. "embryo" has every stage to 350 cells.
        """
        return _load_once(builtin_path(name))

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
        features: Sequence[str] | None = None,
        inpaint_from: Nuclei | None = None,
        on_progress: Listener = ignore,
    ) -> Atlas:
        """Learn from three or more named specimens, in any pose; each may lack some names.

        Copies, misspelt names, and specimens and labels that disagree grossly with the rest are
        left out, exactly as by `nucleonym atlas build`.
        `features` are the columns to learn: by default red, green and blue, if there are such.
        `inpaint_from` is one complete segmentation: its unnamed nuclei are warped into every
        specimen, so that they do not attract the names of others.
        """
        # Calibrating an atlas needs the naming engine, which otherwise lies above this package.
        from nucleonym.naming.training import build_atlas

        training = check_specimens(specimens, features=features)
        return build_atlas(training, None, info, inpaint_from, on_progress=on_progress)

    def adapted(self, specimens: Sequence[Nuclei]) -> Atlas:
        """Return this atlas moved toward corrected specimens of another strain or lab."""
        training = check_specimens(list(map(self.with_new_names, specimens)), self)
        return uncalibrated_atlas(training, self)

    def with_new_names(self, nuclei: Nuclei) -> Nuclei:
        """Return the nuclei with the present name of each cell that has since been renamed."""
        former = {name_key(old): new for old, new in self.renamed_numbers.items()}
        names = [former.get(name_key(name), name) for name in nuclei.names]
        return nuclei.replace(names=np.array(names, object))

    def renamed(self, new_names: Mapping[str, str]) -> Atlas:
        """Return this atlas with other names for some cells. `index` still knows former numbers."""
        names = list(self.names)
        for old, new in new_names.items():
            if not new.strip() or old in self.info.inpainted:
                raise InputError(f"{old} cannot be called {new!r}.")
            names[self.index(old)] = " ".join(new.split())
        keys = Counter(map(name_key, names))
        if shared := [name for name in names if keys[name_key(name)] > 1]:
            raise InputError(f"Two cells would be called {shared[0]}.")
        numbers = [*filter(is_numbered, self.names), *self.renamed_numbers]
        former = {old: names[self.index(old)] for old in numbers if name_key(old) not in keys}
        return dataclasses.replace(
            self,
            names=tuple(names),
            former_names=FormerNames(former) if former else None,
            development=self.development
            and dataclasses.replace(self.development, names=tuple(names)),
        )

    def at(self, minutes: float) -> Atlas:
        """Return the static atlas of the cells that usually live at one time of development."""
        if (course := self.development) is None:
            raise InputError("This atlas does not change with time.")
        stage = course.nearest_stage(minutes)
        cells = np.flatnonzero(course.living(course.times[stage]))
        body = self.body.model_copy(update={"plan": "compact"})
        return Atlas(**still_fields(course, stage, cells), info=self.info, body=body)

    def save(self, path: PathLike) -> None:
        """Write the atlas to one file, under exactly this name."""
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            self.write(file)

    def write(self, file: IO[bytes]) -> None:
        """Write the atlas to an open file. Equal atlases give equal bytes."""
        storage.write(vars(self), file)

    def index(self, name: str) -> int:
        """Return the position of a name, in any letter case, in `names`."""
        try:
            return self._index_of[name_key(name)]
        except KeyError:
            raise InputError(f"The atlas has no name {name!r}.") from None

    def instance(self, weights: ArrayLike) -> np.ndarray:
        """Return (n, 3) centres for weights of the first modes, within their training range."""
        count = np.size(weights)
        confined = np.clip(np.asarray(weights), *self.mode_range[:count].T)
        return self.mean + np.tensordot(confined, self.modes[:count], 1)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """Return the (n, 3) centres of a random specimen."""
        return self.mean + self.field.sample(rng)

    @cached_property
    def colours(self) -> np.ndarray | None:
        """(n, 3) the typical red, green and blue of each name, from 0 to 1; None without any."""
        if self.features is None or set(COLOURS).isdisjoint(map(name_key, self.features.names)):
            return None
        values = self.features.values(self.features.means)
        known = dict(zip(map(name_key, self.features.names), values.T, strict=True))
        return np.column_stack([known.get(colour, np.zeros(len(values))) for colour in COLOURS])

    @cached_property
    def spacing(self) -> float:
        """The median distance between nearest neighbours; at the last stage, if it has stages."""
        return spacing(self.mean) if self.development is None else self.development.spacing_at(-1)

    @cached_property
    def scatter(self) -> float:
        """How far a typical nucleus lies from where the others put it, in spacings and per axis."""
        return float(np.median(np.linalg.det(self.field.own_covariances)) ** (1 / 6)) / self.spacing

    @cached_property
    def volume(self) -> float:
        """The volume of a uniformly filled box that has the same spread as `mean`."""
        return float(np.prod(np.sqrt(12) * self.mean.std(axis=0)))

    @property
    def usual_count(self) -> float:
        """The mean number of nuclei in a whole specimen, with those that have no name."""
        return float(self.presence.sum() + (self.census.nameless if self.census else 0))

    @property
    def greatest_count(self) -> int:
        """The number of nuclei in the fullest specimen."""
        return self.census.most if self.census else round(self.usual_count)

    def reliability(self, centres: np.ndarray) -> np.ndarray:
        """Return the (n,) probability that each cell was found rightly, for physical centres.

        It is 1 if the specimens had names. Otherwise it follows from how often two atlases agreed,
        and a specimen that the cells were found in has its own rate of agreement.
        """
        if (agreed := self.consistency) is None:
            return np.ones(len(self.names))
        cells = np.array([agreed.overall if share is None else share for share in agreed.cells])
        cells = (agreed.specimens * cells + 2 * agreed.overall) / (agreed.specimens + 2)
        known = [np.reshape(landmarks, (len(landmarks), -1)) for _, landmarks in agreed.own]
        index = find_copies([*known, arrangement(centres)]).get(len(known))
        share = agreed.overall if index is None else agreed.own[index][0]
        return with_total(cells, share * len(cells)) ** _AGREEMENT_POWER

    @property
    def share_with_names(self) -> float:
        """The share of a specimen's nuclei that the atlas has names for."""
        return float(self.presence.sum() / self.usual_count)

    @property
    def renamed_numbers(self) -> dict[str, str]:
        """The present name of each number, such as cell001, that was renamed."""
        return self.former_names.root if self.former_names else {}

    @cached_property
    def _index_of(self) -> dict[str, int]:
        index_of = {name_key(name): index for index, name in enumerate(self.names)}
        former = {
            name_key(old): index_of[name_key(new)] for old, new in self.renamed_numbers.items()
        }
        return former | index_of

    def __repr__(self) -> str:
        return f"<Atlas {self.info.title!r}: {len(self.names)} names>"


_load_once = cache(Atlas.load)


def uncalibrated_atlas(
    training: TrainingSet,
    base: Atlas | None = None,
    info: AtlasInfo | None = None,
    inpaint_from: Nuclei | None = None,
    *,
    on_progress: Listener = ignore,
) -> Atlas:
    """Learn the statistics of checked specimens, or adapt those of `base` to them."""
    left_out = tuple(sorted(set(range(len(training.titles))) - set(training.usable)))
    count = len(training.usable) + (base.info.specimens if base else 0)
    info = info or (base.info if base else AtlasInfo())
    info = info.model_copy(update={"specimens": count, "left_out": left_out})
    if base is None:
        return Atlas(**learn(training, info, inpaint_from, on_progress))
    if inpaint_from is not None:
        raise InputError("An atlas that is adapted cannot be in-painted.")
    if base.development is not None:
        raise InputError(
            "An atlas that changes with time cannot be adapted. Build one from series."
        )
    centres, known = training.centres[training.usable], len(base.names)
    features = base.features
    if features:
        features = features.adapted(training.ranks(features.names)[training.usable, :known])
    fields = {field.name: getattr(base, field.name) for field in dataclasses.fields(base)}
    fields |= {"mean": adapted_mean(base.mean, centres[:, :known]), "features": features}
    return Atlas(**with_added_cells(fields | {"info": info}, training.names, centres))
