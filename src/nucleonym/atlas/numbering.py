"""Cells that nobody has named yet: their numbers, how well they were found, and naming them."""

import re
from collections.abc import Collection, Iterator
from itertools import count, islice
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, RootModel

from nucleonym.atlas.specimens import name_key

_NUMBERED = re.compile(r"cell(\d{3,})")

Share = Annotated[float, Field(ge=0, le=1)]


class Consistency(BaseModel):
    """How often two atlases, learned apart from halves of the specimens, named a nucleus alike."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    overall: Share
    cells: tuple[Share | None, ...]
    """The agreement for each name of the atlas; None where those specimens do not have it."""
    specimens: int
    """The number of specimens in both halves together."""
    own: tuple[tuple[Share, tuple[tuple[float, ...], ...]], ...] = ()
    """Each specimen of the two halves: the share of its nuclei named alike, and its arrangement."""


class FormerNames(RootModel[dict[str, str]]):
    """The name that each renamed number now has, so that corrections that use it still hold."""


def cell_numbers(wanted: int, taken: Collection[str] = ()) -> list[str]:
    """Return `wanted` of cell001, cell002 and so on, passing over the numbers that are `taken`."""
    used = {int(match[1]) for name in taken if (match := _NUMBERED.fullmatch(name_key(name)))}
    numbers = list(islice((number for number in count(1) if number not in used), wanted))
    digits = max(len(str(wanted + len(used))), 3)
    return [f"cell{number:0{digits}}" for number in numbers]


def numbers_after(names: Collection[str]) -> Iterator[str]:
    """Yield the numbers beyond the highest of these names, which no cell can have had."""
    used = (int(match[1]) for name in names if (match := _NUMBERED.fullmatch(name_key(name))))
    return (f"cell{number:03}" for number in count(max(used, default=0) + 1))


def is_numbered(name: str) -> bool:
    """Return whether a name is only a number, such as cell001."""
    return bool(_NUMBERED.fullmatch(name_key(name)))
