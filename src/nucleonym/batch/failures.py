"""Putting a failure into one sentence."""

from pathlib import Path

from nucleonym.errors import InputError


def describe_failure(error: BaseException, path: Path | None = None) -> str:
    """One message that names the file and the cause."""
    if isinstance(error, InputError):
        cause = str(error)
    elif isinstance(error, OSError) and error.strerror:
        # The temporary name of an atomic write would mean nothing to the reader.
        culprit = Path(str(error.filename or ""))
        culprit = culprit.parent if ".part" in culprit.suffixes else culprit
        cause = f"{error.strerror}: {culprit}" if error.filename else f"{error.strerror}."
    elif isinstance(error, MemoryError):
        cause = "There is not enough memory."
    else:
        cause = f"{type(error).__name__}: {error}"
    if path is None or str(path) in cause:
        return cause
    return f"{path}: {cause.removeprefix(f'{path.name}: ')}"
