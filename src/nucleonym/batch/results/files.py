"""Knowing which files a screen wrote, so that it replaces those and never a user's work."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from nucleonym.files import PathLike, atomic_path

REPORT = "report.html"
SUMMARY = "summary"
STATE = ".batch"
"""The folder, inside the output folder, in which a screen keeps what only it reads."""


def is_results_folder(path: PathLike) -> bool:
    """Whether a screen has written its results here."""
    return Path(path, STATE).is_dir()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class WrittenFiles(BaseModel):
    """A group of files that are written together, with a checksum of each."""

    version: Literal[1] = 1
    written: dict[str, list[str]] = {}
    """For each path in the output folder, every content that may be there and is not a user's."""
    current: list[str] = []
    """The paths of the latest writing, or none if that was interrupted."""

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """None if it is missing or damaged, which makes its files a user's."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def save(self, path: Path) -> None:
        with atomic_path(path) as temporary:
            temporary.write_text(self.model_dump_json(indent=1), encoding="utf-8")

    def is_users(self, folder: Path, name: str) -> bool:
        """Whether there is a file here that someone else wrote or has edited."""
        path = folder / name
        if path.is_symlink() or path.is_dir():
            return True
        return path.exists() and file_digest(path) not in self.written.get(name, [])

    def publish(self, staged: Path, folder: Path, ledger_path: Path) -> None:
        """Move the staged files into `folder`. A crash at any point leaves the ledger true."""
        digests = {name: file_digest(staged / name) for name in staged_names(staged)}
        for name, digest in digests.items():
            self.written[name] = [*self.written.get(name, []), digest]
        self.current = []
        self.save(ledger_path)
        for name in digests:
            (folder / name).parent.mkdir(exist_ok=True)
            (staged / name).replace(folder / name)
        self.written |= {name: [digest] for name, digest in digests.items()}
        self.current = list(digests)
        self.save(ledger_path)


@contextmanager
def staging(folder: Path, key: str) -> Iterator[Path]:
    """An empty stand-in for the output folder. What a killed run left under `key` is cleared."""
    staged = folder / STATE / f"staging-{key}"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir()
    try:
        yield staged
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def staged_names(staged: Path) -> list[str]:
    files = (path for path in staged.rglob("*") if path.is_file())
    return sorted(path.relative_to(staged).as_posix() for path in files)
