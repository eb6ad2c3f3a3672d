"""A result in a few plain sentences."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from nucleonym.naming import Annotation

_MOST_LISTED = 6


def summarise(annotation: "Annotation", accuracy: float | None = None) -> list[str]:
    """A headline, then whatever else the reader should know."""
    named = annotation.nuclei.names != ""
    missing = annotation.missing
    lines = [f"Named {named.sum()} of the atlas's {len(annotation.atlas.names)} cells."]
    if accuracy is not None:
        lines.append(f"{accuracy:.1%} agree with the true names.")
    doubtful = round(float(np.nansum(1 - annotation.confidence[named])))
    if doubtful:
        lines.append(f"About {_count(doubtful, 'name is', 'names are')} probably wrong.")
    if not named.all():
        lines.append(f"{_count((~named).sum(), 'nucleus is', 'nuclei are')} unnamed.")
    if missing:
        rest = len(missing) - _MOST_LISTED
        listed = ", ".join(missing[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")
        lines.append(f"{_count(len(missing), 'cell is', 'cells are')} missing: {listed}.")
    if annotation.mirrored:
        lines.append("The stack is mirrored, as when z is reversed. The names allow for that.")
    return lines


def _count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"
