"""Naming the numbered cells of one atlas by another, as a mutant's by the L1."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.numbering import cell_numbers, is_numbered
from nucleonym.atlas.specimens import name_key
from nucleonym.compiled import in_threads
from nucleonym.errors import PoorFitError
from nucleonym.naming.annotate import annotate_points
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.discovery.votes import Pair, best_pairs
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore

_SPREADS = (0.0, *[0.6] * 5)  # the scatter of each specimen that is drawn, over that of real ones
_SHARED = 0.5  # the mean confidence, over those, from which a cell takes a name


def transferred_names(
    atlas: Atlas, source: Atlas, *, on_progress: Listener = ignore
) -> dict[str, str]:
    """Return new names for the numbered cells that `source` has too, for `Atlas.renamed`.

    The source atlas names specimens that are drawn from the atlas. If it has numbers itself, the
    cells that it lacks get others.

    Raises:
        PoorFitError: the source does not fit the atlas.
    """

    def named(seed: int) -> Annotation | None:
        on_progress(Progress("Taking names from the other atlas", seed / len(_SPREADS)))
        with suppress(PoorFitError):
            return annotate_points(_drawn(atlas, seed), source)
        return None

    results = [result for result in in_threads(named, range(len(_SPREADS))) if result]
    if 2 * len(results) < len(_SPREADS):
        raise PoorFitError(f'The atlas "{source.info.title}" does not fit, and lends no names.')
    own = {name_key(name) for name in atlas.names if not is_numbered(name)}
    votes: dict[Pair, float] = defaultdict(float)
    for result in results:
        for cell, name, chance in zip(
            atlas.names, result.nuclei.names, result.confidence, strict=True
        ):
            if name and is_numbered(cell) and name_key(name) not in own:
                votes[cell, name] += chance / len(results)
    names = best_pairs({pair: share for pair, share in votes.items() if share > _SHARED})
    if not any(map(is_numbered, source.names)):
        return names
    rest = [cell for cell in atlas.names if is_numbered(cell) and cell not in names]
    taken = [*source.names, *source.renamed_numbers]
    return names | dict(zip(rest, cell_numbers(len(rest), taken), strict=True))


def _drawn(atlas: Atlas, seed: int) -> Nuclei:
    centres = atlas.mean + _SPREADS[seed] * atlas.field.sample(np.random.default_rng(seed))
    if (model := atlas.features) is None:
        return Nuclei.at(centres)
    typical = model.values(model.means).T
    return Nuclei.at(centres, features=dict(zip(model.names, typical, strict=True)))
