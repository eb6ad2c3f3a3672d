"""What users can choose about building an atlas."""

from typing import Literal

from pydantic import Field

from nucleonym.settings import StageSettings

Check = Literal["quick", "full", "none"]
CHECK_HELP = (
    "How to test the atlas by naming specimens that it has not seen. "
    "quick names up to 10 of them; full leaves each one out in turn."
)


class AtlasDescription(StageSettings):
    """What to say about a new atlas. What is not given is kept from the atlas that is adapted."""

    title: str | None = Field(
        default=None, description="A short title. The file's name by default."
    )
    species: str | None = Field(default=None, description="Species, stage and strain.")
    units: str | None = Field(
        default=None, description="The unit of the specimens' centres, such as µm."
    )
    orientation: str | None = Field(default=None, description="What the atlas's axes point to.")
    citation: str | None = Field(default=None, description="Whom to credit for the specimens.")


class LearningSettings(StageSettings):
    """What to learn from the specimens."""

    named_only: bool = Field(
        default=False,
        description="Learn only the nuclei that have names, and give the others no numbers.",
    )
    features: str = Field(
        default="",
        description="The columns to learn besides the positions, with commas between them. By "
        "default red, green and blue, if the specimens have them.",
        json_schema_extra={"metavar": "COLUMNS"},
    )
    frame_minutes: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        title="Minutes per frame",
        description="For tables of whole series: the minutes for a step of 1 in their time column.",
        json_schema_extra={"metavar": "MINUTES"},
    )

    @property
    def columns(self) -> list[str] | None:
        """The `features`, or None for the default."""
        return [column.strip() for column in self.features.split(",") if column.strip()] or None
