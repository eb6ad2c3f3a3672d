"""What users can choose about detection."""

from pydantic import BaseModel, ConfigDict, Field


class DetectionSettings(BaseModel):
    """Settings of the detection stage. What is left empty is found from the image."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    radius: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        description="Radius of a typical nucleus, in the units of the voxel size.",
    )
