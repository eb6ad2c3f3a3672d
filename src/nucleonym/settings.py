"""What users can choose. One model reaches every stage, and drives forms, options and files."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from nucleonym.stated_columns import format_columns

Method = Literal["auto", "paper", "paper-hungarian"]

_AMOUNT = r"\d+(\.\d+)?"
_DURATION = rf"P(?=T?\d)({_AMOUNT}W)?({_AMOUNT}D)?(T(?=\d)({_AMOUNT}H)?({_AMOUNT}M)?)?"


class StageSettings(BaseModel):
    """Settings that cannot change, and that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ReadingSettings(StageSettings):
    """How to read a file. What is left empty comes from the file."""

    labels: bool = Field(
        default=False, description="The images hold masks, one number per nucleus."
    )
    channel: int | None = Field(
        default=None,
        ge=0,
        description="The channel with the nuclear stain, counted from 0. By default it is found "
        "from the channels' names and contents.",
        json_schema_extra={"metavar": "N"},
    )
    voxel_size: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = Field(
        default=None,
        description="Size of a voxel in µm, if the files lack it or have it wrong.",
        json_schema_extra={"metavar": "Z Y X"},
    )
    scene: int | None = Field(
        default=None,
        ge=0,
        description="Take only this image from files that hold several, counted from 0.",
        json_schema_extra={"metavar": "N"},
    )
    time: float | None = Field(
        default=None,
        description="Take only this time point of a recording: a value of a table's time column, "
        "or else counted from 0.",
        json_schema_extra={"metavar": "T"},
    )
    columns: str = Field(
        default="",
        description="Which columns of a table hold what, if their titles are not recognised: "
        "z=Depth, y=Row, x=Column, name=Neuron. #3 is the third column.",
        json_schema_extra={"metavar": "TEXT"},
    )
    separate: bool = Field(
        default=False,
        description="Read each file alone, even where names such as worm_DAPI.tif, worm_GFP.tif "
        "and worm_masks.tif say that files are one specimen.",
    )

    @field_validator("columns", mode="before")
    @classmethod
    def _in_one_spelling(cls, columns: Any) -> Any:
        return format_columns(columns) if isinstance(columns, str | Mapping) else columns


class DetectionSettings(StageSettings):
    """How to find nuclei. What is left empty is found from the image."""

    radius: PositiveFloat | None = Field(
        default=None,
        description="Radius of a typical nucleus, in the units of the voxel size.",
        json_schema_extra={"metavar": "R"},
    )
    colours: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] | None = Field(
        default=None,
        description="The red, green and blue channels of a NeuroPAL image, counted from 0. By "
        "default they are found from the channels' names, or else by the atlas.",
        json_schema_extra={"metavar": "RED GREEN BLUE"},
    )

    @field_validator("colours")
    @classmethod
    def _are_distinct(cls, colours: tuple[int, int, int] | None) -> tuple[int, int, int] | None:
        if colours and len(set(colours)) < len(colours):
            raise ValueError("red, green and blue must be three different channels")
        return colours


class NamingSettings(StageSettings):
    """How to name nuclei."""

    method: Method = Field(
        default="auto",
        description="auto is the most accurate; the others follow Kainmueller et al. 2014.",
    )
    mirrored: bool | None = Field(
        default=None,
        description="Whether the specimens are mirror images of those that the atlas learned "
        "from, when scanned upward. It is turned around for a file that states a downward scan. "
        "By default it is worked out for each.",
    )
    marker: str = Field(
        default="",
        description="A channel and the cells that it is known to label, which helps to name them: "
        "GFP: ADAL, AVA, intestine. Put a semicolon between markers.",
        json_schema_extra={"metavar": "TEXT"},
    )

    @model_validator(mode="after")
    def _markers_need_the_default_method(self) -> Self:
        if self.marker.strip() and self.method != "auto":
            raise ValueError("only the method auto uses a marker")
        return self


class SubjectSettings(StageSettings):
    """What an NWB export says of the animal. What is left empty is said to be unknown."""

    species: str = Field(
        default="",
        description="For NWB: the Latin name of the species; by default that of the atlas.",
        json_schema_extra={"metavar": "TEXT"},
    )
    sex: Literal["unknown", "XX", "XO"] = Field(
        default="unknown", description="For NWB: XX for a hermaphrodite, or XO for a male."
    )
    age: str = Field(
        default="",
        description="For NWB: the age in ISO 8601, such as PT2H for 2 hours or P3D/P4D for 3 to 4 "
        "days.",
        json_schema_extra={"metavar": "AGE"},
    )
    strain: str = Field(
        default="", description="For NWB: the strain.", json_schema_extra={"metavar": "TEXT"}
    )
    imaged: str = Field(
        default="",
        description="For NWB: when it was imaged, such as 2025-03-14 or 2025-03-14T09:30+01:00. "
        "The time zone is this computer's unless one is given.",
        json_schema_extra={"metavar": "DATE"},
    )

    @property
    def start_time(self) -> datetime | None:
        """The time of `imaged`, with a time zone; None if it was not given."""
        if not self.imaged:
            return None
        time = datetime.fromisoformat(self.imaged)
        return time if time.tzinfo else time.astimezone()

    @field_validator("age")
    @classmethod
    def _is_a_duration(cls, age: str) -> str:
        if age and not re.fullmatch(f"{_DURATION}(/({_DURATION})?)?", age):
            raise ValueError("the age must be written like PT2H, P3D or P3D/P4D")
        return age

    @field_validator("imaged")
    @classmethod
    def _is_in_the_past(cls, imaged: str) -> str:
        if imaged and datetime.fromisoformat(imaged).astimezone() > datetime.now(UTC):
            raise ValueError("the time of imaging lies in the future")
        return imaged


class Settings(StageSettings):
    """The settings of every stage.

    A stage's options can also be given directly: `Settings(channel=1, radius=0.9)`.
    """

    reading: ReadingSettings = ReadingSettings()
    detection: DetectionSettings = DetectionSettings()
    naming: NamingSettings = NamingSettings()

    def with_marker(self, marker: str) -> Self:
        """Return a copy with another `naming.marker`."""
        return self.model_copy(update={"naming": self.naming.model_copy(update={"marker": marker})})

    def with_colours(self, colours: tuple[int, int, int]) -> Self:
        """Return a copy with other `detection.colours`."""
        detection = self.detection.model_copy(update={"colours": colours})
        return self.model_copy(update={"detection": detection})

    def for_scan(self, z_reversed: bool) -> Self:
        """Return a copy whose `naming.mirrored` is turned around if the scan ran downward.

        Users give it for an upward scan, and a result has it for the slices as they are stored.
        """
        if self.naming.mirrored is None or not z_reversed:
            return self
        naming = self.naming.model_copy(update={"mirrored": not self.naming.mirrored})
        return self.model_copy(update={"naming": naming})

    @classmethod
    def stages(cls) -> dict[str, type[StageSettings]]:
        """Return the model of each stage, by the stage's name."""
        defaults = {name: field.default for name, field in cls.model_fields.items()}
        return {name: type(d) for name, d in defaults.items() if isinstance(d, StageSettings)}

    @model_validator(mode="before")
    @classmethod
    def _options_into_stages(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        nested = dict(given)
        for stage, model in cls.stages().items():
            if options := {key: nested.pop(key) for key in model.model_fields if key in nested}:
                nested[stage] = dict(nested.get(stage, {})) | options
        return nested


class TraceSettings(StageSettings):
    """Which channel of a recording to take the traces from."""

    indicator: int | None = Field(
        default=None,
        ge=0,
        description="The channel that shows activity, counted from 0. By default it is found from "
        "the channels' names and contents. The channel with the nuclei is the even marker, unless "
        "it is also this one.",
        json_schema_extra={"metavar": "N"},
    )


class RecordingSettings(Settings):
    """The settings of every stage of a recording."""

    traces: TraceSettings = TraceSettings()


def option_fields(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """Return a model's fields, with each nested stage replaced by that stage's own fields."""
    fields: dict[str, FieldInfo] = {}
    for name, field in model.model_fields.items():
        if field.exclude:
            continue
        nested = isinstance(field.default, StageSettings)
        fields |= option_fields(type(field.default)) if nested else {name: field}
    return fields
