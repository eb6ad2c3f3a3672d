"""Keeping the time points of a recording, each in a file of its own, from counting as worms."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nucleonym import io
from nucleonym.batch.results.record import read_records
from nucleonym.batch.screens.earlier_runs import locate
from nucleonym.errors import InputError, describe_failure, listed
from nucleonym.io.joining.time_tags import tagged_recordings, time_tag
from nucleonym.io.time_points import RECORDING_ADVICE, index_of_time

_IF_WORMS = "If they are different worms, give --separate."


class Stills(NamedTuple):
    """The inputs of a run that may be named."""

    inputs: list[io.FileSet]
    volumes: set[io.FileSet]
    """The inputs that are the requested time point of a recording, and so are read whole."""


def without_recordings(
    sets: list[io.FileSet],
    time: float | None,
    folder: Path,
    on_refusal: Callable[[io.FileSet, str], object],
) -> Stills:
    """Return the inputs with at most one time point of each recording that their names show.

    The worms of the results folder count too. Files that are several worms there stay so.
    """
    given = {files.path: files for files in sets if time_tag(files.name)}
    named = [locate(r, folder) for r in read_records(folder) if r.worms] if given else []
    earlier = {files.path: replace(files, stem=_stem(files)) for files in named}
    dropped, volumes = set(), set()
    for group in tagged_recordings((earlier | given).values()):
        own = [files for files in group if files.path in given]
        worms = [files.path for files in group if files.path in earlier]
        if not own or len(worms) > 1 or not _may_be_volumes(group):
            continue
        dropped.update(own)
        try:
            chosen = _chosen(own, time)
            if worms and worms != [chosen.path]:
                raise InputError(
                    f"{chosen.path.name} is named as another time point of {worms[0].name}, which "
                    f"is a worm in these results. Choose another output folder. {_IF_WORMS}"
                )
            volumes.add(chosen)
        except InputError as error:
            on_refusal(own[0], describe_failure(error, own[0].path.parent))
    return Stills([files for files in sets if files in volumes or files not in dropped], volumes)


def _stem(files: io.FileSet) -> str:
    """Return the name of an earlier worm's files without a channel's tag, as joining gave it."""
    tag = io.channel_tag(files.name) if files.parts else None
    return tag.rest if tag else files.name


def _chosen(volumes: list[io.FileSet], time: float | None) -> io.FileSet:
    if len(volumes) == 1:
        return volumes[0]
    if time is None:
        names = listed([files.path.name for files in volumes], 3)
        raise InputError(
            f"{names} are named as the time points of a recording. {RECORDING_ADVICE} {_IF_WORMS}"
        )
    return volumes[index_of_time(np.arange(len(volumes)), time)]


def _may_be_volumes(group: list[io.FileSet]) -> bool:
    """Return False if the first two are movies themselves, or are stacks of different sizes."""
    paths = [files.path for files in group[:2]]
    if any(map(io.holds_recording, paths)):
        return False
    with suppress(InputError):
        return len({io.read_metadata(path).shape for path in paths}) == 1
    return True
