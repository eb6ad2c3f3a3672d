"""Finding cells by whatever a biologist calls them."""

import re
from collections.abc import Callable, Iterable, Mapping

from nucleonym.atlas.cells.facts import TISSUES, embryonic_lineage, look_up, partner
from nucleonym.atlas.cells.lineage import ancestry

_SYNONYMS = {
    "bwm": "body muscle",
    "body wall muscle": "body muscle",
    "gut": "intestine",
    "intestinal": "intestine",
    "pharyngeal": "pharynx",
    "epidermis": "hypodermis",
    "rectal": "rectum",
}
# By standard name.
_GROUPS = {
    "seam": r"(H[0-2]|V[1-6]|T)[LR]",
    "p cell": r"P\d+/\d+[LR]",
    "muscle": r"mu_\w+|pm\d\w*",
    "coelomocyte": r"cc\w+",
    "germ line": "Z[23]",
}
_SHORTEST_START = 5  # of a word; "phar" is the neuron PHAR


def cell_search(
    query: str, sets: Mapping[str, Iterable[str]] | None = None
) -> Callable[[str], bool]:
    """The test of whether a name is found by any of the comma-separated terms of `query`.

    A term is part of a name, the start of a standard name, an ancestor, a tissue, a group such as
    "seam", or the title of one of `sets`. A whole name also finds its left or right partner.
    An empty query finds everything.
    """
    members = {title.casefold(): names for title, names in (sets or {}).items()}
    terms = [query] if query.strip().casefold() in members else query.split(",")
    tests = [_test(term, members) for term in map(str.strip, terms) if term]
    return lambda name: not tests or any(test(name) for test in tests)


def _test(term: str, sets: Mapping[str, Iterable[str]]) -> Callable[[str], bool]:
    text = term.casefold()
    if text in sets:
        members = {_identity(name) for name in sets[text]}
        return lambda name: _identity(name) in members

    def is_meant(word: str) -> bool:
        is_start = len(text) >= _SHORTEST_START and word.startswith(text)
        return is_start or text.removesuffix("s") == word

    tissues = {*filter(is_meant, TISSUES), *(_SYNONYMS[w] for w in filter(is_meant, _SYNONYMS))}
    group = "|".join(_GROUPS[word] for word in filter(is_meant, _GROUPS))
    starts = text, text.replace(" ", "_")
    partners = {partner(text), partner(look_up(term).standard_name).casefold()} - {""}
    # A blast cell such as QR stands for its lineage, and so finds its descendants.
    ancestor = embryonic_lineage(term) or look_up(term).lineage or term

    def test(name: str) -> bool:
        cell = look_up(name)
        spellings = name.casefold(), cell.standard_name.casefold()
        return (
            text in spellings[0]
            or spellings[1].startswith(starts)
            or not partners.isdisjoint(spellings)
            or cell.tissue in tissues
            or bool(group and re.fullmatch(group, cell.standard_name))
            or (bool(cell.lineages) and all(_descends(own, ancestor) for own in cell.lineages))
        )

    return test


def _descends(lineage: str, ancestor: str) -> bool:
    """P1 to P4 are taken for the larva's cells of those names, and not the embryo's."""
    if re.fullmatch(r"P\d+(\..*)?", ancestor):
        return lineage.startswith(ancestor if "." in ancestor else f"{ancestor}.")
    return ancestor in ancestry(lineage)


def _identity(name: str) -> str:
    """What the spellings of one nucleus have in common, such as YPDA and Y."""
    cell = look_up(name)
    return (cell.standard_name if cell.lineage else name.strip()).casefold()
