"""Putting the worms of a results folder into groups, and remembering how."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from nucleonym import io
from nucleonym.batch.results.files import STATE, is_there
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.settings import GroupSettings
from nucleonym.errors import InputError, listed
from nucleonym.files import atomic_path
from nucleonym.io import folded

_FILE = f"{STATE}/groups.json"
_CONTROL_FOLDER = re.compile(r"(?i)controls?|ctrl|wt|wild[ _-]?type|n2")
_Name = tuple[str, ...]
"""The last parts of a path, folded."""


@dataclass(frozen=True)
class Groups:
    """The group of each worm that has one."""

    of: dict[str, str] = field(default_factory=dict)
    """By the worm's name."""
    names: list[str] = field(default_factory=list)
    control: str = ""
    notes: list[str] = field(default_factory=list)


class Grouping(BaseModel):
    """How a results folder forms its groups."""

    settings: GroupSettings = GroupSettings()
    samples: list[io.Sample] = []
    """The sheet as it last was, for when it is away."""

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
        """With what is `wanted` in place of what was chosen before, and its sheet read anew."""
        wanted, settings = wanted or GroupSettings(), self.settings
        if wanted.samples is not None:
            settings = wanted.model_copy(update={"samples": wanted.samples.resolve()})
        elif wanted.group_by is not None:
            settings = wanted
        elif wanted.control is not None:
            settings = settings.model_copy(update={"control": wanted.control})
        if settings.samples is None:
            if settings.control and settings.group_by != "folder":
                raise InputError("A control needs groups, from a sample sheet or by folder.")
            return Grouping(settings=settings)
        is_away = settings.samples == self.settings.samples and not is_there(settings.samples)
        samples = self.samples if is_away else io.read_samples(settings.samples)
        names = _groups_in(samples)
        if settings.control and _spelled(settings.control, names) is None:
            raise InputError(_no_such_control(settings.control, names))
        return Grouping(settings=settings, samples=samples)

    def groups(self, worms: list[Worm]) -> Groups:
        """Sort the worms, and say what did not match."""
        notes: list[str] = []
        if self.settings.samples is not None:
            of, notes = _by_sheet(self.samples, self.settings.samples, worms)
            names = _groups_in(self.samples)
        elif self.settings.group_by == "folder":
            names = group_names(self.settings, [worm.input for worm in worms])
            spellings = {folded(name): name for name in names}
            of = {worm.name: spellings[folded(worm.input.parent.name)] for worm in worms}
        else:
            return Groups()
        wanted = self.settings.control or next(iter(names), "")
        if (control := _spelled(wanted, names)) is None:
            notes.append(_no_such_control(wanted, names))
        names.sort(key=lambda name: name != control)
        return Groups(of, names, control or "", notes)


def stored_group_settings(folder: Path) -> GroupSettings:
    """How the last run grouped the worms of a results folder."""
    return Grouping.stored(folder).settings


def group_names(settings: GroupSettings, inputs: list[Path]) -> list[str]:
    """The groups that these files would be put in, with the default control first."""
    if settings.samples is not None:
        return _groups_in(io.read_samples(settings.samples))
    folders = [path.parent.name for path in inputs if settings.group_by == "folder"]
    names = sorted({folded(name): name for name in folders}.values(), key=io.natural_order)
    return sorted(names, key=lambda name: not _CONTROL_FOLDER.fullmatch(name))


def _groups_in(samples: list[io.Sample]) -> list[str]:
    return list(dict.fromkeys(sample.group for sample in samples if sample.group))


def _spelled(wanted: str, names: list[str]) -> str | None:
    return next((name for name in names if folded(name) == folded(wanted.strip())), None)


def _no_such_control(wanted: str, names: list[str]) -> str:
    return f'There is no group "{wanted}" to be the control. The groups are: {listed(names)}.'


def _by_sheet(
    samples: list[io.Sample], sheet: Path, worms: list[Worm]
) -> tuple[dict[str, str], list[str]]:
    """Each worm takes the row that names it most exactly."""
    rows = defaultdict(list)
    for sample in samples:
        for name in _names_in_row(sample, sheet.parent):
            rows[name].append(sample)
    chosen: dict[str, list[io.Sample]] = {}
    meant: dict[io.Sample, set[Path]] = defaultdict(set)
    matched: set[io.Sample] = set()
    for worm in worms:
        found = [(rows[name], path) for name, path in _names_of(worm) if name in rows]
        matched.update(sample for own, _ in found for sample in own)
        for own, path in found[:1]:
            chosen[worm.name] = own
            for sample in own if path else ():
                meant[sample].add(path or Path())
    unclear = {sample for sample, paths in meant.items() if len(paths) > 1}
    for own in chosen.values():
        unclear.update(own if len({sample.group for sample in own} - {""}) > 1 else ())
    of = {
        worm: sample.group
        for worm, own in chosen.items()
        for sample in own
        if sample.group and sample not in unclear
    }

    def described(wanted: set[io.Sample]) -> list[str]:
        return [f"{sample.row} ({sample.file})" for sample in sorted(wanted)]

    problems = {
        f"Rows of {sheet.name} that match no worm": described(set(samples) - matched),
        f"Rows of {sheet.name} that need a folder to tell which worm is meant": described(unclear),
        "Worms without a group": [worm.name for worm in worms if worm.name not in of],
    }
    return of, [f"{title}: {listed(items)}." for title, items in problems.items() if items]


def _names_in_row(sample: io.Sample, beside: Path) -> set[_Name]:
    """As it is written, and as the path that it is from the sheet's folder."""
    written = sample.file.replace("\\", "/")
    names = {_parts(written)}
    with suppress(OSError, ValueError):
        names.add(("/", *_parts(io.absolute(beside / written))))
    return names - {()}


def _names_of(worm: Worm) -> Iterator[tuple[_Name, Path | None]]:
    """What a row may call a worm, the most exact first, with the input if it must be one."""
    file, stem = worm.input, worm.input.with_name(io.input_stem(worm.input))
    if folded(worm.name) != folded(stem.name):
        yield (folded(worm.name),), None
    for path in (file, stem, *file.parents):
        parts = ("/", *_parts(path))
        for start in range(len(parts)):
            yield parts[start:], file if path in (file, stem) else None


def _parts(path: Path | str) -> _Name:
    return tuple(part for part in re.split(r"[/\\]", folded(path)) if part not in ("", ".", ".."))
