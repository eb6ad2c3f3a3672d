"""The file of a recording: a zip archive with its points, tracks and names, and no images."""

from pathlib import Path

from nucleonym.archives import read_members, reading_archive
from nucleonym.files import PathLike, check_replaceable
from nucleonym.recordings.files.members import from_members, to_members
from nucleonym.recordings.recording import Recording
from nucleonym.review.files.members import MOST_GIGABYTES
from nucleonym.review.files.project import write_members


def save_recording(recording: Recording, path: PathLike) -> None:
    """Write a recording. If that fails, any file that was there stays whole."""
    path = Path(path).absolute()
    check_replaceable([path], lambda _: "", inputs=filter(None, [recording.source.path]))
    write_members(to_members(recording, path.parent), path)


def open_recording(path: PathLike) -> Recording:
    """Read what `save_recording` wrote. The input that was tracked need not be there."""
    path = Path(path).absolute()
    with reading_archive(path, "recording"):
        return from_members(read_members(path, MOST_GIGABYTES), path.parent)
