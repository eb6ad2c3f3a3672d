import os

import pytest

from nucleonym.errors import InputError

# napari's fixtures reset its settings, which must not be the developer's own.
os.environ["NAPARI_CONFIG"] = ""


@pytest.fixture(autouse=True)
def _own_autosaves(tmp_path, monkeypatch):
    monkeypatch.setenv("NUCLEONYM_AUTOSAVE", str(tmp_path / "autosave"))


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


@pytest.fixture(scope="session")
def small_worm():
    """A simulated worm that is quick to name."""
    from nucleonym.simulation import simulate_worm

    return simulate_worm(scale=0.4)
