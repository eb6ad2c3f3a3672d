"""An atlas in plain words, for the command and the atlas browser alike."""

import numpy as np

from nucleonym.atlas import Atlas


def given_names(atlas: Atlas) -> list[str]:
    """The names that nuclei can get, which leaves out in-painted placeholders."""
    placeholders = set(atlas.info.inpainted)
    return [name for name in atlas.names if name not in placeholders]


def describe_atlas(atlas: Atlas) -> dict[str, str]:
    """The facts that an atlas has, by caption."""
    info = atlas.info
    facts = {
        "Title": info.title,
        "Species": info.species,
        "Names": f"{len(given_names(atlas))}",
        "In-painted": f"{len(info.inpainted)} nuclei without names" if info.inpainted else "",
        "Specimens": f"{info.specimens}",
        "Modes": f"{len(atlas.modes)}",
        "Sizes": f"known for {np.isfinite(atlas.radii).all(axis=1).sum() or 'no'} nuclei",
        "Extent": " × ".join(f"{length:.4g}" for length in np.ptp(atlas.mean, axis=0)),
        "Units": info.units,
        "Orientation": info.orientation,
        "Citation": info.citation,
    }
    return {caption: fact for caption, fact in facts.items() if fact}
