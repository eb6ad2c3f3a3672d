"""Moving between the reviews that are open, such as the worms of one image."""

from functools import partial

from qtpy.QtWidgets import QSizePolicy, QWidget

from nucleonym.gui.review.registry import ViewerReviews
from nucleonym.gui.review.widgets import Menu, as_caption, button, menu_button
from nucleonym.gui.widgets.layouts import column, row

_LONGEST_TITLE = 28


class WormChooser(QWidget):
    """The chooser of the current review, which is hidden while there is nothing to choose."""

    def __init__(self, registry: ViewerReviews) -> None:
        super().__init__()
        self._registry = registry
        self.list_button = menu_button("", self._fill, "A click on another animal also goes to it.")
        self.list_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.previous_button = button("Previous", "The animal before this one")
        self.next_button = button("Next animal")
        self.previous_button.clicked.connect(partial(self._step, -1))
        self.next_button.clicked.connect(partial(self._step, 1))
        buttons = self.previous_button, self.list_button, self.next_button
        column(self, row(*buttons, stretching=self.list_button))
        self.hide()

    def refresh(self) -> None:
        controllers, current = self._registry.controllers, self._registry.current
        self.setVisible(any(each is not current for each in controllers))
        if current is None:
            self.list_button.setText("Choose an animal")
        else:
            animal, place = current.review.source.animal, controllers.index(current) + 1
            text = f"Animal {animal}" if animal else current.review.title[-_LONGEST_TITLE:]
            count = f"of {len(controllers)}"
            text = f"{text} {count}" if animal == place else f"{text}  ({place} {count})"
            self.list_button.setText(as_caption(text))

    def _fill(self, menu: Menu) -> None:
        from nucleonym.gui.review import wording

        options = {
            f"{place}.  {wording.title(each.review)}\t{wording.summary(each.review.now)}": each
            for place, each in enumerate(self._registry.controllers, 1)
        }
        menu.add_options(options, self._registry.current, self._registry.switch_to)

    def _step(self, step: int, *_: object) -> None:
        controllers, current = self._registry.controllers, self._registry.current
        place = 0 if current is None else controllers.index(current) + step
        self._registry.switch_to(controllers[place % len(controllers)])
