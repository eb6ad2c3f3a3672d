import os

import pytest

from nucleonym.errors import InputError

# napari's fixtures reset its settings, which must not be the developer's own.
os.environ["NAPARI_CONFIG"] = ""


@pytest.fixture(autouse=True)
def own_preferences(tmp_path_factory):
    from qtpy.QtCore import QSettings

    folder = str(tmp_path_factory.mktemp("preferences"))
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)


@pytest.fixture
def viewer(make_napari_viewer):
    """A real, hidden napari window. It needs a screen: `scripts/test` brings a virtual one."""
    return make_napari_viewer()


@pytest.fixture
def viewer_model(qapp):
    """Layers and dims without a window: enough for most docks, and far quicker to make."""
    from napari.components import ViewerModel
    from npe2 import PluginManager

    if "nucleonym" not in PluginManager.instance():
        PluginManager.instance().discover()
    return ViewerModel()


@pytest.fixture
def finish(qtbot):
    """Wait for a JobPanel's job and return its message. A bug in the job is raised here."""

    def finish(panel):
        qtbot.waitUntil(lambda: not panel.busy, timeout=300_000)
        if panel.error is not None and not isinstance(panel.error, InputError | OSError):
            raise panel.error
        return panel.message.text()

    return finish


@pytest.fixture
def form(viewer_model, qtbot):
    """The input rows of a dock."""
    from nucleonym.gui.widgets.input_form import InputForm

    form = InputForm(viewer_model, lambda _: True)
    qtbot.addWidget(form)
    return form


@pytest.fixture
def load(form):
    """The specimen that a dock would name: of this layer, or of the one that it has chosen."""

    def load(layer=None, channel=None):
        if layer is not None:
            form.layers.layer = layer
        if channel is not None:
            form.channels.setCurrentIndex(form.channels.findData(channel))
        return form.value("a layer")[1]()

    return load


@pytest.fixture(scope="session")
def small_worm():
    """A simulated worm that is quick to name."""
    from nucleonym.simulation import simulate_worm

    return simulate_worm(scale=0.4)


@pytest.fixture
def dialogs(monkeypatch):
    """Answers for the next questions and file dialogs; `asked` collects the questions."""
    from qtpy.QtWidgets import QFileDialog

    from nucleonym.gui.widgets import dialogs as questions

    class Dialogs(list):
        asked = ""

    answers = Dialogs()

    def ask(text, *_):
        answers.asked += text
        return getattr(questions.Button, answers.pop(0))

    def ask_for_text(question, *_):
        answers.asked += question
        return answers.pop(0)

    monkeypatch.setattr(questions, "ask", ask)
    monkeypatch.setattr(questions, "ask_for_text", ask_for_text)
    for name in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_, **__: (str(answers.pop(0)), ""))
    return answers
