"""Users' text on its way into a terminal or a figure."""


def printable(text: str) -> str:
    """The text on one line, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shortened(text: str, longest: int = 64) -> str:
    """The text, with its middle left out if it is long."""
    kept = min(16, (longest - 3) // 2)
    return printable(text if len(text) <= longest else f"{text[:kept]}...{text[-kept:]}")
