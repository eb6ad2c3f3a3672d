"""What users can choose about naming."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Method = Literal["auto", "paper", "paper-hungarian"]


class NamingSettings(BaseModel):
    """Settings of the naming stage."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Method = Field(
        default="auto",
        description="auto is the most accurate; the others follow Kainmueller et al. 2014.",
    )
