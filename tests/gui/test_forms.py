import pytest
from pydantic import BaseModel

from nucleonym.errors import InputError
from nucleonym.gui.widgets.forms import SettingsForm
from nucleonym.settings import ReadingSettings

pytestmark = pytest.mark.usefixtures("qapp")


def test_an_untouched_form_gives_the_defaults():
    assert SettingsForm(ReadingSettings).value == ReadingSettings()


def test_entries_become_settings_with_either_decimal_mark():
    form = SettingsForm(ReadingSettings)
    form["labels"].value = True
    form["channel"].value = " 2 "
    for box, text in zip(form["voxel_size"], ["0,5", "0.1", "1e-1"], strict=True):
        box.value = text
    assert form.value == ReadingSettings(labels=True, channel=2, voxel_size=(0.5, 0.1, 0.1))


def test_text_keeps_its_commas():
    class Search(BaseModel):
        cells: str = ""

    form = SettingsForm(Search)
    form["cells"].value = "ADAL, AVA"
    assert form.value.cells == "ADAL, AVA"


@pytest.mark.parametrize("texts", [("1", "", ""), ("1", "1", "-1"), ("1", "1", "wide")])
def test_a_wrong_entry_is_named(texts):
    form = SettingsForm(ReadingSettings)
    for box, text in zip(form["voxel_size"], texts, strict=True):
        box.value = text
    with pytest.raises(InputError, match=r"^Voxel size: "):
        _ = form.value
