"""Waiting for slow work in places where napari wants the answer before it goes on."""

import threading
from collections.abc import Callable
from typing import TypeVar

from qtpy.QtWidgets import QApplication, QDialog, QVBoxLayout

from nucleonym.errors import InputError
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.progress import Listener, ignore

Result = TypeVar("Result")

_PATIENCE_MILLISECONDS = 400


def wait_for(work: Callable[[Listener], Result], stage: str) -> Result:
    """Return `work(on_progress)` while the window stays alive, with a dialog if it takes long."""
    if QApplication.instance() is None or threading.current_thread() != threading.main_thread():
        return work(ignore)
    dialog = QDialog(QApplication.activeWindow())
    dialog.setWindowTitle("nucleonym")
    dialog.setMinimumWidth(360)
    panel = JobPanel()
    QVBoxLayout(dialog).addWidget(panel)
    results: list[Result] = []
    panel.start(work, results.append, stage)
    panel.wait(_PATIENCE_MILLISECONDS)
    if panel.busy:
        panel.busy_changed.connect(dialog.accept)
        dialog.exec()
        panel.cancel()
    dialog.deleteLater()
    if not results:
        raise panel.error or InputError(f"{stage} was cancelled.")
    return results[0]
