import pytest

from nucleonym import detection


@pytest.mark.parametrize(
    ("names", "stain"),
    [
        (["GFP", "Nucleus"], 1),
        (["488", "H33342"], 1),
        (["561 nm", "488 nm", "405 nm"], 2),
        (["nuclear GFP", "DAPI"], 1),
        (["Leica/ALEXA 488", "Leica/TO-PRO-3"], 1),
        (["Alexa 405", "DRAQ5"], 1),
        (["nuclear GFP", "channel 1"], None),
        (["DAPI", "DAPI brightfield"], None),
        (["nucleolus", "14050"], None),
    ],
)
def test_the_stain_is_known_by_its_name(names, stain):
    assert detection.stain_by_name(names) == stain
