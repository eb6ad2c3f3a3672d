"""Results without names, for specimens that no atlas fits."""

import numpy as np

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.naming.annotation import ALTERNATIVES, Annotation
from nucleonym.naming.inputs.given import GivenNuclei, with_colours
from nucleonym.naming.registered import in_file
from nucleonym.naming.transform import Transform
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore, portion
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen


def segment_specimen(
    specimen: Specimen, atlas: Atlas, settings: Settings, *, on_progress: Listener = ignore
) -> Annotation:
    """Return the nuclei of a specimen's masks, or else of its table, or else of its image alone."""
    specimen, shifts = detection.register(specimen)
    if specimen.masks is None and specimen.nuclei is None:
        masks, nuclei, notes = _detected(specimen, settings, on_progress)
        nuclei = with_colours(nuclei, specimen, atlas, settings)
    else:
        given = GivenNuclei(specimen, atlas, settings, on_progress)
        masks, nuclei, notes = given.masks, given.everything, given.notes
    if len(nuclei) < 2:
        raise InputError(
            "There are no nuclei to review." if not len(nuclei) else "There is only one nucleus."
        )
    result = Annotation(
        nuclei=nuclei,
        confidence=nuclei.pinned.astype(float),
        alternatives=np.full((len(nuclei), ALTERNATIVES), "", object),
        alternative_probabilities=np.zeros((len(nuclei), ALTERNATIVES)),
        expected=np.full_like(atlas.mean, np.nan),
        transform=Transform(np.eye(4)),
        misfit=np.nan,
        atlas=atlas,
        settings=settings,
        masks=masks,
        source=specimen.source,
        notes=specimen.notes + notes,
    )
    return in_file(result, shifts)


def _detected(
    specimen: Specimen, settings: Settings, on_progress: Listener
) -> tuple[Masks | None, Nuclei, tuple[str, ...]]:
    assert specimen.image is not None
    searching = portion(on_progress, 0, 0.7)
    tissue = detection.Tissue.search(
        specimen.image, specimen.voxel_size, settings.detection, on_progress=searching
    )
    chosen = tissue.hypotheses.take(detection.thin(tissue.hypotheses))
    numbered = chosen.replace(ids=np.arange(1, len(chosen) + 1))
    return *tissue.segment(numbered, portion(on_progress, 0.7, 1)), tissue.notes
