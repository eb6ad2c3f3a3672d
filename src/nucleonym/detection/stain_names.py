"""Which channels show the nuclei and their colours, as far as the channels' names tell."""

import re
from collections.abc import Sequence

# From the surest sign to the weakest: a DNA dye, its excitation, a word for what is shown.
_SIGNS = (
    r"dapi|hoechst|h[ -]?33\d{3}|33342|33258|draq|syto|[ty]o-?pro|toto-?\d|yoyo|propidium"
    r"|nuc(blue|red|green|spot)|reddot|(?<![a-z])dna(?![a-z])",
    r"^(?!.*(fp|cherry|tomato|scarlet|neon|venus)).*(nucle(us|i|ar)(?![a-z])|^nuc$)",
    r"(?<!\d)405(?!\d)|(?<![a-z])uv(?![a-z])",
)
# NeuroPAL's proteins come before the words: a channel called green may well be its GCaMP.
_COLOUR_SIGNS = [
    (protein, rf"(?<![a-z]){word}(?![a-z])")
    for protein, word in (("neptune", "red"), ("ofp", "green"), ("bfp", "blue"))
]
_MARKER = r"white|rfp|pan-?neuronal|marker"


def stain_by_name(names: Sequence[str]) -> int | None:
    """The one channel that is named after a nuclear stain; None if none is, or several are.

    A fluorescent protein does not count, even a nuclear one: it may be in only some cells. But
    beside three colours, the marker of all neurons does.
    """
    colours = colours_by_name(names)
    others = [name * (number not in (colours or ())) for number, name in enumerate(names)]
    return _one_named(others, (_MARKER, *_SIGNS) if colours else _SIGNS)


def colours_by_name(names: Sequence[str]) -> tuple[int, ...] | None:
    """The channels that are named after red, green and blue; None unless each has one."""
    numbers = {_one_named(names, signs): None for signs in _COLOUR_SIGNS}
    found = tuple(number for number in numbers if number is not None)
    return found if len(found) == len(_COLOUR_SIGNS) else None


def _one_named(names: Sequence[str], signs: Sequence[str]) -> int | None:
    for sign in signs:
        if named := [n for n, name in enumerate(names) if re.search(sign, name, re.IGNORECASE)]:
            return named[0] if len(named) == 1 else None
    return None
