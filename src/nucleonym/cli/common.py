"""What the commands share: options, progress and the way they fail.

Modules in `cli` import anything heavy inside their commands, so that `--help` stays instant.
"""

import functools
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, get_type_hints

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from nucleonym.atlas.info import BUILTIN_ATLASES
from nucleonym.errors import InputError, describe_failure
from nucleonym.settings import option_fields

if TYPE_CHECKING:
    from nucleonym.atlas import Atlas
    from nucleonym.progress import Listener

AtlasOption = Annotated[
    Path | None,
    typer.Option(
        "--atlas",
        metavar="|".join(["FILE", *BUILTIN_ATLASES]),
        help="An atlas file, or a built-in atlas; by default l1.",
    ),
]
OutputOption = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
]

_SECONDS_BETWEEN_LOG_LINES = 3.0


def fail(message: str) -> NoReturn:
    """End the command with one message and a non-zero exit status."""
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)


@contextmanager
def reporting_errors(path: Path | None = None) -> Iterator[None]:
    """Turn bad input and file errors into one message that names `path` and the cause."""
    try:
        yield
    except (InputError, OSError) as error:
        fail(describe_failure(error, path))


def load_atlas(path: Path | None) -> "Atlas":
    """Return the atlas that `AtlasOption` chose."""
    from nucleonym.atlas import Atlas

    if path is None or str(path) in BUILTIN_ATLASES:
        return Atlas.builtin(str(path or "l1"))
    with reporting_errors(path):
        return Atlas.load(path)


@contextmanager
def progress_bar() -> Iterator["Listener"]:
    """Yield a listener that draws a bar on a terminal, or writes a line now and then to a log."""
    with _bar() if sys.stderr.isatty() else _log() as show:
        from nucleonym.compiled import announcing_compilation

        with announcing_compilation(show) as listener:
            yield listener


@contextmanager
def _bar() -> Iterator["Listener"]:
    from rich.console import Console
    from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    stage = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), BarColumn(20), TimeElapsedColumn(), stage
    console = Console(stderr=True)
    with Bar(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda step: bar.update(task, description=step.stage, completed=step.fraction)


@contextmanager
def _log() -> Iterator["Listener"]:
    # A thread keeps the time, since a job that is compiling says nothing for seconds.
    latest: deque[str] = deque(["Starting"], maxlen=1)
    stopped = Event()

    def write_changes() -> None:
        written = ""
        while not stopped.wait(_SECONDS_BETWEEN_LOG_LINES):
            if written != (written := latest[0]):
                typer.echo(written, err=True)

    writer = Thread(target=write_changes, daemon=True)
    writer.start()
    try:
        yield lambda step: latest.append(f"{step.fraction:4.0%} {step.stage}")
    finally:
        stopped.set()
        writer.join()


def settings_as_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one option per field of each parameter that is a pydantic model."""
    parameters, models = [], {}
    for name, parameter in inspect.signature(command, eval_str=True).parameters.items():
        model = parameter.annotation
        if inspect.isclass(model) and issubclass(model, BaseModel):
            models[name] = model
            parameters += [_option(*item) for item in option_fields(model).items()]
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def with_options(**values: Any) -> None:
        for name, model in models.items():
            values[name] = _validated(model, {key: values.pop(key) for key in option_fields(model)})
        command(**values)

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options


def _flag(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


def _option(name: str, field: FieldInfo) -> inspect.Parameter:
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    metavar = str(extra["metavar"]) if "metavar" in extra else None
    # Left to name it, typer makes a --flag/--no-flag pair, which only a true default needs.
    flags = [] if field.default is True else [_flag(name)]
    if field.annotation == bool | None:
        flags = [f"{_flag(name)}/{_flag('not_' + name)}"]
    option = typer.Option(*flags, help=field.description, metavar=metavar)
    annotation = Annotated[_without_constraints(field.annotation), option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation
    )


def _without_constraints(annotation: Any) -> Any:
    """Return the bare type, for typer; pydantic checks the limits."""
    return get_type_hints(SimpleNamespace(__annotations__={"value": annotation}))["value"]


def _validated(model: type[BaseModel], values: dict[str, Any]) -> BaseModel:
    try:
        return model(**values)
    except ValidationError as error:
        first = error.errors()[0]
        flag = next((_flag(str(part)) for part in first["loc"] if part in values), None)
        raise typer.BadParameter(f"{first['msg']}.", param_hint=flag) from error
