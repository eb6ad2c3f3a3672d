"""What users can choose about a screen."""

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat


class InputSettings(BaseModel):
    """How to read the input files."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    labels: bool = Field(False, description="The images hold masks, one number per nucleus.")
    channel: int | None = Field(
        None, ge=0, description="The channel with the nuclear stain, counted from 0."
    )
    voxel_size: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = Field(
        None,
        description="Size of a voxel, if the files lack it or have it wrong.",
        json_schema_extra={"metavar": "Z Y X"},
    )
