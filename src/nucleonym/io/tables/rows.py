"""Which rows of a table are nuclei, and what their cells mean."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.axes import RecordingError
from nucleonym.io.tables.columns import RADII, Layout, feature_columns, is_heading, seconds_per_step
from nucleonym.io.tables.numerals import parse_feature, parse_ids, parse_numbers
from nucleonym.io.tables.sheet import NUMBER, Sheet
from nucleonym.io.time_points import RECORDING_ADVICE

FIX, NOUSE = "*FIX*", "*NOUSE*"
_MIDLINE_MARKER = re.compile(r"\s*F([1-9]|10)\s*", re.IGNORECASE)
_TRUE = {"true", "t", "yes", "y", "1", "1.0", "x", "wahr", "vrai", "verdadero", "vero", "waar"}
_FALSE = {"false", "f", "no", "n", "0", "0.0", "", "falsch", "faux", "falso", "onwaar"}
_SUMMARY = re.compile(r"\s*((grand )?total|sum|mean|average|median|sd|min|max):?\s*", re.IGNORECASE)
_SIZES = (("volume",), ("radius",), ("radius_z", "radius_y", "radius_x"), RADII)  # worst first
# Fiji's label is the image's title, perhaps with a region.
_FIJI_LABEL = re.compile(r":|\.[a-zA-Z]\w{1,5}$")
_TRACKMATE_LABEL = re.compile(r"ID\d+")  # the label of a spot that nobody named


def marks_no_nucleus(name: str, layout: Layout) -> bool:
    """Return whether a name marks a rejected segment, or one of VANO's midline markers.

    Outside Vaa3D's columns, F1 to F10 are names like any other: other animals have such cells.
    """
    return "NOUSE" in name.upper() or (layout.vaa3d and bool(_MIDLINE_MARKER.fullmatch(name)))


def without_pin(comment: str) -> str:
    return re.sub(re.escape(FIX), "", comment, flags=re.IGNORECASE)


class Rows:
    """The rows of a sheet that are nuclei: of one time point, unless it is `timed`."""

    def __init__(self, sheet: Sheet, layout: Layout, *, timed: bool = False) -> None:
        self._sheet, self.layout = sheet, layout
        self._header = [] if layout.header is None else sheet.rows[layout.header]
        self._separator = "\t" if sheet.workbook else sheet.separator
        self._columns: dict[int | None, list[str]] = {}
        listed = self._listed()
        self._check_widths(listed)
        self.layout = self._with_label_resolved(listed)
        rejected = [marks_no_nucleus(name, layout) for name in self._role("name", listed)]
        self.rejected = [index for index, out in zip(listed, rejected, strict=True) if out]
        self.indices = [index for index, out in zip(listed, rejected, strict=True) if not out]
        if not self.indices:
            raise InputError("The table lists no nuclei.")
        if not timed:
            self._check_one_time()
        self._time = self._time_column() if timed else None
        self._numbers, self.mark = self._parsed()
        self.times = self._times() if timed else None
        """(n,) the time of each nucleus if the table is `timed`; 0 without such a column."""
        self.interval = None if self._time is None else seconds_per_step(self._title(self._time))
        """The seconds for a step of 1 in `times`, if the column's title names its unit."""

    def names(self) -> list[str]:
        return [name.strip() for name in self._role("name")]

    @cached_property
    def ids(self) -> np.ndarray | None:
        """The table's ids, if each nucleus has one of its own at its time, from 0 up."""
        ids = parse_ids(self._role("id"), self.mark) if "id" in self.layout.columns else None
        if ids is None or ids.min() < 0:
            return None
        times = np.zeros(len(ids)) if self.times is None else self.times
        order = np.lexsort((ids, times))
        return ids if (np.diff(ids[order]) | (np.diff(times[order]) > 0)).all() else None

    def rejected_ids(self) -> dict[int, int]:
        """Return the id of each row that is not a nucleus, where it has one."""
        cells = self._role("id", self.rejected)
        return {
            index: int(cell)
            for index, cell in zip(self.rejected, cells, strict=True)
            if re.fullmatch(r"\s*[0-9]{1,18}\s*", cell)
        }

    def pinned(self) -> np.ndarray:
        flags = [flag.strip().lower() for flag in self._role("pinned")]
        for index, flag in zip(self.indices, flags, strict=True):
            if flag not in _TRUE and flag not in _FALSE:
                raise InputError(f'In row {index + 1}, pinned is "{flag}". Use true or false.')
        fixed = np.array([FIX in comment.upper() for comment in self._role("comment")])
        return fixed | [flag in _TRUE for flag in flags]

    def centres(self) -> np.ndarray:
        """Return the (n, 3) z, y, x centres of the nuclei."""
        if len({self.layout.units.get(axis) for axis in "zyx"} - {None}) > 1:
            raise InputError("The z, y and x columns are in different units. Use one for all.")
        for column in self.layout.constant:
            if len({cell.strip() for cell in self._cells(column)}) > 1:
                title = self._header[column].strip()
                raise InputError(
                    f'The points differ in "{title}", so they are of several images or times. '
                    "Save those of one image and one time point."
                )
        centres = np.column_stack([self._numbers[axis] for axis in "zyx"])
        for row, axis in np.argwhere(~np.isfinite(centres))[:1]:
            fault = _no_number(self._role("zyx"[axis])[row])
            raise InputError(f"{self._place(row, 'zyx'[axis])} is {fault}.")
        return centres - self.layout.origin

    def radii(self, voxel_size: np.ndarray) -> np.ndarray:
        """Return (n, 3) physical semi-axes, longest first, from each row's best columns."""
        radii = np.full((len(self.indices), 3), np.nan)
        for roles in _SIZES:
            if all(role in self._numbers for role in roles):
                given = np.column_stack([self._numbers[role] for role in roles])
                known = (np.isfinite(given) & (given > 0)).all(axis=1)
                if roles == ("volume",):
                    given = np.cbrt(given * (3 / (4 * np.pi)))
                scale = voxel_size if roles[0] == "radius_z" else np.cbrt(voxel_size.prod())
                radii[known] = -np.sort(-given[known] * scale)
        return radii

    def features(self) -> dict[str, np.ndarray]:
        """Return the table's own further columns."""
        shown = self._sheet.workbook or any(self.mark in "".join(self._role(a)) for a in "zyx")
        mark = self.mark if shown else None
        columns = feature_columns(self._header, self.layout, self.ids is not None)
        features = {}
        for title, column in columns.items():
            if column == self._time:
                continue
            cells = self._cells(column)
            if column == self.layout.columns.get("comment"):  # a pin must not outlive its release
                cells = list(map(without_pin, cells))
            features[title] = parse_feature(cells, self._separator, mark)
        return features

    def _check_one_time(self) -> None:
        for column in self.layout.times:
            if (count := self._count_values(column)) > 1:
                raise RecordingError(
                    f'It is a recording: the column "{self._title(column)}" has {count:,} time '
                    f"points. {RECORDING_ADVICE} If that column is not the time, give "
                    '--columns "t=".'
                )

    def _time_column(self) -> int | None:
        """Return the column that tells the volumes apart.

        If there are several, such as a frame number and a clock, the one with the fewest values is
        taken, since a clock may also run between the slices of a volume.
        """
        counts = {column: self._count_values(column) for column in self.layout.times}
        ranks = {c: (n <= 1, n, "frame" not in self._title(c).lower()) for c, n in counts.items()}
        return min((c for c in counts if counts[c]), key=ranks.__getitem__, default=None)

    def _times(self) -> np.ndarray:
        if self._time is None:
            return np.zeros(len(self.indices))
        cells, title = self._cells(self._time), self._title(self._time)
        shown = [f"0{self.mark}5"] * any(self.mark in "".join(self._role(a)) for a in "zyx")
        times, _ = parse_numbers(
            cells + shown, self._separator, lambda row: self._place(row % len(cells), title)
        )
        for row in np.flatnonzero(~np.isfinite(times))[:1]:
            raise InputError(f"{self._place(row, title)} is {_no_number(cells[row])}.")
        return times[: len(cells)]

    def _count_values(self, column: int) -> int:
        return len({cell.strip() for cell in set(self._cells(column))} - {""})

    def _title(self, column: int) -> str:
        return "".join(self._header[column : column + 1]).strip() or f"#{column + 1}"

    def _parsed(self) -> tuple[dict[str, np.ndarray], str]:
        """Return the columns of numbers, and the decimal mark that any of them reveals."""
        layout, count = self.layout, len(self.indices)
        sizes = [role for roles in _SIZES for role in roles if role in layout.columns]
        roles = [*"zyx", *filter(layout.in_unit_of_centres, sizes)]
        values, mark = parse_numbers(
            [cell for role in roles for cell in self._role(role)],
            self._separator,
            lambda position: self._place(position % count, roles[position // count]),
        )
        return dict(zip(roles, values.reshape(-1, count), strict=True)), mark

    def _place(self, row: int, role: str) -> str:
        name = self.names()[row][:40]
        return f"In row {self.indices[row] + 1}{f' ({name})' if name else ''}, {role}"

    def _role(self, role: str, indices: list[int] | None = None) -> list[str]:
        return self._cells(self.layout.columns.get(role), indices)

    def _cells(self, column: int | None, indices: list[int] | None = None) -> list[str]:
        """Return a column of the nuclei, or of these rows, with "" for a missing cell."""
        if indices is None:
            if column not in self._columns:
                self._columns[column] = self._cells(column, self.indices)
            return self._columns[column]
        if column is None:
            return [""] * len(indices)
        rows = map(self._sheet.rows.__getitem__, indices)
        return [row[column] if column < len(row) else "" for row in rows]

    def _listed(self) -> list[int]:
        """Return the rows that are not empty, notes, repeated headers or summaries."""
        rows, layout = self._sheet.rows, self.layout
        indices = list(range(layout.start, len(rows)))
        centres = zip(*(self._role(axis, indices) for axis in "zyx"), strict=True)
        listed = [
            index
            for index, centre in zip(indices, centres, strict=True)
            if not _is_remark(rows[index], centre, layout)
        ]
        while listed and self._is_summary(listed[-1:]):
            listed.pop()
        return listed

    def _is_summary(self, row: list[int]) -> bool:
        """Return whether a row has no id, and a title such as Excel's Total or Fiji's Mean."""
        titles = [*self._cells(0, row), *self._role("name", row), *self._role("label", row)]
        has_id = NUMBER.fullmatch(self._role("id", row)[0])
        return not has_id and any(map(_SUMMARY.fullmatch, titles))

    def _check_widths(self, listed: list[int]) -> None:
        """Refuse a row with cells to spare, which may have pushed the others along."""
        rows, layout = self._sheet.rows, self.layout
        if self._sheet.workbook or layout.marker or not listed:
            return
        width = len(self._header)
        if layout.vaa3d or layout.header is None:
            width = max(width, Counter(len(rows[index]) for index in listed).most_common(1)[0][0])
        for index in listed:
            if len(rows[index]) > width and "".join(rows[index][width:]).strip():
                raise InputError(
                    f"Row {index + 1} has {len(rows[index])} cells, and the table has {width} "
                    f"columns. Put quotes around any text or number that holds "
                    f'"{self._sheet.separator}".'
                )

    def _with_label_resolved(self, listed: list[int]) -> Layout:
        """Return the layout with the column "label" as names, as ids, or ignored."""
        columns = self.layout.columns
        labels = [cell.strip() for cell in self._role("label", listed)]
        unnamed = all(map(_TRACKMATE_LABEL.fullmatch, labels))
        if unnamed or not any(labels) or any(map(_FIJI_LABEL.search, labels)):
            return self.layout
        role = "name" if parse_ids(labels, ".") is None else "id"
        if role == "id" and self.layout.napari:  # whose own index only counts the points
            return replace(self.layout, columns=columns | {"id": columns["label"]})
        return replace(self.layout, columns={role: columns["label"]} | columns)


def _no_number(cell: str) -> str:
    return f'"{cell.strip()[:40]}", which is not a number' if cell.strip() else "empty"


def _is_remark(row: list[str], centre: tuple[str, ...], layout: Layout) -> bool:
    """Return whether a row is empty, a note, or more of the header."""
    commented = bool(row) and row[0].lstrip().startswith("#")
    if NUMBER.fullmatch(centre[0]):
        return commented and (layout.vaa3d or layout.marker)
    filled = [cell for cell in row if cell.strip(" -")]
    is_note = len(filled) <= 1 and not "".join(centre).strip()
    return commented or is_note or all(map(is_heading, centre)) or all(map(is_heading, filled))
