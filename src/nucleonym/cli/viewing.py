"""`nucleonym demo` and `nucleonym view`."""

from pathlib import Path
from typing import Annotated

import typer

from nucleonym import batch, gui
from nucleonym.cli.common import fail, progress_bar, reporting_errors
from nucleonym.errors import InputError

_DEMO_FOLDER = Path("nucleonym-demo")
_SAMPLE = "simulated_worms"


def demo(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help=f"Write the worms and their results here; without a window, {_DEMO_FOLDER}.",
        ),
    ] = None,
    no_gui: Annotated[bool, typer.Option("--no-gui", help="Open no window.")] = False,
) -> None:
    """Name a field of simulated worms, in napari if there is a screen."""
    if no_gui or output:
        _write_demo(output or _DEMO_FOLDER)
    if no_gui:
        return
    try:
        gui.launch(demo=True)
    except InputError as no_window:
        typer.echo(no_window, err=True)
        if not output:
            _write_demo(_DEMO_FOLDER)


def view(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="Images, tables, results (.names.csv) or their folder, projects or atlases.",
        ),
    ] = None,
) -> None:
    """Open napari, to name a worm or to review and correct results."""
    for file in files or ():
        if not file.exists():
            fail(f"{file}: There is no such file.")
    with reporting_errors():
        gui.launch(files or ())


def _write_demo(folder: Path) -> None:
    with reporting_errors(), progress_bar() as on_progress:
        from nucleonym import io, simulation
        from nucleonym.batch.evaluation import naming_accuracy
        from nucleonym.progress import Progress, portion

        on_progress(Progress("Simulating worms", 0.0))
        field, image = simulation.sample_field(reporter=True), folder / f"{_SAMPLE}.ome.tif"
        if not image.exists():
            folder.mkdir(parents=True, exist_ok=True)
            io.write_nuclei(field.nuclei, folder / f"{_SAMPLE}.truth.csv")
            batch.write_simulated(field, image)
        screen = batch.run_screen(image, folder, on_progress=portion(on_progress, 0.3, 1))
        for failure in screen.failures:
            fail(failure)
        tables = [folder / outcome.worm.names_file for outcome in screen.outcomes]
        found = [io.read_nuclei(table) for table in tables]
        shares = [max(naming_accuracy(each, worm) for each in found) for worm in field.worms]
    typer.echo(
        f"{sum(shares) / len(shares):.1%} of the simulated nuclei of {len(shares)} bent worms got "
        f"their true names.\nThe results are in {screen.folder}: see {tables[0].name} and "
        f"{screen.report.name}."
    )
