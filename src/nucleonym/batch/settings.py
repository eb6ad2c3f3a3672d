"""What users can choose about a screen."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from nucleonym.settings import Settings


class ScreenSettings(Settings):
    """Everything but the atlas that the results of a screen depend on."""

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
