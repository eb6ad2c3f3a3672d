"""Rebuild the built-in atlas from the L1 tables: `python -m scripts.build_atlas`."""

from benchmarks.common import IMAGED, MISLABELLED, worm_tables
from nucleonym import Atlas, read_nuclei
from nucleonym.atlas import AtlasInfo
from nucleonym.atlas.model import BUILTIN_PATH

INFO = AtlasInfo(
    title="C. elegans L1 larva, straightened",
    species="Caenorhabditis elegans",
    units="voxels of about 0.12 µm",
    orientation="x runs from tail to head; z and y are the principal axes of the cross-section",
    citation=(
        "Learned from worms named by Li, Chen, Liu, Zhao, Gao, Hu, Liu, Li, Qu and Liu, "
        "Nature Communications 15:358 (2024)"
    ),
)

if __name__ == "__main__":
    paths = worm_tables("train", "dev", without=MISLABELLED + IMAGED)
    atlas = Atlas.train([read_nuclei(path) for path in paths], info=INFO)
    atlas.save(BUILTIN_PATH)
    print(atlas, atlas.info, sep="\n")
