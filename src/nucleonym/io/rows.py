"""Which rows of a table are nuclei, and what their cells mean."""

import re
from collections import Counter

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.columns import RADII, Layout, is_heading
from nucleonym.io.numerals import parse_ids, parse_number, parse_numbers
from nucleonym.io.sheet import Sheet

FIX, NOUSE = "*FIX*", "*NOUSE*"
_NOT_A_NUCLEUS = re.compile(r"NOUSE|\A\s*F([1-9]|10)\s*\Z", re.IGNORECASE)
_TRUE = {"true", "t", "yes", "y", "1", "1.0", "x", "wahr", "vrai", "verdadero", "vero", "waar"}
_FALSE = {"false", "f", "no", "n", "0", "0.0", "", "falsch", "faux", "falso", "onwaar"}
_FIJI_SUMMARY = ["Mean", "SD", "Min", "Max"]
_FIJI_LABEL = re.compile(r":|\.[a-zA-Z]\w{1,5}$")  # the image's title, perhaps with a region


class Rows:
    """The rows of a sheet that are nuclei."""

    def __init__(self, sheet: Sheet, layout: Layout) -> None:
        self._sheet, self._layout = sheet, layout
        listed = self._listed()
        self._check_widths(listed)
        self._name_column = name_column(sheet, layout, listed)
        rejected = [bool(_NOT_A_NUCLEUS.search(n)) for n in self._cells(self._name_column, listed)]
        self._rejected = [index for index, out in zip(listed, rejected, strict=True) if out]
        self.indices = [index for index, out in zip(listed, rejected, strict=True) if not out]
        if not self.indices:
            raise InputError("The table lists no nuclei.")
        self.centres, self.mark = self._centres()

    def names(self) -> list[str]:
        return [name.strip() for name in self._cells(self._name_column)]

    def ids(self) -> np.ndarray | None:
        """The table's ids, if each nucleus has a positive one of its own."""
        ids = parse_ids(self._cells(id_column(self._layout, self._name_column)), self.mark)
        usable = ids is not None and ids.min() > 0 and len(set(ids.tolist())) == len(ids)
        return ids if usable else None

    def rejected_ids(self) -> np.ndarray:
        cells = self._cells(id_column(self._layout, self._name_column), self._rejected)
        ids = parse_ids(cells, self.mark)
        return np.empty(0, np.int64) if ids is None else ids

    def pinned(self) -> np.ndarray:
        flags = [flag.strip().lower() for flag in self._role("pinned")]
        for index, flag in zip(self.indices, flags, strict=True):
            if flag not in _TRUE and flag not in _FALSE:
                raise InputError(f'In row {index + 1}, pinned is "{flag}". Use true or false.')
        fixed = np.array([FIX in comment.upper() for comment in self._role("comment")])
        return fixed | [flag in _TRUE for flag in flags]

    def radii(self, voxel_size: np.ndarray) -> np.ndarray:
        """(n, 3) physical semi-axes, longest first, from the best columns that each row fills."""
        radii = np.full((len(self.indices), 3), np.nan)
        scale = np.cbrt(voxel_size.prod())
        if self._has_sizes("volume"):
            radii[:] = scale * np.cbrt(self._positive("volume") * 3 / (4 * np.pi))[:, None]
        for roles in (("radius",) * 3, ("radius_z", "radius_y", "radius_x"), RADII):
            if self._has_sizes(*roles):
                given = np.column_stack([self._positive(role) for role in roles])
                given *= voxel_size if roles[0] == "radius_z" else scale
                known = ~np.isnan(given).any(axis=1)
                radii[known] = -np.sort(-given[known])
        return radii

    def _has_sizes(self, *roles: str) -> bool:
        """Whether these columns exist, in the unit of the centres."""
        columns, units = self._layout.columns, self._layout.units
        return all(role in columns and units.get(role) in (None, units.get("x")) for role in roles)

    def _positive(self, role: str) -> np.ndarray:
        values = self._numbers(role)[0]
        return np.where(np.isfinite(values) & (values > 0), values, np.nan)

    def _centres(self) -> tuple[np.ndarray, str]:
        if len({self._layout.units.get(axis) for axis in "zyx"} - {None}) > 1:
            raise InputError("The z, y and x columns are in different units. Use one for all.")
        for column in self._layout.constant:
            if len({cell.strip() for cell in self._cells(column)}) > 1:
                raise InputError("The points have more than three axes. Save one time point.")
        values, mark = self._numbers("z", "y", "x")
        centres = values.reshape(3, -1).T - [self._layout.first_z, 0, 0]
        for row, axis in np.argwhere(~np.isfinite(centres))[:1]:
            cell = self._role("zyx"[axis])[row].strip()
            fault = f'"{cell[:40]}", which is not a number' if cell else "empty"
            raise InputError(f"{self._place(row, 'zyx'[axis])} is {fault}.")
        return centres, mark

    def _numbers(self, *roles: str) -> tuple[np.ndarray, str]:
        count = len(self.indices)
        return parse_numbers(
            [cell for role in roles for cell in self._role(role)],
            "," if self._sheet.separator == ";" else ".",
            lambda position: self._place(position % count, roles[position // count]),
        )

    def _place(self, row: int, role: str) -> str:
        name = self.names()[row][:40]
        return f"In row {self.indices[row] + 1}{f' ({name})' if name else ''}, {role}"

    def _role(self, role: str) -> list[str]:
        return self._cells(self._layout.columns.get(role))

    def _cells(self, column: int | None, indices: list[int] | None = None) -> list[str]:
        return cells_of(self._sheet, column, self.indices if indices is None else indices)

    def _listed(self) -> list[int]:
        """The rows other than empty ones, notes, repeated headers and summaries."""
        rows, layout = self._sheet.rows, self._layout
        indices = list(range(layout.start, len(rows)))
        centres = zip(*(self._cells(layout.columns[axis], indices) for axis in "zyx"), strict=True)
        listed = []
        for index, centre in zip(indices, centres, strict=True):
            row = rows[index]
            if not centre[0].strip()[:1].isdigit():
                if not "".join(centre).strip() and sum(bool(cell.strip()) for cell in row) <= 1:
                    continue
                if all(map(is_heading, centre)) or row[0].lstrip().startswith("#"):
                    continue
            elif layout.vaa3d and row[0].lstrip().startswith("#"):
                continue
            listed.append(index)
        if self._cells(layout.columns.get("label"), listed[-4:]) == _FIJI_SUMMARY:
            return listed[:-4]
        return listed

    def _check_widths(self, listed: list[int]) -> None:
        """Refuse a row with cells to spare, which may have pushed the others along."""
        rows, layout = self._sheet.rows, self._layout
        if self._sheet.workbook or not listed:
            return
        if layout.vaa3d or layout.header is None:
            width = Counter(len(rows[index]) for index in listed).most_common(1)[0][0]
        else:
            width = len(rows[layout.header])
        for index in listed:
            if len(rows[index]) > width and "".join(rows[index][width:]).strip():
                raise InputError(
                    f"Row {index + 1} has {len(rows[index])} cells, and the table has {width} "
                    f"columns. Put quotes around any text or number that holds "
                    f'"{self._sheet.separator}".'
                )


def cells_of(sheet: Sheet, column: int | None, indices: list[int]) -> list[str]:
    """One column of these rows, with "" where there is no such cell."""
    if column is None:
        return [""] * len(indices)
    rows = sheet.rows
    return [rows[index][column] if column < len(rows[index]) else "" for index in indices]


def name_column(sheet: Sheet, layout: Layout, indices: list[int]) -> int | None:
    """The column of names. One titled "label" may instead hold ids, or Fiji's image titles."""
    if "name" in layout.columns:
        return layout.columns["name"]
    labels = [cell.strip() for cell in cells_of(sheet, layout.columns.get("label"), indices)]
    if any(map(_FIJI_LABEL.search, labels)) or not any(
        label and np.isnan(parse_number(label)) for label in labels
    ):
        return None
    return layout.columns["label"]


def id_column(layout: Layout, names: int | None) -> int | None:
    label = layout.columns.get("label")
    return layout.columns.get("id", None if label == names else label)
