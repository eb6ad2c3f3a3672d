import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real worms, images and stacks, which is not part of the repository."""
    folder = Path(os.environ.get("NUCLEONYM_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real data; set NUCLEONYM_DATA to its folder")
    return folder


@pytest.fixture(autouse=True)
def private_autosaves(tmp_path_factory, monkeypatch):
    """Keep autosaves out of the user's home."""
    monkeypatch.setenv("NUCLEONYM_AUTOSAVE", str(tmp_path_factory.mktemp("autosave")))
