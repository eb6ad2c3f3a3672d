"""What a result says of itself in an NWB file."""

import re

from nucleonym import measurement
from nucleonym.atlas import identity
from nucleonym.io.nwb.writing import NwbResult
from nucleonym.naming.annotation import Annotation
from nucleonym.review.model import Review
from nucleonym.settings import SubjectSettings
from nucleonym.specimen import animal_name

_PLACE = "The centre along {}, in the input's own coordinates: voxels from 0 for a stack."
_MEANINGS = {
    "id": "The number of the nucleus.",
    "name": "The name of the cell; empty if the nucleus has none.",
    **{axis: _PLACE.format(axis) for axis in "zyx"},
    "confidence": "The probability that the name, or having none, is right.",
    "pinned": "Whether the user gave or confirmed the name. The others are automatic.",
    "standard_name": "The usual spelling of the cell's name.",
    "lineage": "The cell's lineage.",
    "tissue": "The cell's tissue.",
    "descendant_tissues": "The tissues that the cell's descendants form.",
    "state": "How the name stood in the review.",
    "note": "The user's note.",
}
_INTENSITIES = {
    "level": "the level, in grey levels, with background and stray light taken off",
    "on": "1 if the cell expresses, or else 0",
    "mean": "the mean grey level within the mask",
}


def nwb_result(review: Review) -> NwbResult:
    """Return a review's corrected result, with its stack if that is at hand."""
    annotation, specimen = review.annotation, review.specimen
    table, channels = review.now.dropping(review.now.rejected).table, {}
    if specimen is not None:
        titles = measurement.channel_titles(specimen.channel_names, len(specimen.channels))
        channels = dict(zip(titles, specimen.channels, strict=True))
    title = re.sub(r"\.animal\d+$", "", review.title) or "specimen"
    return NwbResult(
        title=animal_name(title, review.source.animal),
        table=table,
        meanings={title: _meaning(title, annotation) for title in table},
        method=_method(annotation, review.notes),
        voxel_size=annotation.nuclei.voxel_size,
        unit=review.source.unit,
        masks=annotation.masks,
        channels=channels,
    )


def with_species_of_atlas(subject: SubjectSettings, annotation: Annotation) -> SubjectSettings:
    """Return the subject with the species of the atlas that fits it, unless the user gave one."""
    latin = re.match(r"[A-Z]([a-z]+|\.) [a-z]+", annotation.atlas.info.species)
    if subject.species or not (latin and annotation.fitted):
        return subject
    return subject.model_copy(update={"species": latin[0]})


def _method(annotation: Annotation, notes: list[str]) -> str:
    atlas = annotation.atlas
    of_species = f" of {atlas.info.species}" * bool(atlas.info.species)
    named = (
        f'nucleonym named the nuclei with the atlas "{atlas.info.title}"{of_species}, whose '
        f"checksum is {identity.checksum(atlas)}."
    )
    sentences = [named if annotation.fitted else "No atlas fits these nuclei."]
    return " ".join(filter(None, [*sentences, annotation.handedness_note, *notes]))


def _meaning(title: str, annotation: Annotation) -> str:
    if title in _MEANINGS:
        return _MEANINGS[title]
    if match := re.fullmatch(r"(alternative|probability)_(\d+)", title):
        alternative = f"name of rank {match[2]} among the others that the nucleus may have"
        return f"The {'probability of the ' * (match[1] == 'probability')}{alternative}."
    for channel in measurement.intensities_of(annotation.nuclei):
        if (kind := title.removeprefix(f"{channel}_")) in measurement.Intensities._fields:
            meaning = _INTENSITIES.get(kind, f'"{kind}", as the manual of nucleonym defines it')
            return f"In the channel {channel}: {meaning}."
    return f'The feature "{title}" of the nucleus, from its image or its table.'
