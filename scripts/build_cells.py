"""Rebuild the facts about cells from the WormAtlas list: `python -m scripts.build_cells`."""

import csv
import json
import re
from collections import defaultdict

from benchmarks.common import DATA
from nucleonym import Atlas
from nucleonym.atlas.cells.facts import CELLS_PATH

CREDIT = (
    "Cells and lineages are from the list of Sulston and White, by way of WormAtlas and "
    "OpenWorm's owmeta (MIT licence), with typing errors corrected."
)

MISSPELT = {
    "HOL": "H0L",
    "HOR": "H0R",
    "OLQshSR": "OLQshDR",
    "PHRB": "PHBR",
    "PdEsoL": "PDEsoL",
    "PdEsoR": "PDEsoR",
    "ppm6VR": "pm6VR",
    "arcpost": "arc_post",
}
# The list gives each of these the lineage of another cell, or of its daughter. The left partner
# and the pairs around it settle what was meant.
# M's lineage lacks the last division, which mu_int_R, its counterpart in MS.p, has.
MISTYPED = {
    "RIPR": ["AB.arappaaaa"],
    "pm1VR": ["AB.arapaaapa"],
    "pm4VR": ["MS.papaaaa"],
    "M": ["MS.apaapp"],
}
# The list has the body muscle D.ppap twice, once in place of D.papa's sister.
OMITTED = {"mu_bod": "D.papp"}
# Names that may stand for any of several cells of the list.
ANY_OF = {"AWCON": "AWC[LR]", "AWCOFF": "AWC[LR]", "e2": r"e2\w+", "pm2": r"pm2\w+"}
# Rows that stand for either of two cells, or for one cell under two names.
SHARED = {
    "AVFL/R": ["AVFL", "AVFR"],
    "DB1/3": ["DB1", "DB3"],
    "DB3/1": ["DB1", "DB3"],
    "hyp8/9": ["hyp8", "hyp9"],
    "P11": ["P11/12L"],  # from AB.pl, as are all the left P cells
    "P12": ["P11/12R"],
}

# The names of the L1 atlas that differ from the list's by more than their case. Where the two
# number the nuclei of one kind differently, only the kind is given.
L1_SPELLINGS = {
    r"HYP(10|[1-7])\w+": r"hyp\1",
    r"[DV][LR]\d+": "mu_bod",
    r"IN[DV][LR]?\d": "int",
    r"ARCA\w+": "arc_ant",
    r"ARCP\w+": "arc_post",
    r"E2(D|VL|VR)": "e2",
    r"PM2\w+[12]": "pm2",
    r"CC([LR])([AP])": r"cc\2\1",
    r"REP(\w+)": r"rect_\1",
    r"IM([LR])": r"mu_int_\1",
    r"EXC GL ([LR])": r"exc_gl_\1",
    "EXC DUCT": "exc_duct",
    "EXC": "exc_cell",
    "DEP": "mu_anal",
    "SPH": "mu_sph",
    "YPDA": "Y",  # it becomes PDA in the L3
}
# The atlas marks 12 of hyp7's 23 nuclei with a C, and the list has 12 from C and 11 from AB.
FOUNDERS = {r"HYP7[LR]C\d": "C.", r"HYP7(?![LR]C)\w+": "AB."}

SIDE, QUADRANT, SEXTANT = "[LR]", "[DV][LR]", "[DV]?[LR]"
TISSUES = {
    "neuron": [
        f"(AD[AEFL]|AFD|AI[ABMNYZ]|AL[MN]|AS[EGHIJK]|AUA|AV[ABDEFHJK]|AW[ABC]){SIDE}",
        f"(BAG|BDU|CAN|FLP|HSN|LUA|OLL|PDE|PH[ABC]|PL[MN]|PV[CDNPQW]){SIDE}",
        f"(RI[ABCFGMPV]|RM[EFGH]|SDQ|UR[BX]){SIDE}",
        f"(CE[MP]|OLQ|SAA|SI[AB]|SM[BD]|UR[AY]){QUADRANT}|(IL[12]|RMD){SEXTANT}",
        "ALA|[AP]QR|AV[GLM]|DV[ABC]|PD[AB]|PV[MRT]|RI[DHRS]|RME[DV]|SAB(D|VL|VR)",
        r"(AS|D[ABD]|V[ABCD])\d+",
    ],
    "glia": [f"(ADE|AM|CEP|IL|OLL|OLQ|PDE|PH)s[ho][12]?{SEXTANT}"],
    # With its own neurons, the arcade cells in front of it and the valve behind it.
    "pharynx": [
        f"(I[12]|M[23]|MC|NSM|g1A|g2){SIDE}|I[3-6]|M[145I]|g1P|arc_(ant|post)",
        "(e[1-3]|mc[1-3]|pm[1-8]|vpi[1-3])[DV]?[LR]?",
    ],
    "body muscle": ["mu_bod"],
    # With the seam, and the blast cells that are part of the skin at hatching.
    "hypodermis": [rf"hyp\d+|(H[0-2]|V[1-6]|T|Q|XXX|P\d+/\d+){SIDE}|G2|W|spike"],
    "intestine": ["int"],
    "rectum": [f"[BFUY]|K'?|vir{SIDE}|rect_(D|VL|VR)"],
    "excretory": [r"exc_\w+|G1"],
    "other mesoderm": [f"cc[AP]{SIDE}|GLR{SEXTANT}|mu_(int_{SIDE}|anal|sph)|hmc|M"],
    "gonad": ["Z[1-4]"],
}
EMBRYONIC = re.compile(r"(AB|MS|C|D|E)\.")


def tissue_of(cell):
    return next((t for t, rules in TISSUES.items() if re.fullmatch("|".join(rules), cell)), None)


def read_lineages():
    """Every lineage that each cell may have. Of a syncytium, those that it has at hatching."""
    lineages = defaultdict(list)
    with (DATA / "cells" / "wormatlas.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            for cell in SHARED.get(row["cell"], [MISSPELT.get(row["cell"], row["cell"])]):
                lineages[cell].append(row["lineage"].replace("Ab.", "AB."))
    for cell, lineage in OMITTED.items():
        lineages[cell].append(lineage)
    lineages = {
        cell: sorted(set(filter(EMBRYONIC.match, own)) or set(own))
        for cell, own in lineages.items()
        if tissue_of(cell)
    }
    return lineages | MISTYPED


def check_tree(lineages):
    """A cell that is born in the embryo can be neither another one nor its ancestor."""
    born = [(own[0], cell) for cell, own in lineages.items() if len(own) == 1 and cell != "PDA"]
    every = [(lineage, cell) for cell, own in lineages.items() for lineage in own if cell != "PDA"]
    for lineage, cell in (pair for pair in born if EMBRYONIC.match(pair[0])):
        for other, name in every:
            if name != cell and (other.startswith(lineage) or lineage.startswith(other)):
                raise SystemExit(f"{cell} ({lineage}) conflicts with {name} ({other}).")


def main():
    lineages = read_lineages()
    check_tree(lineages)
    cells = {cell: [tissue_of(cell), *own] for cell, own in lineages.items()}
    # Adult neurons are often named without their side.
    left = (cell for cell in lineages if re.fullmatch("[A-Z][A-Z0-9]{2,}L", cell))
    sideless = {cell[:-1]: f"{cell[:-1]}[LR]" for cell in left if f"{cell[:-1]}R" in cells}
    for name, pattern in (sideless | ANY_OF).items():
        members = [cell for cell in lineages if re.fullmatch(pattern, cell)]
        own = sorted({lineage for cell in members for lineage in lineages[cell]})
        cells.setdefault(name, [tissue_of(members[0]), *own])
    known = {cell.casefold() for cell in cells}
    assert len(known) == len(cells)
    synonyms = {}
    for name in (name for name in Atlas.builtin().names if name.casefold() not in known):
        [standard] = (
            match.expand(cell)
            for pattern, cell in L1_SPELLINGS.items()
            if (match := re.fullmatch(pattern, name))
        )
        assert standard in cells
        founder = [start for pattern, start in FOUNDERS.items() if re.fullmatch(pattern, name)]
        synonyms[name] = [standard, *founder]
    text = json.dumps({"credit": CREDIT, "cells": cells, "synonyms": synonyms})
    CELLS_PATH.write_text(text.replace("], ", "],\n") + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
