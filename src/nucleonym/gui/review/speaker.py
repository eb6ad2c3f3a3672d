"""The last message about a result that is being corrected, which its dock shows."""

from collections.abc import Iterator
from contextlib import contextmanager

from qtpy.QtCore import QObject, Signal

from nucleonym.errors import InputError, describe_failure


class Speaker(QObject):
    """The base of the view states of a review and of a recording."""

    said = Signal()
    """A signal that there is a new `message`."""

    def __init__(self) -> None:
        super().__init__()
        self.message, self.is_warning, self.autosave_error = "", False, ""

    def say(self, text: str, warning: bool = False) -> None:
        """Show a message. While autosave fails, every message says so."""
        self.message = f"{text} {self.autosave_error}".strip()
        self.is_warning = warning or bool(self.autosave_error)
        self.said.emit()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show why an edit was refused, or a file was not read or written."""
        try:
            yield
        except (InputError, OSError) as error:
            self.say(describe_failure(error), warning=True)
