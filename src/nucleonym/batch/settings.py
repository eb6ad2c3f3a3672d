"""What users can choose about a screen."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from nucleonym.naming.settings import NamingSettings


class InputSettings(BaseModel):
    """How to read the input files."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    labels: bool = Field(
        default=False, description="The images hold masks, one number per nucleus."
    )
    channel: int | None = Field(
        default=None,
        ge=0,
        description="The channel with the nuclear stain, counted from 0. By default the one "
        "named after such a stain, or else the first.",
        json_schema_extra={"metavar": "N"},
    )
    voxel_size: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = Field(
        default=None,
        description="Size of a voxel in µm, if the files lack it or have it wrong.",
        json_schema_extra={"metavar": "Z Y X"},
    )


class ScreenSettings(NamingSettings, InputSettings):
    """Everything but the atlas that the results of a screen depend on."""

    scene: int | None = Field(
        default=None,
        ge=0,
        description="Which image to take from files that hold several, counted from 0.",
        json_schema_extra={"metavar": "N"},
    )
    export: Literal["none", "apo", "vano"] = Field(
        default="none", description="Also write each worm for Vaa3D (.apo) or for VANO (.ano)."
    )


class RunSettings(BaseModel):
    """Where a screen runs, which makes no difference to its results."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    jobs: int | None = Field(
        default=None,
        ge=1,
        description="How many worms to do at once; by default one per core, as far as memory goes.",
        json_schema_extra={"metavar": "N"},
    )
    scheduler: str | None = Field(
        default=None,
        description="Run on the dask.distributed scheduler at this address instead.",
        json_schema_extra={"metavar": "ADDRESS"},
    )
