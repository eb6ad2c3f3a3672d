"""Giving each input a name for its results that no other input or file has."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from nucleonym import io
from nucleonym.batch.results.state import Worm, read_records
from nucleonym.batch.screens.inputs import RESULT_NAME
from nucleonym.errors import InputError
from nucleonym.review.files.suffixes import NAMES_SUFFIX

_PARENTS_IN_A_STEM = 3


def choose_stems(sources: list[Path], folder: Path) -> list[str]:
    """The stem that each input had in earlier runs, or else the shortest that is its own.

    Stems that differ only in letter case count as the same, as they do on macOS and Windows.
    """
    records = read_records(folder)
    stems = _earlier_stems(sources, records, folder)
    taken = {record.name.casefold() for record in records if _holds_its_stem(record, folder)}
    taken |= {stem.casefold() for stem in stems.values()}
    unrecorded = _stems_of_results(folder) - taken
    for source in sources:
        stem = io.input_stem(source)
        if source in stems or stem.casefold() in taken or stem.casefold() not in unrecorded:
            continue
        if _has_results_from_napari(source, folder):
            stems[source] = stem
            taken.add(stem.casefold())
    taken |= unrecorded
    wanted = Counter(stem.casefold() for source in sources for stem in set(_proposals(source)))
    for source in sources:
        if source not in stems:
            own = (stem for stem in _proposals(source) if wanted[stem.casefold()] == 1)
            stems[source] = next(
                stem
                for options in (own, _numbered(source))
                for stem in options
                if stem.casefold() not in taken
            )
            taken.add(stems[source].casefold())
    return [stems[source] for source in sources]


def _proposals(source: Path) -> Iterator[str]:
    """worm, plate1_worm and so on up the folders, and then the same with _tif."""
    stem = io.input_stem(source)
    kind = source.name.removeprefix(stem).replace(".", "_")
    parents = source.parent.parts[1:]
    for ending in ("", kind):
        for depth in range(min(len(parents), _PARENTS_IN_A_STEM) + 1):
            yield _usable("_".join([*parents[len(parents) - depth :], stem]) + ending)


def _numbered(source: Path) -> Iterator[str]:
    return (f"{_usable(io.input_stem(source))}_{number}" for number in count(2))


def _usable(stem: str) -> str:
    """Not hidden, and with room for the suffixes in a file name of 255 bytes."""
    return stem.lstrip(".").encode(errors="ignore")[:200].decode(errors="ignore") or "worm"


def _earlier_stems(sources: list[Path], records: list[Worm], folder: Path) -> dict[Path, str]:
    wanted, stems, lost = set(sources), {}, []
    for record in records:
        places = [record.source_as_seen_from(folder), record.input]
        place = next((p for p in places if p in wanted and p not in stems), None)
        if place is not None:
            stems[place] = record.name
        elif not any(map(Path.exists, places)):
            lost.append(record)

    # An input that was moved on its own is known by its name and content.
    by_name: dict[str, list[Path]] = {}
    for source in sources:
        by_name.setdefault(source.name, []).append(source)
    for record in lost:
        for source in by_name.get(record.input.name, []):
            if source not in stems and _has_content_of(record, source):
                stems[source] = record.name
                break
    return stems


def _has_content_of(record: Worm, source: Path) -> bool:
    with suppress(OSError):
        return record.fingerprint is not None and record.fingerprint.matches(io.input_files(source))
    return False


def _holds_its_stem(record: Worm, folder: Path) -> bool:
    """A worm that left nothing behind, such as a mistyped path, gives its stem up."""
    return any((folder / name).exists() for name in record.written)


def _stems_of_results(folder: Path) -> set[str]:
    matches = (RESULT_NAME.fullmatch(path.name.casefold()) for path in folder.iterdir())
    return {match[1] for match in matches if match}


def _has_results_from_napari(source: Path, folder: Path) -> bool:
    """Whether the folder holds a project or an export of this very image, under its stem."""
    from nucleonym.review import open_results

    with suppress(InputError, OSError):
        image = open_results(
            folder / (io.input_stem(source) + NAMES_SUFFIX), image=False
        ).source.path
        return image is not None and image.samefile(source)
    return False
