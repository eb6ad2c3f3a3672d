"""What kind of body an atlas describes, and where its front and back are."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from nucleonym.atlas.alignment import is_elongated
from nucleonym.atlas.specimens import name_key

# C. elegans: the sensory cells of the nose, and pairs such as CEPDL and CEPVL, or DL12 and VL12.
_NOSE = re.compile(r"(il[12]|olq|oll|ur[aby]|bag)[dv]?[lr]")
_DORSAL = re.compile(r"(.*)d([lr]\d*)")
# In the embryo of C. elegans, AB's descendants lie ahead, ABpl's left of ABpr's, and C's above
# those of MS.
_FOUNDERS = {name: re.compile(name + "[aplrdv]*") for name in ("ab", "abpl", "abpr", "c", "ms")}

Vector = tuple[float, float, float]


class Body(BaseModel):
    """The body plan and the anatomical axes of an atlas. Training settles both, once."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    plan: Literal["slender", "compact", "developing"]
    """A slender body, such as a larva, has a midline and bends. A head is compact.

    A developing body, such as an embryo, is compact and has other cells at each stage.
    """
    anterior: Vector
    """The z, y, x unit vector toward the head, in the atlas's coordinates."""
    dorsal: Vector
    """The z, y, x unit vector toward the back."""

    @classmethod
    def of(cls, names: Sequence[str], centres: np.ndarray) -> "Body":
        """Work out the body of named (n, 3) centres whose longest axis is x.

        Without C. elegans names, the head is the more crowded end, and the back is toward -y.
        """
        places = dict(zip(map(name_key, names), centres, strict=True))
        along = centres[:, 2]
        nose = [place[2] for key, place in places.items() if _NOSE.fullmatch(key)]
        ahead = np.median(nose or along) - (along.min() + along.max()) / 2
        dorsal = np.array([0, -1e-9, 0])
        for key, place in places.items():
            if (parts := _DORSAL.fullmatch(key)) and (ventral := parts.expand(r"\1v\2")) in places:
                dorsal[:2] += (place - places[ventral])[:2]
        clones = [[p for k, p in places.items() if f.fullmatch(k)] for f in _FOUNDERS.values()]
        if all(clones):
            ab, left, right, c, ms = (np.mean(clone, axis=0) for clone in clones)
            ahead, dorsal = (ab - c)[2], np.cross(left - right, [0, 0, 1])
            dorsal *= np.sign(dorsal @ (c - ms))
        return cls(
            plan="slender" if is_elongated(centres) else "compact",
            anterior=(0, 0, np.copysign(1, ahead)),
            dorsal=tuple(dorsal / np.linalg.norm(dorsal)),
        )

    @property
    def has_midline(self) -> bool:
        """Whether specimens are straightened along a midline, which a user may draw or correct."""
        return self.plan == "slender"

    @property
    def axes(self) -> np.ndarray:
        """(2, 3) the anterior and the dorsal unit vector."""
        return np.array([self.anterior, self.dorsal])

    @property
    def reflection(self) -> np.ndarray:
        """The (4, 4) map of atlas coordinates that exchanges left and right."""
        lateral = np.append(np.cross(*self.axes), 0)
        return np.eye(4) - 2 * np.outer(lateral, lateral)
