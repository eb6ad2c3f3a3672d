"""Rebuild the built-in atlases from the real tables: `python -m scripts.build_atlas [NAME...]`."""

import sys
from collections import Counter

import numpy as np

from benchmarks.common import (
    IMAGED,
    MISLABELLED,
    embryo_frames,
    head_index,
    murray_series,
    worm_tables,
)
from nucleonym import Atlas, read_nuclei
from nucleonym.atlas import BUILTIN_ATLASES, AtlasInfo
from nucleonym.atlas.model import builtin_path
from nucleonym.naming import build_developing_atlas

L1 = AtlasInfo(
    title="C. elegans L1 larva, straightened",
    species="Caenorhabditis elegans",
    units="voxels of about 0.12 µm",
    orientation="x runs from tail to head; z and y are the principal axes of the cross-section",
    citation=(
        "Learned from worms named by Li, Chen, Liu, Zhao, Gao, Hu, Liu, Li, Qu and Liu, "
        "Nature Communications 15:358 (2024)"
    ),
)
ADULT_HEAD = AtlasInfo(
    title="C. elegans adult head, NeuroPAL",
    species="Caenorhabditis elegans",
    units="µm",
    orientation="x is the long axis; z and y are the principal axes of the cross-section",
    citation=(
        "Learned from heads named by the Yemini, Lu, Kimura, Flavell and Kato labs, as gathered by "
        "Sprague et al., Cell Reports Methods 5:100964 (2025), and Adhinarta et al., WormID-Bench "
        "(bioRxiv 10.1101/2025.01.06.631621)"
    ),
)
EMBRYO = AtlasInfo(
    title="C. elegans embryo, 4 to 350 cells",
    species="Caenorhabditis elegans",
    units="µm",
    orientation="x is the long axis; z and y are the principal axes of the last stage",
    citation=(
        "Learned from embryos traced by Yuntian Gan and the Murray lab, "
        "github.com/johnmurraylab/LIVE_tools (MIT licence)"
    ),
)
FEWEST_HEADS = 3  # rarer labels, such as ADE and I1-alt, record a doubt and are no cell's name


def l1():
    paths = worm_tables("train", "dev", without=MISLABELLED + IMAGED)
    return Atlas.train([read_nuclei(path) for path in paths], info=L1)


def adult_head():
    heads = [read_nuclei(path) for path in head_index()["raw"]]
    counts = Counter(name for head in heads for name in head.names)
    rare = [name for name, count in counts.items() if count < FEWEST_HEADS]
    heads = [
        head.replace(names=np.where(np.isin(head.names, rare), "", head.names)) for head in heads
    ]
    return Atlas.train(heads, info=ADULT_HEAD)


def embryo():
    return build_developing_atlas(list(map(embryo_frames, murray_series())), EMBRYO)


if __name__ == "__main__":
    for name in sys.argv[1:] or BUILTIN_ATLASES:
        atlas = {"l1": l1, "adult-head": adult_head, "embryo": embryo}[name]()
        atlas.save(builtin_path(name))
        print(atlas, atlas.info, sep="\n")
