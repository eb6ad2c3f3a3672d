"""The automatic result of a scene: one hidden file, which only naming writes."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from nucleonym.animal_numbers import KnownAnimal
from nucleonym.archives import read_members, reading_archive
from nucleonym.batch.results.record import Record
from nucleonym.naming import Annotation
from nucleonym.review import Review
from nucleonym.review.files.baseline import from_shared_members, to_shared_members
from nucleonym.review.files.members import MOST_GIGABYTES
from nucleonym.review.files.project import write_members

_KNOWN = "known.json"


class AutomaticResult(NamedTuple):
    """What naming gave, before any correction and any evidence from the rest of the batch."""

    results: Sequence[Annotation] = ()
    known: Sequence[KnownAnimal] = ()
    """Every animal that the scene has or once had, so that no number is used twice."""

    def save(self, record: Record, folder: Path) -> None:
        """Write the file of the record's recipe."""
        members = {_KNOWN: to_json(self.known, fallback=np.ndarray.tolist)}
        for index, result in enumerate(self.results):
            own = to_shared_members(Review(result), folder)
            members |= {f"{index}/{name}": member for name, member in own.items()}
        write_members(members, folder / record.result_file)

    @classmethod
    def load(cls, record: Record, folder: Path) -> "AutomaticResult":
        """Read the file of the record's recipe. Without one, the result is empty."""
        if not (path := folder / record.result_file).exists():
            return cls()
        with reading_archive(path, "result"):
            members, animals = read_members(path, MOST_GIGABYTES), defaultdict[str, dict](dict)
            known = list(map(_known_animal, from_json(members.pop(_KNOWN))))
            for name, member in members.items():
                index, own_name = name.split("/", 1)
                animals[index][own_name] = member
            reviews = [from_shared_members(own, folder) for own in animals.values()]
        return cls([review.annotation for review in reviews], known)


def _known_animal(fields: dict[str, Any]) -> KnownAnimal:
    fields |= {name: np.array(value) for name, value in fields.items() if isinstance(value, list)}
    return KnownAnimal(**fields)
