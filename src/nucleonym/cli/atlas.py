"""`nucleonym atlas build` and `nucleonym atlas info`."""

from pathlib import Path
from typing import Annotated

import typer

from nucleonym.batch.atlas_settings import CHECK_HELP, AtlasDescription, Check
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
    from nucleonym.batch import atlas_report
    from nucleonym.batch.atlas_building import Recipe, build_atlas, check_atlas
    from nucleonym.batch.named_specimens import read_for_training
    from nucleonym.progress import portion

    base = load_atlas(atlas) if adapt or atlas else None
    with reporting_errors(), progress_bar() as on_progress:
        specimens = read_for_training(inputs, voxel_size, on_progress=portion(on_progress, 0, 0.5))
        complete = read_for_training([inpaint_from], voxel_size)[0].nuclei if inpaint_from else None
        recipe = Recipe.of(specimens, base, complete)
        built = build_atlas(recipe, output, description, on_progress=portion(on_progress, 0.5, 1))
    typer.echo(f"Wrote {output}: {atlas_report.summarise(recipe, built)}.")
    for section in atlas_report.describe_findings(recipe, built):
        typer.echo(f"\n{section}")

    with reporting_errors(), progress_bar() as on_progress:
        checked = check_atlas(recipe, check, on_progress=on_progress)
    for section in atlas_report.describe_check(checked) if checked else []:
        typer.echo(f"\n{section}")


@app.command()
def info(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default the built-in L1 atlas.")
    ] = None,
    names: Annotated[bool, typer.Option("--names", help="List its names instead.")] = False,
) -> None:
    """Say what an atlas holds and where it comes from."""
    from nucleonym.batch.atlas_facts import describe_atlas, given_names

    atlas = load_atlas(file)
    facts = (f"{caption + ':':13}{fact}" for caption, fact in describe_atlas(atlas).items())
    typer.echo("\n".join(given_names(atlas) if names else facts))
