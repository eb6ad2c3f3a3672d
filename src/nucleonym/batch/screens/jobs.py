"""One specimen to be brought up to date, and what became of it."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Literal

from nucleonym.atlas import ATLAS_SUFFIX, Atlas
from nucleonym.batch.results.checksums import InputChecksum, checksum, same_content
from nucleonym.batch.results.files import STATE, is_there, locked, staging_folder
from nucleonym.batch.results.state import SpecimenState, read_state, state_path
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.settings import ScreenSettings
from nucleonym.errors import InputError
from nucleonym.files import file_digest
from nucleonym.settings import Settings

_load_copy = lru_cache(maxsize=1)(Atlas.load)  # Its file is named after its content.


@dataclass(frozen=True)
class Outcome:
    """What a run did with one worm, or with an input that failed."""

    status: Literal["named", "corrected", "updated", "unchanged", "failed"]
    """The summary took in the corrections of a corrected worm, and any other change of an
    updated one. Neither was named anew."""
    worm: Worm


@dataclass(frozen=True)
class Job:
    """All that a worker, on any machine, needs in order to do one scene of one input."""

    input: Path
    scene: int | None
    folder: Path
    name: str
    settings: ScreenSettings
    atlas: str
    """The file name of the atlas's copy, or "" for the built-in one."""
    requested: bool = True
    """Whether the input was given to this run. If not, it is never named."""
    projects: tuple[Path, ...] = ()
    """Those that may hold corrections to it, the preferred one first."""
    mirrored: bool | None = None
    """The hand that the batch's other animals show, if its own is in doubt."""

    @property
    def state_path(self) -> Path:
        return state_path(self.folder, self.name)

    @property
    def key(self) -> str:
        """Stands for the name in hidden paths, which Windows limits to 260 characters."""
        return checksum([self.name])[:12]

    def locked(self, on_wait: Callable[[], object] = lambda: None) -> AbstractContextManager:
        return locked(self.folder, self.key, on_wait)

    def load_atlas(self) -> Atlas:
        return _load_copy(self.folder / STATE / self.atlas) if self.atlas else Atlas.builtin()

    def naming_settings(self) -> Settings:
        """Its settings without those of batches, and with any hand that the batch gave it."""
        stages = {stage: getattr(self.settings, stage) for stage in Settings.stages()}
        hand = {} if self.mirrored is None else {"mirrored": self.mirrored}
        return Settings.model_validate(stages | hand)

    def state(self) -> SpecimenState:
        """As it is on disk, but with the present places and without any earlier failure."""
        new = SpecimenState(name=self.name, input=self.input, folder=self.folder)
        state = read_state(self.state_path) or new
        if is_there(self.input):
            first = state.renamed_from or state.input.name
            state.renamed_from = "" if first.casefold() == self.input.name.casefold() else first
            state.input, state.folder = self.input, self.folder
        state.scene = state.scene if self.scene is None else self.scene
        state.failure = state.warning = ""
        return state

    def projects_checksum(self) -> str:
        return checksum(map(file_digest, self.projects)) if self.projects else ""

    def would_repeat(self, state: SpecimenState, now: InputChecksum | None) -> bool:
        """Whether naming it would only give the results that it has."""
        return (
            state.automatic
            and state.settings == self.settings
            and self.mirrored in (None, state.mirrored)
            and same_content(now, state.original)
            and _same_atlas(self.folder, state.atlas, self.atlas)
            and state.is_whole(self.folder)
        )

    def is_done(self, state: SpecimenState) -> bool:
        """Whether doing it again would change nothing."""
        now = state.checksum_of(self.input)
        if self.requested:
            named = bool(state.corrections) or self.would_repeat(state, now)
            if now is None or not named or state.settings != self.settings:
                return False
            if not _same_atlas(self.folder, state.atlas, self.atlas):
                return False
        return (
            (state.is_whole(self.folder) if self.requested else bool(state.current))
            and (now is None or same_content(now, state.last_read))
            and state.corrections == state.find_corrections(self.folder)
            and self.projects_checksum() in ("", state.projects)
            and not staging_folder(self.folder, self.key).exists()
        )

    def skip_if_done(self) -> list[Outcome]:
        """With the lock held: its unchanged worms, or none if there is work to do."""
        state = self.state()
        if not self.is_done(state):
            return []
        state.last_read = state.checksum_of(self.input) or state.last_read
        if state != read_state(self.state_path):
            state.save(self.state_path)
        return [Outcome("unchanged", worm) for worm in state.rows(self.folder)]

    def fail(self, message: str, *, outdated: bool = True) -> list[Outcome]:
        """Store a failure. Earlier results leave the summary if outdated and uncorrected."""
        state = SpecimenState(name=self.name, input=self.input, folder=self.folder)
        with suppress(OSError, ValueError), self.locked():  # The disk may be the very cause.
            state = self.state()
            has_results = bool(state.rows(self.folder))
            if has_results and not is_there(self.input):
                return [Outcome("failed", state.failed_with(f"{message} Its results are kept."))]
            if has_results and (not outdated or state.find_corrections(self.folder)):
                state.warning = f"{message} The summary has its earlier results."
            else:
                state.failure = message
            state.save(self.state_path)
        return [Outcome("failed", state.failed_with(message))]


def atlas_copy_name(atlas: Atlas) -> str:
    """Equal atlases have equal names."""
    content = BytesIO()
    atlas.write(content)
    return hashlib.sha256(content.getvalue()).hexdigest()[:16] + ATLAS_SUFFIX


@lru_cache(maxsize=64)
def _same_atlas(folder: Path, earlier: str, present: str) -> bool:
    if earlier == present or not (earlier and present):
        return earlier == present
    with suppress(InputError, OSError):  # The same atlas may be in an older format.
        return atlas_copy_name(Atlas.load(folder / STATE / earlier)) == present
    return False
