"""Named sets of cells, kept in the user's data folder."""

import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs
from pydantic import TypeAdapter, ValidationError

from nucleonym.errors import InputError
from nucleonym.files import atomic_path

_SETS = TypeAdapter(dict[str, tuple[str, ...]])


def load_cell_sets() -> dict[str, tuple[str, ...]]:
    """Return the names in each saved set, by its title."""
    try:
        return _SETS.validate_json(_path().read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (ValidationError, UnicodeError) as error:
        raise InputError(f"{_path()} is damaged. Mend or delete it to use sets.") from error


def save_cell_set(title: str, names: Iterable[str], *, replace: bool = False) -> None:
    """Keep a set. One with the same title, in any letter case, is replaced only if asked."""
    title, members = title.strip(), tuple(dict.fromkeys(filter(None, map(str.strip, names))))
    if not (title and members):
        raise InputError("A set needs a title and at least one named cell.")
    others = _without(title, saved := load_cell_sets())
    if len(others) < len(saved) and not replace:
        raise InputError(f'There is already a set called "{title}".')
    _write(others | {title: members})


def delete_cell_set(title: str) -> None:
    """Forget a set, if there is one with this title."""
    _write(_without(title.strip(), load_cell_sets()))


def _without(title: str, sets: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    return {other: names for other, names in sets.items() if other.casefold() != title.casefold()}


def _write(sets: dict[str, tuple[str, ...]]) -> None:
    _path().parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(_path()) as temporary:
        temporary.write_bytes(_SETS.dump_json(sets, indent=1))


def _path() -> Path:
    usual = platformdirs.user_data_path("nucleonym", appauthor=False) / "cell-sets.json"
    return Path(os.environ.get("NUCLEONYM_CELL_SETS") or usual)
