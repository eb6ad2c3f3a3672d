"""Building an atlas that changes with time from a lab's traced series, and testing it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nucleonym import io
from nucleonym.atlas import Atlas
from nucleonym.atlas.development.series import FEWEST_SERIES, Series
from nucleonym.batch.atlases.description import describe_atlas
from nucleonym.batch.atlases.pairing import pair_files
from nucleonym.batch.atlases.specimens import NamedSpecimen, titles_of
from nucleonym.batch.atlases.trials import Trial, run_trials
from nucleonym.errors import InputError, listed
from nucleonym.io.tables.reading import has_several_times
from nucleonym.naming.pose.developing import fewest_nuclei
from nucleonym.naming.training import build_developing_atlas
from nucleonym.progress import Listener, Progress, portion
from nucleonym.settings import ReadingSettings

_QUICK_SERIES, _TRIED_FRAMES = 3, 6


@dataclass(frozen=True, eq=False)
class NamedSeries:
    """The named nuclei of one specimen at each time."""

    title: str
    frames: Series
    has_clock: bool
    """Whether the times of the series are known to be minutes."""


@dataclass(frozen=True, eq=False)
class BuiltFromSeries:
    """An atlas that changes with time, with the series that went into it."""

    atlas: Atlas
    series: Sequence[NamedSeries]
    replaced: str = ""
    """What became of the names of the atlas that was in the output file."""

    discovery = None
    """Always None: the series name their cells, so none had to be discovered."""

    @property
    def summary(self) -> str:
        """What was made from what, in a few words."""
        stages = describe_atlas(self.atlas)["Stages"]
        return f"{len(self.atlas.names)} names, from {len(self.series)} series of {stages}"

    @property
    def notes(self) -> list[str]:
        """Sentences on what the user should know of the series and of the output file."""
        notes = [self.replaced] if self.replaced else []
        if unclocked := [each.title for each in self.series if not each.has_clock]:
            advice = "If frames are not a minute apart, give the minutes per frame."
            notes.append(f"The times of {listed(unclocked, 3)} were taken as minutes. {advice}")
        if len(self.series) <= FEWEST_SERIES:
            notes.append(f"Its accuracy can be measured from {FEWEST_SERIES + 1} series on.")
        return notes


def series_among(paths: Sequence[Path], reading: ReadingSettings) -> list[Path]:
    """Return the tables among these files and folders, if the first has several time points.

    There are none if `reading` chooses one time point. Series cannot be mixed with stills.
    """
    tables, images = pair_files(paths, training=True) if reading.time is None else ({}, [])
    files = [*tables, *images]
    if not (tables and _is_series(files[0])):
        return []
    if stills := [path.name for path in files[1:] if not _is_series(path)]:
        raise InputError(
            f"{files[0].name} is a table of a whole series, unlike {listed(stills, 3)}. An atlas "
            "is built from series or from single specimens, and not from both."
        )
    return files


def _is_series(path: Path) -> bool:
    return path.suffix.lower() in io.TABLE_SUFFIXES and has_several_times(path)


def read_series(
    tables: Sequence[Path],
    reading: ReadingSettings,
    frame_minutes: float | None,
    on_progress: Listener,
) -> list[NamedSeries]:
    """Read each table. `frame_minutes` is the time for a step of 1 in their time columns."""
    read: dict[str, NamedSeries] = {}
    for table, title in zip(tables, titles_of(tables), strict=True):
        on_progress(Progress("Reading the series", len(read) / len(tables)))
        with io.reading(table), io.open_series(table, reading) as series:
            step = frame_minutes or (series.interval and series.interval / 60)
            nuclei = (series.specimen(index).nuclei for index in range(len(series)))
            timed = zip((series.times * (step or 1.0)).tolist(), nuclei, strict=True)
            frames = [(time, each.replace(features={})) for time, each in timed if each]
            if copied := read.get(series.source.fingerprint):
                raise InputError(f"It is a copy of {copied.title}. Give each series once.")
            read[series.source.fingerprint] = NamedSeries(title, frames, bool(step))
    return list(read.values())


def try_unseen_series(built: BuiltFromSeries, is_quick: bool, on_progress: Listener) -> list[Trial]:
    """Name a few frames of each series, or of three, with an atlas made of the other series."""
    series, trials = built.series, []
    tried = range(len(series) if len(series) > FEWEST_SERIES else 0)
    tried = tried[:: -(-len(series) // _QUICK_SERIES)] if is_quick else tried
    for done, index in enumerate(tried):
        listener = portion(on_progress, done / len(tried), (done + 1) / len(tried))
        others = [each.frames for each in series if each is not series[index]]
        unseen = build_developing_atlas(others, on_progress=portion(listener, 0, 0.7))
        frames = _spread_frames(series[index], built.atlas)
        trials += run_trials(frames, unseen, on_progress=portion(listener, 0.7, 1))
    return trials


def _spread_frames(series: NamedSeries, atlas: Atlas) -> list[NamedSpecimen]:
    """Return frames at even steps over those that can be named, up to the fullest."""
    counts = np.array([len(nuclei) for _, nuclei in series.frames])
    nameable = (counts >= fewest_nuclei(atlas, True)) & (counts <= atlas.greatest_count)
    frames = np.flatnonzero(nameable[: counts.argmax() + 1])
    middles = (part[len(part) // 2] for part in np.array_split(frames, _TRIED_FRAMES) if len(part))
    return [
        NamedSpecimen(f"{series.title} at {counts[frame]} cells", series.frames[frame][1])
        for frame in middles
    ]
