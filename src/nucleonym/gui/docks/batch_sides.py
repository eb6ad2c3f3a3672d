"""The question whether the worms of a batch are mirror images, which one click answers for all."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QPushButton, QWidget

from nucleonym.batch import Worm
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column, row


class BatchSides(QWidget):
    """The controls that settle left and right for a batch, shown while any worm is unsettled."""

    settled = Signal(bool)
    """A signal that carries the user's answer to whether the worms are mirrored."""

    def __init__(self) -> None:
        super().__init__()
        self.note = plain_label()
        self.mirrored_button = QPushButton("All mirrored")
        self.unmirrored_button = QPushButton("None mirrored")
        for button in (self.mirrored_button, self.unmirrored_button):
            button.setToolTip("Settle left and right in every worm that has no corrections.")
        self.mirrored_button.clicked.connect(lambda: self.settled.emit(True))
        self.unmirrored_button.clicked.connect(lambda: self.settled.emit(False))
        buttons = row(self.mirrored_button, self.unmirrored_button)
        column(self, self.note, buttons).setContentsMargins(0, 0, 0, 0)

    def show_worms(self, worms: list[Worm]) -> None:
        sides = [worm.quality.mirrored != worm.z_reversed for worm in worms if worm.quality]
        allowing = ", allowing for downward scans" * any(worm.z_reversed for worm in worms)
        doubtful = sum(worm.has_doubtful_sides for worm in worms)
        self.note.setText(
            f"{sum(sides)} of {len(sides)} worms were taken as mirror images{allowing}. "
            f"Left and right are in doubt in {doubtful or 'none'}."
        )
        self.setVisible(any(worm.has_doubtful_sides or worm.mirrored_prior for worm in worms))
