"""Edits to which cells count as on, as functions from one snapshot to the next."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nucleonym import measurement
from nucleonym.errors import InputError, listed
from nucleonym.measurement import Channel, Intensities
from nucleonym.review.snapshot import Snapshot

_SAME_LIGHT = 0.01  # the typical relative difference between the means of one channel


def channel_of(now: Snapshot, title: str) -> Channel:
    """Return what is known of a whole channel, also for results that stored only its nuclei."""
    thresholds = _intensities(now, title).threshold
    if title in now.annotation.channels:
        return now.annotation.channels[title]
    number = list(measurement.intensities_of(now.nuclei)).index(title)
    known = thresholds[np.isfinite(thresholds)]
    typical = float(np.median(known)) if len(known) else 0.0
    return Channel(is_stain=number == now.annotation.source.channel, threshold=typical)


def set_threshold(now: Snapshot, title: str, level: float | None) -> Snapshot:
    """Call a channel on above `level` in all nuclei but the marked ones; None is automatic."""
    if level is not None and not np.isfinite(level):
        raise InputError(f"A threshold must be a finite number, not {level}.")
    level = None if level is None else float(level)
    channels = {title: replace(channel_of(now, title), given_threshold=level)}
    nuclei = measurement.with_intensities(now.nuclei, title, _intensities(now, title).called(level))
    return now.annotated(nuclei=nuclei, channels={**now.annotation.channels, **channels})


def mark(now: Snapshot, ids: Iterable[int], title: str, on: bool | None) -> Snapshot:
    """Say that a channel is on or off in these nuclei, or with None leave that to the threshold."""
    values, rows = _intensities(now, title), [now.row(id) for id in ids]
    marked, calls = values.marked.copy(), values.on.copy()
    marked[rows], calls[rows] = np.nan if on is None else bool(on), np.nan
    values = values._replace(marked=marked, on=calls)
    calls[rows] = values.called(now.given_thresholds.get(title)).on[rows]
    return now.annotated(nuclei=measurement.with_intensities(now.nuclei, title, values))


def with_calls_of(old: Snapshot, now: Snapshot, title: str, new_title: str) -> Snapshot:
    """Give a channel of `now` the threshold and the marks that the user gave a channel of `old`."""
    if title in old.given_thresholds:
        now = set_threshold(now, new_title, old.given_thresholds[title])
    marked = _intensities(old, title).marked
    for on in (False, True):
        if ids := now.rows.keys() & old.nuclei.ids[marked == on].tolist():
            now = mark(now, ids, new_title, on)
    return now


def follow_channels(old: Snapshot, now: Snapshot) -> tuple[Snapshot, list[str]]:
    """Carry the user's calls from `old` over to `now`, the same result measured in another file.

    That file may have the channels in another order or under other titles. This also returns the
    titles of the edited channels that it lacks.
    """
    before, after = (measurement.intensities_of(each.nuclei) for each in (old, now))
    new_titles = {
        title: next(
            (
                new
                for new in (title, *after)
                if new in after and _is_same(before[title], after[new])
            ),
            title,
        )
        for title in old.edited_channels
    }
    if any(new != title for title, new in new_titles.items()):
        for title in now.edited_channels:
            now = mark(set_threshold(now, title, None), now.rows, title, None)
        for title in (title for title, new in new_titles.items() if new in after):
            now = with_calls_of(old, now, title, new_titles[title])
    return now, [title for title, new in new_titles.items() if new not in after]


def _is_same(one: Intensities, other: Intensities) -> bool:
    is_known = np.isfinite(one.mean + other.mean)
    is_close = np.isclose(one.mean, other.mean, rtol=_SAME_LIGHT, atol=0)
    return bool(is_close.sum() > is_known.sum() / 2)


def _intensities(now: Snapshot, title: str) -> Intensities:
    """Return a channel's values, with a threshold for each nucleus that has a level.

    Earlier releases stored calls without thresholds. Those get the thresholds nearest to a common
    one that give the same calls, so that an edit can be taken back without the image.
    """
    measured = measurement.intensities_of(now.nuclei)
    if title not in measured:
        others = f", only {listed(list(measured))}" if measured else ""
        raise InputError(f'There are no levels of a channel "{title}"{others}.')
    values = measured[title]
    level, is_on = values.level, values.on == 1
    if not (is_lacking := np.isfinite(level) & np.isnan(values.threshold)).any():
        return values
    common = np.nextafter(np.nanmin(level[is_on], initial=np.nanmax(level)), -np.inf)
    implied = np.where(is_on, common, np.maximum(level, common))
    return values._replace(threshold=np.where(is_lacking, implied, values.threshold))
