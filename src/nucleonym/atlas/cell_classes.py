"""The tissue that each nucleus of a newly hatched *C. elegans* larva belongs to."""

import re
from functools import cache

_SIDE = "[LR]"
_QUADRANT = "[DV][LR]"
_SEXTANT = "[DV]?[LR]"

_PATTERNS = {
    "neuron": [
        f"(AD[AEFL]|AFD|AI[ABMNYZ]|AL[MN]|AS[EGHIJK]|AUA|AV[ABDEHJK]|AW[ABC]){_SIDE}",
        f"(BAG|BDU|CAN|FLP|HSN|LUA|OLL|PH[AB]|PLM|PV[CPQ]|RI[ABCFGMPV]|RMG|UR[BX]){_SIDE}",
        f"(CEP|OLQ|SAA|SI[AB]|SM[BD]|UR[AY]){_QUADRANT}",
        f"(IL[12]|RMD){_SEXTANT}",
        "ALA|AV[GL]|DV[AC]|PV[RT]|RI[DHRS]|RME[DVLR]|SAB(D|VL|VR)|D[ABD][1-9]",
    ],
    "glia": [f"(ADE|AM|CEP|IL|OLL|OLQ|PH)s[ho]{_SEXTANT}"],
    # With its own neurons, the arcade cells in front of it and the valve behind it.
    "pharynx": [
        f"(I[12]|M[23]|MC|NSM|g1a|g2){_SIDE}|I[3-6]|M[145I]|g1p",
        "(e[1-3]|mc[1-3]|pm[1-8]|vpi[1-3]|ARC[ap])[DV]?[LR]?[12]?",
    ],
    "body muscle": [rf"{_QUADRANT}\d\d?"],
    # With the seam, and the blast cells that are part of the skin at hatching.
    "hypodermis": [r"hyp\w+", rf"(H[0-2]|V[1-6]|T|Q|XXX|P\d+/\d+){_SIDE}|G2|W"],
    "intestine": [f"in[DV]{_SIDE}?[1-9]"],
    "rectum": [f"[BFU]|K'?|YPDA|vir{_SIDE}|rep(D|VL|VR)"],
    "excretory": [f"EXC( DUCT| GL {_SIDE})?|G1"],
    "other mesoderm": [f"CC{_SIDE}[AP]|GLR{_SEXTANT}|IM{_SIDE}|DEP|SPH|HMC|M"],
    "gonad": ["Z[1-4]"],
}

CELL_CLASSES = (*_PATTERNS, "other")


@cache
def cell_class(name: str) -> str:
    """One of `CELL_CLASSES`, for a name in any letter case; "other" if it is not an L1 name."""
    for tissue, patterns in _PATTERNS.items():
        if re.fullmatch("|".join(patterns), name, re.IGNORECASE):
            return tissue
    return "other"
