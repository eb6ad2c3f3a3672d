from collections import Counter

import pytest

from nucleonym import Atlas
from nucleonym.atlas.cell_classes import cell_class


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ADEL", "neuron"),
        ("ADEshL", "glia"),
        ("DD1", "neuron"),
        ("dl1", "body muscle"),
        ("V1L", "hypodermis"),
        ("M", "other mesoderm"),
        ("M1", "pharynx"),
        ("G1", "excretory"),
        ("g1p", "pharynx"),
        ("K'", "rectum"),
        ("ABalaaaal", "other"),
        ("", "other"),
    ],
)
def test_names_that_look_alike_are_told_apart(name, expected):
    assert cell_class(name) == expected


def test_the_classes_have_the_sizes_known_from_anatomy():
    sizes = Counter(map(cell_class, Atlas.builtin().names))
    assert sizes["other"] == 0
    assert sizes["neuron"] == 222 - 20  # the rest are in the pharynx
    assert sizes["pharynx"] == 80 + 9 + 6
    assert (sizes["body muscle"], sizes["intestine"], sizes["gonad"]) == (81, 20, 4)
