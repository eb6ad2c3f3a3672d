"""`nucleonym atlas build` and `nucleonym atlas info`."""

from pathlib import Path
from typing import Annotated

import typer

from nucleonym.batch.atlases.settings import CHECK_HELP, AtlasDescription, Check
from nucleonym.cli.common import load_atlas, progress_bar, reporting_errors, settings_as_options

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Build or inspect an atlas.")


@app.command()
@settings_as_options
def build(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Tables of named centres, masks with a table of their names, corrected "
            "projects, or folders of these.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The atlas file to write.")
    ],
    description: AtlasDescription,
    adapt: Annotated[
        bool, typer.Option("--adapt", help="Adapt the built-in L1 atlas to the specimens.")
    ] = False,
    atlas: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Adapt this atlas to the specimens.")
    ] = None,
    inpaint_from: Annotated[
        Path | None,
        typer.Option(
            metavar="INPUT",
            help="One specimen with every nucleus found. Those without a name are in-painted.",
        ),
    ] = None,
    voxel_size: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="Z Y X", help="Size of a voxel, if the files lack it."),
    ] = None,
    check: Annotated[Check, typer.Option(help=CHECK_HELP)] = "quick",
) -> None:
    """Learn an atlas from three or more named specimens, or adapt one to a few.

    Specimens and labels that look wrong are reported and left out. The atlas is written before
    it is checked.
    """
    from nucleonym.batch import atlases

    base = load_atlas(atlas) if adapt or atlas else None
    with reporting_errors(), progress_bar() as on_progress:
        built = atlases.build_from_files(
            inputs,
            output,
            description,
            base=base,
            inpaint_from=inpaint_from,
            voxel_size=voxel_size,
            on_progress=on_progress,
        )
    typer.echo(f"Wrote {output}: {built.summary}.")
    for section in atlases.describe_findings(built):
        typer.echo(f"\n{section}")

    with reporting_errors(), progress_bar() as on_progress:
        validation = atlases.cross_validate(built, check, on_progress=on_progress)
    for section in atlases.describe_validation(validation):
        typer.echo(f"\n{section}")


@app.command()
def info(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default the built-in L1 atlas.")
    ] = None,
    names: Annotated[bool, typer.Option("--names", help="List its names instead.")] = False,
) -> None:
    """Say what an atlas holds and where it comes from."""
    from nucleonym.batch.atlases import describe_atlas, given_names

    atlas = load_atlas(file)
    facts = (f"{caption + ':':13}{fact}" for caption, fact in describe_atlas(atlas).items())
    typer.echo("\n".join(given_names(atlas) if names else facts))
