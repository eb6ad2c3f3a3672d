"""A result in a few plain sentences."""

from typing import TYPE_CHECKING

import numpy as np

from nucleonym.errors import listed
from nucleonym.left_out import LeftOut

if TYPE_CHECKING:
    from nucleonym.review import Review

_MOST_LISTED = 6
_SURE_POSE = 0.9


def summarise(review: "Review", accuracy: float | None = None) -> list[str]:
    """Return the sentences that sum up a result: a headline, then whatever else matters."""
    annotation = review.now.dropping(review.now.rejected).annotation
    named = annotation.nuclei.names != ""
    missing = annotation.missing
    unseen, cells = len(annotation.out_of_view), len(annotation.atlas.names)
    lines = [f"Named {named.sum()} of the atlas's {cells} cells."]
    if stage := annotation.stage:
        cells = named.sum() + len(missing) + unseen
        lines = [f"Named {named.sum()} cells of an embryo."]
    if unseen:
        lines = [f"Named {named.sum()} of the {cells - unseen} cells in view."]
        lines.append(f"{_count(unseen, 'more lies', 'more lie')} beyond the imaged part.")
    if stage:
        lines.insert(1, f"Stage: {stage}.")
    if not annotation.fitted:
        lines = [f"Found {_count(len(named), 'nucleus', 'nuclei')}, which the atlas does not name."]
    if accuracy is not None and annotation.fitted:
        lines.append(f"{accuracy:.1%} agree with the true names.")
    if annotation.fitted and (doubtful := round(review.now.expected_errors)):
        lines.append(f"About {_count(doubtful, 'name is', 'names are')} probably wrong.")
    if annotation.pose_probability < _SURE_POSE and not annotation.handedness_note:
        check = "the midline" if annotation.atlas.body.has_midline else "a few names"
        lines.append(f"The pose is only {annotation.pose_probability:.0%} sure. Check {check}.")
    if annotation.fitted and not named.all():
        lines.append(f"{_count((~named).sum(), 'nucleus is', 'nuclei are')} unnamed.")
    if missing:
        cells_are = _count(len(missing), "cell is", "cells are")
        written = [review.now.written(name) for name in missing]
        lines.append(f"{cells_are} missing: {listed(written, _MOST_LISTED)}.")
    if annotation.fitted and annotation.mirrored:
        lines.append("The stack is mirrored, as when z is reversed. The names allow for that.")
    if review.specimen is not None and len(review.specimen.channels) > 1:
        number, name = f"channel {review.source.channel}", review.source.channel_name
        channel = number if name in ("", number) else f"{number} ({name})"
        if not any(number in note.lower() for note in review.notes):
            lines.append(f"The nuclei were found in {channel}.")
        colours = annotation.settings.detection.colours
        if colours and not any("red, green and blue" in note for note in review.notes):
            lines.append(f"Red, green and blue are channels {listed(colours)}.")
    return lines + review.notes


def in_brief(entry: "Review | LeftOut") -> tuple[str, str]:
    """Return a title and a few words, for a row of the list of animals."""
    if isinstance(entry, LeftOut):
        title = "Left out" if entry.animal is None else f"Animal {entry.animal}"
        return title, f"{entry.kind}, {_count(entry.count, 'nucleus', 'nuclei')}"
    annotation = entry.now.annotation
    if not annotation.fitted:
        return "No names", _count(len(annotation.nuclei), "nucleus", "nuclei")
    named = np.count_nonzero(annotation.nuclei.names != "")
    age = f"{annotation.stage.minutes:.0f} min, " if annotation.stage else ""
    return (
        f"Animal {entry.source.animal or 1}",
        f"{age}{named} named, about {round(entry.now.expected_errors)} wrong",
    )


def _count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"
