"""A column of a table, from a file or from memory, seen as numbers or as text."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rhs_fast._core.cells import parse_numbers
from rhs_fast._util.types import Digits, Floats, Ints

_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}|-?\d{1,3}")  # 1,234 may be either number


def option(keyword: str) -> str:
    """How a message names a keyword, for callers and for the command line."""
    return f"{keyword}= (--{keyword})"


def listing(columns: Sequence["Column"]) -> str:
    """The names of some columns, for a message."""
    names = [repr(column.name) for column in columns]
    return ", ".join(names if len(names) <= 24 else [*names[:20], "...", *names[-3:]])


class Column:
    """Cells of text, each ended by NUL. `lines` and `separator` describe the file they are from."""

    def __init__(
        self, name: str, text: bytes, rows: int, lines: Ints | None = None, separator: str = ","
    ) -> None:
        self.name, self.text, self.rows = name, text, rows
        self.lines, self.separator = lines, separator

    @cached_property
    def key(self) -> str:
        """The name without regard to case or punctuation."""
        return name_key(self.name)

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"row {row}" if self.lines is None else f"line {self.lines[row]}"

    def fault(self, row: int, complaint: str) -> ValueError:
        """The error for one cell."""
        cell = repr(self.cells[row][:60]) if self.cells[row] else "nothing"
        return ValueError(f"{self.place(row)} has {cell} in column {self.name!r}, {complaint}")

    @cached_property
    def cells(self) -> list[str]:
        """Every cell's text."""
        return self.text.decode().split("\0")[:-1]

    @cached_property
    def characters(self) -> Digits | None:
        """The cells as the rows of a matrix, if they are ASCII and equally long."""
        width = self.text.index(0)
        if not width or len(self.text) != self.rows * (width + 1) or not self.text.isascii():
            return None
        matrix = np.frombuffer(self.text, np.uint8).reshape(self.rows, width + 1)
        return None if matrix[:, -1].any() else matrix[:, :-1]

    @cached_property
    def numbers(self) -> Floats:
        """Every cell's value, or NaN. Commas are decimal marks where there are no points."""
        text = self.text if b"." in self.text else self.text.replace(b",", b".")
        return parse_numbers(text, self.rows)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least half of the cells are finite numbers."""
        return 2 * int(np.count_nonzero(np.isfinite(self.numbers))) >= self.rows

    @cached_property
    def is_whole(self) -> bool:
        """Whether every cell is a whole number that a float holds exactly."""
        return bool(np.all((self.numbers == self.numbers.round()) & (abs(self.numbers) < 1e15)))

    @cached_property
    def is_measured(self) -> bool:
        """Whether these are numbers with fractions, and so not genotypes."""
        return self.is_numeric and bool(np.any(self.numbers > np.floor(self.numbers)))

    def measurements(self) -> Floats:
        """`numbers`, once every cell is known to be one and to have one meaning."""
        bad = np.flatnonzero(np.isnan(self.numbers))
        if len(bad):
            raise self.fault(
                bad[0],
                f"where a number is needed ({len(bad):,} of {self.rows:,} rows are NaN or not "
                f"plain numbers): correct such rows, or delete them and give {option('missing')}",
            )
        marks = (b",", b".") if self.separator == ";" else (b",",)
        if any(mark in self.text for mark in marks) and all(map(_GROUPED.fullmatch, self.cells)):
            marked = [not cell.lstrip("-").isdigit() for cell in self.cells]
            if self.separator != ";" or not all(marked):
                raise self.fault(
                    marked.index(True),
                    "where the mark may be a decimal or a thousands separator: save the table "
                    "with commas between cells, decimal points and no thousands separators",
                )
        return self.numbers


class NumberColumn(Column):
    """A column that is numbers already. Its text is made only if it is needed."""

    def __init__(self, name: str, values: np.ndarray) -> None:
        self.name, self.rows, self.lines, self.separator = name, len(values), None, ","
        self._values = values
        self.numbers = values.astype(float)

    @cached_property
    def text(self) -> bytes:  # type: ignore[override]
        """The cells, each ended by NUL."""
        values = self._values
        if values.dtype.kind == "f" and not self.is_whole:
            return _joined(["" if x != x else repr(x).removesuffix(".0") for x in values.tolist()])
        if values.min() >= 0 and values.max() <= 9:
            return (values.astype(np.uint16) + ord("0")).astype("<u2").tobytes()
        return _joined([str(int(x)) for x in values.tolist()])

    def measurements(self) -> Floats:
        """`numbers`, once none is NaN."""
        return super().measurements() if np.isnan(self.numbers).any() else self.numbers


def name_key(name: str) -> str:
    """A column's name without regard to case or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def _joined(cells: list[str]) -> bytes:
    return ("\0".join(cells) + "\0").encode()


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode()
    if isinstance(cell, tuple | list | np.ndarray):
        return "-".join(map(str, cell))
    return "" if cell is None or (isinstance(cell, float) and cell != cell) else str(cell).strip()


def as_column(name: Any, values: Any) -> Column:
    """A column from a list, an array or a Series."""
    if isinstance(values, str | bytes | dict) or not hasattr(values, "__iter__"):
        raise ValueError(f"column {name!r} must be a sequence with one entry per row")
    if hasattr(values, "dtype"):
        array = np.asarray(values)
        if array.ndim == 1 and array.dtype.kind in "biuf":
            return NumberColumn(str(name), array)
        values = np.atleast_1d(array).tolist()
    cells = list(values)
    if set(map(type, cells)) <= {int, float, np.float64}:
        array = np.array(cells)
        if array.dtype != object:
            return NumberColumn(str(name), array)
    text = _joined([cell.strip() if type(cell) is str else _cell_text(cell) for cell in cells])
    if text.count(0) != len(cells):
        raise ValueError(f"column {name!r} holds a NUL character")
    return Column(str(name), text, len(cells))


def text_column(like: Column, cells: list[str]) -> Column:
    """Other cells under the same name, on the same lines."""
    return Column(like.name, _joined(cells), like.rows, like.lines)
