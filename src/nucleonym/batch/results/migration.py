"""Reading the state that version 1 kept: one worm per input, and flat settings."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from nucleonym.batch.results.checksums import checksum
from nucleonym.batch.results.worms import WormResult
from nucleonym.files import file_digest

_DEFAULTS = {
    "labels": False,
    "channel": None,
    "voxel_size": None,
    "method": "auto",
    "scene": None,
    "export": "none",
}


def from_version_1(old: dict[str, Any], state_folder: Path) -> dict[str, Any]:
    """The fields of a `SpecimenState`."""
    worm, settings, quality = WormResult(name=old["stem"]), old["settings"], old["quality"]
    new = {key: old[key] for key in ("written", "current", "folder", "corrections", "failure")}
    new |= {
        "name": worm.name,
        "input": old["source"],
        "scene": settings["scene"],
        "original": old["fingerprint"],
        "last_read": None,  # so that it is measured again, now with spill and on or off
        "settings": settings | {"scene": None},
        "atlas": _atlas_copy(state_folder, _flat_json(settings), old["recipe"]),
        "automatic": not old["corrections"],
    }
    if quality:
        quality = quality | {"channel": settings["channel"]}
        new["worms"] = [{"name": worm.name, "quality": quality, "notes": old["notes"]}]
    # Only a note tells that the levels were dropped, or taken from an image that was replaced.
    if any(note.startswith("Its input ") for note in old["notes"]):
        new["corrections"] = {}
        new["written"].pop(worm.cells_file, None)
    return new


def _flat_json(settings: dict[str, Any]) -> str:
    chosen = {key: settings[key] for key, default in _DEFAULTS.items() if settings[key] != default}
    return json.dumps(chosen, separators=(",", ":"))


@lru_cache(maxsize=64)
def _atlas_copy(state_folder: Path, settings: str, recipe: str) -> str:
    """One checksum stood for the settings and the atlas. Only the built-in one was not copied."""
    for copy in state_folder.glob("*.atlas"):
        if checksum([settings, file_digest(copy)]) == recipe:
            return copy.name
    return ""
