"""All that the summary of a results folder is written from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nucleonym.batch.comparison.findings import Comparison
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.summary.gathering import Gathered
from nucleonym.batch.summary.groups import Groups
from nucleonym.naming.annotation import Annotation


@dataclass(frozen=True, eq=False)
class Summary:
    """The worms of a results folder, their cells, and what differs between their groups."""

    folder: Path
    worms: list[Worm]
    """The worms that failed, and then the others from the worst named to the best."""
    groups: Groups
    gathered: Gathered
    comparisons: list[Comparison]
    example: Annotation | None
    """The result of one worm, on whose atlas the groups are drawn."""
    notes: list[str]

    @cached_property
    def named(self) -> dict[str, Worm]:
        """The worms that have results, by name."""
        return {worm.name: worm for worm in self.worms if not worm.failure}
