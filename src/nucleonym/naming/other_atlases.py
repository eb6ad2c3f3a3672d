"""Whether a built-in atlas fits the nuclei that the chosen atlas has refused."""

import numpy as np

from nucleonym.atlas import BUILTIN_ATLASES, Atlas
from nucleonym.naming.bodies.proposals import animals_without_an_atlas
from nucleonym.naming.target import Target
from nucleonym.naming.verdict.judgement import Accepted, dismissal, judge
from nucleonym.nuclei import Nuclei

_CONVINCING = 3.0  # log odds: the atlas fits with a probability of 95%


def is_builtin(atlas: Atlas) -> bool:
    """Return whether an atlas is one of those that come with nucleonym."""
    return any(Atlas.builtin(name).info == atlas.info for name in BUILTIN_ATLASES)


def fitting_builtin(nuclei: Nuclei, refused: Atlas) -> str:
    """Return the name of the other built-in atlas that best fits the largest body; "" if none does.

    Each atlas gets one search at most, so that a refusal stays quick.
    """
    body = nuclei.take(max(animals_without_an_atlas(nuclei.physical), key=len))
    body = body.replace(pinned=np.zeros(len(body), bool))
    log_odds = {"": _CONVINCING}
    for name in BUILTIN_ATLASES:
        if (atlas := Atlas.builtin(name)).info != refused.info:
            verdict = dismissal(body.physical, atlas, alone=False) or judge(Target(body, atlas))
            if isinstance(verdict, Accepted):
                log_odds[name] = verdict.log_odds
    return max(log_odds, key=log_odds.__getitem__)
