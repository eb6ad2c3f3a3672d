"""Which rows of a table are nuclei, and what their cells mean."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.columns import RADII, Layout, is_heading
from nucleonym.io.numerals import parse_ids, parse_number, parse_numbers
from nucleonym.io.sheet import Sheet

FIX, NOUSE = "*FIX*", "*NOUSE*"
NOT_A_NUCLEUS = re.compile(r"NOUSE|\A\s*F([1-9]|10)\s*\Z", re.IGNORECASE)
_TRUE = {"true", "t", "yes", "y", "1", "1.0", "x", "wahr", "vrai", "verdadero", "vero", "waar"}
_FALSE = {"false", "f", "no", "n", "0", "0.0", "", "falsch", "faux", "falso", "onwaar"}
_FIJI_SUMMARY = ["Mean", "SD", "Min", "Max"]
_FIJI_LABEL = re.compile(r":|\.[a-zA-Z]\w{1,5}$")  # the image's title, perhaps with a region


class Rows:
    """The rows of a sheet that are nuclei."""

    def __init__(self, sheet: Sheet, layout: Layout) -> None:
        self._sheet, self.layout = sheet, layout
        listed = self._listed()
        self._check_widths(listed)
        self.layout = self._with_label_resolved(listed)
        rejected = [bool(NOT_A_NUCLEUS.search(name)) for name in self._role("name", listed)]
        self.rejected = [index for index, out in zip(listed, rejected, strict=True) if out]
        self.indices = [index for index, out in zip(listed, rejected, strict=True) if not out]
        if not self.indices:
            raise InputError("The table lists no nuclei.")
        self.centres, self.mark = self._centres()

    def names(self) -> list[str]:
        return [name.strip() for name in self._role("name")]

    def ids(self) -> np.ndarray | None:
        """The table's ids, if each nucleus has a positive one of its own."""
        ids = parse_ids(self._role("id"), self.mark)
        usable = ids is not None and ids.min() > 0 and len(set(ids.tolist())) == len(ids)
        return ids if usable else None

    def rejected_ids(self) -> dict[int, int]:
        """The id of each row that is not a nucleus, where it has one."""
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
        layout = self.layout
        return all(role in layout.columns and layout.in_unit_of_centres(role) for role in roles)

    def _positive(self, role: str) -> np.ndarray:
        values = self._numbers(role)[0]
        return np.where(np.isfinite(values) & (values > 0), values, np.nan)

    def _centres(self) -> tuple[np.ndarray, str]:
        if len({self.layout.units.get(axis) for axis in "zyx"} - {None}) > 1:
            raise InputError("The z, y and x columns are in different units. Use one for all.")
        for column in self.layout.constant:
            if len({cell.strip() for cell in self._cells(column)}) > 1:
                raise InputError("The points have more than three axes. Save one time point.")
        values, mark = self._numbers("z", "y", "x")
        centres = values.reshape(3, -1).T - [self.layout.first_z, 0, 0]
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

    def _role(self, role: str, indices: list[int] | None = None) -> list[str]:
        return self._cells(self.layout.columns.get(role), indices)

    def _cells(self, column: int | None, indices: list[int] | None = None) -> list[str]:
        """One column of the nuclei, or of these rows, with "" where there is no such cell."""
        rows = self._sheet.rows
        return [
            rows[index][column] if column is not None and column < len(rows[index]) else ""
            for index in (self.indices if indices is None else indices)
        ]

    def _listed(self) -> list[int]:
        """The rows other than empty ones, notes, repeated headers and summaries."""
        rows, layout = self._sheet.rows, self.layout
        indices = list(range(layout.start, len(rows)))
        centres = zip(*(self._role(axis, indices) for axis in "zyx"), strict=True)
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
        if self._role("label", listed[-4:]) == _FIJI_SUMMARY:
            return listed[:-4]
        return listed

    def _check_widths(self, listed: list[int]) -> None:
        """Refuse a row with cells to spare, which may have pushed the others along."""
        rows, layout = self._sheet.rows, self.layout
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

    def _with_label_resolved(self, listed: list[int]) -> Layout:
        """A column titled "label" may hold names, ids, or Fiji's titles of images."""
        columns = self.layout.columns
        labels = [cell.strip() for cell in self._role("label", listed)]
        if not any(labels) or any(map(_FIJI_LABEL.search, labels)):
            return self.layout
        role = "name" if parse_ids(labels, ".") is None else "id"
        if role == "id" and self.layout.napari:  # whose own index only counts the points
            return replace(self.layout, columns=columns | {"id": columns["label"]})
        return replace(self.layout, columns={role: columns["label"]} | columns)
