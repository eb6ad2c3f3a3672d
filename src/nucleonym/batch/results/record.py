"""What a results folder remembers of each scene, so that a later run can carry on."""

import os
from collections.abc import Container
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from nucleonym.batch.results.channel_choice import ChannelChoice, ChannelEvidence
from nucleonym.batch.results.checksums import InputChecksum, checksum
from nucleonym.batch.results.files import STATE, WrittenFiles
from nucleonym.batch.results.worms import Worm, WormResult
from nucleonym.batch.settings import ScreenSettings
from nucleonym.io.joining.file_set import FileSet, StoredPart, placed_parts
from nucleonym.left_out import LeftOut
from nucleonym.settings import Settings

_SUFFIX = ".scene.json"


def _portable(path: object) -> object:
    """Return a Windows path with forward slashes, so that other systems can split it into parts."""
    is_windows = isinstance(path, str) and PureWindowsPath(path).drive
    return PureWindowsPath(str(path)).as_posix() if is_windows else path


class Recipe(BaseModel):
    """The key of an automatic result: the data, settings and atlas that determine it."""

    data: str
    """The checksum of the input's bytes."""
    settings: Settings
    atlas: str | None
    """The atlas's checksum; None if it is not known, so that no run asks for this recipe."""
    channel_choice: ChannelChoice = ChannelChoice()


class Record(WrittenFiles):
    """One scene of one input. Its `written` files are exports, which can be made again."""

    version: Literal[3] = 3
    name: str
    input: Annotated[Path, BeforeValidator(_portable)]
    folder: Annotated[Path, BeforeValidator(_portable)]
    """Where the results were, so that they can move along with the inputs."""
    parts: tuple[StoredPart, ...] = ()
    """The files of an input that has several, of which `input` is the first."""
    is_guessed: bool = False
    """Whether the parts were joined by their names alone."""
    is_absorbed: bool = False
    """Whether the scene's input, which had no named worm, has since become a part of another."""
    scene: int | None = None
    renamed_from: str = ""
    """The first file name of an input that now has another."""
    original: InputChecksum | None = None
    """The checksum of the input that the worms came from, by which it is found after a move."""

    settings: ScreenSettings = ScreenSettings()
    atlas: str | None = None
    """The atlas that the last run on this input asked for, together with `settings`."""
    mirrored: bool | None = None
    """Whether the scene's animals are mirror images, if a user has settled that for the batch."""
    priors: dict[str, float] = Field(default_factory=dict)
    """The log odds, from the rest of the batch, that each doubtful worm is a mirror image."""
    channel_evidence: ChannelEvidence | None = None
    channel_choice: ChannelChoice = ChannelChoice()
    """The channels that the rest of the batch suggests, in place of the scene's own choice."""

    recipe: Recipe | None = None
    """The key of the scene's automatic result, if it has one."""
    refusal: str = ""
    """The reason why the automatic result has no names."""

    last_read: InputChecksum | None = None
    """The input when the exports were made; None if it could not be read."""
    sources: str = ""
    """A checksum of all else that the exports were made from."""
    worms: list[WormResult] = Field(default_factory=list)
    left_out: tuple[LeftOut, ...] = ()

    failure: str = ""
    """Why the last attempt failed, if it did."""
    is_outdated: bool = False
    """Whether naming failed, which keeps the scene's earlier worms out of the summary."""

    @property
    def result_file(self) -> str:
        """The path of the scene's automatic result in the results folder."""
        key = self.recipe and self.recipe.model_dump_json(exclude_defaults=True)
        return f"{STATE}/{self.name}.{checksum([key])[:12]}.zip"

    def asked_recipe(self, data: str) -> Recipe:
        """Return the recipe for an input with this checksum.

        The batch's choice of channels holds only for the data and settings that it was made on.
        """
        own = Recipe(data=data, settings=self.settings.for_naming(), atlas=self.atlas)
        chosen = {"channel_choice": self.channel_choice}
        is_same = self.recipe and self.recipe.model_copy(update=chosen) == own.model_copy(
            update=chosen
        )
        return own.model_copy(update=chosen) if is_same else own

    def places(self, folder: Path) -> list[Path]:
        """Return where the input is if it was moved along with the results, and if it was not."""
        try:
            relative = os.path.relpath(self.input, self.folder)
        except ValueError:  # the two paths are on different drives
            return [self.input]
        return list(dict.fromkeys([Path(os.path.normpath(folder / relative)), self.input]))

    def files_at(self, path: Path) -> FileSet:
        """Return the files of its input, given where the first is now."""
        return FileSet(path, placed_parts(self.parts, path), is_guessed=self.is_guessed)

    def checksum_of(self, files: FileSet) -> InputChecksum | None:
        return InputChecksum.of(files, self.last_read, self.original)

    def failed_with(self, failure: str) -> Worm:
        about = self.model_dump(include={"name", "input", "scene"})
        about["parts"] = self.files_at(self.input).parts
        is_segmented = bool(self.refusal and self.current) and not self.worms
        return Worm(**about, specimen=self.name, failure=failure, is_segmented=is_segmented)

    def rows(self, folder: Path) -> list[Worm]:
        """Return the scene's finished worms, or else its failure, as lists show them."""
        if self.is_absorbed and not self.worms:
            return []
        if (failure := self.failure or self.refusal) and (self.is_outdated or not self.worms):
            return [self.failed_with(failure)]
        notes = [f"{self.failure} The summary has its earlier results."] if self.failure else []
        if self.renamed_from:
            notes.append(f"Its input was renamed from {self.renamed_from} to {self.input.name}.")
        return [
            Worm(
                **dict(worm.model_copy(update={"notes": worm.notes + notes})),
                specimen=self.name,
                input=self.input,
                parts=self.files_at(self.input).parts,
                scene=self.scene,
                left_out=self.left_out if worm is self.worms[0] else (),
            )
            for worm in (self.worms if self.current else [])
            if worm.can_be_opened(folder)
            and all((folder / name).exists() for name in (worm.cells_file, worm.picture_file))
        ]


def record_path(folder: Path, name: str) -> Path:
    return folder / STATE / (name + _SUFFIX)


def read_record(path: Path) -> Record | None:
    """Read a record.

    Return None if it is missing or damaged: the scene's files are then a user's.
    """
    return Record.read(path)


def read_records(folder: Path, but: Container[str] = ()) -> list[Record]:
    """Return the record of every scene that any run has sent to this folder, `but` for some."""
    paths = sorted((folder / STATE).glob("*" + _SUFFIX))
    wanted = (path for path in paths if path.name.removesuffix(_SUFFIX) not in but)
    return list(filter(None, map(read_record, wanted)))
