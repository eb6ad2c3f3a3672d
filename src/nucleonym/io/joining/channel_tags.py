"""The part of a file's or layer's name that says which channel it is."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from nucleonym.io.text import folded, natural_order

_DNA_DYES = ("DAPI", "Hoechst", "DRAQ5", "DNA", "nuclei", "nuclear", "nuc", "stain")
_OTHER_CHANNELS = (
    *("GFP", "EGFP", "sfGFP", "mNeonGreen", "mNG", "GCaMP", "YFP", "EYFP", "Venus", "mVenus"),
    *("CFP", "ECFP", "BFP", "TagBFP", "mTagBFP2", "OFP", "CyOFP", "CyOFP1", "RFP", "mRFP"),
    *("TagRFP", "DsRed", "mCherry", "cherry", "tdTomato", "mScarlet", "wrmScarlet", "mKate"),
    *("mKate2", "mNeptune", "iRFP", "FITC", "TRITC", "TxRed", "TexasRed", "Cy3", "Cy5", "Cy7"),
    *("red", "green", "blue", "white", "magenta", "FarRed", "reporter"),
    *("DIC", "BF", "brightfield", "Nomarski", "trans"),
)
_SPELLINGS = {word.lower(): word for word in (*_DNA_DYES, *_OTHER_CHANNELS)}
_LASERS = "405|440|445|458|488|514|515|532|543|546|552|555|561|568|594|633|635|637|638|640|642|647"
_WORD = rf"{'|'.join(_SPELLINGS)}|hoechst33\d{{3}}|(?:alexa|af|atto)?(?:{_LASERS})(?:nm)?"
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_GAPS = "._ -"
_MOST_CHANNELS = 8

Style = Literal["fiji", "metamorph", "number", "letter", "word"]
_PATTERNS: dict[Style, str] = {
    "fiji": r"^(?P<name>C(?P<number>\d))-",
    # A bare _w1 is as likely to mean worm 1.
    "metamorph": r"_w(?P<number>\d)(?P<name>(?:[^\d_.-]|\d{3})[^_]*)",
    "number": rf"{_START}(?P<name>(?:channel|ch)[_ =]?(?P<number>\d\d?))"
    rf"(?:[{_GAPS}](?P<word>{_WORD}))?{_END}",
    "letter": rf"{_START}(?P<name>c=?(?P<number>\d)){_END}",  # C01 is a well
    "word": rf"{_START}(?P<name>{_WORD}){_END}",
}


class ChannelTag(NamedTuple):
    """A name, split into what tells its channel and what tells its specimen."""

    style: Style
    before: str
    after: str
    name: str
    """What to call the channel."""
    number: int | None

    @property
    def key(self) -> tuple[str, str, str]:
        """The parts of the name that all channels of one specimen have in common."""
        return self.style, folded(self.before), folded(self.after)

    @property
    def rest(self) -> str:
        """The name without the tag, such as exp_s1 for exp_w1DAPI_s1."""
        return without_tag(self.before, self.after)

    @property
    def is_bare_number(self) -> bool:
        """Whether `name` only counts the channel, as C2 does."""
        return self.style not in ("metamorph", "word") and not re.fullmatch(_WORD, self.name, re.I)


@lru_cache(maxsize=16_384)  # A folder's names are compared with each other.
def channel_tag(stem: str) -> ChannelTag | None:
    """Return the tag in a name without its suffix: Fiji's, or else the last of any kind.

    An earlier one may tell the strain or the well, as in GFP_worm1_DAPI and C3_DAPI.
    """
    found = [
        (style, match)
        for style, pattern in _PATTERNS.items()
        for match in re.finditer(pattern, stem, re.IGNORECASE)
    ]
    if not found:
        return None
    style, match = max(found, key=lambda each: (each[0] == "fiji", each[1].end()))
    fields = match.groupdict()
    name, number = fields.get("word") or fields["name"], fields.get("number")
    around = stem[: match.start()], stem[match.end() :]
    name = _SPELLINGS.get(name.lower(), name.strip())
    return ChannelTag(style, *around, name, None if number is None else int(number))


def channel_name(stem: str, stated: Sequence[str] = ()) -> str:
    """Return what to call the channel of a file or layer.

    That is the dye in its name, or else the dye that its header has `stated`, or else its number,
    or else its whole name.
    """
    tag = channel_tag(stem)
    if tag is not None and not tag.is_bare_number:
        return tag.name
    return next((name for name in stated if _names_light(name)), tag.name if tag else stem)


def is_dna_dye(name: str) -> bool:
    """Return whether a channel's name, as a tag spells it, says that it shows every nucleus."""
    return name in _DNA_DYES


def without_tag(before: str, after: str) -> str:
    """Return what is left of a name around a tag, with one gap in place of two."""
    return (before.rstrip(_GAPS) + after if after[:1] in _GAPS else before + after).strip(_GAPS)


def channel_order(tags: Sequence[ChannelTag], neighbours: Iterable[str]) -> list[int] | None:
    """Return the order of tags with one key, or None if they may well be of several specimens.

    `neighbours` are all the names beside them, which may show that the tags count something else.
    """
    names, numbers = {folded(tag.name) for tag in tags}, {tag.number for tag in tags} - {None}
    is_repeated = len(names) < len(tags) or 0 < len(numbers) < len(tags)
    stains = [tag for tag in tags if is_dna_dye(tag.name)]
    if is_repeated or len(stains) > 1 or not 1 < len(tags) <= _MOST_CHANNELS:
        return None
    if tags[0].style == "metamorph" and not any(_names_light(tag.name) for tag in tags):
        return None
    if any(_is_in_series(tag, name) for name in neighbours for tag in tags):
        return None
    ranks = [(tag.number or 0, tag not in stains, natural_order(tag.name)) for tag in tags]
    return sorted(range(len(tags)), key=ranks.__getitem__)


def _names_light(name: str) -> bool:
    """Return whether a channel's name, such as confGFP, has a dye or a laser in it."""
    return re.search(_WORD, name, re.IGNORECASE) is not None


def _is_in_series(tag: ChannelTag, neighbour: str) -> bool:
    """Return whether a neighbouring name shows the tag to be a well (as D1) or a count (as 406)."""
    name, before, after = folded(neighbour), *tag.key[1:]
    # Where C1-a_DAPI lies beside C1-a_GFP, the dyes may be the channels and C1 a well.
    if tag.style == "fiji" and name.startswith(folded(tag.name)) and name[3:] != after:
        own, other = channel_tag(after), channel_tag(name[3:])
        return own is not None and other is not None and own.key == other.key
    if not (name.startswith(before) and name.endswith(after)):
        return False
    middle = name[len(before) : len(name) - len(after)].strip(_GAPS)
    if tag.name.isdigit():
        return middle.isdigit() and not re.fullmatch(_LASERS, middle)
    is_well = re.fullmatch(r"[abd-p]\d\d?|c0?9|c[1-9]\d", middle) is not None
    return is_well and re.fullmatch(r"c\d+", tag.name, re.IGNORECASE) is not None
