"""A comparison in words: its headline, and what stands in the way of further findings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nucleonym.atlas.cells import written_names
from nucleonym.batch.comparison import changes
from nucleonym.batch.comparison.design import FEWEST_WORMS
from nucleonym.batch.comparison.extra_nuclei import WHOLE
from nucleonym.batch.comparison.findings import EXTRA_NUCLEI, LEVEL, PRESENCE, Comparison
from nucleonym.errors import listed

_MOST_NAMED = 20
_PERHAPS_LOST = 0.4
# This table says, for each cause, why cells are not counted and what to do.
WITHHELD = {
    changes.DEPTH: (
        "depth could explain the change",
        "Image worms that lie on each side in both groups.",
    ),
    changes.EXPOSURE: (
        "exposure could explain the change",
        "Stain and image both groups together, with the same settings.",
    ),
    changes.BLUR: (
        "blur or larger voxels could explain the change",
        "Image both groups with the same objective and voxel size.",
    ),
    changes.NOISE: ("noise could explain the change", "Give both groups the same exposure."),
    changes.STRAY_LIGHT: (
        "glow, granules, neighbours or the stain's light could explain the change",
        "Look at them in the gallery, and image the channels one after the other.",
    ),
    changes.FILE: (
        "the file could explain the change",
        "Image each group in several files, or both in the same ones.",
    ),
    changes.DAY: ("the day could explain the change", "Image both groups on each day."),
    changes.STAGE: (
        "a difference of stage could explain the change",
        "Image embryos of the same stages in both groups.",
    ),
    changes.SATURATED: ("the detector is saturated", "Lower the exposure."),
    changes.OUT_OF_VIEW: ("too few worms have them in view", "Image the same part of each worm."),
}


def headline(comparison: Comparison) -> str:
    """Return one sentence on what differs. It counts cells, and names each reporter of several."""
    design, rows = comparison.design, comparison.cells[comparison.cells["differs"]]
    own, controls = map(len, design.pair)
    pair = f"{design.group} (n = {own}) against {design.control} (n = {controls})"
    if min(own, controls) < FEWEST_WORMS:
        return f"{pair}: too few worms to test. Each group needs at least {FEWEST_WORMS}."
    found, has_several = [], len(comparison.observed.reporters) > 1
    of_cells = rows[rows["measure"] != EXTRA_NUCLEI]
    counts = of_cells.groupby(["measure", "channel", "change"], sort=False).size()
    for (measure, channel, change), count in counts.items():
        found.append(
            f"{_cells(count)} {change}" + f" in {channel}" * (has_several and measure == LEVEL)
        )
    for change, places in rows[rows["measure"] == EXTRA_NUCLEI].groupby("change"):
        surplus = (places["level"] - places["control_level"]).abs().set_axis(places["cell"])
        found.append(f"about {surplus.get(WHOLE, surplus.sum()):.0f} {change} in each worm")
    return f"{pair}: {', '.join(found) or 'no cell differs clearly'}."


def caveats(comparison: Comparison) -> list[str]:
    """Return what a reader of the headline must know: how the groups' images differ, and more."""
    if min(map(len, comparison.design.pair)) < FEWEST_WORMS:
        return []
    parts = _of_design, _of_stages, _of_imaging, _of_withheld_rows, _of_reporters
    return [sentence for part in parts for sentence in part(comparison)]


def untested(comparison: Comparison) -> list[str]:
    """Return sentences on the cells that look different, but for which the data are too thin."""
    rows, (own, controls) = comparison.cells, comparison.design.means(comparison.observed.presence)
    doubtful = rows[rows["change"] == changes.DOUBTFUL]
    expressed = doubtful[["share_on", "control_share_on"]].max(axis=1) >= 0.5
    is_settled = rows["differs"] | rows["change"].isin([*WITHHELD, changes.OTHER_STAGE])
    rarer = own.index[controls - own >= _PERHAPS_LOST].difference(rows["cell"][is_settled])
    lists = {
        "Expressed, but named too doubtfully to be tested": doubtful["cell"][expressed].unique(),
        "Perhaps lost, since they are missing or doubtful far more often": rarer,
    }
    written = written_names(list(own.index))
    return [
        f"{title}: {listed([written.get(cell, cell) for cell in cells], _MOST_NAMED)}."
        for title, cells in lists.items()
        if len(cells)
    ]


def _of_design(comparison: Comparison) -> Iterator[str]:
    design = comparison.design
    if design.is_confounded:
        yield "Too few worms of the groups share a day, so the group cannot be told from the day."
    if design.left_out:
        lone = listed(design.left_out)
        yield f"Left out, since their {design.block_kind} has no worm of the other group: {lone}."
    in_one = [
        name
        for name, worms in zip((design.group, design.control), design.pair, strict=True)
        if design.sittings[worms].nunique() == 1
    ]
    if in_one and design.sittings.nunique() > 1 and design.block_kind != changes.FILE:
        yield (
            f"All of {' and all of '.join(in_one)} is in one file, so a change in every cell "
            "cannot be told from a brighter or dimmer file."
        )


def _of_stages(comparison: Comparison) -> Iterator[str]:
    design = comparison.design
    if (minutes := design.minutes) is None:
        return
    own, controls = (
        f"{minutes[each].min():.0f} to {minutes[each].max():.0f}" for each in design.pair
    )
    rows = comparison.cells[comparison.cells["measure"] == PRESENCE]
    shared = int((rows["change"] != changes.OTHER_STAGE).sum())
    yield (
        f"The embryos of {design.group} are at {own} minutes, and those of {design.control} at "
        f"{controls}. Enough of both have {_cells(shared)}, and only those were compared."
    )


def _of_imaging(comparison: Comparison) -> Iterator[str]:
    design, imaging = comparison.design, comparison.imaging
    worse = {1: design.group, -1: design.control}
    if imaging.is_exposure_clear:
        ratio = np.format_float_positional(2**imaging.exposure, 2, fractional=False, trim="-")
        yield f"The stain differs too: it is {ratio} times as bright in {design.group}."
    elif np.isnan(imaging.exposure) and (comparison.cells["log2_fold_change"].notna()).any():
        yield "Without a nuclear stain in both groups, exposure and blur could not be checked."
    if imaging.is_depth_clear:
        yield "The groups lie on different sides, and the light fades with depth."
    if imaging.blur:
        yield f"The images of {worse[imaging.blur]} are blurrier, or have larger voxels."
    if imaging.noise:
        yield f"The images of {worse[imaging.noise]} are noisier."


def _of_withheld_rows(comparison: Comparison) -> Iterator[str]:
    for cause, (reason, advice) in WITHHELD.items():
        rows = comparison.cells[comparison.cells["change"] == cause]
        is_extra = rows["measure"] == EXTRA_NUCLEI
        count, what = rows["cell"][~is_extra].nunique(), []
        what += [_cells(count)] * bool(count)
        what += ["a difference in unnamed nuclei"] * bool(is_extra.any())
        if what and not (cause == changes.OUT_OF_VIEW and _is_seen_alike(comparison, rows)):
            yield f"Not counted, since {reason}: {' and '.join(what)}. {advice}"


def _is_seen_alike(comparison: Comparison, rows: pd.DataFrame) -> bool:
    """Return whether neither group has many of these cells in view, as when both are heads."""
    return (rows[["worms", "control_worms"]].max(axis=1) >= FEWEST_WORMS).sum() <= _MOST_NAMED


def _of_reporters(comparison: Comparison) -> Iterator[str]:
    """Yield why finding no difference may say nothing of a reporter."""
    design, reporters = comparison.design, comparison.observed.reporters
    if not reporters:
        yield "Only presence was compared, since no reporter was measured."
    for channel, reporter in reporters.items():
        for name, worms in zip((design.group, design.control), design.pair, strict=True):
            if (count := reporter.level[worms].notna().any().sum()) < FEWEST_WORMS:
                yield f"{channel} was not compared: {name} has it in {count} worms."


def _cells(count: int) -> str:
    return f"{count} cell{'s' * (count != 1)}"
