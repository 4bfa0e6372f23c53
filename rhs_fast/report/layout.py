"""Tables and paragraphs for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator

from rhs_fast._util.text import printable

_WIDTH = 100


def joined(sections: Iterable[Iterable[str]]) -> str:
    """The lines of each section, with nothing in them that a terminal would obey."""
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in sections)))


def paragraph(text: str, indent: str = "  ") -> list[str]:
    """Wrapped between words only, so that an option or a genotype stays whole."""
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def counted(number: int, noun: str, plural: str = "") -> str:
    """The number with its noun."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def table(rows: list[list[str]]) -> Iterator[str]:
    """Numbers to the right; the last column, which is text, to the left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *numbers, text in rows:
        yield "  " + "  ".join([*map(str.rjust, numbers, widths), text]).rstrip()
