"""Turning a result at one stage into the result of the whole developing atlas."""

from dataclasses import replace
from itertools import compress

import numpy as np

from nucleonym.atlas.development.model import Stage
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.stage_atlas import StageAtlas


def in_whole_atlas(result: Annotation, atlas: StageAtlas) -> Annotation:
    """Return a result whose `expected` is of one stage, with a row for the cells of all stages.

    Only the cells that are alive, going by the names that were given, are expected anywhere.
    """
    living = atlas.living(np.isin(atlas.names, result.nuclei.names))
    return replace(
        result,
        atlas=atlas.whole,
        expected=atlas.in_whole(np.where(living[:, None], result.expected, np.nan), np.nan),
        beyond_view=result.beyond_view.intersection(compress(atlas.names, living)),
        stage=Stage(cells=living.sum(), minutes=round(atlas.minutes, 1)),
    )
