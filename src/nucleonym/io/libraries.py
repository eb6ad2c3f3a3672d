"""Saying what to install when a library of the `exchange` extra is absent."""

from collections.abc import Iterator
from contextlib import contextmanager

from nucleonym.errors import InputError


@contextmanager
def exchange_library(purpose: str) -> Iterator[None]:
    """Turn a failed import into a message. `purpose` is what it is for, as in "reads NWB"."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"The library that {purpose} cannot be loaded ({error}). "
            'Install or mend it with: pip install "nucleonym[exchange]"'
        ) from error
