"""The errors that are meant for users to read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any


class InputError(ValueError):
    """The input cannot be used. The message says why, in words fit to show as they are."""


class PoorFitError(InputError):
    """The atlas does not fit the input, so any names would be wrong."""

    left_out: tuple[Any, ...] = ()
    """A `LeftOut` for each group of nuclei, if there were several."""
    fitting_atlas: str = ""
    """The name of another built-in atlas that surely fits, if there is one."""


class UnfitExportError(InputError):
    """This kind of result cannot be put into the format that was asked for."""


class OutputError(OSError):
    """The file `filename` cannot be written, which is no fault of the input."""

    def __str__(self) -> str:
        return f"{self.filename} was not written: {self.strerror}."


def listed(items: Sequence[object], most: int = 10) -> str:
    """Return the first few items as text for a message, such as "ADAL, ADAR and 3 more"."""
    rest = len(items) - most
    return ", ".join(map(str, items[:most])) + (f" and {rest:,} more" if rest > 0 else "")


def describe_failure(error: BaseException, path: Path | None = None) -> str:
    """Return one message that names the file and the cause of an error."""
    if isinstance(error, OutputError):
        return str(error)
    if isinstance(error, InputError):
        cause = str(error)
    elif isinstance(error, OSError) and error.strerror:
        cause = f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    elif isinstance(error, MemoryError):
        cause = "There is not enough memory."
    else:
        cause = f"{type(error).__name__}: {error}"
    if path is None or str(path) in cause:
        return cause
    return f"{path}: {cause.removeprefix(f'{path.name}: ')}"
