"""What a user says of a table's columns, as in "z=Depth, y=Row, x=#3, name=Neuron"."""

import re
from collections.abc import Mapping

from nucleonym.errors import InputError

STATED_ROLES = (*"zyx", "name", "id", "pinned", "radius", "volume", "red", "green", "blue", "t")
"""What a column can be said to hold."""

StatedColumns = str | Mapping[str, str]
"""A title for some of the roles. "#3" is the third column, and "" says that there is none."""

_BETWEEN_PAIRS = re.compile(r'\s*[,;]\s*(?=\w+\s*=)(?=(?:[^"]*"[^"]*")*[^"]*$)')
_PLACE = re.compile(r"#([0-9]{1,6})")


def parse_columns(stated: StatedColumns) -> dict[str, str]:
    """Return return the title that is stated for each role."""
    titles: dict[str, str] = {}
    for role, title in _pairs(stated) if isinstance(stated, str) else stated.items():
        role, title = str(role).strip().lower(), str(title).strip()
        if role not in STATED_ROLES:
            raise InputError(f'A column cannot hold "{role}". Use {", ".join(STATED_ROLES)}.')
        if role in titles:
            raise InputError(f"Two columns are given for {role}.")
        if title and title in titles.values():
            raise InputError(f'The column "{title}" is given twice.')
        if place_of(title) == -1:
            raise InputError("Columns are counted from #1.")
        if not title and role in "zyx":
            raise InputError(f"Centres need a column for {role}.")
        titles[role] = title
    return titles


def format_columns(stated: StatedColumns) -> str:
    """Return the text that `parse_columns` reads back, the same however it was first spelled."""
    titles = parse_columns(stated)
    return ", ".join(f"{role}={_quoted(titles[role])}" for role in STATED_ROLES if role in titles)


def place_of(title: str) -> int | None:
    """Return the column, counted from 0, that a title such as "#3" stands for."""
    match = _PLACE.fullmatch(title)
    return int(match[1]) - 1 if match else None


def _pairs(text: str) -> list[tuple[str, str]]:
    pairs = []
    for pair in filter(None, _BETWEEN_PAIRS.split(text.strip(" ,;"))):
        role, equals, title = map(str.strip, pair.partition("="))
        if not equals:
            raise InputError('Give the columns as in "z=Depth, y=Row, x=#3, name=Neuron".')
        is_quoted = len(title) > 1 and title[0] == title[-1] == '"'
        pairs.append((role, title[1:-1].replace('""', '"') if is_quoted else title))
    return pairs


def _quoted(title: str) -> str:
    return '"' + title.replace('"', '""') + '"' if re.search('[,;"]', title) else title
