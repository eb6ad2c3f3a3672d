"""How a nucleus's name is written for people to read. Tables keep the atlas's own spelling."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache

from nucleonym.atlas.cells.facts import is_larval_or_adult, known_names, look_up


def written_names(names: Sequence[str]) -> dict[str, str]:
    """Return each of an atlas's names as the literature writes it: AMsoL for AMSOL.

    No two are written alike, so the nuclei of hyp10 are "hyp10 (1)" and "hyp10 (2)". The names
    of an embryo's or another animal's atlas stay as they are. Do not change the result.
    """
    return _written_names(tuple(names))


@lru_cache(maxsize=16)
def _written_names(names: tuple[str, ...]) -> dict[str, str]:
    if not is_larval_or_adult(names):
        return {name: name for name in names}
    written = {name: written_name(name) for name in names}
    uses = Counter(text.casefold() for text in written.values())
    return {name: text if uses[text.casefold()] == 1 else name for name, text in written.items()}


def written_name(name: str) -> str:
    """Return the name of a larva's or an adult's nucleus as the literature writes it."""
    standard = look_up(name).standard_name
    if standard not in _spellings():
        return name
    if name.casefold().startswith(standard.casefold()):
        which = name[len(standard) :]
        return f"{standard} ({which})" if which.isdigit() else standard + which
    # With more than itself and one synonym, a standard name such as mu_bod is that of many nuclei.
    return standard if _spellings()[standard] <= 2 else name


@cache
def _spellings() -> Counter[str]:
    """Return how many names and synonyms each standard name of the larva and the adult has."""
    return Counter(known_names())
