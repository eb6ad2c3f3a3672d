"""`nucleonym tubes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from pydantic import Field

from nucleonym.cli.common import progress_bar, reporting_errors, settings_as_options
from nucleonym.settings import ReadingSettings
from nucleonym.tubes.settings import Polarity, TubeSettings

if TYPE_CHECKING:
    from nucleonym.specimen import Specimen


class StackSettings(ReadingSettings):
    """How to read a stack of tubes."""

    labels: bool = Field(False, description="The stack holds masks, with ids that count per slice.")
    channel: int | None = Field(
        None,
        ge=0,
        description="The channel with the tubes, counted from 0. By default it is found from the "
        "channels' names and contents.",
        json_schema_extra={"metavar": "N"},
    )
    separate: bool = Field(True, exclude=True)  # Tubes are linked in the one file that is given.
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
    from nucleonym import io
    from nucleonym.pipeline import load

    shared = ReadingSettings(**reading.model_dump(include=set(ReadingSettings.model_fields)))
    with reporting_errors(stack):
        scenes = io.stack_scenes(stack, reading.scene, timed=reading.time is not None)
    for scene in scenes:
        with reporting_errors(stack):
            found = load(io.FileSet(stack.absolute()), shared.model_copy(update={"scene": scene}))
        for note in found.notes:
            typer.echo(note)
        own = output.with_stem(f"{output.stem}-scene{scene}") if len(scenes) > 1 else output
        _link(stack, found, own, reading, linking)


def _link(
    stack: Path, found: "Specimen", output: Path, reading: StackSettings, linking: TubeSettings
) -> None:
    from nucleonym.review.tube_files import check_replaceable, length_unit, save_tubes, tube_paths
    from nucleonym.tubes import link_tubes

    data = found.image if found.masks is None else found.masks
    if data is None:
        assert found.nuclei is not None
        data = found.nuclei.centres
    with reporting_errors(output):
        paths = tube_paths(output, points=data.ndim == 2)
        check_replaceable(*paths, inputs=[stack])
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
    if not found.source.unit:
        unit = length_unit(result, "")
        typer.echo(f"The voxel size is unknown, so the table's unit is {unit}. See --voxel-size.")
