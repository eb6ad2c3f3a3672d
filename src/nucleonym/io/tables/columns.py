"""Which column of a table holds what."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nucleonym.errors import InputError, listed
from nucleonym.io.tables.sheet import NUMBER
from nucleonym.io.units import microns_per, seconds
from nucleonym.measurement.intensities import intensity_titles
from nucleonym.nuclei import COLOURS
from nucleonym.stated_columns import place_of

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
    r"|standard_name|lineage|tissue|descendant_tissues"
)
_IMAGE_COUNTER = "imagenumber"  # CellProfiler's title for the number of an image
_TIME_TITLES = (
    *("t", "time", "timepoint", "timeindex", "frame", "positiont"),
    *("times", "timems", "timesec", "timeseconds", "timemin", "tsec", "tmin"),
)
_TIME_UNIT = re.compile(r"[(\[_ /]([a-z]+)[)\]]?$")
# This title means a name only beside Auto ID; elsewhere it is a person.
_NEUROPAL_ID_NAME = "userid"
_WAYS_TO_STATE = (
    'say which they are, with --columns "z=Depth, y=Row, x=#3" or with Open table in the window'
)

_PREFIXES = ("centroid", "centre", "center", "position", "pos", "coord", "coordinate", "location")
# These titles are in lower case, without spaces or punctuation. Of several in one table the
# earliest counts.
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
            f"real{axis}",  # NeuroPAL_ID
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
    **{colour: [colour, f"zscored{colour}", f"real{colour}"] for colour in COLOURS},
}
_ROLES = {title: (role, rank) for role in _TITLES for rank, title in enumerate(_TITLES[role])}
_UNIT = re.compile(r"[(\[]([^()\[\]]*)[)\]]$|[ _/]([uµμnm]m\^?[3³]?|microns?|px|pixels?|voxels?)$")


@dataclass(frozen=True)
class Layout:
    """Where a table's header and columns are."""

    header: int | None
    """The index of the header's row; None for VANO tables, which have no header."""
    columns: dict[str, int]
    """The column of each role that the table has, such as "z", "name" or "volume"."""
    vaa3d: bool = False
    """Whether the columns are Vaa3D's, in its order."""
    units: dict[str, float | None] = field(default_factory=dict)
    """Microns per unit for the roles whose title names a unit of length."""
    origin: tuple[int, int, int] = (0, 0, 0)
    """The z, y, x that the table gives to the first voxel."""
    marker: bool = False
    """Whether the table is a Vaa3D .marker file."""
    napari: bool = False
    is_rounded: bool = False
    """Whether centres may have been rounded to whole voxels, as NWB stores them."""
    constant: tuple[int, ...] = ()
    """Columns of further axes, along which one specimen does not extend."""
    times: tuple[int, ...] = ()
    """Columns that give the time, which is the same for all nuclei unless this is a recording."""

    @property
    def start(self) -> int:
        """The first row that may hold a nucleus."""
        return 0 if self.header is None else self.header + 1

    @property
    def is_in_microns(self) -> bool:
        """Whether the titles say that the centres are in µm, and so do not count voxels."""
        return all(self.units.get(axis) == 1 for axis in "zyx")

    def in_unit_of_centres(self, role: str) -> bool:
        return self.units.get(role) in (None, self.units.get("x"))


def find_layout(
    rows: Sequence[Sequence[str]],
    stated: Mapping[str, str] | None = None,
    *,
    vaa3d: bool = False,
    marker: bool = False,
) -> Layout | None:
    """Return the layout that the first rows show, if any.

    `stated` is the user's title for some roles. The options say what the file's name claims.
    """
    rows = rows[:HEADER_SEARCH_ROWS]
    if stated:
        return _stated_layout(rows, stated)
    for number, row in enumerate(rows):
        titled = list(map(title_of, row[: len(_MARKER_TITLES)])) == _MARKER_TITLES
        if titled or (marker and len(row) >= 3 and all(map(NUMBER.fullmatch, row[:3]))):
            return Layout(
                number if titled else None, _MARKER_COLUMNS, origin=(1, 1, 1), marker=True
            )
        if _is_vaa3d_row(row, vaa3d):
            return Layout(None, VAA3D_COLUMNS, vaa3d=True)
        if not marker and len(row) >= 3 and (layout := _layout_of(row, number, {})):
            return layout
    return None


def missing_header(rows: Sequence[Sequence[str]], stated: Mapping[str, str]) -> InputError:
    """Return the reason why no layout was found, as nearly as can be said."""
    rows = rows[:HEADER_SEARCH_ROWS]
    header = likely_header(rows)
    cells = [] if header is None else list(filter(None, map(str.strip, rows[header])))
    have = f" Its titles are {listed([cell[:40] for cell in cells], 20)}." if cells else ""
    for title in filter(None, stated.values()):
        if all(_column_titled(title, row) is None for row in rows):
            return InputError(f'It has no column "{title}".{have or " The first column is #1."}')
    for number, row in enumerate(rows):
        titles = {title_of(cell) for cell in row}
        axes = {_ROLES[title][0] for title in titles if title in _ROLES}
        absent = sorted({"z", "y", "x"} - axes - stated.keys())
        if len(absent) == 1 or (absent and "axis1" in titles):
            return InputError(
                f"The header in row {number + 1} has no {absent[-1]} column. Centres need z, y and "
                f"x. If they have other titles, {_WAYS_TO_STATE}.{have}"
            )
    if stated.keys() >= {"z", "y", "x"}:
        return InputError(f"The columns that were given for z, y and x hold no centres.{have}")
    return InputError(
        "No row names the columns z, y and x. Add a header, such as name,z,y,x, or "
        f"{_WAYS_TO_STATE}.{have}"
    )


def likely_header(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the row that titles the columns, going by shape alone; None if there is no such row.

    It is the first row of words that is as wide as the last row, which is taken to hold data.
    """
    counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    numbers = [sum(bool(NUMBER.fullmatch(cell)) for cell in row) for row in rows]
    data = next((n for n in reversed(range(len(rows))) if numbers[n] >= 3), None)
    if data is None:
        return None
    return next((n for n in range(data) if numbers[n] < 3 and counts[n] >= numbers[data]), None)


def has_any_title(rows: Sequence[Sequence[str]], stated: Mapping[str, str]) -> bool:
    """Return whether the first rows have any of the columns that a user has stated."""
    titles, rows = list(filter(None, stated.values())), rows[:HEADER_SEARCH_ROWS]
    return any(_column_titled(title, row) is not None for title in titles for row in rows)


def feature_columns(header: Sequence[str], layout: Layout, has_ids: bool) -> dict[str, int]:
    """Return the index of each extra column that results carry along, by the title that it gets."""
    if layout.marker:
        return {}
    read = {layout.columns.get(role) for role in ("id", "name", *"zyx", "pinned", *RADII)}
    if layout.vaa3d:
        coloured = any(title_of(cell).startswith("color") for cell in header)
        read |= set(range(len(VAA3D_TITLES) if coloured else VANO_WIDTH))
    features = {"table_id": layout.columns["id"]} if "id" in layout.columns and not has_ids else {}
    colours = {layout.columns[colour]: colour for colour in COLOURS if colour in layout.columns}
    titles = [cell.strip() for cell in header]
    titles += [""] * (max(colours, default=0) + 1 - len(titles))
    ours = _written_by_naming(titles)
    for column, title in enumerate(titles):
        if column in colours:
            features[colours[column]] = column
        elif title and column not in read and title not in ours:
            is_taken = _RESULT_TITLE.fullmatch(title) or title.lower() in COLOURS
            free = f"table_{title}" if is_taken else title
            features[f"{free} ({column + 1})" if free in features else free] = column
    return features


def _written_by_naming(titles: Sequence[str]) -> set[str]:
    """Return the titles that nucleonym wrote, if this table is a result. Such columns go stale."""
    if "confidence" not in titles or {"pinned", "standard_name"}.isdisjoint(titles):
        return set()
    ours = set(filter(_RESULT_TITLE.fullmatch, titles))
    return ours | set(intensity_titles(titles))


def title_of(cell: str) -> str:
    """Return a column's title without its case, punctuation and unit."""
    return re.sub(r"[\W_]", "", _UNIT.sub("", _plain(cell)))


def seconds_per_step(title: str) -> float | None:
    """Return the seconds in the unit that a time column's title names, as "Time (ms)" does."""
    unit = _TIME_UNIT.search(_plain(title))
    return seconds(1, unit[1]) if unit else None


def is_heading(cell: str) -> bool:
    """Return whether a cell is a title or a unit, as in a repeated or two-row header."""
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


def _stated_layout(rows: Sequence[Sequence[str]], stated: Mapping[str, str]) -> Layout | None:
    """Return the layout with the user's columns. The other roles are found from the titles."""
    are_places = all(place_of(title) is not None for title in stated.values() if title)
    if are_places and stated.keys() >= {"z", "y", "x"}:
        return _layout_by_places(rows, {role: place_of(title) for role, title in stated.items()})
    for number, row in enumerate(rows):
        chosen = {role: _column_titled(title, row) for role, title in stated.items()}
        has_all = all(chosen[role] is not None for role in stated if stated[role])
        if has_all and (layout := _layout_of(row, number, chosen)):
            return layout
    return None


def _layout_by_places(
    rows: Sequence[Sequence[str]], chosen: Mapping[str, int | None]
) -> Layout | None:
    columns = {role: column for role, column in chosen.items() if column is not None}
    wide = [n for n, row in enumerate(rows) if len(row) > max(columns[axis] for axis in "zyx")]
    first = next((n for n in wide if any(NUMBER.fullmatch(rows[n][columns[a]]) for a in "zyx")), -1)
    if first < 0 or max(columns.values()) >= max(map(len, rows)):
        return None
    header = likely_header(rows)
    if header is not None and len(rows[header]) > max(columns.values()):
        return _layout_of(rows[header], header, chosen)
    time = columns.pop("t", None)
    return Layout(None, columns, times=() if time is None else (time,))


def _column_titled(title: str, row: Sequence[str]) -> int | None:
    """Return the column that has a title exactly, or else but for case, punctuation and unit."""
    if not title:
        return None
    if (place := place_of(title)) is not None:
        return place if place < len(row) else None
    for spelled in (str.strip, title_of):
        columns = [column for column, cell in enumerate(row) if spelled(cell) == spelled(title)]
        if len(columns) > 1 and spelled(title):
            places = " and ".join(f"#{column + 1}" for column in columns)
            raise InputError(f'"{title}" could be the columns {places}. Give one of these numbers.')
        if columns and spelled(title):
            return columns[0]
    return None


def _layout_of(row: Sequence[str], number: int, chosen: Mapping[str, int | None]) -> Layout | None:
    """Return the layout that a row gives as a header. `chosen` columns overrule their titles."""
    taken = [column for column in chosen.values() if column is not None]
    if len(set(taken)) < len(taken):
        raise InputError(f"Column #{max(taken, key=taken.count) + 1} is given twice.")
    titles = ["" if column in taken else title_of(cell) for column, cell in enumerate(row)]
    found = sorted((*_ROLES[title], i) for i, title in enumerate(titles) if title in _ROLES)
    columns = {role: column for role, _, column in reversed(found)}
    axes = sorted((title, i) for i, title in enumerate(titles) if re.fullmatch(r"axis\d", title))
    if len(axes) >= 3:  # napari
        if "shapetype" in titles:
            raise InputError("The table holds napari shapes, and points are needed.")
        columns |= {axis: column for axis, (_, column) in zip("zyx", axes[-3:], strict=True)}
    if {_NEUROPAL_ID_NAME, "autoid"} <= set(titles):
        columns.setdefault("name", titles.index(_NEUROPAL_ID_NAME))
    if "name" in chosen:
        columns.pop("label", None)
    columns = {role: column for role, column in {**columns, **chosen}.items() if column is not None}
    if not {"z", "y", "x"} <= columns.keys():
        return None
    times = [columns.pop("t")] if "t" in columns else []
    if "t" not in chosen and not _written_by_naming(row):  # A result is of one specimen.
        times = [column for column, title in enumerate(titles) if title in _TIME_TITLES]
        times += [column for _, column in axes[-4:-3]]
    for role in ("z", "y", "x", "name"):
        if role in columns and role not in chosen:
            titled = [cell.strip().lower() for cell in row]
            if titled.count(titled[columns[role]]) > 1:
                raise InputError(
                    f'The header in row {number + 1} has "{row[columns[role]].strip()}" twice. '
                    "Rename or remove one of those columns."
                )
    vaa3d = VAA3D_COLUMNS.items() <= columns.items()
    units = {role: _unit_of(row[column]) for role, column in columns.items()}
    counters = [column for column, title in enumerate(titles) if title == _IMAGE_COUNTER]
    return Layout(
        number,
        columns,
        vaa3d,
        units,
        origin=(int(title_of(row[columns["z"]]) == "slice"), 0, 0),
        napari=len(axes) >= 3,
        constant=(*(column for _, column in axes[:-4]), *counters),
        times=tuple(times),
    )


def _plain(cell: str) -> str:
    """Return a cell in lower case, with the usual forms of full-width brackets, µ and ³."""
    return unicodedata.normalize("NFKC", cell.strip()[:80]).lower()


def _unit_of(cell: str) -> float | None:
    match = _UNIT.search(_plain(cell))
    return microns_per((match[1] or match[2] or "").rstrip("^3³")) if match else None
