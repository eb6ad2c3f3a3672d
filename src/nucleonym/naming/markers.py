"""Markers: channels that are known to label certain cells, as evidence for their names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nucleonym import measurement
from nucleonym.atlas import Atlas, cells
from nucleonym.errors import InputError
from nucleonym.naming.channels import bright_calls, find_channel, number_columns
from nucleonym.nuclei import Nuclei

# The user's word counts as this many of a marker's cells, with this share of them on.
_PRIOR_CELLS, _PRIOR_SHARE = 4, 0.9


@dataclass(frozen=True)
class Marker:
    """A channel, or a table's column, and the names of the cells in which it is on."""

    channel: str
    names: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.channel}: {', '.join(self.names)}"


def parse_markers(
    text: str, names: Sequence[str], sets: Mapping[str, Iterable[str]] | None = None
) -> list[Marker]:
    """Read markers such as "GFP: ADAL, AVA; mCherry: intestine", among an atlas's `names`."""
    markers = []
    for part in filter(str.strip, text.split(";")):
        channel, _, query = (piece.strip() for piece in part.rpartition(":"))
        if not (channel and query.strip(", ")):
            raise InputError(f'Give a marker as in "GFP: ADAL, AVA", not "{part.strip()}".')
        markers.append(Marker(channel, tuple(cells.select_cells(query, names, sets))))
    return markers


_parse_once = lru_cache(maxsize=8)(parse_markers)  # for every solve of a review


def without_sets(text: str, atlas: Atlas) -> str:
    """Return the markers with saved sets spelled out, since those may change or be elsewhere."""
    markers = parse_markers(text, atlas.names, cells.load_cell_sets())
    with suppress(InputError):
        if _parse_once(text, atlas.names) == markers:
            return text.strip()
    return "; ".join(map(str, markers))


def marker_log_odds(text: str, nuclei: Nuclei, atlas: Atlas) -> np.ndarray | None:
    """Return (names, n) the log odds that each nucleus's calls give each name, or None if none do.

    How often a marker is on, in its cells and in the others, is counted in this specimen under the
    names that it has. So a marker that is dark, or that labels other cells, moves no name.
    """
    log_odds = None
    for marker, calls, (own, others) in _informative(text, nuclei, atlas):
        ratios = np.where(calls == 1, own / others, (1 - own) / (1 - others))
        log_odds = np.zeros((len(atlas.names), len(nuclei))) if log_odds is None else log_odds
        log_odds[np.isin(atlas.names, marker.names)] += np.where(np.isnan(calls), 0, np.log(ratios))
    return log_odds


def marker_notes(text: str, nuclei: Nuclei, atlas: Atlas) -> tuple[str, ...]:
    """Return a sentence on each marker that was of no use."""
    used = [marker for marker, *_ in _informative(text, nuclei, atlas)]
    return tuple(
        f"The marker {marker.channel} was not used: it does not single out the cells given for it."
        for marker in _parse_once(text, atlas.names)
        if marker not in used
    )


def _informative(
    text: str, nuclei: Nuclei, atlas: Atlas
) -> Iterator[tuple[Marker, np.ndarray, tuple[float, float]]]:
    """Yield each useful marker, its calls, and the chance of a call in its cells and in others."""
    for marker in _parse_once(text, atlas.names):
        calls, is_own = _calls(nuclei, marker.channel), np.isin(nuclei.names, marker.names)
        known, on = np.isfinite(calls), calls == 1
        own = on[is_own].sum() + _PRIOR_CELLS * _PRIOR_SHARE
        own /= known[is_own].sum() + _PRIOR_CELLS
        others = (on[~is_own].sum() + 1) / (known[~is_own].sum() + 2)
        if on.any() and own > max(others, 0.5):
            yield marker, calls, (own, others)


def _calls(nuclei: Nuclei, channel: str) -> np.ndarray:
    """Return (n,) whether each nucleus is on in a channel: 1, 0 or NaN."""
    measured, columns = measurement.intensities_of(nuclei), number_columns(nuclei)
    if title := find_channel(channel, list(measured or columns)):
        return measured[title].on if measured else bright_calls(columns[title])
    have = f"only {', '.join(measured or columns)}" if measured or columns else "nor any other"
    raise InputError(f'There is no channel or column "{channel}" for the marker, {have}.')
