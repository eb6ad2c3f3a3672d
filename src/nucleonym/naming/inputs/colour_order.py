"""Which channels are red, green and blue, by how well each choice agrees with the atlas."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.atlas.features import feature_values, to_ranks
from nucleonym.naming.pose.annealing import Pose
from nucleonym.naming.pose.search import find_pose
from nucleonym.naming.target import Target
from nucleonym.naming.verdict.features import feature_agreement, nearest_names
from nucleonym.naming.verdict.judgement import accept, dismissal
from nucleonym.nuclei import COLOURS, Nuclei
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

_MOST_CHANNELS = 8
_POSES_BY_POSITION, _CHOICES_TRIED = 3, 4


def settle_colours(
    nuclei: Nuclei, specimen: Specimen, atlas: Atlas, settings: Settings
) -> tuple[Settings, tuple[str, ...]]:
    """Return the settings with the colours that the data show, and a note that says so.

    Nothing changes if the atlas needs no colours, if they are known, or if no choice fits.
    """
    count = len(specimen.channels)
    if (
        atlas.colours is None
        or not len(COLOURS) <= count <= _MOST_CHANNELS
        or not np.isnan(feature_values(nuclei, COLOURS)).all()
        or detection.colour_channels(specimen, settings.detection)
        or dismissal(nuclei.physical, atlas)
    ):
        return settings, ()
    options = detection.colour_options(specimen.channel_names, count)
    levels = detection.core_levels(nuclei, specimen.channels)
    target = Target(nuclei, atlas, mirrored=settings.naming.mirrored)
    if (colours := best_colours(target, levels, options)) is None:
        return settings, ()
    red, green, blue = colours
    note = detection.colours_note(colours, "because they agree best with the atlas")
    return settings.with_colours((red, green, blue)), (note,)


def best_colours(
    target: Target, levels: np.ndarray, options: Sequence[tuple[int, ...]]
) -> tuple[int, ...] | None:
    """Return the columns of (nuclei, channels) levels that are the atlas's colours, or None.

    Poses by position alone suggest the choices whose colours agree best with the names nearby. The
    pose is sought again under each of those, and the choice that fits best wins, if it fits at all.
    """
    model = target.atlas.features
    if model is None or not options or (by_position := find_pose(target)) is None:
        return None
    ranks = to_ranks(levels)

    def colours_of(values: np.ndarray, option: tuple[int, ...]) -> Nuclei:
        colours = dict(zip(COLOURS, values.T[list(option)], strict=True))
        return target.nuclei.replace(features={**target.nuclei.features, **colours})

    def agreements(pose: Pose) -> list[float]:
        nearest = nearest_names(target, pose.transform, pose.displacements)
        each = (feature_values(colours_of(ranks, option), model.names) for option in options)
        return [feature_agreement(model, own, nearest) for own in each]

    promise = np.max([agreements(pose) for pose in by_position.poses[:_POSES_BY_POSITION]], axis=0)
    untried, best, best_log_odds = list(range(len(options))), None, 0.0
    for _ in range(min(_CHOICES_TRIED, len(options))):
        untried.remove(number := max(untried, key=promise.__getitem__))
        coloured = replace(target, nuclei=colours_of(levels, options[number]))
        if placement := find_pose(coloured):
            promise = np.maximum(promise, agreements(placement.poses[0]))
            if (log_odds := accept(coloured, placement).log_odds) > best_log_odds:
                best, best_log_odds = options[number], log_odds
    return best
