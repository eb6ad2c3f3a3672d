"""Finding cells by whatever a biologist calls them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches

from nucleonym.atlas.cells.facts import TISSUES, embryonic_lineage, look_up, partner
from nucleonym.atlas.cells.lineage import ancestry
from nucleonym.errors import InputError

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
    """Return a test of whether a name is found by any of the comma-separated terms of `query`.

    A term is part of a name, the start of a standard name, an ancestor, a tissue, a group such as
    "seam", or the title of one of `sets`. A whole name also finds its left or right partner.
    An empty query finds everything.
    """
    members = _by_title(sets)
    tests = [_loose_test(term, members) for term in _terms(query, members)]
    return lambda name: not tests or any(test(name) for test in tests)


def select_cells(
    query: str, names: Sequence[str], sets: Mapping[str, Iterable[str]] | None = None
) -> list[str]:
    """Return those of `names` that the comma-separated terms of `query` mean, in their order.

    Unlike in a search, a term must be whole: a name, a class such as ADA or CEP, a standard name, a
    tissue, a group, an ancestor or a set. It is the first of these that fits, and else an error.
    """
    members, chosen = _by_title(sets), set()
    for term in _terms(query, members):
        found = next(filter(None, (list(filter(t, names)) for t in _tests(term, members))), None)
        if found is None:
            spelled = {
                word.casefold(): word for word in (*names, *TISSUES, *_GROUPS, *(sets or ()))
            }
            hint = "".join(
                f" Is it {spelled[word]}?"
                for word in get_close_matches(term.casefold(), spelled, 1)
            )
            raise InputError(f'No cell, tissue or set of cells is called "{term}".{hint}')
        chosen.update(found)
    return [name for name in names if name in chosen]


def _by_title(sets: Mapping[str, Iterable[str]] | None) -> dict[str, set[str]]:
    return {title.casefold(): set(map(_identity, names)) for title, names in (sets or {}).items()}


def _terms(query: str, sets: Mapping[str, set[str]]) -> list[str]:
    terms = [query] if query.strip().casefold() in sets else query.split(",")
    return [term for term in map(str.strip, terms) if term]


def _tests(term: str, sets: Mapping[str, set[str]]) -> list[Callable[[str], bool]]:
    """Return a test for each thing that a whole term can mean, the likeliest first."""
    text = term.casefold()
    if text in sets:
        return [lambda name: _identity(name) in sets[text]]
    word = text if text in (*TISSUES, *_SYNONYMS) else text.removesuffix("s")
    in_class = re.compile(rf"{re.escape(text)}([dv]?[lr]|[dv]|(?<=[a-z])\d+)")
    # A blast cell such as QR stands for its lineage, and so finds its descendants.
    ancestor = embryonic_lineage(term) or look_up(term).lineage or term

    def descends(name: str) -> bool:
        lineages = look_up(name).lineages
        return bool(lineages) and all(_descends(own, ancestor) for own in lineages)

    return [
        lambda name: name.casefold() == text,
        lambda name: look_up(name).standard_name.casefold() in (text, text.replace(" ", "_")),
        lambda name: bool(in_class.fullmatch(look_up(name).standard_name.casefold())),
        lambda name: bool(in_class.fullmatch(name.casefold())),
        lambda name: look_up(name).tissue == _SYNONYMS.get(word, word),
        lambda name: bool(
            word in _GROUPS and re.fullmatch(_GROUPS[word], look_up(name).standard_name)
        ),
        descends,
    ]


def _loose_test(term: str, sets: Mapping[str, set[str]]) -> Callable[[str], bool]:
    """Return the test for a term that is still being typed."""
    text = term.casefold()
    if text in sets:
        return _tests(term, sets)[0]
    words = [*TISSUES, *_SYNONYMS, *_GROUPS] if len(text) >= _SHORTEST_START else []
    meant = [term, *(word for word in words if word.startswith(text))]
    tests = [test for word in meant for test in _tests(word, sets)]
    starts = text, text.replace(" ", "_")
    partners = {partner(text), partner(look_up(term).standard_name).casefold()} - {""}

    def test(name: str) -> bool:
        spellings = name.casefold(), look_up(name).standard_name.casefold()
        return (
            text in spellings[0]
            or spellings[1].startswith(starts)
            or not partners.isdisjoint(spellings)
            or any(whole(name) for whole in tests)
        )

    return test


def _descends(lineage: str, ancestor: str) -> bool:
    """Return whether a lineage has an ancestor. P1 to P4 are the larva's, not the embryo's."""
    if re.fullmatch(r"P\d+(\..*)?", ancestor):
        return lineage.startswith(ancestor if "." in ancestor else f"{ancestor}.")
    return ancestor in ancestry(lineage)


def _identity(name: str) -> str:
    """Return what the spellings of one nucleus have in common, such as YPDA and Y."""
    cell = look_up(name)
    return (cell.standard_name if cell.lineage else name.strip()).casefold()
