"""The formats that a recording is exported in: one table, which every interface reads.

The command's options read it at start-up, so the slow imports wait until a writer runs.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nucleonym import io
from nucleonym.errors import InputError, UnfitExportError
from nucleonym.figures.settings import FIGURE_SUFFIXES
from nucleonym.files import PathLike, check_replaceable
from nucleonym.recordings.files.suffixes import (
    HEAT_MAP_SUFFIX,
    TRACES_SUFFIX,
    TRACKS_SUFFIX,
    VOLUMES_SUFFIX,
)
from nucleonym.settings import SubjectSettings

if TYPE_CHECKING:
    from nucleonym.recordings.recording import Recording


class Exporter(NamedTuple):
    """One format of `export`."""

    title: str
    suffix: str
    """The ending after a recording's name in a results folder."""
    write: Callable[[Recording, Path, SubjectSettings], None]
    other_suffixes: tuple[str, ...] = ()
    """Further endings by which a file name asks for this format."""
    needs_activity: bool = False
    """Whether the format needs activity, and so refuses a recording without an indicator."""


def export(recording: Recording, path: PathLike, *, subject: SubjectSettings | None = None) -> None:
    """Write a recording in the one of the `EXPORTERS` that the ending of `path` asks for.

    `subject` is what an NWB file says of the animal. The input itself is never replaced.
    """
    path = Path(path)
    endings = {end: e for e in EXPORTERS.values() for end in (e.suffix, *e.other_suffixes)}
    ending = max(filter(path.name.lower().endswith, endings), key=len, default=None)
    if ending is None:
        raise InputError(f"{path.name} must end in one of {', '.join(endings)}.")
    if endings[ending].needs_activity and not recording.indicator:
        raise UnfitExportError("The recording has no channel that shows activity.")
    check_replaceable([path], lambda _: "", inputs=filter(None, [recording.source.path]))
    path.parent.mkdir(parents=True, exist_ok=True)
    endings[ending].write(recording, path, subject or SubjectSettings())


def _table_writer(table: str) -> Callable[[Recording, Path, SubjectSettings], None]:
    """Return the writer of the `Recording` property of this name."""
    return lambda recording, path, _: io.write_csv(getattr(recording, table), path)


def _write_nwb(recording: Recording, path: Path, subject: SubjectSettings) -> None:
    from nucleonym.recordings.files.nwb import write_nwb

    write_nwb(recording, subject, path)


def _write_heat_map(recording: Recording, path: Path, _: SubjectSettings) -> None:
    from nucleonym.figures import save_figure
    from nucleonym.recordings.heat_map import DPI, draw_heat_map

    save_figure(draw_heat_map(recording), path, dpi=DPI)


EXPORTERS = {
    "tracks": Exporter(
        "Table of every nucleus at every time", TRACKS_SUFFIX, _table_writer("table"), (".csv",)
    ),
    "traces": Exporter(
        "Table of neurons × time", TRACES_SUFFIX, _table_writer("trace_table"), needs_activity=True
    ),
    "volumes": Exporter(
        "Table of volumes and their faults", VOLUMES_SUFFIX, _table_writer("volume_table")
    ),
    "nwb": Exporter("NWB", ".tracks.nwb", _write_nwb, (".nwb",)),
    "heat-map": Exporter(
        "Heat map", HEAT_MAP_SUFFIX, _write_heat_map, FIGURE_SUFFIXES, needs_activity=True
    ),
}
"""The formats, under the names that `--export` takes."""
