"""The cell lineage as a tree, from the zygote P0."""

from __future__ import annotations

import re
from bisect import insort
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from nucleonym.atlas.cells.facts import BLASTOMERES, FOUNDERS, look_up

_ANTERIOR_FOUNDERS = ("AB", "EMS", "MS", "C", "D")


@dataclass(eq=False)
class LineageNode:
    """One cell of the lineage."""

    label: str
    """The cell's name, such as "EMS" or "AB.pl"; "" if its divisions are not known."""
    names: list[str] = field(default_factory=list)
    """The given names that stand for this cell."""
    children: list[LineageNode] = field(default_factory=list)
    """The daughters that lead to any of the names; anterior, dorsal or left first."""

    def walk(self, depth: int = 0) -> Iterator[tuple[LineageNode, int]]:
        """Yield every node with its number of divisions, each before its daughters."""
        yield self, depth
        for child in self.children:
            yield from child.walk(depth + 1)


def lineage_tree(names: Iterable[str]) -> LineageNode:
    """Return the part of the lineage that leads to these names.

    A cell that may have one of several lineages hangs from their last common ancestor, as the
    intestine does from E. It is left out if that is the zygote.
    """
    root = LineageNode("P0")
    for name in dict.fromkeys(names):
        lines = [ancestry(lineage) for lineage in look_up(name).lineages]
        shared = takewhile(lambda cells: len(set(cells)) == 1, zip(*lines, strict=False))
        node, line = root, [cells[0] for cells in shared]
        for label in line[1:]:
            if not (child := next((c for c in node.children if c.label == label), None)):
                node.children.append(child := LineageNode(label))
                node.children.sort(key=_anterior_first)
            node = child
        if len(lines) > 1 and len(line) > 1:
            node.children.append(LineageNode("", [name]))
        elif len(lines) == 1 and line:
            node.names.append(name)
    return root


def family_tree(
    cells: Sequence[str], mothers: Iterable[int], names: Collection[str]
) -> LineageNode:
    """Return the part of an atlas's own lineage that leads to these names.

    `mothers` has the index of each cell's mother, who comes before it, or else -1. The cells
    without a mother hang from a root that has no label.
    """
    root, nodes = LineageNode(""), [LineageNode(cell, [cell] * (cell in names)) for cell in cells]
    for node, mother in reversed(list(zip(nodes, mothers, strict=True))):
        if node.names or node.children:
            insort((nodes[mother] if mother >= 0 else root).children, node, key=_anterior_first)
    root.children.sort(key=lambda node: node.label)
    return root


def _anterior_first(node: LineageNode) -> tuple[bool, str]:
    return node.label not in _ANTERIOR_FOUNDERS, node.label


def ancestry(lineage: str) -> tuple[str, ...]:
    """Return each cell from P0 down to this one, or none if it comes from an unsettled blast cell.

    P1 to P12 of the larva are such cells: either one of a left and right pair can become each.
    """
    origin, _, divisions = lineage.partition(".")
    if lineage in ("P4.a", "P4.p"):  # Z3 and Z2; the larva's P4 has no daughter with a name
        return (*FOUNDERS["P4"], lineage)
    for blastomere in (name for name, own in BLASTOMERES.items() if own == lineage):
        line = next(line for line in FOUNDERS.values() if blastomere in line)
        return line[: line.index(blastomere) + 1]
    if not origin or larval_pair(origin):
        return ()
    line = FOUNDERS.get(origin) or ancestry(look_up(origin).lineage)
    steps = (f"{origin}.{divisions[: count + 1]}" for count in range(len(divisions)))
    return (*line, *steps) if line else ()


def possible_ancestries(lineage: str) -> list[tuple[str, ...]]:
    """Return the `ancestry` of a lineage, or both that a descendant of P1 to P12 may have.

    The larva's P1 is written "P1." there, to tell it from the embryo's.
    """
    if line := ancestry(lineage):
        return [line]
    origin, _, divisions = lineage.partition(".")
    steps = [f"{origin}.{divisions[:count]}" for count in range(len(divisions) + 1)]
    return [(*ancestry(look_up(cell).lineage), *steps) for cell in larval_pair(origin)]


def larval_pair(cell: str) -> tuple[str, ...]:
    """Return the two cells of which one becomes the larva's P1, P2 or so on; none for others."""
    number = int(cell[1:]) if re.fullmatch(r"[Pp]([1-9]|1[0-2])", cell) else 0
    odd = number - 1 + number % 2
    return (f"P{odd}/{odd + 1}L", f"P{odd}/{odd + 1}R") if number else ()
