"""A picture of a whole result: two views with the doubtful names, and one of each reporter."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFont

from nucleonym.atlas.cells import written_names
from nucleonym.naming.annotation import Annotation
from nucleonym.nuclei import Nuclei
from nucleonym.review.colours import UNNAMED, confidence_colours

_MARGIN, _LINE = 14, 22
_TALLEST_VIEW = 500
_BORDER = 0.02  # a share of the animal's length
_MOST_NAMES = 12
_DOUBTFUL = 0.8
_MISSING = (255, 79, 216)


def overview_picture(
    annotation: Annotation,
    image: np.ndarray | None = None,
    width: int = 1400,
    *,
    reporters: Mapping[str, np.ndarray] | None = None,
) -> Image.Image:
    """Return a picture of the nuclei coloured by confidence, over any image's projections.

    Below, each of the `reporters` is shown in green on the image. Only the animal's part is shown.
    """
    nuclei, atlas = annotation.nuclei, annotation.atlas
    missing = annotation.expected[[atlas.index(name) for name in annotation.missing]]
    points = np.vstack([nuclei.centres, missing])
    if image is None:
        points = points * nuclei.voxel_size
        points -= points[: len(nuclei)].mean(axis=0)
        points = points @ np.linalg.eigh(points.T @ points)[1]
        points -= points.min(axis=0)
        extent = np.maximum(points.max(axis=0), 1e-9)
    else:
        box = _box_around(nuclei, image.shape)
        image, points = image[box], points - [part.start for part in box]
        points, extent = (points + 0.5) * nuclei.voxel_size, image.shape * nuclei.voxel_size
    *across, along = np.argsort(extent, kind="stable").tolist()
    zoom = min((width - 2 * _MARGIN) / extent[along], _TALLEST_VIEW / extent[across].max())
    sizes = np.maximum(np.rint(extent * zoom), 1).astype(int)

    reporters = reporters if reporters and image is not None else {}
    below = len(reporters) * (sizes[across[1]] + _LINE)
    picture = Image.new("RGB", (width, sizes[across].sum() + 3 * _MARGIN + _LINE + below))
    top = _MARGIN
    for depth, up in (across, across[::-1]):
        if image is not None:
            projection = _projection(image, depth, transposed=up > along)
            picture.paste(projection.resize((sizes[along], sizes[up])), (_MARGIN, top))
        _draw_nuclei(picture, annotation, points[:, [along, up]] * zoom + [_MARGIN, top])
        top += sizes[up] + _MARGIN
    _draw_legend(picture, annotation, top)
    for title, channel in reporters.items():
        assert image is not None
        top, (depth, up) = top + _LINE, across
        stain, light = (_projection(part, depth, up > along) for part in (image, channel[box]))
        view = _green_on_grey(light, stain).resize((sizes[along], sizes[up]))
        picture.paste(view, (_MARGIN, top))
        ImageDraw.Draw(picture).text((_MARGIN + 3, top + 2), title, "white", _font_for(title, 13))
        top += sizes[up]
    return picture


def _font_for(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Return Pillow's own font, which has little beyond ASCII, or one that has a user's text."""
    if not text.isascii():
        from nucleonym import fonts  # slow to import

        if file := fonts.file_for(text):
            return ImageFont.truetype(file, size)
    return ImageFont.load_default(size)


def _box_around(nuclei: Nuclei, shape: tuple[int, ...]) -> tuple[slice, ...]:
    margin = _BORDER * np.ptp(nuclei.physical, axis=0).max() / nuclei.voxel_size + 1
    low = (nuclei.centres.min(axis=0) - margin).clip(0, np.subtract(shape, 1)).astype(int)
    high = (nuclei.centres.max(axis=0) + margin + 1).clip(low + 1, shape).astype(int)
    return tuple(map(slice, low.tolist(), high.tolist()))


def _green_on_grey(light: Image.Image, stain: Image.Image) -> Image.Image:
    grey = stain.point(lambda value: value // 3)
    green = ImageChops.add(grey, light)
    return Image.merge("RGB", (grey, green, grey))


def _projection(image: np.ndarray, axis: int, transposed: bool) -> Image.Image:
    brightest = np.nan_to_num(np.fmax.reduce(image, axis=axis).astype(float))
    low, high = np.percentile(brightest, [1, 99.8])
    grey = (200 * np.interp(brightest, [low, max(high, low + 1e-9)], [0, 1])).astype(np.uint8)
    return Image.fromarray(grey.T if transposed else grey)


def _draw_nuclei(picture: Image.Image, annotation: Annotation, places: np.ndarray) -> None:
    """Draw the nuclei. `places` holds the pixel of each nucleus, and then of each missing name."""
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(12)
    names, confidence = annotation.nuclei.names, annotation.confidence
    colours = np.where((names == "")[:, None], UNNAMED, confidence_colours(confidence))
    order = np.argsort(confidence, kind="stable")
    rows = order[::-1]
    _dots(draw, places[rows], colours[rows], np.where(confidence[rows] < _DOUBTFUL, 3.5, 2.5))
    for x, y in places[len(names) :]:
        draw.text((x, y), "+", _MISSING, font, "mm")
    written = np.empty((0, 2))
    for row in order[: np.count_nonzero(confidence < _DOUBTFUL)][:_MOST_NAMES]:
        if (abs(written - places[row]) > [55, 13]).any(axis=1).all():
            x, y = places[row]
            name = written_names(annotation.atlas.names).get(names[row], names[row])
            font = _font_for(name, 12)
            draw.text((x + 6, y), name, "white", font, "lm", stroke_width=2, stroke_fill=0)
            written = np.vstack([written, places[row]])


def _draw_legend(picture: Image.Image, annotation: Annotation, top: int) -> None:
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    named = annotation.nuclei.names != ""
    doubtful = np.count_nonzero(named & (annotation.confidence < _DOUBTFUL))
    sure, unsure = confidence_colours(np.array([1.0, 0.0]))
    entries = [
        (f"{named.sum() - doubtful} sure", sure),
        (f"{doubtful} doubtful (under {_DOUBTFUL:.0%})", unsure),
        (f"{np.count_nonzero(~named)} unnamed", UNNAMED),
        (f"{len(annotation.missing)} missing", np.divide(_MISSING, 255)),
    ]
    x, y = _MARGIN + 4.0, top + _LINE / 3
    for text, colour in entries:
        _dots(draw, np.array([[x, y]]), np.array([colour]), np.array([4]))
        draw.text((x + 10, y), text, "white", font, "lm")
        x += draw.textlength(text, font) + 36


def _dots(
    draw: ImageDraw.ImageDraw, places: np.ndarray, colours: np.ndarray, radii: np.ndarray
) -> None:
    boxes = np.hstack([places - radii[:, None], places + radii[:, None]]).tolist()
    for box, fill in zip(boxes, np.rint(255 * colours).astype(int).tolist(), strict=True):
        draw.ellipse(box, tuple(fill))
