"""Which cells a figure labels or shows, and which of them come first if not all fit."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from nucleonym.errors import listed
from nucleonym.figures.expression import Expression, is_sure
from nucleonym.figures.labels import Label


@dataclass(frozen=True)
class Choice:
    """The cells of a figure."""

    labels: dict[str, Label]
    """Each cell's label, by its name. Findings come first, and then the brightest."""
    is_given: bool
    """Whether the user asked for these cells. If not, they are the expressing cells."""
    notes: list[str]
    """Sentences on what was asked for and cannot be shown."""

    @classmethod
    def of(
        cls, expression: Expression, query: str | None, findings: Sequence[str] | None
    ) -> Choice:
        """Choose the `findings` and the cells of a `query`; with neither, those that express."""
        is_given, findings = bool(query) or findings is not None, list(findings or ())
        names, notes = expression.selection(query) if query or not is_given else ([], [])
        if not (is_given or names):
            notes = [_why_none(expression)]
        brightness = expression.means("level").max(axis="columns").reindex(names)
        order = dict.fromkeys(
            [*findings, *brightness.sort_values(ascending=False, kind="stable").index]
        )
        own = expression.table if expression.is_single else expression.table[:0]
        doubtful, found = set(own["cell"][~is_sure(own["confidence"])]), set(findings)
        labels = {
            name: Label(
                expression.written(name) + "?" * (name in doubtful),
                "finding" if name in found else "label",
            )
            for name in order
        }
        return cls(labels, is_given, notes)

    def among(self, placed: Collection[str], notes: list[str]) -> list[str]:
        """Return the cells that have a place in a figure, and add a note on the others."""
        if others := [each.text for name, each in self.labels.items() if name not in placed]:
            notes.append(f"No place here: {listed(others, 3)}.")
        return [name for name in self.labels if name in placed]

    def shortfall(self, shown: int, wanted: int) -> list[str]:
        """Return the note for a figure that has room for only some labels."""
        has_findings = any(label.style == "finding" for label in self.labels.values())
        first = "first" if has_findings else "brightest"
        return [f"The {first} {shown} of {wanted} cells are labelled."] * (shown < wanted)


def _why_none(expression: Expression) -> str:
    """Return the note for a figure in which no cell counts as expressing."""
    if expression.means("level").isna().all(axis=None):
        return "No cell has a sure name and a level in a third of a group's worms."
    where = expression.table["worm"].iloc[0] if expression.is_single else "half of a group's worms"
    return f"No cell expresses {expression.channels[0]}{f' in {where}' * bool(where)}."
