"""Which channel shows the nuclei, as far as the channels' names tell."""

import re
from collections.abc import Sequence

# From the surest sign to the weakest: a DNA dye, its excitation, a word for what is shown.
_SIGNS = (
    r"dapi|hoechst|h[ -]?33\d{3}|33342|33258|draq|syto|[ty]o-?pro|toto-?\d|yoyo|propidium"
    r"|nuc(blue|red|green|spot)|reddot|(?<![a-z])dna(?![a-z])",
    r"^(?!.*(fp|cherry|tomato|scarlet|neon|venus)).*(nucle(us|i|ar)(?![a-z])|^nuc$)",
    r"(?<!\d)405(?!\d)|(?<![a-z])uv(?![a-z])",
)


def stain_by_name(names: Sequence[str]) -> int | None:
    """The one channel that is named after a nuclear stain; None if none is, or several are.

    A fluorescent protein does not count, even a nuclear one: it may be in only some cells.
    """
    for sign in _SIGNS:
        if named := [n for n, name in enumerate(names) if re.search(sign, name, re.IGNORECASE)]:
            return named[0] if len(named) == 1 else None
    return None
