"""One row of a batch: a worm with its results, or an input that failed."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from nucleonym.atlas.development.model import Stage
from nucleonym.batch.results.files import STATE
from nucleonym.left_out import LeftOut
from nucleonym.measurement import Channel
from nucleonym.review.files.suffixes import LABELS_SUFFIX, NAMES_SUFFIX, PROJECT_SUFFIX
from nucleonym.specimen import Part

EDITABLE_SUFFIXES = (PROJECT_SUFFIX, NAMES_SUFFIX, LABELS_SUFFIX)
"""The endings of the files in which a user can correct a worm."""
CELL_COLUMNS = (
    *("worm", "cell", "standard_name", "lineage", "tissue", "id", "z", "y", "x", "confidence"),
    *("pinned", "voxels", "volume", "volume_unit", "channel", "mean", "total", "background"),
    *("spill", "corrected_mean", "corrected_total", "on", "depth_corrected", "nuclear"),
    *("cytoplasm", "bleed", "granules", "saturated", "threshold", "marked"),
)
"""The columns of a worm's `cells_file`."""


def tables_among(names: Iterable[str]) -> dict[str, str]:
    """Return the tables of names among these files, each with its worm."""
    return {name: name.removesuffix(NAMES_SUFFIX) for name in names if name.endswith(NAMES_SUFFIX)}


class Quality(BaseModel):
    """How a worm was named, and how well."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    nuclei: int
    named: int
    missing: int
    out_of_view: int = 0
    pinned: int
    expected_accuracy: float
    """The share of the names in view that are on the right nucleus, by their confidence."""
    misfit: float
    mirrored: bool
    mirrored_probability: float | None = None
    method: str
    atlas: str
    atlas_checksum: str | None = None
    """The checksum of the atlas, which tells atlases apart where their titles do not."""
    channel: int | None = None
    """The channel that was taken as the nuclear stain."""
    channel_name: str = ""
    stage_cells: int | None = None
    """The number of cells that an embryo has; None for an animal that has no stage."""
    stage_minutes: float | None = None
    """An embryo's age on the clock of its atlas."""

    @property
    def stage(self) -> str:
        """The stage in words; "" for an animal that has none."""
        if self.stage_cells is None or self.stage_minutes is None:
            return ""
        return str(Stage(cells=self.stage_cells, minutes=self.stage_minutes))

    @property
    def stain(self) -> str:
        """The nuclear channel in words; "" if no image was named."""
        is_named = self.channel_name not in ("", f"channel {self.channel}")
        name = f" ({self.channel_name})" if is_named else ""
        return "" if self.channel is None else f"channel {self.channel}{name}"


class UnnamedNucleus(NamedTuple):
    """A nucleus that has no name of the atlas, with its centre in the input's coordinates."""

    id: int
    z: float
    y: float
    x: float
    beside: str
    """The name of the nearest cell that has a name of the atlas."""


class WormResult(BaseModel):
    """What is stored about one worm."""

    model_config = ConfigDict(
        ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants"
    )

    name: str
    """The stem that the names of the worm's files begin with."""
    quality: Quality | None = None
    notes: list[str] = []
    is_corrected: bool = False
    project: Path | None = None
    """The project that the worm's exports follow, if that is not one of its own files."""
    arrangement: bytes = b""
    """The float32 `copies.arrangement` of its nuclei, by which a copy in any format is known."""
    measurements: str = ""
    """A checksum of the worm's levels, in any order, which a copy shares too."""
    lacking: list[str] = []
    """The names that are missing, and those that the user marked as absent."""
    support: dict[str, float] = {}
    """The probability that a cell has any nucleus, for the cells in which that is in doubt."""
    at_edge: list[str] = []
    """The cells beside those that are out of view, whose names a cut may have upset."""
    unnamed: list[UnnamedNucleus] = []
    channels: dict[str, Channel] = {}
    options: dict[str, Any] = {}
    """The settings that named it, as far as they differ from the defaults."""
    sampling: tuple[float, float] | None = None
    """The size of a voxel along z and x, in radii of a typical nucleus; None without masks."""
    rivals: dict[str, list[str]] = {}
    """For each doubtful name, the others that its nucleus may well have."""
    mirrored_log_odds: float | None = None
    """The evidence of this animal alone that it is a mirror image."""
    z_reversed: bool = False
    """Whether the worm's file states a downward scan, which by itself gives a mirror image."""
    mirrored_prior: float = 0.0
    """The log odds that the worm is a mirror image going by its batch, as used in naming it."""
    has_doubtful_sides: bool = False
    """Whether left and right may be exchanged, even given its batch."""
    has_crops: bool = False
    """Whether the `crops_file` was written with these results, and is not left from others."""

    @property
    def names_file(self) -> str:
        return self.name + NAMES_SUFFIX

    @property
    def cells_file(self) -> str:
        return f"{STATE}/{self.name}.cells.csv"

    @property
    def levels_file(self) -> str:
        return f"{STATE}/{self.name}.levels.csv"

    @property
    def picture_file(self) -> str:
        return f"{STATE}/{self.name}.jpg"

    @property
    def crops_file(self) -> str:
        return f"{STATE}/{self.name}.crops"

    def can_be_opened(self, folder: Path) -> bool:
        return any((folder / (self.name + end)).exists() for end in (NAMES_SUFFIX, PROJECT_SUFFIX))


class Worm(WormResult):
    """A worm as lists and summaries show it. Paths of its files are relative to the results."""

    specimen: str
    """The name of the worm's input or scene, which the animals of one image share."""
    input: Path
    parts: tuple[Part, ...] = ()
    """The files of the worm's input, if there are several."""
    scene: int | None = None
    failure: str = ""
    is_segmented: bool = False
    """Whether naming failed, and the worm has masks that can be named by hand."""
    left_out: tuple[LeftOut, ...] = ()
    """What got no result in its image. Only the image's first worm lists it."""

    @property
    def status(self) -> Literal["automatic", "corrected", "failed"]:
        return "failed" if self.failure else "corrected" if self.is_corrected else "automatic"
