"""The rows of a run as Markdown, and the public functions that they leave out."""

import inspect
import re
from dataclasses import dataclass
from pathlib import Path

import rhs_fast as rhs
from write_reference import is_called_by_users, members

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
RESULTS = "## Results"  # the run writes the page from this heading on
SECTIONS = {
    "heuristics": "Heuristics",
    "populations": "Populations",
    "runs": "Runs",
    "chains": "Chains",
    "analysis": "Analysis",
    "quotients": "Quotients",
    "searches": "Other searches",
    "audit": "Audits",
    "landscapes": "Landscapes",
    "embedding": "Embedding",
    "plots": "Plots",
    "startup": "New processes",
}
UNTIMED = {"get_include", "instruction_set"}  # they return a constant


@dataclass
class Row:
    area: str
    job: str
    ours: float
    peer: str = "none"
    theirs: float | None = None
    ratio: float | None = None
    target: float | None = None
    note: str = ""

    @property
    def missed(self):
        return self.ratio is not None and self.ratio < self.target

    def __str__(self):
        cells = [self.job, seconds(self.ours), self.peer, "", "", self.note]
        if self.ratio is not None:
            ratio = f"{self.ratio:,.0f}×" if self.ratio >= 100 else f"{self.ratio:.3g}×"
            target = f"{self.target:.3g}×" + " **missed**" * self.missed
            cells[3:] = seconds(self.theirs), ratio, target
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def seconds(value):
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= 0.9995 * scale:
            return f"{value / scale:.3g} {unit}"
    return f"{value * 1e9:.3g} ns"


def table(rows):
    header = ["| Job | Ours | Peer | Peer's | Ratio | Target |", "|---|---|---|---|---|---|"]
    return "\n".join([*header, *map(str, rows)])


def public_functions():
    """Functions, the classes that users build, and every class's methods."""
    yield from (f"plot.{name}" for name in rhs.plot.__all__)
    for name in sorted(set(rhs.__all__) - UNTIMED):
        thing = getattr(rhs, name)
        if is_called_by_users(thing) and thing is not rhs.NormalApproximation:
            yield name
        for title, member in members(thing) if inspect.isclass(thing) else ():
            if inspect.isfunction(member):
                yield f"{name}.{title.partition('(')[0]}"


def left_out(rows):
    """The public functions that no job with a ratio names in backticks."""
    quoted = " ".join(
        text for row in rows if row.ratio is not None for text in re.findall("`(.*?)`", row.job)
    )
    quoted = re.sub(r"\([^()]*\)(?=\.)", "", quoted)  # Lattice(8, 20).states
    return [name for name in public_functions() if not re.search(rf"(?<![\w.]){name}\b", quoted)]


def summary(rows):
    ratios, missing = sum(row.ratio is not None for row in rows), left_out(rows)
    text = f"Of {ratios} comparisons, {sum(row.missed for row in rows)} miss their target.\n"
    if not missing:
        return text + "Every public function and method has a row with a ratio."
    return text + "These have no row with a ratio: " + ", ".join(f"`{n}`" for n in missing) + "."


def write(rows):
    parts = [PAGE.read_text("utf-8").partition(RESULTS)[0] + RESULTS, summary(rows)]
    for area, title in SECTIONS.items():
        parts += [f"### {title}", table(row for row in rows if row.area == area)]
    PAGE.write_text("\n\n".join(parts) + "\n", "utf-8")
