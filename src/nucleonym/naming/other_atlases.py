"""Pointing to the built-in atlas that fits, when the chosen one does not."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from nucleonym.atlas import BUILTIN_ATLASES, Atlas
from nucleonym.errors import InputError, PoorFitError
from nucleonym.naming.diagnosis import poor_fit
from nucleonym.naming.steps import decide_or_refuse, fit_atlas
from nucleonym.naming.target import Target
from nucleonym.progress import Listener, portion
from nucleonym.settings import NamingSettings


@contextmanager
def suggesting_another_atlas(target: Target, listener: Listener) -> Iterator[None]:
    """If a built-in atlas is refused, add to the message any other that fits."""
    try:
        yield
    except PoorFitError as error:
        others = [name for name in BUILTIN_ATLASES if Atlas.builtin(name).info != target.atlas.info]
        for name in others if len(others) < len(BUILTIN_ATLASES) else ():
            if _fits(target, Atlas.builtin(name), portion(listener, 1, 1)):
                advice = f"Another atlas does fit: choose {BUILTIN_ATLASES[name]} (--atlas {name})."
                raise poor_fit(f"{error.finding} {advice}") from None
        raise


def _fits(target: Target, atlas: Atlas, listener: Listener) -> bool:
    unpinned = target.nuclei.replace(pinned=np.zeros(len(target.nuclei), bool))
    other = replace(target, nuclei=unpinned, atlas=atlas)
    try:
        decide_or_refuse(fit_atlas(other, NamingSettings(), listener)[0])
    except (InputError, PoorFitError):
        return False
    return True
