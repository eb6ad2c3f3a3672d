"""What a screen remembers of each worm, so that a later run can carry on."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from nucleonym import io
from nucleonym.batch.results.files import STATE, WrittenFiles, file_digest
from nucleonym.batch.settings import ScreenSettings
from nucleonym.review.files.suffixes import NAMES_SUFFIX

_RECORD_SUFFIX = ".record.json"


class Fingerprint(BaseModel):
    """Tells whether the files of an input have changed, without reading them if untouched."""

    stamp: str
    content: str

    @classmethod
    def of(cls, files: list[Path]) -> Self:
        return cls(stamp=stamp(files), content=_content(files))

    def matches(self, files: list[Path]) -> bool:
        return self.stamp == stamp(files) or self.content == _content(files)


class Quality(BaseModel):
    """How well a worm was named."""

    nuclei: int
    named: int
    missing: int
    pinned: int
    expected_accuracy: float
    """The share of the atlas's names that are on the right nucleus, by their confidence."""
    misfit: float
    mirrored: bool
    method: str
    atlas: str


class Worm(WrittenFiles):
    """One worm of a screen."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    name: str = Field(validation_alias=AliasChoices("name", "stem"))
    input: Path = Field(validation_alias=AliasChoices("input", "source"))
    folder: Path
    """Where the output folder was, so that it can move along with the inputs."""
    fingerprint: Fingerprint | None = None
    """Of the input that the results came from."""
    settings: ScreenSettings = ScreenSettings()
    recipe: str = ""
    """A checksum of the settings and the atlas."""
    corrections: dict[str, str] = Field(default_factory=dict)
    """The user's files that the summary follows, with their checksums."""
    quality: Quality | None = None
    notes: list[str] = Field(default_factory=list)
    failure: str = ""

    @property
    def status(self) -> str:
        return "failed" if self.failure else "corrected" if self.corrections else "automatic"

    @property
    def names_file(self) -> str:
        return self.name + NAMES_SUFFIX

    @property
    def cells_file(self) -> str:
        return f"{STATE}/{self.name}.cells.csv"

    @property
    def picture_file(self) -> str:
        return f"{STATE}/{self.name}.jpg"

    def is_whole(self, folder: Path) -> bool:
        """Whether the worm was finished, and none of its files has been deleted since."""
        names = [*self.current, *self.corrections]
        return bool(self.current) and all((folder / name).exists() for name in names)

    def source_as_seen_from(self, folder: Path) -> Path:
        """Where the input is if it was moved or copied along with the output folder."""
        try:
            return Path(os.path.normpath(folder / os.path.relpath(self.input, self.folder)))
        except ValueError:  # They are on different drives.
            return self.input


def record_path(folder: Path, stem: str) -> Path:
    return folder / STATE / (stem + _RECORD_SUFFIX)


def read_records(folder: Path) -> list[Worm]:
    """Of every worm that any run has sent to this output folder."""
    paths = sorted((folder / STATE).glob("*" + _RECORD_SUFFIX))
    return [record for record in map(Worm.load, paths) if record is not None]


def list_worms(folder: Path) -> list[Worm]:
    """The worms of an output folder that failed or are finished, worst first."""

    def rank(record: Worm) -> tuple:
        score = -1 if record.failure or not record.quality else record.quality.expected_accuracy
        return score, io.natural_order(record.name)

    records = read_records(folder)
    return sorted((r for r in records if r.failure or r.is_whole(folder)), key=rank)


def checksum(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()


def stamp(files: list[Path]) -> str:
    """Changes whenever one of the files is touched."""
    return checksum((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files))


def _content(files: list[Path]) -> str:
    return checksum(map(file_digest, files))
