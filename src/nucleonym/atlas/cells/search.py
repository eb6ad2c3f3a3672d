"""Finding cells by whatever a biologist calls them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from nucleonym.atlas.cells.facts import is_embryo, known_names, look_up, partner
from nucleonym.atlas.cells.spelling import written_name
from nucleonym.atlas.cells.terms import WORDS, Meaning, forming, meanings
from nucleonym.errors import InputError

_SHORTEST_START = 5  # the fewest letters that start a word; "phar" is the neuron PHAR


class Selection(NamedTuple):
    """The cells that a query means."""

    names: list[str]
    notes: list[str]
    """Sentences for the user on cells that are meant, but cannot be told from others."""


def cell_search(
    query: str, sets: Mapping[str, Iterable[str]] | None = None, among: Iterable[str] = ()
) -> Callable[[str], bool]:
    """Return a test of whether a name is found by any of the comma-separated terms of `query`.

    A term is part of a name, the start of a standard name, an ancestor, a tissue, a group such as
    "seam", or the title of one of `sets`. A whole name also finds its left or right partner.
    An empty query finds everything. If the names `among` which it searches are an embryo's, a
    tissue also finds the cells that give rise to part of it.
    """
    members, in_embryo = _by_title(sets), is_embryo(among)
    tests = [_loose_test(term, members, in_embryo) for term in _terms(query, members)]
    return lambda name: not tests or any(test(name) for test in tests)


def cell_selection(
    query: str, names: Sequence[str], sets: Mapping[str, Iterable[str]] | None = None
) -> Selection:
    """Return those of `names` that the comma-separated terms of `query` mean, in their order.

    Unlike in a search, a term must be whole: a set, a name, a class such as ADA or CEP, a standard
    name, a tissue, a group or an ancestor. A term that fits none of the names is an error. Nuclei
    that may or may not descend from an ancestor are left out, and a note counts them.
    """
    members, notes, in_embryo = _by_title(sets), [], is_embryo(names)
    chosen: set[str] = set()
    unsettled: dict[str, dict[str, float]] = {}
    for term in _terms(query, members):
        readings = _meanings(term, members, in_embryo)
        meant = next((m for m in readings if any(map(m.share, names))), None)
        if meant is None:
            raise InputError(_why_not_found(term, names, sets or {}))
        shares = {name: meant.share(name) for name in names}
        chosen.update(name for name, share in shares.items() if share == 1)
        unsettled[term] = {name: share for name, share in shares.items() if 0 < share < 1}
        notes.append(meant.note)
    for term, shares in unsettled.items():
        notes.append(_unsettled_note(term, {n: s for n, s in shares.items() if n not in chosen}))
    return Selection([name for name in names if name in chosen], list(filter(None, notes)))


def select_cells(
    query: str, names: Sequence[str], sets: Mapping[str, Iterable[str]] | None = None
) -> list[str]:
    """Return the names of `cell_selection`. If there are only notes, raise those as an error."""
    selection = cell_selection(query, names, sets)
    if selection.notes and not selection.names:
        raise InputError(" ".join(selection.notes))
    return selection.names


def _unsettled_note(term: str, shares: Mapping[str, float]) -> str:
    if not shares:
        return ""
    count = round(sum(shares.values()), 6)
    some = f"gives {count:.0f} of" if count.is_integer() else "may give some of"
    tissues = ", ".join(dict.fromkeys(look_up(name).tissue for name in shares))
    among = f"{len(shares)} nuclei ({tissues})" if len(shares) > 3 else ", ".join(shares)
    return f"{term} {some} {among}, but it is not known which, so these are left out."


def _why_not_found(term: str, names: Sequence[str], sets: Iterable[str]) -> str:
    if any(any(map(meaning.share, known_names())) for meaning in meanings(term)):
        return f'The atlas has no cell of "{term}".'
    spelled = {word.casefold(): word for word in (*names, *WORDS, *sets)}
    close = get_close_matches(term.casefold(), spelled, 1)
    hint = f" Is it {spelled[close[0]]}?" if close else ""
    return f'No cell, tissue or set of cells is called "{term}".{hint}'


def _by_title(sets: Mapping[str, Iterable[str]] | None) -> dict[str, set[str]]:
    return {title.casefold(): set(map(_identity, names)) for title, names in (sets or {}).items()}


def _terms(query: str, sets: Mapping[str, set[str]]) -> list[str]:
    terms = [query] if query.strip().casefold() in sets else query.split(",")
    return [term for term in map(str.strip, terms) if term]


def _meanings(term: str, sets: Mapping[str, set[str]], in_embryo: bool) -> list[Meaning]:
    if term.casefold() in sets:
        return [Meaning(lambda name: _identity(name) in sets[term.casefold()])]
    return meanings(term, in_embryo)


def _loose_test(term: str, sets: Mapping[str, set[str]], in_embryo: bool) -> Callable[[str], bool]:
    """Return the test for a term that is still being typed."""
    text = term.casefold()
    if text in sets:
        return lambda name: _identity(name) in sets[text]
    words = WORDS if len(text) >= _SHORTEST_START else ()
    meant = [term, *(word for word in words if word.startswith(text))]
    # A search shows no notes, so it leaves out the readings that need one.
    whole = [m for word in meant for m in _meanings(word, sets, in_embryo) if not m.note]
    if in_embryo:
        whole += map(forming, meant)
    starts = text, text.replace(" ", "_")
    partners = {partner(text), partner(look_up(term).standard_name).casefold()} - {""}
    if in_embryo and is_embryo([term.capitalize()]):  # or E would also find its mother, EMS
        return lambda name: whole[0].share(name) == 1

    def test(name: str) -> bool:
        spellings = name.casefold(), look_up(name).standard_name.casefold()
        return (
            text in spellings[0]
            or text == written_name(name).casefold()
            or spellings[1].startswith(starts)
            or not partners.isdisjoint(spellings)
            or any(meaning.share(name) == 1 for meaning in whole)
        )

    return test


def _identity(name: str) -> str:
    """Return what the spellings of one nucleus have in common, such as YPDA and Y."""
    cell = look_up(name)
    return (cell.standard_name if cell.lineage else name.strip()).casefold()
