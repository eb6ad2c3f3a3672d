"""The standard name, lineage and tissue that go with a nucleus's name."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

CELLS_PATH = Path(__file__).with_name("cells.json")
COLUMNS = ("standard_name", "lineage", "tissue")
TISSUES = (
    "neuron",
    "glia",
    "pharynx",
    "body muscle",
    "hypodermis",
    "intestine",
    "rectum",
    "excretory",
    "other mesoderm",
    "gonad",
    "other",
)

# Only its case tells the embryo's Da from the DA neurons.
_EMBRYONIC = re.compile(r"(?i:(AB|MS)[. ]?([aplrdv]*))|([CDE])[. ]?([aplrdv]*)")


class Cell(NamedTuple):
    """What is known of the cell that a nucleus belongs to."""

    standard_name: str = ""
    """As WormAtlas spells it. The nuclei of hyp7, body muscle and the like share one."""
    tissue: str = "other"
    lineages: tuple[str, ...] = ()
    """Every lineage that the nucleus may have."""

    @property
    def lineage(self) -> str:
        """The lineage, such as "AB.plapaaaapp"; "" unless it is settled."""
        return self.lineages[0] if len(self.lineages) == 1 else ""


@lru_cache(maxsize=2**15)
def look_up(name: str) -> Cell:
    """Return the facts for an L1 name, an adult neuron or an embryonic cell such as ABplap."""
    if not (name := name.strip()):
        return Cell(tissue="")
    if cell := _cells().get(name.casefold()):
        return cell
    if not (lineage := embryonic_lineage(name)):
        return Cell()
    descendants = _descendants().get(lineage, set())
    tissues = {cell.tissue for cell in descendants}
    itself = {cell.standard_name for cell in descendants if lineage == cell.lineage}
    itself = itself or {cell.standard_name for cell in descendants if lineage in cell.lineages}
    standard = itself.pop() if len(itself) == 1 else lineage.replace(".", "")
    return Cell(standard, tissues.pop() if len(tissues) == 1 else "other", (lineage,))


def tissue(name: str) -> str:
    """Return one of `TISSUES`; "other" for a name that is not known, and "" for no name."""
    return look_up(name).tissue


def cell_columns(names: Iterable[str], among: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """Return the `COLUMNS` of a table with these names, with "" for what is not known.

    `among` are all the names of their atlas. Unless most of those are cells of *C. elegans*, the
    columns are blank, since another animal's "M1" is not the worm's.
    """
    is_worm = 2 * sum(bool(look_up(name).standard_name) for name in among) >= len(among)
    cells = [look_up(name if is_worm else "") for name in names]
    return {key: np.array([getattr(cell, key) for cell in cells], object) for key in COLUMNS}


def partner(name: str) -> str:
    """Return the same cell on the other side, spelled as `name` is; "" if there is none."""
    known, opposite = _cells(), str.maketrans("LRlr", "RLrl")
    for side in re.finditer("[LRlr]", name if name.casefold() in known else ""):
        other = name[: side.start()] + side[0].translate(opposite) + name[side.end() :]
        if other.casefold() in known:
            return other
    return ""


def embryonic_lineage(text: str) -> str:
    """Return a lineage such as "AB.pla" for ABpla or "AB pla"; "" if there is no such cell."""
    if not (match := _EMBRYONIC.fullmatch(text)):
        return ""
    founder, divisions = (match[1] or match[3]).upper(), (match[2] or match[4] or "").lower()
    lineage = f"{founder}.{divisions}"
    # Cells that die are not listed, but their sisters are.
    sister = lineage[:-1] + lineage[-1].translate(str.maketrans("aplrdv", "parlvd"))
    exists = not divisions or lineage in _descendants() or sister in _descendants()
    return lineage.rstrip(".") if exists else ""


def known_names() -> list[str]:
    """Return the standard name of every cell of the larva and the adult that has facts."""
    return [cell.standard_name for cell in _cells().values()]


@cache
def _cells() -> dict[str, Cell]:
    """Return the cells by every name and synonym, in lower case."""
    data = json.loads(CELLS_PATH.read_bytes())
    cells = {name: Cell(name, kind, tuple(own)) for name, (kind, *own) in data["cells"].items()}
    for name, (standard, *founder) in data["synonyms"].items():
        own = [line for line in cells[standard].lineages if line.startswith("".join(founder))]
        cells[name] = cells[standard]._replace(lineages=tuple(own))
    return {name.casefold(): cell for name, cell in cells.items()}


@cache
def _descendants() -> dict[str, set[Cell]]:
    """Return the cells that each lineage is or gives rise to."""
    descendants = defaultdict(set)
    for cell in set(_cells().values()):
        for lineage in cell.lineages:
            for end in range(lineage.index("."), len(lineage) + 1):
                descendants[lineage[:end].rstrip(".")].add(cell)
    return dict(descendants)
