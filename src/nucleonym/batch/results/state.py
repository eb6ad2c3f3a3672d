"""What a results folder remembers of each specimen, so that a later run can carry on."""

import json
import os
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from nucleonym import io
from nucleonym.batch.results.checksums import InputChecksum
from nucleonym.batch.results.files import STATE, WrittenFiles
from nucleonym.batch.results.migration import from_version_1
from nucleonym.batch.results.worms import Worm, WormResult
from nucleonym.batch.settings import ScreenSettings
from nucleonym.files import file_digest
from nucleonym.left_out import LeftOut
from nucleonym.review.files.suffixes import NAMES_SUFFIX

_SUFFIX = ".record.json"


def _portable(path: object) -> object:
    """A path from Windows must still fall into its parts on other systems."""
    is_windows = isinstance(path, str) and PureWindowsPath(path).drive
    return PureWindowsPath(str(path)).as_posix() if is_windows else path


class SpecimenState(WrittenFiles):
    """One scene of one input, and the worms that were found in it."""

    version: Literal[2] = 2
    name: str
    input: Annotated[Path, BeforeValidator(_portable)]
    folder: Annotated[Path, BeforeValidator(_portable)]
    """Where the results were, so that they can move along with the inputs."""
    scene: int | None = None
    renamed_from: str = ""
    """The first file name of an input that now has another."""

    original: InputChecksum | None = None
    """Of the input that the results belong to."""
    last_read: InputChecksum | None = None
    """Of the input when the results were last written; None if it could not be read."""
    settings: ScreenSettings = ScreenSettings()
    atlas: str = ""
    """The file name of the atlas's copy, or "" for the built-in one."""
    mirrored: bool | None = None
    """The hand that it was named with because the batch's other animals have it."""
    automatic: bool = False
    """Whether the results are just what naming `original` with these settings gave."""

    corrections: dict[str, str] = Field(default_factory=dict)
    """The user's files that the summary follows, with their checksums."""
    projects: str = ""
    """A checksum of the projects elsewhere that were considered."""
    imported: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """By worm, the checksums of the one that was taken in and of its copy here."""

    worms: list[WormResult] = Field(default_factory=list)
    left_out: tuple[LeftOut, ...] = ()
    failure: str = ""
    """Why there are no results, or why those that there are stay out of the summary."""
    warning: str = ""
    """Why results that are still in the summary could not be brought up to date."""

    def places(self, folder: Path) -> list[Path]:
        """Where the input is if it was moved or copied along with the results, and if not."""
        try:
            relative = os.path.relpath(self.input, self.folder)
        except ValueError:  # They are on different drives.
            return [self.input]
        return list(dict.fromkeys([Path(os.path.normpath(folder / relative)), self.input]))

    def checksum_of(self, path: Path) -> InputChecksum | None:
        return InputChecksum.of(path, self.last_read, self.original)

    def known_worms(self) -> list[WormResult]:
        """Every worm that may have files, including those of an interrupted run."""
        tables = (name for name in self.written if name.endswith(NAMES_SUFFIX))
        names = [*(worm.name for worm in self.worms), *self.imported]
        names += [*(table.removesuffix(NAMES_SUFFIX) for table in tables), self.name]
        return [WormResult(name=name) for name in dict.fromkeys(names)]

    def find_corrections(self, folder: Path) -> dict[str, str]:
        """The projects, tables and masks that are now a user's work, with their checksums."""
        names = (name for worm in self.known_worms() for name in worm.editable_files)
        return {name: file_digest(folder / name) for name in names if self.is_users(folder, name)}

    def is_whole(self, folder: Path) -> bool:
        """Whether it was finished, and none of its files has been deleted since."""
        return bool(self.current) and all((folder / name).exists() for name in self.current)

    def failed_with(self, failure: str) -> Worm:
        about = self.model_dump(include={"name", "input", "scene"})
        is_segmented = bool(self.current) and not self.worms
        return Worm(
            **about, specimen=self.name, status="failed", failure=failure, is_segmented=is_segmented
        )

    def rows(self, folder: Path) -> list[Worm]:
        """Its finished worms, or its failure."""
        if self.failure:
            return [self.failed_with(self.failure)]
        notes = [self.warning] if self.warning else []
        if self.mirrored is not None:
            hand = "mirrored" if self.mirrored else "not mirrored"
            notes.append(f"It was taken as {hand}, like the other animals of its batch.")
        if self.renamed_from:
            notes.append(f"Its input was renamed from {self.renamed_from} to {self.input.name}.")
        return [
            Worm(
                **worm.model_dump(exclude={"notes"}),
                notes=worm.notes + notes,
                specimen=self.name,
                input=self.input,
                scene=self.scene,
                left_out=self.left_out if worm is self.worms[0] else (),
                status="corrected"
                if self.corrections.keys() & worm.editable_files
                else "automatic",
            )
            for worm in (self.worms if self.current else [])
            if worm.can_be_opened(folder)
            and all((folder / name).exists() for name in (worm.cells_file, worm.picture_file))
        ]


def state_path(folder: Path, name: str) -> Path:
    return folder / STATE / (name + _SUFFIX)


def read_state(path: Path) -> SpecimenState | None:
    """None if it is missing or damaged, which makes the specimen's files a user's."""
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] == 1:
            fields = from_version_1(fields, path.parent)
        return SpecimenState.model_validate(fields)
    except (FileNotFoundError, KeyError, TypeError, ValueError):
        return None


def read_states(folder: Path) -> list[SpecimenState]:
    """Of every specimen that any run has sent to this folder."""
    paths = sorted((folder / STATE).glob("*" + _SUFFIX))
    return [state for state in map(read_state, paths) if state is not None]


def list_worms(folder: Path) -> list[Worm]:
    """The worms of a results folder that failed or are finished, worst first."""

    def rank(worm: Worm) -> tuple:
        return worm.quality.expected_accuracy if worm.quality else -1, io.natural_order(worm.name)

    return sorted((worm for state in read_states(folder) for worm in state.rows(folder)), key=rank)
