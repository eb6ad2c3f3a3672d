"""The gist of a summary, kept so that the Batch dock can show it without reading the tables."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from nucleonym.batch.results.files import STATE
from nucleonym.batch.results.worms import WormResult
from nucleonym.review.files.suffixes import PROJECT_SUFFIX

OUTLINE = f"{STATE}/outline.json"
SUMMARY_STATE = f"{STATE}/summary.json"
"""The file that lists the summary's files. It is written anew even if none has changed."""


class Subject(BaseModel, frozen=True):
    """What a gallery shows."""

    cell: str
    """The cell's name in the summary's tables."""
    channel: str | None = None
    """The reporter; None for the stain alone."""
    with_unnamed: bool = False
    """Whether the unnamed nuclei beside the cell are shown too."""
    group: str = ""
    """The group that comes next to the control."""


class Finding(BaseModel):
    """A row of the comparison that differs, or that the imaging keeps from being counted."""

    title: str
    change: str
    differs: bool
    subject: Subject | None
    """What the gallery shows for this finding; None if it concerns no single cell."""


class Conclusion(BaseModel):
    """What the comparison of one group with the control came to."""

    group: str
    headline: str
    caveats: list[str]
    findings: list[Finding]


class Outline(BaseModel):
    """A summary's conclusions, and what a gallery needs in order to agree with its tables."""

    conclusions: list[Conclusion] = []
    groups: dict[str, list[str]] = {}
    """The worms of each group, the control's first."""
    reporters: list[str] = []
    cells: list[str] = []
    names: dict[str, dict[str, str]] = {}
    """What each atlas, listed by its checksum, calls those of the `cells` that it has."""
    called_off: dict[str, dict[str, list[str]]] = {}
    """The worms in which a cell is off only because of the blank, by channel and then by cell."""

    @classmethod
    def stored(cls, folder: Path) -> Self:
        """Return the outline of a results folder; an empty one if it has none."""
        with suppress(OSError, ValueError):
            return cls.model_validate_json((folder / OUTLINE).read_bytes())
        return cls()

    def default_subject(self, last: Subject | None) -> Subject:
        """Return the `last` subject if this summary has it, or its first finding or cell."""
        if last and last.cell in self.cells and last.channel in (*self.reporters, None):
            return last
        findings = (each for conclusion in self.conclusions for each in conclusion.findings)
        first = Subject(cell=self.cells[0], channel=next(iter(self.reporters), None))
        return next((each.subject for each in findings if each.subject), first)

    def name_in(self, worm: WormResult, cell: str) -> str | None:
        """Return a worm's own name for a cell; None if its atlas does not mean that cell."""
        return self.names.get(atlas_key(worm), {}).get(cell)


def atlas_key(worm: WormResult) -> str:
    """Return the key of a worm's atlas in `Outline.names`."""
    return (worm.quality and worm.quality.atlas_checksum) or ""


def has_later_corrections(folder: Path) -> bool:
    """Return whether a project in a results folder was saved after the summary was written."""
    with suppress(OSError):
        written = (folder / SUMMARY_STATE).stat().st_mtime_ns
        return any(path.stat().st_mtime_ns > written for path in folder.glob("*" + PROJECT_SUFFIX))
    return False
