"""What users can choose about a figure."""

from typing import Literal

from pydantic import Field

from nucleonym.settings import StageSettings

FIGURE_SUFFIXES = (".svg", ".pdf", ".png")


class FigureSettings(StageSettings):
    """Which figure to draw."""

    kind: Literal["worm", "heat-map", "lineage", "cell"] = Field(
        default="worm",
        description="Expression on the worm or the atlas, as a heat map of cells and worms, on "
        "the lineage tree, or in single cells with a dot for each worm.",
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
