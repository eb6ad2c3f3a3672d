"""What users can choose about a batch."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from nucleonym.review.files.export import EXPORTERS
from nucleonym.review.files.suffixes import NAMES_SUFFIX
from nucleonym.settings import Settings, StageSettings, SubjectSettings

_EXPORTS = {name: each for name, each in EXPORTERS.items() if each.suffix != NAMES_SUFFIX}
if TYPE_CHECKING:
    _Export = str
else:
    _Export = Literal["none", *_EXPORTS]


class ScreenSettings(Settings):
    """Everything but the atlas that the results of a batch depend on."""

    export: _Export = Field(
        default="none",
        description="Also write each worm as one of: "
        + "; ".join(f"{each.title} ({each.result_suffix})" for each in _EXPORTS.values())
        + ".",
    )
    subject: SubjectSettings = SubjectSettings()

    join: str = Field(
        default="",
        description="Make one specimen of the files whose paths differ only in these words, which "
        'name its channels: "nuc, rep", or "DAPI=a, GFP=b, masks=cells".',
        json_schema_extra={"metavar": "WORDS"},
    )

    def for_naming(self) -> Settings:
        """Return the settings that an automatic result depends on."""
        return Settings(**{stage: getattr(self, stage) for stage in Settings.stages()})


class GroupSettings(StageSettings):
    """Which worms to compare. A results folder keeps its groups until it is given others."""

    samples: Path | None = Field(
        default=None,
        description="A table with the columns file and group, and perhaps day. Each group is "
        "compared with the control.",
        json_schema_extra={"metavar": "FILE"},
    )
    group_by: Literal["folder", "none"] | None = Field(
        default=None, description="Make each folder of inputs a group, or drop the groups."
    )
    control: str | None = Field(
        default=None,
        description="The group to compare the others with; by default the sheet's first, or a "
        "folder such as wt or N2.",
        json_schema_extra={"metavar": "GROUP"},
    )
    blank: str | None = Field(
        default=None,
        description="A group without the reporter. A cell is on only if it is brighter than it is "
        'there. Give "" for none.',
        json_schema_extra={"metavar": "GROUP"},
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.samples and self.group_by:
            raise ValueError("groups come either from a sample sheet or from folders")
        return self


class RunSettings(StageSettings):
    """Where a batch runs, which makes no difference to its results."""

    jobs: int | None = Field(
        default=None,
        ge=1,
        description="How many inputs to do at once; by default one per core, if memory allows.",
        json_schema_extra={"metavar": "N"},
    )
    scheduler: str | None = Field(
        default=None,
        description="Run on the dask.distributed scheduler at this address instead.",
        json_schema_extra={"metavar": "ADDRESS"},
    )
