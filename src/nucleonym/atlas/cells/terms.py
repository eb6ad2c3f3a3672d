"""What one word of a query can mean: a name, a class, a tissue, a group or an ancestor."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from nucleonym.atlas.cells.facts import BLASTOMERES, TISSUES, embryonic_lineage, look_up, partner
from nucleonym.atlas.cells.lineage import larval_pair, possible_ancestries
from nucleonym.atlas.cells.spelling import written_name

_PHARYNGEAL_NEURON = r"I[1-6][LR]?|M[1-5I][LR]?|(MC|NSM)[LR]?"
# The groups match standard names. A group with the title of a tissue adds to that tissue.
_GROUPS = {
    "neuron": _PHARYNGEAL_NEURON,
    "pharyngeal neuron": _PHARYNGEAL_NEURON,
    "pharyngeal muscle": r"pm\d\w*",
    "pharyngeal epithelium": r"e\d\w*",
    "pharyngeal gland": r"g\d\w*",
    "marginal": r"mc\d\w*",
    "arcade": r"arc_\w+",
    "seam": r"(H[0-2]|V[1-6]|T)[LR]",
    "p cell": r"P\d+/\d+[LR]",
    "muscle": r"mu_\w+|pm\d\w*",
    "coelomocyte": r"cc\w+",
    "germ line": "Z[23]",
}
_SYNONYMS = {
    "bwm": "body muscle",
    "body wall muscle": "body muscle",
    "gut": "intestine",
    "intestinal": "intestine",
    "pharyngeal": "pharynx",
    "epidermis": "hypodermis",
    "hypodermal": "hypodermis",
    "glial": "glia",
    "rectal": "rectum",
    "arc": "arcade",
    "cc": "coelomocyte",
    "germ": "germ line",
    "germline": "germ line",
}
WORDS = (*TISSUES, *_GROUPS, *_SYNONYMS)

# What follows a class's stem in the name of one of its cells, as in CEPDL, pm3VL, g1P or AWCON.
_PLACE = r"_?(?i:[dv]?[lr]|[dv]|(?<=\d)(a[lr]|p)|(?<=awc)(on|off))"
_NUMBER = r"(?<=[A-Za-z])\d+(/\d+)?"
_SHORTEST_STEM = 3  # the fewest letters of a class without numbers; AVDL and AVL are no class "AV"


class Meaning(NamedTuple):
    """One way to read a term."""

    share: Callable[[str], float]
    """A function that gives 1 for a name that is meant, and 0 for one that is not.

    A nucleus that may have any of several lineages gets the share of those that are meant.
    """
    note: str = ""
    """What a user should know if the term is read this way."""


def meanings(term: str, in_embryo: bool = False) -> list[Meaning]:
    """Return each way to read a whole term, the likeliest first.

    Letter case decides only where it tells cells apart: Da and DA, mc and MC, g1 and G1.
    In an embryo, a cell's name stands for the cell and all that descends from it.
    """
    text, as_embryonic = term.casefold(), embryonic_lineage(term.capitalize())
    is_written_as_embryonic = len(term) == 1 or bool(embryonic_lineage(term))
    ancestor = term.upper() if term.upper() in BLASTOMERES else as_embryonic
    return [
        *([_descendants(ancestor)] if in_embryo and ancestor else []),
        Meaning(lambda name: name == term),
        *([_descendants(as_embryonic)] if as_embryonic and is_written_as_embryonic else []),
        Meaning(lambda name: _is_of_class(look_up(name).standard_name, term)),
        Meaning(lambda name: text in (name.casefold(), written_name(name).casefold())),
        Meaning(lambda name: _is_of_class(_standard(name), text.replace(" ", "_"))),
        Meaning(lambda name: _is_of_class(name.casefold(), text)),
        _group(text),
        *_ancestors(term),
        *_either_side(term),
    ]


def forming(term: str) -> Meaning:
    """Return the cells of an embryo that give rise to any part of the tissue that is called so."""
    word = _word(term.casefold())
    return Meaning(lambda name: word in look_up(name).descendant_tissues)


def _standard(name: str) -> str:
    return look_up(name).standard_name.casefold()


def _is_of_class(name: str, stem: str) -> bool:
    if name == stem or not name.startswith(stem):
        return name == stem
    if re.fullmatch(rf"{re.escape(stem)}{_NUMBER}{_PLACE}?", name):
        return True
    if len(stem) >= _SHORTEST_STEM or stem[-1].isdigit():
        return bool(re.fullmatch(re.escape(stem) + _PLACE, name))
    return name[len(stem) :].upper() in ("L", "R") and bool(partner(name))


def _word(text: str) -> str | None:
    """Return the tissue or group that is called so, also in the plural or with "cells"."""
    text = text.replace("-", " ")
    forms = text, text.removesuffix("s"), re.sub(" (cells?|nuclei)$", "", text)
    return next((_SYNONYMS.get(form, form) for form in forms if form in WORDS), None)


def _group(text: str) -> Meaning:
    word = _word(text)

    def is_member(name: str) -> bool:
        cell = look_up(name)
        is_in_group = word in _GROUPS and re.fullmatch(_GROUPS[word], cell.standard_name)
        return cell.tissue == word or bool(is_in_group)

    return Meaning(is_member)


def _ancestors(term: str) -> list[Meaning]:
    """Return the descendants of a blast cell such as QR, of a pair such as Q, or of a lineage."""
    pair = [look_up(term + side).lineage for side in "LR"]
    own = embryonic_lineage(term.capitalize()) or look_up(term).lineage
    own = "" if term.upper() in BLASTOMERES else own
    if own or all(pair):
        return [_descendants(*([own] if own else pair))]
    if not (larval := " and ".join(larval_pair(term))):
        return [_descendants(term)]
    note = f"{term} is taken as the embryo's blastomere. The larva's is one of {larval}."
    return [_descendants(f"{term}."), _descendants(term)._replace(note=note)]


def _descendants(*ancestors: str) -> Meaning:
    wanted = frozenset(ancestor.casefold() for ancestor in ancestors)
    return Meaning(lambda name: _share_descending(look_up(name).lineages, wanted))


@lru_cache(maxsize=2**12)
def _share_descending(lineages: tuple[str, ...], ancestors: frozenset[str]) -> float:
    lines = [line for lineage in lineages for line in possible_ancestries(lineage)]
    descending = sum(not ancestors.isdisjoint(map(str.casefold, line)) for line in lines)
    return descending / max(len(lines), 1)


def _either_side(term: str) -> list[Meaning]:
    """Return both cells of a pair of which either may take this fate, as for AWCON or P5."""
    pair = ("AWCL", "AWCR") if term.upper() in ("AWCON", "AWCOFF") else larval_pair(term)
    note = f"{term} can be either of {' and '.join(pair)}, so both are taken."
    return [Meaning(lambda name: look_up(name).standard_name in pair, note)] if pair else []
