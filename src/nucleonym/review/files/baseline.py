"""The hidden copy of what was exported, against which edits in other programs are found.

It is a project whose atlas is kept once for the whole folder.
"""

import hashlib
from pathlib import Path

from nucleonym.archives import read_members, reading_archive
from nucleonym.files import atomic_path
from nucleonym.review.files.members import ATLAS, MOST_GIGABYTES, from_members, to_members
from nucleonym.review.files.project import write_members
from nucleonym.review.model import Review
from nucleonym.review.snapshot import Snapshot

_FOLDER = ".review"
_ATLAS_NAME = "atlas name"


def write_baseline(now: Snapshot, folder: Path, stem: str, home: Path) -> None:
    """Write into `folder`, which will end up as `home`. The shared atlas goes there at once."""
    members = to_members(Review(now, title=stem), home)
    atlas = members.pop(ATLAS)
    shared = home / _FOLDER / f"{hashlib.sha256(atlas).hexdigest()[:16]}.atlas"
    baseline = folder / _FOLDER / f"{stem}.zip"
    for path in (shared, baseline):
        path.parent.mkdir(parents=True, exist_ok=True)
    if not shared.exists():
        with atomic_path(shared) as temporary:
            temporary.write_bytes(atlas)
    write_members(members | {_ATLAS_NAME: shared.name.encode()}, baseline)


def read_baseline(folder: Path, stem: str) -> Review | None:
    """What was exported under this stem, if that is known."""
    baseline = folder / _FOLDER / f"{stem}.zip"
    if not baseline.exists():
        return None
    with reading_archive(baseline, "project"):
        members = read_members(baseline, MOST_GIGABYTES)
        shared = baseline.with_name(members[_ATLAS_NAME].decode())
    with reading_archive(shared, "project"):
        members[ATLAS] = shared.read_bytes()
    with reading_archive(baseline, "project"):
        return from_members(members, folder)
