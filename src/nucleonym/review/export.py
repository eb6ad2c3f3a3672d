"""Exporting a corrected specimen in the format that a file name asks for."""

from pathlib import Path

from nucleonym import io
from nucleonym.files import atomic_path
from nucleonym.review.model import Review
from nucleonym.review.overview import overview_picture
from nucleonym.review.results import export_results
from nucleonym.review.suffixes import LABELS_SUFFIX, NAMES_SUFFIX

OVERVIEW_SUFFIX = ".overview.png"


def exported_files(review: Review, path: Path) -> list[Path]:
    """The files that `export` writes."""
    has_masks, has_image = review.now.masks is not None, review.image is not None
    if path.name.endswith(NAMES_SUFFIX):
        stem = path.name.removesuffix(NAMES_SUFFIX)
        beside = {LABELS_SUFFIX: has_masks, OVERVIEW_SUFFIX: True}
    elif path.suffix.lower() == ".ano":
        stem = path.name
        beside = {".ano.txt": True, ".mask.raw": has_masks}
        beside[".gray.raw"] = has_image and _link(review) is None
    else:
        return [path]
    return [path, *(path.with_name(stem + suffix) for suffix, wanted in beside.items() if wanted)]


def export(review: Review, path: Path) -> None:
    """Write table, masks and overview for `.names.csv`, a VANO set for `.ano`, or else a table."""
    annotation, link = review.annotation, _link(review)
    if path.name.endswith(NAMES_SUFFIX):
        stem = path.name.removesuffix(NAMES_SUFFIX)
        export_results(
            review.now,
            path.parent,
            stem,
            review.image_path,
            channel=review.channel,
            scene=review.scene,
            unit=review.unit,
        )
        with atomic_path(path.with_name(stem + OVERVIEW_SUFFIX)) as temporary:
            overview_picture(annotation, review.image).save(temporary)
    elif path.suffix.lower() == ".ano":
        image = None if link else review.image
        io.write_vano(path, annotation.nuclei, image, annotation.labels, source=link)
    else:
        io.write_nuclei(annotation.nuclei, path, source=link)


def _link(review: Review) -> Path | None:
    """The VANO link file that the specimen came from, whose other columns and image are kept."""
    path = review.image_path
    return path if path and path.suffix.lower() == ".ano" and path.exists() else None
