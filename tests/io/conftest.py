import pytest


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes exactly as given, and gives the path."""

    def save(content, name="worm.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """A folder for property tests, whose examples overwrite one another."""
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture
def vano_text():
    """Three nuclei, of which one is pinned and one unnamed, a rejected segment and a marker."""
    return (
        "7,7,ADAL,*FIX*,1,4,2,200.00,90.50, 8.25,113,9000.00\n"
        "3,3,*NOUSE*AVAL,*NOUSE*,2,1,1,20.00, 9.50, 1.25,12,100.00\n"
        "5,5,F,*MANUAL*,2,6,3,180.00,70.00, 6.00,0,0.00\n"
        "2,2,,,3,2,4,150.00,60.00, 5.00,905,7000.00\n"
        "9,9,F10,*MANUAL*,0,5,0, 2.00, 0.02, 0.15,14,28.00\n"
    )
