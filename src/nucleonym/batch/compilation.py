"""Saying why a first run is slow."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from nucleonym.progress import Listener, Progress


class _Announcer(event.Listener):
    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.latest = Progress("Starting", 0.0)

    def forward(self, step: Progress) -> None:
        self.latest = step
        self.listener(step)

    def on_start(self, event: event.Event) -> None:
        stage = f"{self.latest.stage} (compiling; only the first run does this)"
        self.listener(Progress(stage, self.latest.fraction))

    def on_end(self, event: event.Event) -> None:
        """The note stays until the job's next step."""


@contextmanager
def announcing_compilation(listener: Listener) -> Iterator[Listener]:
    """A listener that also hears when numba has to compile, as it does not once it has a cache."""
    announcer = _Announcer(listener)
    with event.install_listener("numba:compile", announcer):
        yield announcer.forward
