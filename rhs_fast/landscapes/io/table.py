"""A landscape from a table with a row per genotype, or from values in index order."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.checks import as_array, count_text, number
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats
from rhs_fast.landscapes.io.column_inference import assign_roles
from rhs_fast.landscapes.io.columns import Column, MemoryColumn, listing, option
from rhs_fast.landscapes.io.genotypes import Genotypes
from rhs_fast.landscapes.strings import Strings

Transform: TypeAlias = Callable[[Floats], ArrayLike]


class FitnessTable(NamedTuple):
    """The arguments of a `Landscape`."""

    values: Floats
    cardinality: Sequence[int] | None = None
    alphabets: Sequence[Sequence[str]] | None = None


def _are_scalars(cells: Collection[Any]) -> bool:
    return set(map(type, cells)) == {float} or (len(cells) > 0 and all(map(np.isscalar, cells)))


def columns_of(table: Any) -> list[Column]:
    """The columns of a dict or DataFrame, or of a dict or Series from genotype to fitness."""
    if not hasattr(table, "items"):
        raise ValueError(f"a table is a dict of columns or a DataFrame, not {type(table).__name__}")
    axes = getattr(table, "ndim", None)  # of a Series or a DataFrame
    if axes == 1 and (table.dtype.kind in "biuf" or _are_scalars(table)):
        items = [("genotype", table.index), ("fitness", table)]
    elif isinstance(table, Mapping) and _are_scalars(table.values()):
        items = [("genotype", table.keys()), ("fitness", table.values())]
    else:
        items = list(table.items())
    if axes == 2 and (any(table.index.names) or table.index.dtype.kind == "O"):
        levels = [
            (name or "", table.index.get_level_values(i))
            for i, name in enumerate(table.index.names)
        ]
        items = [level for level in levels if level[0] not in table] + items
    columns: list[Column] = [MemoryColumn(name, values) for name, values in items]
    for column in columns:
        if column.rows != columns[0].rows:
            raise ValueError(
                f"column {column.name!r} has {column.rows:,} rows, but {columns[0].name!r} has "
                f"{columns[0].rows:,}"
            )
    return columns


def _transformed(column: Column, transform: Transform | None) -> Floats:
    values = column.measurements()
    if transform is not None:
        with np.errstate(all="ignore"):
            result = as_array(transform(values.copy()), "transform's result")
        if result.shape != values.shape or result.dtype.kind not in "biuf":
            raise ValueError("transform must map an array of values to as many real numbers")
        values = result.astype(float)
    bad = np.flatnonzero(~np.isfinite(values))
    if len(bad):
        raise column.fault(
            bad[0],
            f"which gives a fitness of {values[bad[0]]} ({len(bad):,} of {column.rows:,} rows are "
            f"not finite): correct such rows, or choose a {option('transform')} that suits them",
        )
    return values


def _refuse_disagreement(column: Column, genotypes: Genotypes, space: Strings) -> None:
    order = np.argsort(genotypes.indices, kind="stable")
    indices, values = genotypes.indices[order], column.numbers[order]
    clashes = np.flatnonzero((indices[1:] == indices[:-1]) & (values[1:] != values[:-1]))
    if len(clashes):
        i = clashes[order[clashes + 1].argmin()]
        raise ValueError(
            f"genotype {space.genotype(indices[i])} has fitness {values[i]} on "
            f"{column.place(order[i])} but {values[i + 1]} on {column.place(order[i + 1])} "
            f"({len(np.unique(indices[clashes])):,} duplicated genotype(s) disagree): keep one row "
            f"for each, such as their mean, or if the genotype is not {listing(genotypes.columns)} "
            f"name its columns with {option('genotype')}"
        )


def _by_genotype(
    column: Column, values: Floats, genotypes: Genotypes, missing: float | None
) -> FitnessTable:
    require_memory(
        18 * genotypes.n,
        f"a table of the {count_text(genotypes.n)} genotypes that the {column.rows:,} rows of "
        f"{listing(genotypes.columns)} span",
        "keep fewer variable loci, or use Landscape.from_function",
    )
    if genotypes.n == 1:
        raise ValueError(
            f"every row of {listing(genotypes.columns)} has the same genotype: add rows, or name "
            f"other columns with {option('genotype')}"
        )
    table = np.full(genotypes.n, np.nan)
    table[genotypes.indices] = values
    absent = np.isnan(table)
    count = int(np.count_nonzero(absent))
    if genotypes.n - count < column.rows or (count and missing is None):
        space = Strings(tuple(genotypes.cardinality), genotypes.alphabets)
        _refuse_disagreement(column, genotypes, space)
        if count and missing is None:
            raise ValueError(
                f"{count:,} of the {genotypes.n:,} genotypes of {listing(genotypes.columns)} are "
                f"absent, such as {space.genotype(absent.argmax())}{genotypes.lone_allele()}: "
                f"add their rows, or give their fitness with {option('missing')}"
            )
    if count:
        table[absent] = missing
    return FitnessTable(table, genotypes.cardinality, genotypes.alphabets)


def table_from_columns(
    columns: Sequence[Column],
    fitness: Any,
    genotype: Any,
    transform: Transform | None,
    missing: float | None,
) -> FitnessTable:
    """The values in index order, from the columns and the keywords of `read_landscape`."""
    if transform is not None and not callable(transform):
        raise ValueError(f"transform must be a function such as np.exp, not {transform!r}")
    missing = None if missing is None else number(missing, "missing")
    if not columns or not columns[0].rows:
        raise ValueError("the table has no rows of data")
    column, genotypes = assign_roles(columns, fitness, genotype)
    values = _transformed(column, transform)
    if isinstance(genotypes, Genotypes):
        return _by_genotype(column, values, genotypes.checked(), missing)
    padded = column.is_whole and re.search(rb"\x000\d", b"\0" + column.text)
    if padded:
        row = column.text.count(0, 0, padded.start())
        raise column.fault(row, "which looks like a genotype: add a column with each row's fitness")
    if column.rows < 2 or column.rows.bit_count() != 1:
        raise ValueError(
            f"without genotypes, values are those of bit strings in index order, but column "
            f"{column.name!r} has {column.rows:,} ({column.place(0)} to {column.place(-1)}), which "
            f"is not 2, 4, 8, ...: fill the gaps, or add a column of genotypes"
        )
    return FitnessTable(values if genotypes is None else values[np.argsort(genotypes.numbers)])
