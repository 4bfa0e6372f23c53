"""Landscapes from delimited text, as programs and spreadsheets save it."""

import csv
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from rhs_fast._core.populations.cells import joined, split_columns
from rhs_fast._util.memory import require_memory
from rhs_fast.landscapes.io.column_inference import FITNESS_NAMES, GENOTYPE_NAMES
from rhs_fast.landscapes.io.columns import Column, name_key, option
from rhs_fast.landscapes.io.table import Transform, table_from_columns
from rhs_fast.landscapes.landscape import Landscape

_HEAD = 100  # lines in which the table must begin, comments and empty lines aside
_PROBE = 12  # the last of those, which show what its rows are like
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_VALUE = re.compile(
    r"[-+]?(\d[\d.,]*|[.,]\d+)([Ee][-+]?\d+)?|-?inf|nan|NaN|#?N/?A|n/a|null|#\S+[!?]"
)
_DECIMAL_COMMA = re.compile(r"(-?(?:0|[1-9]\d*))(,\d+(?:[Ee][-+]?\d+)?)?\s*")
_SUMMARY = re.compile(rb"\x00(Grand )?(Total|Mean|Average|Sum)\x00$")

Row = list[str]


def _head(text: str) -> tuple[list[str], list[str]]:
    """The first lines, and those of them that are not comments or empty."""
    lines, filled = [], []
    for match in _LINE.finditer(text):
        lines.append(line := match[0])
        if line.strip(' \t\r\n,;|"') and not line.startswith("# "):
            filled.append(line)
            if len(filled) == _HEAD:
                break
    return lines, filled


def _reader(lines: Sequence[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _trimmed(row: Row) -> Row:
    row = [cell.strip() for cell in row]
    while row and not row[-1]:
        row.pop()
    return row


def _cells(line: str, separator: str) -> Row:
    return _trimmed(next(_reader([line], separator)))


def _separator(lines: list[str]) -> str:
    """The first separator under which about as many lines hold a number as under any."""
    probe = [line[:4096].strip() for line in lines[-_PROBE:]]
    numbers = [match for match in map(_DECIMAL_COMMA.fullmatch, probe) if match]
    if len(numbers) == sum("," in line or line.isdigit() for line in probe):
        units = {match[1] for match in numbers if match[2]}
        if units and len(units) < len(numbers):  # 1,5 and 1,25 cannot be genotype and fitness
            return "\t"
    scores = {}
    for separator in "\t;|, ":
        rows = (_cells(line, separator) for line in probe if separator in line)
        scores[separator] = sum(any(map(_VALUE.fullmatch, reversed(row))) for row in rows)
    lone = sum(bool(_VALUE.fullmatch(line.strip('"'))) for line in probe if "," not in line)
    for separator, score in scores.items():
        if 2 * score > max(*scores.values(), lone):
            return separator
    return max(",;\t", key="".join(probe).count)


def _lone_row(lines: list[str], separator: str) -> Row | None:
    """The numbers of a file that has one row of them, under titles at most."""
    row = _cells(lines[-1], separator)
    titles = (_cells(line, separator) for line in lines[:-1])
    if len(row) < 2 or any(len(t) >= len(row) or all(map(_VALUE.fullmatch, t)) for t in titles):
        return None
    return row[not row[0] :] if any(map(_VALUE.fullmatch, row[:2])) else None


def _begins_like(row: Row, firsts: list[str]) -> bool:
    """Whether a row that has a word for its number has a genotype, and so is no header."""
    if len(row[0]) == 1:
        return row[1:2] == row[:1]
    return len(row[0]) == len(firsts[-1]) > 1 and set(row[0]) <= set("".join(firsts))


def _has_row_names(lines: list[str]) -> bool:
    """Whether a header and the next line are as R writes them, with no heading over the names."""
    return all(line.startswith('"') for line in lines)


def _layout(lines: list[str], separator: str, known: set[str]) -> tuple[Row | None, int, int]:
    """The header if there is one, the number of lines before the data, and the table's width.

    The header is the first row with a known name. Failing that, it is the first that reaches the
    last column of numbers, in the block of lines where the data begin.
    """
    reader = _reader(lines, separator)
    rows = [(reader.line_num, row) for row in reader]
    data = (_trimmed(row) for end, row in reversed(rows) if not lines[end - 1].startswith("# "))
    probe = list(itertools.islice(filter(None, data), _PROBE))
    probe = probe[: (len(probe) + 1) // 2] or [[""]]
    numeric = [
        i
        for i, cells in enumerate(itertools.zip_longest(*probe, fillvalue=""))
        if 2 * sum(map(bool, map(_VALUE.fullmatch, cells))) > len(probe)
    ]
    width = max(numeric, default=min(map(len, probe)) - 1) + 1
    header, start, after_gap, begin = None, 0, True, 0
    for end, row in rows:
        comment = lines[end - 1].startswith("# ")  # np.savetxt writes its header as one
        row = _cells(lines[end - 1][2:], separator) if comment else _trimmed(row)
        values = [row[i] for i in numeric if i < len(row) and row[i]]
        is_data = bool(values) and all(map(_VALUE.fullmatch, values))
        if len(row) == width - 1 > 1 and not is_data and _has_row_names(lines[end - 1 : end + 1]):
            row = ["", *row]
        is_named = len(row) >= min(width, max(2, width - 1)) and not known.isdisjoint(
            map(name_key, row)
        )
        if is_named and not (is_data and header and not after_gap):
            header, start, after_gap = row, end, comment
            if not comment:
                break
        elif comment or not row:
            after_gap = True
        elif is_data or _begins_like(row, [r[0] for e, r in rows if e > end and any(r)] or [""]):
            start = start if header else begin
            break
        elif len(row) >= width and (after_gap or sum(map(bool, probe[0])) == 1):
            header, start, after_gap = row, end, False
        begin = end
    return header, start, len(header) if header else max(map(len, probe))


def _columns(text: str, known: set[str]) -> list[Column]:
    if "\0" in text:
        raise ValueError(
            f"it is not plain text: save it as UTF-8 CSV, or give {option('encoding')}"
        )
    text = text.removeprefix("\ufeff").replace("\xa0", " ").replace("\u2212", "-")
    lines, filled = _head(text)
    if not filled:
        return []
    separator = _separator(filled)
    if row := _lone_row(filled, separator):
        return [Column("1", joined(row), len(row), range(1, len(row) + 1), separator, "value")]
    header, start, width = _layout(lines, separator, known)
    texts, numbers = split_columns(text, start, ord(separator), width)
    names = header or [str(i + 1) for i in range(width)]
    columns = [
        Column(name, cells, len(numbers), numbers, separator, "line")
        for name, cells in zip(names, texts, strict=True)
        if len(cells) > len(numbers) or name_key(name) in known
    ]
    if columns and _SUMMARY.search(columns[0].text[-20:]):
        raise columns[0].fault(-1, "which is a summary and not a genotype: delete that line")
    return columns


def _contents(path: Any) -> str | bytes:
    if isinstance(path, str | os.PathLike):
        require_memory(4 * os.path.getsize(path), f"reading {path}", "keep fewer columns")
        return Path(path).read_bytes()
    if not hasattr(path, "read"):
        raise ValueError(f"path must name a file; for a {type(path).__name__}, see from_table")
    return path.read()


def read_landscape(
    path: str | os.PathLike[str] | IO[Any],
    *,
    fitness: str | int | None = None,
    genotype: str | int | Sequence[str | int] | None = None,
    transform: Transform | None = None,
    missing: float | None = None,
    encoding: str = "utf-8",
) -> Landscape:
    """A landscape from a CSV or other delimited text file.

    Each row has a genotype, in one column or in a column per locus, and its fitness. A lone row or
    column of numbers is a binary landscape in index order. Alphabets are sorted. Without a header,
    columns are numbered from 1.

    Parameters
    ----------
    path : str, path or file object
        The file, whose delimiter and decimal mark are inferred.
    fitness : str or int, optional
        The column of values, by name or number. By default, the one called ``fitness``, or else the
        only column of numbers that is no part of the genotype.
    genotype : str, int or sequence of these, optional
        One column of whole genotypes, or a column for each locus, in locus order. By default, the
        one called ``genotype``, ``sequence`` or the like, or else those that tell the rows apart.
    transform : callable, optional
        A function of the array of values, such as ``np.exp``.
    missing : float, optional
        The fitness of absent genotypes, after any transform. Without it they are an error.
    encoding : str
        The name of the text's encoding.

    Returns
    -------
    Landscape

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If the columns are ambiguous, a genotype is absent or has two values, or a value is not a
        finite number. The message names the row and the remedy.
    TooLargeError
        If a table of all the genotypes that the rows span does not fit in memory.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> import io
    >>> file = io.StringIO("genotype,fitness\\nab,1\\naB,0.5\\nAb,0.5\\nAB,2\\n")
    >>> landscape = rhs.read_landscape(file)
    >>> landscape.genotype(landscape.optima[0])
    'AB'
    """
    if not isinstance(encoding, str):
        raise ValueError(f'encoding must be a name such as "utf-8", not {encoding!r}')
    name = getattr(path, "name", "the file") if hasattr(path, "read") else path
    known = {*FITNESS_NAMES, *GENOTYPE_NAMES}
    known |= {name_key(n) for n in (fitness, genotype) if isinstance(n, str) and not n.isdigit()}
    try:
        text = _contents(path)
        text = text if isinstance(text, str) else text.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{name} is not {encoding} text ({error}): save it as UTF-8 CSV, or give "
            + option("encoding")
        ) from None
    try:
        columns = _columns(text, known - {""})
    except (csv.Error, ValueError) as error:
        raise ValueError(f"{name} cannot be read as a table: {error}") from None
    del text
    table = table_from_columns(columns, fitness, genotype, transform, missing)
    return Landscape(table.values, table.cardinality, alphabets=table.alphabets)
