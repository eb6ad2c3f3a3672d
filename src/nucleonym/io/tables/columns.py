"""Which column of a table holds what."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from nucleonym.errors import InputError
from nucleonym.io.tables.sheet import NUMBER
from nucleonym.io.units import microns_per
from nucleonym.measurement.intensities import intensity_titles
from nucleonym.nuclei import COLOURS

HEADER_SEARCH_ROWS = 100
RADII = ("radius_1", "radius_2", "radius_3")
VAA3D_TITLES = (
    *("no", "order_info", "name", "comment", "z", "x", "y"),
    *("max_intensity", "mean_intensity", "sdev_intensity", "volume", "mass"),
    *("spare_1", "spare_2", "spare_3", "color_red", "color_green", "color_blue"),
)
VANO_WIDTH = 12
VAA3D_COLUMNS = {"id": 0, "name": 2, "comment": 3, "z": 4, "x": 5, "y": 6, "volume": 10}
_MARKER_TITLES = ["x", "y", "z", "radius", "shape", "name", "comment"]
_MARKER_COLUMNS = {"x": 0, "y": 1, "z": 2, "name": 5, "comment": 6}  # the radius is for display
_RESULT_TITLE = re.compile(
    r"id|name|[zyx]|confidence|pinned|state|(alternative|probability)_\d+"
    r"|standard_name|lineage|tissue"
)
_IMAGE_COUNTERS = ("imagenumber", "frame", "positiont")  # of CellProfiler, Fiji and TrackMate

_PREFIXES = ("centroid", "centre", "center", "position", "pos", "coord", "coordinate", "location")
# Titles in lower case, without spaces or punctuation. Of several in one table the earliest counts.
_TITLES = {
    **{
        axis: [
            axis,
            *(prefix + axis for prefix in _PREFIXES),
            *(axis + suffix for suffix in _PREFIXES),
            f"c{axis}",  # 3D ImageJ Suite
            f"locationcenter{axis}",  # CellProfiler
            f"areashapecenter{axis}",
            f"{axis}m",
            f"centroid{number}",  # scikit-image
            *(["slice", "plane"] if axis == "z" else []),  # Fiji
        ]
        for number, axis in enumerate("zyx")
    },
    "name": ["name", "names", "cellname", "nucleusname", "cell", "neuron", "identity"],
    "id": [
        "id",
        "labelid",
        "nucleusid",
        "cellid",
        "objectid",
        "objectnumber",
        "no",
        "n",
        "nb",
        "index",
    ],
    "label": ["label", "labels"],
    "pinned": ["pinned", "pin"],
    "comment": ["comment", "comments"],
    "volume": ["volume", "vol", "volsize", "rgnsize", "nbofobjvoxels", "areashapevolume"],
    "radius": ["radius"],
    **{role: [f"radius{k + 1}", f"radius{'abc'[k]}"] for k, role in enumerate(RADII)},
    **{f"radius_{axis}": [f"radius{axis}", f"r{axis}"] for axis in "zyx"},
}
_ROLES = {title: (role, rank) for role in _TITLES for rank, title in enumerate(_TITLES[role])}
_UNIT = re.compile(r"[(\[]([^()\[\]]*)[)\]]$|[ _/]([uµμnm]m\^?[3³]?|microns?|px|pixels?|voxels?)$")


@dataclass(frozen=True)
class Layout:
    """Where a table's header and columns are."""

    header: int | None
    """The header's row; VANO tables have none."""
    columns: dict[str, int]
    """The column of each role that the table has, such as "z", "name" or "volume"."""
    vaa3d: bool = False
    """Whether the columns are Vaa3D's, in its order."""
    units: dict[str, float | None] = field(default_factory=dict)
    """Microns per unit for the roles whose title names a unit of length."""
    origin: tuple[int, int, int] = (0, 0, 0)
    """The z, y, x that the table gives to the first voxel."""
    marker: bool = False
    """Whether it is a Vaa3D .marker file."""
    napari: bool = False
    constant: tuple[int, ...] = ()
    """Columns of further axes, such as time, along which one specimen does not extend."""

    @property
    def start(self) -> int:
        """The first row that may hold a nucleus."""
        return 0 if self.header is None else self.header + 1

    def in_unit_of_centres(self, role: str) -> bool:
        return self.units.get(role) in (None, self.units.get("x"))


def find_layout(
    rows: Sequence[Sequence[str]], *, vaa3d: bool = False, marker: bool = False
) -> Layout | None:
    """The layout that the first rows show, if any. The options say what the file's name claims."""
    for number, row in enumerate(rows[:HEADER_SEARCH_ROWS]):
        titled = list(map(title_of, row[: len(_MARKER_TITLES)])) == _MARKER_TITLES
        if titled or (marker and len(row) >= 3 and all(map(NUMBER.fullmatch, row[:3]))):
            return Layout(
                number if titled else None, _MARKER_COLUMNS, origin=(1, 1, 1), marker=True
            )
        if _is_vaa3d_row(row, vaa3d):
            return Layout(None, VAA3D_COLUMNS, vaa3d=True)
        if not marker and len(row) >= 3 and (layout := _layout_of(row, number)):
            return layout
    return None


def missing_header(rows: Sequence[Sequence[str]]) -> InputError:
    """Why no layout was found, as nearly as can be said."""
    for number, row in enumerate(rows[:HEADER_SEARCH_ROWS]):
        titles = {title_of(cell) for cell in row}
        axes = {_ROLES[title][0] for title in titles if title in _ROLES}
        absent = sorted({"z", "y", "x"} - axes)
        if len(absent) == 1 or (absent and "axis1" in titles):
            return InputError(
                f"The header in row {number + 1} has no {absent[-1]} column. "
                "Centres need z, y and x."
            )
    return InputError("No row names the columns z, y and x. Add a header, such as: name,z,y,x")


def feature_columns(header: Sequence[str], layout: Layout, has_ids: bool) -> dict[str, int]:
    """A title for each of the table's own further columns, which results carry along."""
    if layout.marker:
        return {}
    read = {layout.columns.get(role) for role in ("id", "name", *"zyx", "pinned", *RADII)}
    if layout.vaa3d:
        coloured = any(title_of(cell).startswith("color") for cell in header)
        read |= set(range(len(VAA3D_TITLES) if coloured else VANO_WIDTH))
    features = {"table_id": layout.columns["id"]} if "id" in layout.columns and not has_ids else {}
    titles = [title_of(cell) if title_of(cell) in COLOURS else cell.strip() for cell in header]
    ours = _written_by_naming(titles)
    for column, title in enumerate(titles):
        if title and column not in read and title not in ours:
            free = f"table_{title}" if _RESULT_TITLE.fullmatch(title) else title
            features[f"{free} ({column + 1})" if free in features else free] = column
    return features


def _written_by_naming(titles: Sequence[str]) -> set[str]:
    """The titles that nucleonym wrote, if this table is a result. They would go stale."""
    if "confidence" not in titles or {"pinned", "standard_name"}.isdisjoint(titles):
        return set()
    ours = set(filter(_RESULT_TITLE.fullmatch, titles))
    return ours | set(intensity_titles(titles))


def title_of(cell: str) -> str:
    """A column's title without its case, punctuation and unit."""
    return re.sub(r"[\W_]", "", _UNIT.sub("", _plain(cell)))


def is_heading(cell: str) -> bool:
    """Whether a cell is a title or a unit, as in a header that is repeated or has two rows."""
    unit = cell.strip().strip("()[]").lower()
    is_unit = unit.removesuffix("s") in ("px", "pixel", "voxel") or microns_per(unit) is not None
    return is_unit or title_of(cell) in _ROLES or title_of(cell).startswith("axis")


def _is_vaa3d_row(row: Sequence[str], claimed: bool) -> bool:
    def numbers(*columns: int) -> bool:
        return all(NUMBER.fullmatch(row[column]) for column in columns)

    if claimed:
        return len(row) >= 7 and numbers(0) and any(numbers(column) for column in (4, 5, 6))
    return (
        len(row) in (VANO_WIDTH, len(VAA3D_TITLES))
        and numbers(0, *range(4, VANO_WIDTH))
        and not (numbers(2) and numbers(3))
    )


def _layout_of(row: Sequence[str], number: int) -> Layout | None:
    titles = [title_of(cell) for cell in row]
    found = sorted((*_ROLES[title], i) for i, title in enumerate(titles) if title in _ROLES)
    columns = {role: column for role, _, column in reversed(found)}
    axes = sorted((title, i) for i, title in enumerate(titles) if re.fullmatch(r"axis\d", title))
    if len(axes) >= 3:  # napari
        if "shapetype" in titles:
            raise InputError("The table holds napari shapes, and points are needed.")
        columns |= {axis: column for axis, (_, column) in zip("zyx", axes[-3:], strict=True)}
    if not {"z", "y", "x"} <= columns.keys():
        return None
    for role in ("z", "y", "x", "name"):
        if role in columns:
            titled = [cell.strip().lower() for cell in row]
            if titled.count(titled[columns[role]]) > 1:
                raise InputError(
                    f'The header in row {number + 1} has "{row[columns[role]].strip()}" twice. '
                    "Rename or remove one of those columns."
                )
    vaa3d = VAA3D_COLUMNS.items() <= columns.items()
    units = {role: _unit_of(row[column]) for role, column in columns.items()}
    counters = [column for column, title in enumerate(titles) if title in _IMAGE_COUNTERS]
    return Layout(
        number,
        columns,
        vaa3d,
        units,
        origin=(int(titles[columns["z"]] == "slice"), 0, 0),
        napari=len(axes) >= 3,
        constant=(*(column for _, column in axes[:-3]), *counters),
    )


def _plain(cell: str) -> str:
    """In lower case, and with the usual forms of full-width brackets, µ and ³."""
    return unicodedata.normalize("NFKC", cell.strip()[:80]).lower()


def _unit_of(cell: str) -> float | None:
    match = _UNIT.search(_plain(cell))
    return microns_per((match[1] or match[2] or "").rstrip("^3³")) if match else None
