"""What an atlas says about itself."""

from pydantic import BaseModel, ConfigDict

ATLAS_SUFFIX = ".atlas"
BUILTIN_ATLASES = {
    "l1": "L1 larva",
    "adult-head": "Adult head (NeuroPAL)",
    "embryo": "Embryo (6 to 350 cells)",
}
"""The name of each built-in atlas, the default first, and a label for it."""


class AtlasInfo(BaseModel):
    """The description of an atlas. Training fills in the last three fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str = "Untitled atlas"
    species: str = ""
    units: str = "as in the training specimens"
    orientation: str = "x is the longest axis and z the shortest"
    citation: str = ""
    specimens: int = 0
    """The number of specimens that the atlas was learned from."""
    left_out: tuple[int, ...] = ()
    """Specimens, counted from 0 as given, that were copies or did not fit the others."""
    inpainted: tuple[str, ...] = ()
    """Placeholders for nuclei that have no name. They hold their place, and are never given."""
