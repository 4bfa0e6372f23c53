"""What was read to make a landscape."""

from typing import NamedTuple

from rhs_fast._util.text import count_text, printable

SPARSE = 100  # a table with fewer than one in this many genotypes covers almost none of its space


def _some(names: tuple[str, ...]) -> str:
    return ", ".join(names if len(names) <= 12 else [*names[:3], "...", *names[-2:]])


class Source(NamedTuple):
    """The columns that were read, and how many genotypes were measured, averaged and filled.

    `sites` names the loci of a list of mutations, or of sequences that have constant sites.
    """

    genotype: tuple[str, ...]
    fitness: tuple[str, ...]
    where: tuple[tuple[str, str], ...]
    sites: tuple[str, ...]
    measured: int
    averaged: int
    filled: int
    fill_value: float | None

    def __str__(self) -> str:
        genotype, fitness = (_some(tuple(map(repr, x))) for x in (self.genotype, self.fitness))
        text = f"genotypes from {genotype}" if genotype else "genotypes in index order"
        text += f" (sites {_some(self.sites)})" if self.sites else ""
        text += f", fitness from {fitness}"
        text += "".join(f", where {name!r} is {value!r}" for name, value in self.where)
        text += f"; {self.measured:,} measured"
        text += " (almost none of the space)" * (
            self.measured + self.filled > SPARSE * self.measured
        )
        text += f", {self.averaged:,} averaged, {count_text(self.filled)} filled"
        return printable(text + (f" with {self.fill_value:.6g}" if self.filled else ""))
