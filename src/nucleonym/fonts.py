"""Choosing an installed font for each text, and measuring the text in it."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import TextToPath

from nucleonym.errors import InputError

_SANS_SERIF = ("Arial", "Helvetica", "Liberation Sans", "Arimo", "DejaVu Sans")
_PLACEHOLDERS = "Last Resort"  # starts the name of matplotlib's font of boxes
POINTS_PER_INCH = 72


def installed_family(name: str | None) -> str:
    """Return a font family as it is spelled on this computer; by default a sans serif one."""
    families = {font.name.casefold(): font.name for font in font_manager.fontManager.ttflist}
    if not name:
        return next(family for family in _SANS_SERIF if family.casefold() in families)
    if name.casefold() not in families:
        families = {font.name.casefold(): font.name for font in _installed()}
    if family := families.get(name.casefold()):
        return family
    close = get_close_matches(name.casefold(), families, 3, 0.5)
    others = [families[key] for key in close] or [installed_family(None)]
    raise InputError(f'The font "{name}" is not installed. Try {" or ".join(others)}.')


def font_for(text: str, family: str, size: float, *, bold: bool = False) -> FontProperties:
    """Return the font `family` at `size` points, or another if that lacks some of the text."""
    if _characters(text) <= _glyphs(_file_of(family)):
        return _font((family,), size, bold)
    if substitute := _substitute(_characters(text)):
        return _font((substitute,), size, False)
    boxes = (font.name for font in _installed() if font.name.startswith(_PLACEHOLDERS))
    return _font((family, *boxes), size, False)


def can_draw(text: str, family: str) -> bool:
    """Return whether some installed font has all the characters of a text."""
    characters = _characters(text)
    return characters <= _glyphs(_file_of(family)) or bool(_substitute(characters))


def file_for(text: str) -> str | None:
    """Return the file of an installed font that has all the characters of a text, if any has."""
    family = installed_family(None)
    if not _characters(text) <= _glyphs(_file_of(family)):
        family = _substitute(_characters(text))
    return _file_of(family) if family else None


def is_truetype(font: FontProperties) -> bool:
    """Return whether a font has TrueType outlines. Most for Japanese and Chinese do not."""
    profile = font_manager.get_font(font_manager.findfont(font)).get_sfnt_table("maxp")
    return profile is not None and profile["version"][0] == 1


def text_length(text: str, font: FontProperties) -> float:
    """Return the length of a line of text in inches, without the kerning that shortens it."""
    advances = _advances(font)
    for character in set(text) - advances.keys():
        between, bars = (
            TextToPath().get_text_width_height_descent(each, font, ismath=False)[0]
            for each in (f"|{character}|", "||")
        )
        advances[character] = (between - bars) / POINTS_PER_INCH
    return sum(map(advances.__getitem__, text))


@lru_cache(maxsize=64)
def _advances(font: FontProperties) -> dict[str, float]:
    """Return the widths in inches of the characters that were measured in a font so far."""
    return {}


@lru_cache(maxsize=64)
def _font(families: tuple[str, ...], size: float, bold: bool) -> FontProperties:
    # Naming the file works for fonts that matplotlib's list lacks, and leaves that list alone.
    is_listed = any(font.name == families[0] for font in font_manager.fontManager.ttflist)
    file, weight = None if is_listed else _file_of(families[0]), "bold" if bold else "normal"
    return FontProperties(family=list(families), size=size, weight=weight, fname=file)


def _characters(text: str) -> frozenset[int]:
    return frozenset(map(ord, text.replace("\n", "")))


@lru_cache(maxsize=256)
def _substitute(characters: frozenset[int]) -> str:
    """Return the family of a font that has all these characters, or "" if none has."""
    fonts = (font for font in _installed() if not font.name.startswith(_PLACEHOLDERS))
    families = dict.fromkeys(font.name for font in fonts)
    return next((name for name in families if characters <= _glyphs(_file_of(name))), "")


@cache
def _file_of(family: str) -> str:
    """Return the file of a family's plainest face."""
    faces = [font for font in font_manager.fontManager.ttflist if font.name == family]
    return min(faces or (f for f in _installed() if f.name == family), key=_plain_first).fname


@lru_cache(maxsize=16)
def _glyphs(file: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError):
        return frozenset(FT2Font(file).get_charmap())
    return frozenset()


@cache
def _installed() -> list[FontEntry]:
    return sorted([*font_manager.fontManager.ttflist, *_unlisted()], key=_plain_first)


def _unlisted() -> Iterator[FontEntry]:
    """Yield the fonts that were installed after matplotlib made its list, which it never renews."""
    listed = {font.fname for font in font_manager.fontManager.ttflist}
    for file in set(font_manager.findSystemFonts()) - listed:
        with suppress(OSError, RuntimeError):  # The font is damaged, or made of bitmaps.
            yield font_manager.ttfFontProperty(FT2Font(file))


def _plain_first(font: FontEntry) -> tuple[bool | str, ...]:
    is_plain = (font.style, font.stretch) == ("normal", "normal") and font.weight in (400, "normal")
    is_sans = any(word in font.name for word in ("Sans", "Gothic")) and "Mono" not in font.name
    # TrueType is what PDF files embed best.
    return not is_plain, not is_sans, Path(font.fname).suffix.lower() != ".ttf", font.fname
