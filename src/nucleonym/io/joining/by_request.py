"""Joining files as a user says, whatever their names say."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from nucleonym.errors import InputError, listed
from nucleonym.files import PathLike
from nucleonym.io.inputs import MASKS_ENDING, absolute, input_kind, input_stem
from nucleonym.io.joining.channel_tags import without_tag
from nucleonym.io.joining.file_set import FileSet
from nucleonym.io.text import folded
from nucleonym.specimen import Part


def join_files(files: Mapping[str, PathLike], stem: str = "") -> FileSet:
    """Return the specimen that has a channel of each of these names, in this order.

    The file under the name "masks" holds its masks. `stem` is what to call the specimen.
    """
    parts = [
        Part(absolute(path), holds_masks=True) if _means_masks(name) else Part(absolute(path), name)
        for name, path in files.items()
    ]
    masks = [part for part in parts if part.holds_masks]
    if len(masks) > 1 or len(masks) == len(parts):
        raise InputError("Join at least one image, and at most one file of masks.")
    parts.sort(key=lambda part: part.holds_masks)
    return FileSet(parts[0].path, tuple(parts), stem)


def join_by_words(paths: Sequence[Path], words: str) -> tuple[list[FileSet], list[Path]]:
    """Return the specimens whose files' paths differ only in these words, and the other inputs.

    `words` has one for each channel, with commas between them. One may follow the channel's name
    and an equals sign, as in "DAPI=a, GFP=b, masks=cells". A specimen must have them all.
    """
    word_of = parse_words(words)
    groups: dict[tuple[str, str], dict[str, Path]] = defaultdict(dict)
    stems: dict[Path, str] = {}
    others = []
    for path in paths:
        stem = input_stem(path)
        text = path.with_name(stem).as_posix()
        found = [
            (match.end(), len(word), name)
            for name, word in word_of.items()
            for match in re.finditer(_as_a_word(word), text, re.IGNORECASE)
        ]
        if not found or input_kind(path) != "image":
            others.append(path)
            continue
        end, length, name = max(found)  # the last in the path, and the longest there
        before, after = text[: end - length], text[end:]
        group = groups[folded(before), folded(after)]
        if group.setdefault(name, path) != path:
            raise InputError(f"{group[name].name} and {path.name} are both {name}. Give only one.")
        rest = without_tag(before.rpartition("/")[2], after)
        stems[path] = stem if "/" in after else rest
    if not groups:
        raise InputError(f"No image has {' or '.join(word_of.values())} in its name or folder.")
    whole = [group for group in groups.values() if len(group) == len(word_of)]
    if not whole:
        path = next(iter(next(iter(groups.values())).values()))
        wanted = listed(list(word_of.values()))
        raise InputError(f"No images differ only in {wanted}. {path.name}, for one, has no match.")
    others += [path for group in groups.values() if group not in whole for path in group.values()]
    ordered = ({name: group[name] for name in word_of} for group in whole)
    return [join_files(group, stems[next(iter(group.values()))]) for group in ordered], others


def parse_words(words: str) -> dict[str, str]:
    """Return the word of each channel of `join_by_words`, by the channel's name."""
    entries = [[side.strip() for side in entry.split("=", 1)] for entry in words.split(",")]
    word_of = {sides[0]: sides[-1] for sides in entries}
    is_distinct = len(set(map(folded, word_of.values()))) == len(entries)
    if len(entries) < 2 or not is_distinct or not all(map(all, entries)):
        raise InputError(
            'To join files, give a different word for each, as in "nuc, rep" or "DAPI=a, GFP=b".'
        )
    return word_of


def _as_a_word(word: str) -> str:
    """Return a pattern that finds a whole word: not 1 in 12 or a in plate, but both in worm1a."""
    start, end = (
        r"\d" if c.isdigit() else r"[^\W\d_]" if c.isalpha() else "\0" for c in (word[0], word[-1])
    )
    return rf"(?<!{start}){re.escape(word)}(?!{end})"


def _means_masks(name: str) -> bool:
    return re.search(f"{MASKS_ENDING}$", name, re.IGNORECASE) is not None
