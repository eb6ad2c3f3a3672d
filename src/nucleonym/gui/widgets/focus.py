"""Keeping the keyboard with the viewer when the button that had it goes away."""

from qtpy.QtWidgets import QApplication, QDockWidget, QWidget


def frame_of(widget: QWidget) -> QDockWidget | None:
    """Return the frame of the dock that holds a widget, if it is docked."""
    frame = widget.parentWidget()
    while frame is not None and not isinstance(frame, QDockWidget):
        frame = frame.parentWidget()
    return frame


def give_up_focus(*widgets: QWidget) -> None:
    """Pass the focus from these widgets to their dock's frame, which hands keys to the viewer.

    Call this before hiding or disabling them, or Qt gives the focus to the next text box.
    """
    focused = QApplication.focusWidget()
    if focused is not None and any(x is focused or x.isAncestorOf(focused) for x in widgets):
        (frame_of(focused) or focused).setFocus()
