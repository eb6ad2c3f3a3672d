"""`nucleonym atlas build`, `info` and `rename`."""

from pathlib import Path
from typing import Annotated

import typer

from nucleonym.atlas.info import BUILTIN_ATLASES
from nucleonym.batch.atlases.settings import CHECK_HELP, AtlasDescription, Check, LearningSettings
from nucleonym.cli.common import (
    fail,
    load_atlas,
    progress_bar,
    reporting_errors,
    settings_as_options,
)
from nucleonym.settings import ReadingSettings

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Build, inspect or name an atlas."
)

NamesFrom = Annotated[
    Path | None,
    typer.Option(
        metavar="|".join(["FILE", *BUILTIN_ATLASES]),
        help="An atlas whose names go to the numbered cells that it has too.",
    ),
]


@app.command()
@settings_as_options
def build(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT",
            help="Images, masks, tables of centres, corrected projects, or folders of these. "
            "They may have any share of names, or none.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The atlas file to write.")
    ],
    description: AtlasDescription,
    learning: LearningSettings,
    reading: ReadingSettings,
    names_from: NamesFrom = None,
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
    check: Annotated[Check, typer.Option(help=CHECK_HELP)] = "quick",
) -> None:
    """Learn an atlas from three or more specimens, or adapt one to a few that are named.

    Cells that recur and have no name are numbered along the body. Tables of whole traced series,
    such as AceTree's, give an atlas that changes with time.
    Specimens and labels that look wrong are reported and left out. The atlas is written before
    it is checked.
    """
    from nucleonym.batch import atlases

    base = load_atlas(atlas) if adapt or atlas else None
    name_source = load_atlas(names_from) if names_from else None
    with reporting_errors(), progress_bar() as on_progress:
        built = atlases.learn_atlas(
            inputs,
            output,
            description,
            learning=learning,
            reading=reading,
            base=base,
            names_from=name_source,
            inpaint_from=inpaint_from,
            on_progress=on_progress,
        )
    typer.echo(f"Wrote {output}: {built.summary}.")
    consistency = atlases.describe_consistency(built.atlas) if built.discovery else []
    for section in atlases.describe_findings(built) + consistency:
        typer.echo(f"\n{section}")

    with reporting_errors(), progress_bar() as on_progress:
        validation = atlases.cross_validate(built, check, on_progress=on_progress)
    for section in atlases.describe_validation(validation):
        typer.echo(f"\n{section}")


@app.command()
def info(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Or a built-in atlas; by default l1.")
    ] = None,
    names: Annotated[bool, typer.Option("--names", help="List its names instead.")] = False,
    cells: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each cell's place and consistency as CSV."),
    ] = None,
) -> None:
    """Say what an atlas holds and where it comes from."""
    from nucleonym.batch.atlases import describe_atlas, given_names, write_cells

    atlas = load_atlas(file)
    facts = (f"{caption + ':':13}{fact}" for caption, fact in describe_atlas(atlas).items())
    typer.echo("\n".join(given_names(atlas) if names else facts))
    if cells:
        with reporting_errors(cells):
            write_cells(atlas, cells)


@app.command()
def rename(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The atlas, which is rewritten.")],
    pairs: Annotated[
        list[str] | None, typer.Argument(metavar="OLD=NEW", help="Such as cell012=QL.a")
    ] = None,
    names_from: NamesFrom = None,
) -> None:
    """Give names to numbered cells. Every specimen that the atlas then names gets them."""
    from nucleonym.batch import atlases

    if not (pairs or names_from) or not all("=" in pair for pair in pairs or ()):
        fail("Give pairs such as cell012=QL.a, or --names-from.")
    before = after = load_atlas(file)
    name_source = load_atlas(names_from) if names_from else None
    with reporting_errors(file), progress_bar() as on_progress:
        if pairs:
            after = atlases.rename_cells(file, dict(pair.split("=", 1) for pair in pairs))
        if name_source:
            after = atlases.transfer_names(file, name_source, on_progress=on_progress)
    count = sum(old != new for old, new in zip(before.names, after.names, strict=True))
    typer.echo(f"Renamed {count} of the {len(after.names)} cells in {file}.")
    typer.echo("To give a batch's results the new names, run it again.")
