"""Which channels show the nuclei and their colours, as far as the channels' names tell."""

import re
from collections.abc import Sequence
from itertools import chain, product

# These patterns go from the surest sign to the weakest: a DNA dye, its excitation, a word for what
# is shown.
_SIGNS = (
    r"dapi|hoechst|h[ -]?33\d{3}|33342|33258|draq|syto|[ty]o-?pro|toto-?\d|yoyo|propidium"
    r"|nuc(blue|red|green|spot)|reddot|(?<![a-z])dna(?![a-z])",
    r"^(?!.*(fp|cherry|tomato|scarlet|neon|venus)).*(nucle(us|i|ar)(?![a-z])|^nuc$)",
    r"(?<!\d)405(?!\d)|(?<![a-z])uv(?![a-z])",
)
# NeuroPAL's proteins come before the words: a channel called green may well be its GCaMP.
_PROTEINS = (r"neptune|(?<![a-z])m?nep(t|(?![a-z]))", r"ofp|(?<![a-z])cyo(?![a-z])", "bfp")
_WORDS = tuple(rf"(?<![a-z]){word}(?![a-z])" for word in ("red", "green", "blue"))
# NeuroPAL's red is far-red light. Beside such a channel, one called red may well be the marker.
_FAR_RED = r"far.?red|magenta|cy ?5|(?<!\d)6[3-9]\d(?!\d)"
_MARKER = r"white|rfp|pan-?neuronal|marker"


def stain_by_name(names: Sequence[str]) -> int | None:
    """Return the one channel that is named after a nuclear stain; None if none is, or several are.

    A fluorescent protein does not count, even a nuclear one: it may be in only some cells. But
    beside three colours, the marker of all neurons does.
    """
    colours = _named_colours(names)
    if not all(colours):
        return one_named(names, _SIGNS)
    others = [name * (number not in chain(*colours)) for number, name in enumerate(names)]
    return one_named(others, (_MARKER, *_SIGNS))


def colours_by_name(names: Sequence[str]) -> tuple[int, ...] | None:
    """Return the channels that are named after red, green and blue; None if there is any doubt."""
    colours = _named_colours(names)
    found = tuple(chain(*colours))
    return found if all(colours) and len(set(found)) == len(found) == len(colours) else None


def colour_options(names: Sequence[str], count: int) -> list[tuple[int, ...]]:
    """Return each choice of red, green and blue among `count` channels that their names allow."""
    allowed = (_all_named(names, sign) or range(count) for sign in _PROTEINS)
    return [option for option in product(*allowed) if len(set(option)) == len(option)]


def _named_colours(names: Sequence[str]) -> list[list[int]]:
    """Return the channels that names offer for each of red, green and blue."""
    by_word = [_all_named(names, word) for word in _WORDS]
    if by_word[0]:
        by_word[0] = sorted({*by_word[0], *_all_named(names, _FAR_RED)})
    return [_all_named(names, sign) or own for sign, own in zip(_PROTEINS, by_word, strict=True)]


def one_named(names: Sequence[str], signs: Sequence[str]) -> int | None:
    """Return the one name that has the first of these patterns that any has; else None."""
    for sign in signs:
        if named := _all_named(names, sign):
            return named[0] if len(named) == 1 else None
    return None


def _all_named(names: Sequence[str], sign: str) -> list[int]:
    return [number for number, name in enumerate(names) if re.search(sign, name, re.IGNORECASE)]
