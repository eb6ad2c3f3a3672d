"""What users can choose about a figure."""

from typing import Literal

from pydantic import Field

from nucleonym.settings import StageSettings

FIGURE_SUFFIXES = (".svg", ".pdf", ".png")
COLUMN_WIDTHS = {1: 89.0, 2: 183.0}
"""The width in mm of one and of two columns of a journal."""


class FigureSettings(StageSettings):
    """Which figure to draw, and at what size."""

    kind: Literal["worm", "micrograph", "heat-map", "lineage", "cell"] = Field(
        default="worm",
        description="Expression on a drawing of the worm, in its straightened image, as a heat map "
        "of cells and worms, on the lineage tree, or in single cells with a dot for each worm.",
    )
    channel: str | None = Field(
        default=None,
        description="The name of a channel or of a table's column, or its number from 0. By "
        "default the first reporter.",
        json_schema_extra={"metavar": "NAME"},
    )
    cells: str | None = Field(
        default=None,
        description="The cells to label or show: names, tissues, ancestors or saved sets, between "
        "commas. By default those that express.",
        json_schema_extra={"metavar": "CELLS"},
    )
    worm: str | None = Field(
        default=None,
        description="The worms that a micrograph shows, between commas. By default a typical one "
        "of each group.",
        json_schema_extra={"metavar": "NAMES"},
    )
    columns: int | None = Field(
        default=None,
        ge=1,
        le=2,
        description="The width in columns of a journal: 1 is 89 mm and 2 is 183 mm. By default 2, "
        "or 1 for a small heat map or cell plot.",
        json_schema_extra={"metavar": "1|2"},
    )
    width: float | None = Field(
        default=None,
        ge=40,
        le=1000,
        title="Width in mm",
        description="The width in mm, in place of columns.",
        json_schema_extra={"metavar": "MM"},
    )
    max_height: float = Field(
        default=240,
        ge=40,
        le=2000,
        title="Greatest height",
        description="The greatest height in mm. The legend says what did not fit.",
        json_schema_extra={"metavar": "MM"},
    )
    font: str | None = Field(
        default=None,
        description="The family of an installed font. By default Arial, or one like it.",
        json_schema_extra={"metavar": "NAME"},
    )
    font_size: float = Field(
        default=6,
        ge=3,
        le=36,
        description="The size of labels in points. Titles are a sixth larger.",
        json_schema_extra={"metavar": "PT"},
    )
