"""Using a group without the reporter to show how bright each cell is when it is off."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nucleonym.batch.results.worms import Worm
from nucleonym.batch.summary.gathering import Gathered

_DEVIATIONS = 3
# The least scatter, as a share of autofluorescence; few worms understate it.
_LEAST_VARIATION = 0.25


def against_blank(
    gathered: Gathered, worms: list[Worm], blank: list[str]
) -> tuple[Gathered, dict[str, pd.DataFrame]]:
    """Call off each cell that is no brighter than it is in the `blank` worms, unless a user said.

    Also returns, for each reporter, a table of cells × worms that is true where a call changed.
    """
    channels, changed = dict(gathered.channels), {}
    for channel in gathered.reporters if blank else ():
        tables, usable = channels[channel], gathered.is_reporter(channel)
        levels = tables["corrected_mean"].where(usable)
        usual, scatter = levels[blank].mean(axis=1), levels[blank].std(axis=1)
        highest = usual + _DEVIATIONS * np.fmax(scatter, _LEAST_VARIATION * usual.abs())
        facts = (worm.channels.get(channel) for worm in worms)
        has_own_threshold = np.array(
            [f is not None and f.given_threshold is not None for f in facts]
        )
        is_automatic = tables["marked"].isna() & ~has_own_threshold
        changed[channel] = (tables["on"] == 1) & levels.le(highest, axis=0) & is_automatic
        channels[channel] = tables | {"on": tables["on"].mask(changed[channel], 0)}
    return replace(gathered, channels=channels), changed
