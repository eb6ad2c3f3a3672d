"""Masks in which a cell has the same number in every worm, and the key to those numbers."""

import zlib
from collections.abc import Iterable

import pandas as pd

from nucleonym.atlas import Atlas, cells
from nucleonym.atlas.specimens import name_key
from nucleonym.masks import Masks
from nucleonym.naming.annotation import Annotation

_OWN_NUMBERS = 2**15  # Names outside the atlas share the upper half of what 16 bits hold.


def common_labels(annotation: Annotation) -> tuple[Masks | None, pd.DataFrame]:
    """Return the named nuclei's masks under their cells' numbers, and a row for every number.

    A row has the id and the confidence of the cell's nucleus, which are blank if it has none.
    """
    atlas, nuclei = annotation.atlas, annotation.nuclei
    numbers = _numbers(atlas, filter(None, nuclei.names))
    key = pd.DataFrame({"number": numbers.values(), "name": numbers.keys()})
    key = key.assign(**cells.cell_columns(numbers, among=atlas.names), atlas=atlas.info.title)
    found = pd.DataFrame(
        {"name": nuclei.names, "id": nuclei.ids, "confidence": annotation.confidence}
    )
    key = key.merge(found.astype({"id": "Int64"}), on="name", how="left").sort_values("number")
    if (masks := annotation.masks) is None:
        return None, key
    named = zip(nuclei.ids.tolist(), nuclei.names, strict=True)
    runs = {numbers[name]: masks.runs[id] for id, name in named if name and id in masks.runs}
    return Masks(masks.shape, runs), key


def _numbers(atlas: Atlas, used: Iterable[str]) -> dict[str, int]:
    """Return each name's place in the atlas, from 1, or else a number that its letters give."""
    numbers = {name: number for number, name in enumerate(atlas.names, 1)}
    numbers = {name: n for name, n in numbers.items() if name not in atlas.info.inpainted}
    for name in sorted(set(used) - numbers.keys()):
        number = _OWN_NUMBERS + zlib.crc32(name_key(name).encode()) % _OWN_NUMBERS
        while number in numbers.values():
            number += 1
        numbers[name] = number
    return numbers
