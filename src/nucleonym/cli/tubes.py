"""`nucleonym tubes`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic import Field

from nucleonym.cli.common import fail, progress_bar, reporting_errors, settings_as_options
from nucleonym.settings import ReadingSettings
from nucleonym.tubes.settings import Polarity, TubeSettings


class StackSettings(ReadingSettings):
    """How to read a stack of tubes."""

    labels: bool = Field(False, description="The stack holds masks, with ids that count per slice.")
    channel: int | None = Field(
        None,
        ge=0,
        description="The channel with the tubes, counted from 0.",
        json_schema_extra={"metavar": "N"},
    )
    axis: Literal["z", "y", "x"] = Field("z", description="The axis that the tubes run along.")
    dots: Polarity = Field("auto", description="How the tubes' cross-sections look in a raw image.")


@settings_as_options
def tubes(
    stack: Annotated[
        Path, typer.Argument(metavar="STACK", help="A raw image, masks, or a table of points.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT.tif", help="The tubes' masks. OUT.csv gets their table."
        ),
    ],
    reading: StackSettings,
    linking: TubeSettings,
) -> None:
    """Link the 2D segments of a stack into 3D tubes."""
    from nucleonym.pipeline import load
    from nucleonym.review.tube_edits import save_tubes, tube_paths
    from nucleonym.tubes import link_tubes

    with reporting_errors(stack):
        shared = reading.model_dump(include=set(ReadingSettings.model_fields))
        found = load(stack, ReadingSettings(**shared))
    data = found.image if found.masks is None else found.masks
    if data is None:
        assert found.nuclei is not None
        data = found.nuclei.centres
    with reporting_errors(output):
        for path in tube_paths(output, points=data.ndim == 2):
            if path.exists() and path.samefile(stack):
                fail(f"{stack}: The result would replace this input. Choose another name for it.")
        output.parent.mkdir(parents=True, exist_ok=True)
    with reporting_errors(stack), progress_bar() as on_progress:
        result = link_tubes(
            data,
            axis="zyx".index(reading.axis),
            voxel_size=found.voxel_size,
            dots=None if reading.labels or found.nuclei else reading.dots,
            on_progress=on_progress,
            **linking.model_dump(),
        )
    with reporting_errors(output):
        written, table = save_tubes(result, output, found.source.unit)
    typer.echo(f"{result.summary} Wrote {written} and {table}.")
