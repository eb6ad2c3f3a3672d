"""The `nucleonym` command."""

import gc
import io
import sys
from typing import Annotated

import typer

from nucleonym.batch.screens.threads import limit_threads
from nucleonym.cli import atlas
from nucleonym.cli.annotate import annotate
from nucleonym.cli.evaluate import evaluate
from nucleonym.cli.figure import figure
from nucleonym.cli.track import track
from nucleonym.cli.tubes import tubes
from nucleonym.cli.viewing import demo, view

_OBJECTS_PER_COLLECTION = 50_000

# Plain help: drawing it with rich would take a third of the time that `--help` may.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(demo)
app.command()(view)
app.command()(annotate)
app.command()(track)
app.command()(figure)
app.add_typer(atlas.app, name="atlas")
app.command()(evaluate)
app.command()(tubes)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"nucleonym {version('nucleonym')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find and name every nucleus of a C. elegans larva, and link 2D segments into 3D tubes."""


def main() -> None:
    """Run the command."""
    # A log in a Windows code page cannot hold every file name, nor always a µ.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A window is napari's process, whose threads are not ours to limit.
    is_window = sys.argv[1:2] in (["view"], ["demo"])
    if not is_window:
        limit_threads()
    # Searching the imported modules for garbage, as they load and again at the end, would take a
    # quarter of a short command's time. A window needs its closed layers freed promptly.
    if not is_window:
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        app(prog_name="nucleonym")
    finally:
        gc.freeze()
