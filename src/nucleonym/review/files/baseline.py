"""The hidden copy of what was exported, against which edits in other programs are found.

It is a project whose atlas is kept once for the whole folder, under its checksum.
"""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from nucleonym.archives import read_members, reading_archive
from nucleonym.atlas import ATLAS_SUFFIX, Atlas, identity
from nucleonym.review.files.members import ATLAS, MOST_GIGABYTES, from_members, to_members
from nucleonym.review.files.project import write_members
from nucleonym.review.model import Review
from nucleonym.review.snapshot import Snapshot

HIDDEN = ".review"
_ATLAS_NAME = "atlas name"
_load_shared = lru_cache(maxsize=8)(Atlas.load)  # Each file is named after its content.


def share_atlas(atlas: Atlas, folder: Path) -> str:
    """Keep a hidden copy of an atlas in a folder of results, and return its checksum."""
    checksum = identity.checksum(atlas)
    if not (path := folder / HIDDEN / (checksum + ATLAS_SUFFIX)).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        atlas.save(path)
    return checksum


def shared_atlas(checksum: str, folder: Path) -> Atlas:
    """Return an atlas that `share_atlas` has kept."""
    return _load_shared(folder / HIDDEN / (checksum + ATLAS_SUFFIX))


def to_shared_members(review: Review, folder: Path) -> dict[str, bytes]:
    """Return the members of a project in `folder`, with only the name of its shared atlas."""
    members = {name: part for name, part in to_members(review, folder).items() if name != ATLAS}
    checksum = share_atlas(review.now.annotation.atlas, folder)
    return members | {_ATLAS_NAME: (checksum + ATLAS_SUFFIX).encode()}


def from_shared_members(members: Mapping[str, bytes], folder: Path) -> Review:
    """Return the review that `to_shared_members` was given, without its image."""
    atlas = shared_atlas(Path(members[_ATLAS_NAME].decode()).stem, folder)
    return from_members(members, folder, atlas)


def write_baseline(now: Snapshot, folder: Path, stem: str, home: Path) -> None:
    """Write the baseline into `folder`, which will become `home`.

    The shared atlas goes straight to `home`.
    """
    (folder / HIDDEN).mkdir(parents=True, exist_ok=True)
    write_members(to_shared_members(Review(now, title=stem), home), folder / HIDDEN / f"{stem}.zip")


def read_baseline(folder: Path, stem: str) -> Review | None:
    """Return what was exported under this stem, if that is known."""
    if not (baseline := folder / HIDDEN / f"{stem}.zip").exists():
        return None
    with reading_archive(baseline, "project"):
        return from_shared_members(read_members(baseline, MOST_GIGABYTES), folder)
