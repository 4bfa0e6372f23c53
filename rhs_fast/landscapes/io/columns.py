"""A column of a table, from a file or from memory, seen as numbers or as text."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rhs_fast._core.populations.cells import distinct_cells, joined, parse_numbers
from rhs_fast._util.types import Digits, Floats, Ints

_GROUPED = re.compile(rb"(?:-?(?:[1-9]\d{0,2}[.,]\d{3}|\d{1,3})\0)++")  # 1,234 may be either number
_NUMBERS = frozenset({int, float, np.float64})


def option(keyword: str) -> str:
    """How a message names a keyword, for callers and for the command line."""
    return f"{keyword}= (--{keyword})"


def listing(columns: Sequence["Column"]) -> str:
    """The names of some columns, for a message."""
    names = [repr(column.name) for column in columns]
    return ", ".join(names if len(names) <= 24 else [*names[:20], "...", *names[-3:]])


class Column:
    """Cells of text, each ended by NUL. Messages call row i the `unit` numbered `places[i]`."""

    def __init__(
        self,
        name: str,
        text: bytes,
        rows: int,
        places: Ints | range,
        separator: str = ",",
        unit: str = "row",
    ) -> None:
        self.name, self.text, self.rows = name, text, rows
        self.places, self.separator, self.unit = places, separator, unit

    @cached_property
    def key(self) -> str:
        """The name without regard to case or punctuation."""
        return name_key(self.name)

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.unit} {self.places[row]}"

    def fault(self, row: int, complaint: str) -> ValueError:
        """The error for one cell."""
        cell = repr(self.cells[row][:60]) if self.cells[row] else "nothing"
        return ValueError(f"{self.place(row)} has {cell} in column {self.name!r}, {complaint}")

    @cached_property
    def cells(self) -> list[str]:
        """Every cell's text."""
        return self.text.decode().split("\0")[:-1]

    @cached_property
    def symbols(self) -> tuple[list[str], np.ndarray] | None:
        """The different cells and each row's place among them, unless they are far too many."""
        return distinct_cells(self.text, self.rows)

    @cached_property
    def characters(self) -> Digits | None:
        """The cells as the rows of a matrix, if they are ASCII and equally long."""
        width = self.text.index(0)
        if not width or len(self.text) != self.rows * (width + 1) or not self.text.isascii():
            return None
        matrix = np.frombuffer(self.text, np.uint8).reshape(self.rows, width + 1)
        return None if matrix[:, -1].any() else matrix[:, :-1]

    @property
    def is_single_characters(self) -> bool:
        """Whether every cell is one ASCII character."""
        return self.characters is not None and self.characters.shape[1] == 1

    @cached_property
    def numbers(self) -> Floats:
        """Every cell's value, or NaN. The decimal mark is the commoner of point and comma."""
        text = self.text
        if b"," in text and (b"." not in text or text.count(b",") > text.count(b".")):
            text = text.translate(bytes.maketrans(b",.", b".,"))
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
        if not self._may_have_fractions():
            return False
        return self.is_numeric and bool(np.any(self.numbers > np.floor(self.numbers)))

    def _may_have_fractions(self) -> bool:
        return any(mark in self.text for mark in (b".", b",", b"-"))

    def measurements(self) -> Floats:
        """`numbers`, once every cell is known to be one and to have one meaning."""
        bad = np.flatnonzero(np.isnan(self.numbers))
        if len(bad):
            raise self.fault(
                bad[0],
                f"where a number is needed, without units or thousands separators ({len(bad):,} of "
                f"{self.rows:,} rows are NaN or no such number): correct those rows, or delete "
                f"them and give {option('missing')}",
            )
        self._refuse_thousands()
        return self.numbers

    def _refuse_thousands(self) -> None:
        marks = (b",", b".") if self.separator == ";" else (b",",)
        if any(mark in self.text for mark in marks) and _GROUPED.fullmatch(self.text):
            marked = [not cell.lstrip("-").isdigit() for cell in self.cells]
            if self.separator != ";" or not all(marked):
                raise self.fault(
                    marked.index(True),
                    "where the mark may be a decimal or a thousands separator: save the table "
                    "with commas between cells, decimal points and no thousands separators",
                )


class MemoryColumn(Column):
    """A list, an array or a Series. Its text is made only if it is needed."""

    def __init__(self, name: Any, values: Any) -> None:
        if isinstance(values, str | bytes | dict | set) or not bool(np.iterable(values)):
            raise ValueError(f"column {name!r} must be a sequence with one entry per row")
        self._values = values if hasattr(values, "dtype") else list(values)
        self.name, self.rows = str(name), len(self._values)
        self.places, self.separator, self.unit = range(self.rows), ",", "row"

    @cached_property
    def _array(self) -> np.ndarray | None:
        """The cells, if they are numbers already."""
        values = self._values
        if isinstance(values, list) and not _NUMBERS.issuperset(map(type, values)):
            return None
        array = np.asarray(values)
        return array if array.ndim == 1 and array.dtype.kind in "biuf" else None

    @cached_property
    def numbers(self) -> Floats:
        """Every cell's value, or NaN."""
        return super().numbers if self._array is None else self._array.astype(float)

    @cached_property
    def text(self) -> bytes:  # type: ignore[override]
        """The cells, each ended by NUL."""
        values = self._values
        if self._array is not None:
            with np.errstate(invalid="ignore"):
                digits = self._array.astype("<u2")
            if digits.max() <= 9 and np.array_equal(digits, self._array):
                return (digits + ord("0")).tobytes()
            values = self.numbers.astype(np.int64) if self.is_whole else values
        cells = values if isinstance(values, list) else np.asarray(values).tolist()
        try:
            text = joined(cells)
        except TypeError:
            text = b" "
        if b" " in text:
            text = joined(list(map(_cell_text, cells)))
        if len(text) - np.count_nonzero(np.frombuffer(text, np.uint8)) != self.rows:
            raise ValueError(f"column {self.name!r} holds a NUL character")
        return text

    def _may_have_fractions(self) -> bool:
        return self._array is not None or super()._may_have_fractions()

    def _refuse_thousands(self) -> None:
        if self._array is None:
            super()._refuse_thousands()


def name_key(name: str) -> str:
    """A column's name without regard to case or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode()
    if isinstance(cell, tuple | list | np.ndarray):
        return ", ".join(map(str, cell)).join("()")
    if isinstance(cell, float):
        return "" if cell != cell else str(cell).removesuffix(".0")
    return "" if cell is None else str(cell).strip()


def text_column(like: Column, cells: Sequence[str]) -> Column:
    """Other cells under the same name, in the same places."""
    return Column(like.name, joined(cells), like.rows, like.places, unit=like.unit)
