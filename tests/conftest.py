import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


REAL_DATA = Path(os.environ.get("NUCLEONYM_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real worms, images and stacks, which is not part of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("needs the real data; set NUCLEONYM_DATA to its folder")
    return REAL_DATA


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A file's tests share a process, as do all of the GUI's: a screen has only one pointer."""
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            is_gui = item.path.is_relative_to(Path(__file__).with_name("gui"))
            item.add_marker(pytest.mark.xdist_group("gui" if is_gui else item.path.stem))


def pytest_collection_finish():
    """Spare each full garbage collection the modules and tests, which last to the end anyway."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where the real data are there, or were asked for, a test on them may not skip."""
    report = yield
    expected = "NUCLEONYM_DATA" in os.environ or REAL_DATA.is_dir()
    if report.skipped and expected and "real_data" in item.fixturenames:
        report.outcome, report.longrepr = "failed", f"Skipped on {REAL_DATA}: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def private_autosaves(tmp_path_factory, monkeypatch):
    """Keep autosaves out of the user's home."""
    monkeypatch.setenv("NUCLEONYM_AUTOSAVE", str(tmp_path_factory.mktemp("autosave")))
