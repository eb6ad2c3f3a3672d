"""`nucleonym demo` and `nucleonym view`."""

from pathlib import Path
from typing import Annotated

import typer

from nucleonym import batch, gui
from nucleonym.cli.common import fail, progress_bar, reporting_errors
from nucleonym.errors import InputError

_DEMO_FOLDER = Path("nucleonym-demo")
_SAMPLE = "simulated_worm"


def demo(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help=f"Write the worm and its results here; without a window, {_DEMO_FOLDER}.",
        ),
    ] = None,
    no_gui: Annotated[bool, typer.Option("--no-gui", help="Open no window.")] = False,
) -> None:
    """Name a simulated worm, in napari if there is a screen."""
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
        from nucleonym import io
        from nucleonym.batch.evaluation import naming_accuracy
        from nucleonym.progress import Progress, portion

        image, truth = folder / f"{_SAMPLE}.ome.tif", folder / f"{_SAMPLE}.truth.csv"
        if not image.exists():
            on_progress(Progress("Simulating a worm", 0.0))
            folder.mkdir(parents=True, exist_ok=True)
            io.write_nuclei(batch.write_sample(image).nuclei, truth)
        result = batch.run_screen(image, folder, on_progress=portion(on_progress, 0.3, 1))
        for failure in result.failures:
            fail(failure)
        names = folder / result.outcomes[0].worm.names_file
        accuracy = naming_accuracy(io.read_nuclei(names), io.read_nuclei(truth))
    typer.echo(
        f"{accuracy:.1%} of the simulated worm's nuclei got their true names.\n"
        f"The results are in {result.folder}: see {names.name} and {result.report.name}."
    )
