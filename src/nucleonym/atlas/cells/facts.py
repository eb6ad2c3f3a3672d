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
_COLUMNS = ("standard_name", "lineage", "tissue")
DESCENDANT_TISSUES = "descendant_tissues"
"""The column that tables of embryos have after the tissue."""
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
BLASTOMERES = {
    "P0": "P0",
    "P1": "P0.p",
    "EMS": "P0.pa",
    "P2": "P0.pp",
    "P3": "P0.ppp",
    "P4": "P0.pppp",
}
"""The lineage of each cell that comes before the founders AB, MS, E, C and D."""
FOUNDERS = {
    "AB": ("P0", "AB"),
    "MS": ("P0", "P1", "EMS", "MS"),
    "E": ("P0", "P1", "EMS", "E"),
    "C": ("P0", "P1", "P2", "C"),
    "D": ("P0", "P1", "P2", "P3", "D"),
    "P4": ("P0", "P1", "P2", "P3", "P4"),
}
"""The cells from the zygote down to each founder."""


class Cell(NamedTuple):
    """What is known of the cell that a nucleus belongs to."""

    standard_name: str = ""
    """The name as WormAtlas spells it. The nuclei of hyp7, body muscle and the like share one."""
    tissue: str = "other"
    lineages: tuple[str, ...] = ()
    """Every lineage that the nucleus may have."""
    descendant_tissues: tuple[str, ...] = ()
    """The tissues that a cell of the embryo has formed at hatching; none for one that dies."""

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
    if not (lineage := embryonic_lineage(name) or _blastomere(name)):
        return Cell()
    descendants = _descendants().get(lineage, set())
    tissues = sorted({cell.tissue for cell in descendants}, key=TISSUES.index)
    itself = {cell.standard_name for cell in descendants if lineage == cell.lineage}
    itself = itself or {cell.standard_name for cell in descendants if lineage in cell.lineages}
    standard = itself.pop() if len(itself) == 1 else lineage.replace(".", "")
    own = tissues[0] if len(tissues) == 1 else "other"
    return Cell(standard, own, (BLASTOMERES.get(lineage, lineage),), tuple(tissues))


def is_embryo(names: Iterable[str]) -> bool:
    """Return whether most of these names are those of an embryo's cells, such as ABpl or EMS."""
    embryonic = [bool(embryonic_lineage(name) or _blastomere(name)) for name in names]
    return 2 * sum(embryonic) > len(embryonic)


def is_larval_or_adult(names: Iterable[str]) -> bool:
    """Return whether most of these names are cells of *C. elegans* after it has hatched."""
    is_worm, of_embryo = _kind_of(tuple(names))
    return is_worm and not of_embryo


def tissue(name: str) -> str:
    """Return one of `TISSUES`; "other" for a name that is not known, and "" for no name."""
    return look_up(name).tissue


def cell_columns(names: Iterable[str], among: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """Return the standard_name, lineage and tissue of these names, with "" for what is not known.

    `among` are all the names of their atlas. Unless most of those are cells of *C. elegans*, the
    columns are blank, since another animal's "M1" is not the worm's. If they are an embryo's,
    there is also the column `DESCENDANT_TISSUES`.
    """
    is_worm, of_embryo = _kind_of(tuple(among))
    cells = [look_up(name if is_worm else "") for name in names]
    if len(among) and not of_embryo:  # A larva has cells called P1 to P4 too.
        cells = [Cell() if cell.standard_name in BLASTOMERES else cell for cell in cells]
    columns = {key: [getattr(cell, key) for cell in cells] for key in _COLUMNS}
    if of_embryo:
        formed = (cell.descendant_tissues or [cell.tissue] * _is_mature(cell) for cell in cells)
        columns[DESCENDANT_TISSUES] = list(map("; ".join, formed))
    return {key: np.array(values, object) for key, values in columns.items()}


def partner(name: str) -> str:
    """Return the same cell on the other side, spelled as `name` is; "" if there is none."""
    known, opposite = _cells(), str.maketrans("LRlr", "RLrl")
    for side in re.finditer("[LRlr]", name if name.casefold() in known else ""):
        other = name[: side.start()] + side[0].translate(opposite) + name[side.end() :]
        if other.casefold() in known:
            return other
    return ""


def left_and_right(names: Sequence[str]) -> np.ndarray:
    """Return (pairs, 2) the indices of the names that are one cell on the left and on the right.

    In an embryo these are the descendants of ABpl and of ABpr.
    """
    index_of = {name: index for index, name in enumerate(names)}
    rights = {name: partner(name) for name in names if name.endswith("L")}
    rights |= {name: "ABpr" + name[4:] for name in names if name.startswith("ABpl")}
    pairs = [(index_of[left], index_of[r]) for left, r in rights.items() if r in index_of]
    return np.array(pairs, int).reshape(-1, 2)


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


def _blastomere(name: str) -> str:
    return name.upper() if name.upper() in BLASTOMERES else ""


def _is_mature(cell: Cell) -> bool:
    return cell.standard_name.casefold() in _cells()


@lru_cache(maxsize=16)
def _kind_of(names: tuple[str, ...]) -> tuple[bool, bool]:
    """Return whether an atlas with these names is of *C. elegans*, and whether of its embryo."""
    known = sum(bool(look_up(name).standard_name) for name in names)
    return 2 * known >= len(names), is_embryo(names)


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
    """Return the cells that each lineage or blastomere is or gives rise to."""
    descendants = defaultdict(set)
    for cell in set(_cells().values()):
        for lineage in cell.lineages:
            for end in range(lineage.index("."), len(lineage) + 1):
                descendants[lineage[:end].rstrip(".")].add(cell)
    descendants["P4"] = {_cells()["z2"], _cells()["z3"]}  # and not those of the larva's P4
    for blastomere in BLASTOMERES:
        founders = (founder for founder, line in FOUNDERS.items() if blastomere in line)
        descendants[blastomere] = set().union(*(descendants[founder] for founder in founders))
    return dict(descendants)
