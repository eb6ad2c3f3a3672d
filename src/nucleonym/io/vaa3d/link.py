"""VANO's .ano link files, which name the image, masks and table of one worm."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import reading
from nucleonym.io.text import folded, read_text

_PARTS = {
    **dict.fromkeys(["GRAYIMG", "RAWIMG"], "image"),
    **dict.fromkeys(["MASKIMG", "LABELIMG", "LABELFIELD"], "masks"),
    "ANOFILE": "annotations",
    **dict.fromkeys(["APOFILE", "POINTCLOUDFILE"], "points"),
    "MARKERFILE": "markers",
}


@dataclass(frozen=True)
class Link:
    """The files that a link file names, whether or not they exist."""

    image: Path | None = None
    masks: Path | None = None
    table: Path | None = None
    other_tables: tuple[Path, ...] = ()
    """Further files of points, which give way to `table`."""

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(file for file in (self.image, self.masks, self.table) if file)

    def required_table(self) -> Path:
        if self.table is None:
            raise InputError("It names no table of nuclei (ANOFILE).")
        return self.table


def read_link(path: PathLike) -> Link:
    """Read a .ano link file."""
    with reading(path) as file:
        parts: dict[str, Path] = {}
        for line in read_text(file).splitlines():
            key, _, value = (text.strip() for text in line.partition("="))
            if value and (part := _PARTS.get(key.upper())):
                found = _located(value.strip('"'), file.parent)
                if found.suffix.lower() == ".ano":
                    raise InputError(f"Its {key} is another link file, not an image or a table.")
                if parts.setdefault(part, found) != found:
                    raise InputError(f"It has {key} twice, and can stand for only one specimen.")
        if not parts:
            raise InputError(
                "It is not a VANO link file: no line names GRAYIMG, MASKIMG or ANOFILE."
            )
        # VANO keeps its names in ANOFILE. Markers have no ids, so they cannot name masks.
        tables = [parts[part] for part in ("annotations", "points", "markers") if part in parts]
        usable = [t for t in tables if not ("masks" in parts and t == parts.get("markers"))]
        table = next(filter(Path.exists, usable), usable[0]) if usable else None
        others = tuple(other for other in tables if other != table)
        return Link(parts.get("image"), parts.get("masks"), table, others)


def linked_files(path: PathLike) -> tuple[Path, ...]:
    """Return the files that a .ano link file names."""
    link = read_link(path)
    return (*link.files, *link.other_tables)


def _located(written: str, folder: Path) -> Path:
    """Return where a linked file is.

    Links move between computers, so a file beside the link comes before a full path.
    """
    path = PureWindowsPath(written)  # splits on both kinds of slash
    beside, given = folder / path.name, folder / path.as_posix()
    places = (beside, given) if path.anchor else (given, beside)
    found = next(filter(Path.exists, places), None)
    return found or next(
        (f for f in folder.iterdir() if folded(f.name) == folded(path.name)), beside
    )
