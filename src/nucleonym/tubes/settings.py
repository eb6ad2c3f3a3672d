"""The settings of tube linking. The default method needs none of them."""

from typing import Literal

from pydantic import Field

from nucleonym.settings import StageSettings

TubeMethod = Literal["assignment", "spectral"]
Polarity = Literal["auto", "bright", "dark"]


class TubeSettings(StageSettings):
    """The settings that say how segments are linked into tubes."""

    method: TubeMethod = Field(
        default="assignment",
        description="assignment adapts to the stack; spectral is the paper's method.",
    )
    max_gap: int = Field(
        default=1, ge=0, le=5, description="Slices in a row from which a tube may be missing."
    )
    remove_drift: bool = Field(
        default=True, description="Align each slice with the next before linking."
    )
    split_stacked: bool = Field(
        default=True, description="Cut tubes at the necks between round bodies, such as nuclei."
    )
    dot_radius: float | None = Field(
        default=None,
        ge=1,
        le=100,
        description="Raw images only: the dots' typical radius in pixels. By default it is "
        "found from the image.",
    )
    radius: float = Field(
        default=25.0, gt=0, description="Spectral only: the longest link, in pixels."
    )
    sigma: float = Field(
        default=5.0, gt=0, description="Spectral only: a link of d pixels weighs exp(-d / sigma)."
    )
