"""Results without names, for specimens that no atlas fits."""

import numpy as np

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.naming.annotation import ALTERNATIVES, Annotation
from nucleonym.naming.transform import Transform
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.progress import Listener, ignore, portion
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen


def segment_specimen(
    specimen: Specimen, atlas: Atlas, settings: Settings, *, on_progress: Listener = ignore
) -> Annotation:
    """The nuclei of its masks, or else of its table, or else those that its image alone shows."""
    labels, notes = None, specimen.notes
    if specimen.masks is not None:
        labels, nuclei, _, more = detection.nuclei_in_masks(specimen.masks, specimen.voxel_size)
        notes += more
    elif specimen.nuclei is not None:
        size = specimen.nuclei.voxel_size if specimen.voxel_size is None else specimen.voxel_size
        nuclei = specimen.nuclei.replace(voxel_size=as_voxel_size(size))
    else:
        labels, nuclei, more = _detected(specimen, settings, on_progress)
        notes += more
    if len(nuclei) < 2:
        raise InputError(
            "There are no nuclei to review." if not len(nuclei) else "There is only one nucleus."
        )
    return Annotation(
        nuclei=nuclei.replace(names=np.where(nuclei.pinned, nuclei.names, "")),
        confidence=nuclei.pinned.astype(float),
        alternatives=np.full((len(nuclei), ALTERNATIVES), "", object),
        alternative_probabilities=np.zeros((len(nuclei), ALTERNATIVES)),
        expected=np.full_like(atlas.mean, np.nan),
        transform=Transform(np.eye(4)),
        misfit=np.nan,
        atlas=atlas,
        settings=settings,
        masks=None if labels is None else Masks.from_array(labels),
        source=specimen.source,
        notes=notes,
    )


def _detected(
    specimen: Specimen, settings: Settings, on_progress: Listener
) -> tuple[np.ndarray, Nuclei, tuple[str, ...]]:
    assert specimen.image is not None
    measuring, searching = portion(on_progress, 0, 0.2), portion(on_progress, 0.2, 0.7)
    evidence = detection.prepare(
        specimen.image, specimen.voxel_size, settings.detection, on_progress=measuring
    )
    hypotheses = detection.find_hypotheses(evidence, on_progress=searching)
    chosen = hypotheses.take(detection.thin(hypotheses))
    numbered = chosen.replace(ids=np.arange(1, len(chosen) + 1))
    labels, nuclei = detection.segment(evidence, numbered, on_progress=portion(on_progress, 0.7, 1))
    return labels, nuclei, evidence.notes
