"""Putting the worms of a results folder into groups, and remembering how."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from nucleonym import copies, io
from nucleonym.batch.results.files import STATE, is_there
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.settings import GroupSettings
from nucleonym.batch.summary.sample_matching import rows_by_worm
from nucleonym.errors import InputError, listed
from nucleonym.files import atomic_path
from nucleonym.io import folded

_FILE = f"{STATE}/groups.json"
_CONTROL_FOLDER = re.compile(r"(?i)controls?|ctrl|wt|wild[ _-]?type|n2")
_DAY_FOLDER = re.compile(r"(?i)(day|batch)[ _-]?\d+|20\d\d[_-]?[01]\d[_-]?[0-3]\d")


@dataclass(frozen=True)
class Groups:
    """The group of each worm that has one."""

    of: dict[str, str] = field(default_factory=dict)
    """The name of each worm's group, by the worm's name."""
    names: list[str] = field(default_factory=list)
    control: str = ""
    notes: list[str] = field(default_factory=list)
    days: dict[str, str] = field(default_factory=dict)
    """The day or batch of each worm that has one."""
    blank: str = ""
    """The group without the reporter, if there is one."""

    def members(self, worms: list[Worm]) -> dict[str, list[Worm]]:
        """Return those of the worms that are in each group, the control's first."""
        return {name: [w for w in worms if self.of.get(w.name) == name] for name in self.names}


class Grouping(BaseModel):
    """How a results folder forms its groups."""

    settings: GroupSettings = GroupSettings()
    samples: list[io.Sample] = []
    """The rows of the sample sheet as last read, which are used if the file is out of reach."""

    @classmethod
    def stored(cls, folder: Path) -> Self:
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):
            return cls.model_validate_json((folder / _FILE).read_bytes())
        return cls()

    def save(self, folder: Path) -> None:
        if self != self.stored(folder):
            with atomic_path(folder / _FILE) as temporary:
                temporary.write_text(self.model_dump_json(), encoding="utf-8")

    def changed(self, wanted: GroupSettings | None) -> "Grouping":
        """Return a copy that has the `wanted` settings, with the sample sheet read anew."""
        wanted, settings = wanted or GroupSettings(), self.settings
        if wanted.samples is not None:
            settings = wanted.model_copy(update={"samples": wanted.samples.resolve()})
        elif wanted.group_by is not None:
            settings = wanted
        else:
            settings = settings.model_copy(update=wanted.model_dump(exclude_none=True))
        roles = {role: name for role in ("control", "blank") if (name := getattr(settings, role))}
        if settings.samples is None:
            for role in roles if settings.group_by != "folder" else ():
                raise InputError(f"A {role} needs groups, from a sample sheet or by folder.")
            return Grouping(settings=settings)
        is_away = settings.samples == self.settings.samples and not is_there(settings.samples)
        samples = self.samples if is_away else io.read_samples(settings.samples)
        names = _groups_in(samples)
        for role, name in roles.items():
            if _spelled(name, names) is None:
                raise InputError(_no_such_group(role, name, names))
        return Grouping(settings=settings, samples=samples)

    def groups(self, worms: list[Worm]) -> Groups:
        """Sort the worms, and say what did not match."""
        notes: list[str] = []
        if self.settings.samples is not None:
            rows, notes = rows_by_worm(self.samples, self.settings.samples, worms)
            of = {worm: row.group for worm, row in rows.items()}
            days = {worm: row.day for worm, row in rows.items()}
            names = _groups_in(self.samples)
        elif self.settings.group_by == "folder":
            folders = _group_folders([worm.input for worm in worms], self.settings.control)
            names = _folder_names(folders.values())
            spellings = {folded(name): name for name in names}
            of = {worm.name: spellings[folded(folders[worm.input].name)] for worm in worms}
            days = {worm.name: _day_folder(worm.input, folders[worm.input]) for worm in worms}
            notes = _pooled_folders(folders.values(), names)
        else:
            return Groups()
        blank = _spelled(self.settings.blank or "", names)
        first = next((name for name in names if name != blank), blank or "")
        wanted = self.settings.control or first
        if (control := _spelled(wanted, names)) is None:
            notes.append(_no_such_group("control", wanted, names))
        if self.settings.blank and blank is None:
            notes.append(_no_such_group("blank", self.settings.blank, names))
        names.sort(key=lambda name: name != control)
        if repeated := _copies(worms, of):
            notes.append(
                f"Not compared, as another input has the very same data: {listed(repeated)}."
            )
        of = {worm: group for worm, group in of.items() if worm not in repeated}
        return Groups(of, names, control or "", notes, days, blank or "")


def stored_group_settings(folder: Path) -> GroupSettings:
    """Return how the last run grouped the worms of a results folder."""
    return Grouping.stored(folder).settings


def group_names(settings: GroupSettings, inputs: list[Path]) -> list[str]:
    """Return the groups that these files would be put in, with the default control first."""
    if settings.samples is not None:
        return _groups_in(io.read_samples(settings.samples))
    if settings.group_by != "folder":
        return []
    return _folder_names(_group_folders(inputs, settings.control).values())


def _group_folders(inputs: list[Path], control: str | None) -> dict[Path, Path]:
    """Return the folder that is each input's group: its own, or a parent beside the control's.

    So wt/day1 and mutant/day1 are the groups wt and mutant, as are day1/wt and day1/mutant.
    """

    def is_control(name: str) -> bool:
        return bool(_spelled(control, [name]) if control else _CONTROL_FOLDER.fullmatch(name))

    def nearest(path: Path, is_wanted: Callable[[Path], bool]) -> Path | None:
        return next(filter(is_wanted, path.parents), None)

    controls = {nearest(path, lambda folder: is_control(folder.name)) for path in inputs}
    homes = {folder.parent for folder in controls if folder}
    beside = {path: nearest(path, lambda f: f.parent in homes) or path.parent for path in inputs}
    return beside if len(set(beside.values())) > 1 else {path: path.parent for path in inputs}


def _day_folder(path: Path, group: Path) -> str:
    """Return the name of a folder such as day1 or 2026-03-14, in or just around a group's."""
    near = [folder for folder in path.parents if group in folder.parents] + [group.parent]
    days = (re.sub("[ _-]", "", folded(f.name)) for f in near if _DAY_FOLDER.fullmatch(f.name))
    return next(days, "")


def _folder_names(folders: Collection[Path]) -> list[str]:
    names = sorted({folded(f.name): f.name for f in folders}.values(), key=io.natural_order)
    return sorted(names, key=lambda name: not _CONTROL_FOLDER.fullmatch(name))


def _pooled_folders(folders: Collection[Path], names: list[str]) -> list[str]:
    distinct = sorted(set(folders))
    paths = {name: [f for f in distinct if folded(f.name) == folded(name)] for name in names}
    return [f"The group {name} pools {listed(own)}." for name, own in paths.items() if len(own) > 1]


def _copies(worms: list[Worm], of: dict[str, str]) -> list[str]:
    """Return the worms that are copies of others, and so would count twice.

    Of copies within one group the first is kept. Of copies in different groups none is.
    """
    columns = copies.arrangement(np.empty((0, 3))).shape[1]
    measured, alike = defaultdict(list), defaultdict(list)
    for worm in worms:
        if worm.arrangement and worm.name in of:
            measured[worm.measurements].append(worm)
    for own in (own for own in measured.values() if len(own) > 1):
        arrangements = [np.frombuffer(w.arrangement, np.float32).reshape(-1, columns) for w in own]
        firsts = copies.find_copies(arrangements)
        for index, worm in enumerate(own):
            alike[own[firsts.get(index, index)].name].append(worm.name)
    return [
        worm
        for same in alike.values()
        for worm in (same[1:] if len({of[name] for name in same}) == 1 else same)
    ]


def _groups_in(samples: list[io.Sample]) -> list[str]:
    return list(dict.fromkeys(sample.group for sample in samples if sample.group))


def _spelled(wanted: str, names: list[str]) -> str | None:
    return next((name for name in names if folded(name) == folded(wanted.strip())), None)


def _no_such_group(role: str, wanted: str, names: list[str]) -> str:
    return f'There is no group "{wanted}" to be the {role}. The groups are: {listed(names)}.'
