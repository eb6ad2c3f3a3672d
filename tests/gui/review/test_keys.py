from app_model.types import KeyBinding
from napari._app_model import get_app_model
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes
from napari.utils.key_bindings import coerce_keybinding
from napari.utils.shortcuts import default_shortcuts

from nucleonym.gui.review.commands import Commands
from nucleonym.gui.review.keys import BINDINGS


def test_each_key_has_one_command():
    assert len({binding.key for binding in BINDINGS}) == len(BINDINGS)
    assert all(callable(getattr(Commands, binding.command)) for binding in BINDINGS)


def test_no_key_of_napari_is_taken(user):
    taken = {key for keys in default_shortcuts.values() for key in keys}
    for kind in (ViewerModel, Image, Labels, Points, Shapes):
        taken |= set(kind.class_keymap)
    in_menus = {rule.keybinding for rule in get_app_model().keybindings}
    assert KeyBinding.from_str("V") in taken
    assert len(in_menus) > 5
    for binding in BINDINGS:
        assert coerce_keybinding(binding.key) not in in_menus
        assert binding.scope != "viewer" or coerce_keybinding(binding.key) not in taken
    assert KeyBinding.from_str("Y") not in {*Labels.class_keymap, *Points.class_keymap}

    # The digits belong to the review only on the names layer, which has no tools.
    user.press("N")
    assert user.viewer.layers.selection.active is user.controller.names.layer
    assert not user.controller.names.layer.editable
    user.viewer.layers.selection.active = masks = user.controller.nuclei.layer
    user.press("2")
    assert masks.mode == "paint"
    assert not user.review.can_undo

    user.press("K")
    assert user.panel.key_list.isVisible()
    assert len(user.panel.key_list.actions()) == len(BINDINGS)
    user.panel.key_list.close()
