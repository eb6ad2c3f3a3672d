"""Matching the rows of a sample sheet to worms."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nucleonym import io
from nucleonym.batch.results.worms import Worm
from nucleonym.errors import listed
from nucleonym.io import folded

_Name = tuple[str, ...]
"""The last parts of a path, folded."""


def rows_by_worm(
    samples: list[io.Sample], sheet: Path, worms: list[Worm]
) -> tuple[dict[str, io.Sample], list[str]]:
    """Return the row with a group that names each worm most exactly, and what did not match."""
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
        if found:
            best, path = found[0]
            for sample in best:
                meant[sample].update([path] if path else [])
            # Rows for the channels of one worm must agree, or they may be of two worms.
            chosen[worm.name] = best + _rows_of_parts(worm, rows)
    unclear = {sample for sample, paths in meant.items() if len(paths) > 1}
    for own in chosen.values():
        unclear.update(own if len({(row.group, row.day) for row in own if row.group}) > 1 else ())
    of = {
        worm: sample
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
    """Return a row's names for its file: as written, and as a path from the sheet's folder."""
    written = sample.file.replace("\\", "/")
    names = {_parts(written)}
    with suppress(OSError, ValueError):
        names.add(("/", *_parts(io.absolute(beside / written))))
    return names - {()}


def _names_of(worm: Worm) -> Iterator[tuple[_Name, Path | None]]:
    """Yield what a row may call a worm, the most exact first, with the input if it must be one."""
    file = worm.input
    own = [path for each in io.FileSet(file, worm.parts).paths for path in _with_stem(each)]
    if worm.parts and (tag := io.channel_tag(own[1].name)) and tag.rest:
        own.append(file.with_name(tag.rest))
    if folded(worm.name) not in (folded(path.name) for path in own):
        yield (folded(worm.name),), None
    for path in (*own, *file.parents):
        for name in _endings(path):
            yield name, file if path in own else None


def _rows_of_parts(worm: Worm, rows: dict[_Name, list[io.Sample]]) -> list[io.Sample]:
    """Return the rows that name each of a worm's separate files most exactly."""
    names = ([n for path in _with_stem(p.path) for n in _endings(path)] for p in worm.parts)
    return [row for own in names for row in next((rows[n] for n in own if n in rows), [])]


def _with_stem(file: Path) -> tuple[Path, Path]:
    return file, file.with_name(io.input_stem(file))


def _endings(path: Path) -> list[_Name]:
    parts = ("/", *_parts(path))
    return [parts[start:] for start in range(len(parts))]


def _parts(path: Path | str) -> _Name:
    plain = re.sub(r"\s", " ", folded(path))  # Pasted text may have no-break spaces.
    return tuple(part for part in re.split(r"[/\\]", plain) if part not in ("", ".", ".."))
