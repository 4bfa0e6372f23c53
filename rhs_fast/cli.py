"""The command line: `rhs analyze LANDSCAPE ...`, also as `python -m rhs_fast`."""

import argparse
import atexit
import gc
import io
import json
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

import rhs_fast as rhs
from rhs_fast._util.checks import number, whole
from rhs_fast._util.text import printable
from rhs_fast.landscapes.io.names import landscape_forms, landscape_named, number_from

_SELECTIONS = {
    "proportional": rhs.Proportional,
    "tournament:SIZE": rhs.Tournament,
    "ranking:PRESSURE": rhs.Ranking,
    "truncation:FRACTION": rhs.Truncation,
}
_CROSSOVERS = {
    "RATE": rhs.OnePoint,
    "one-point:RATE": rhs.OnePoint,
    "two-point:RATE": rhs.TwoPoint,
    "uniform:RATE": rhs.Uniform,
    "gene-pool:RATE": rhs.GenePool,
}
_MUTATIONS: dict[str, Callable[..., Any]] = {
    "RATE": lambda rate: number(rate, "the rate", 0, 1),
    "one-flip": rhs.OneFlip,
}
_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "exp": np.exp,
    "exp2": np.exp2,
    "exp10": lambda x: 10.0**x,
    "log": np.log,
    "negate": np.negative,
}
_FILE_OPTIONS = (
    "fitness",
    "genotype",
    "where",
    "average",
    "transform",
    "missing",
    "sheet",
    "encoding",
)
_MUTATIONS_PER_CHILD = 0.06  # the default, which is the paper's: 0.001 on 60 bits


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def _argument(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """An option's type, whose errors argparse passes on as they are."""

    def convert(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _count(least: int) -> Callable[[str], int]:
    return _argument(lambda text: whole(number_from(text), "it", least))


def _operator(forms: Mapping[str, Callable[..., Any]]) -> Callable[[str], Any]:
    """Parses `name`, `name:NUMBER` or a bare number, as the keys of `forms` show."""

    def parse(text: str) -> Any:
        name, colon, value = text.lower().replace("_", "-").partition(":")
        for form, build in forms.items():
            if form.partition(":")[:2] == (name, colon):
                return build(number_from(value)) if colon else build()
        if "RATE" in forms and not text[:1].isalpha():
            return forms["RATE"](number_from(text))
        raise ValueError(f"{text!r} is none of {', '.join(forms)}")

    return _argument(parse)


def _condition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} is not COLUMN=VALUE")
    return name, value


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="rhs", description="What a genetic algorithm will do.")
    parser.add_argument("--version", action="version", version=f"rhs_fast {rhs.__version__}")
    analyze = parser.add_subparsers(dest="command", required=True).add_parser(
        "analyze",
        help="a GA's expected and simulated course on a landscape",
        description="A GA's expected course beside simulated runs, when it finds the optimum,\n"
        "where the runs stall, and an infinite population's stable points.",
        epilog="built-in landscapes:\n  " + landscape_forms().replace("\n", "\n  "),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = analyze.add_argument
    add(
        "landscape",
        metavar="LANDSCAPE",
        help="a table or .cnf file, or a built-in such as onemax:12",
    )
    add("--json", action="store_true", help="print the figures as JSON")
    add("--plot", metavar="FILE", help="also draw a one-page report (.png, .pdf or .svg)")
    add(
        "--patience",
        type=_argument(lambda text: number(number_from(text), "it", 0)),
        default=20,
        metavar="SECONDS",
        help="leave out any prediction that would take longer (default: 20)",
    )

    add = analyze.add_argument_group("the GA").add_argument
    add(
        "--mutation",
        type=_operator(_MUTATIONS),
        metavar="M",
        help=f"the rate per locus, or one-flip (default: {_MUTATIONS_PER_CHILD} / loci)",
    )
    add(
        "--crossover",
        type=_operator(_CROSSOVERS),
        default=0,
        metavar="X",
        help=f"a one-point rate, or {', '.join(list(_CROSSOVERS)[2:])} (default: 0)",
    )
    add(
        "--selection",
        type=_operator(_SELECTIONS),
        default=rhs.Proportional(),
        metavar="S",
        help=f"{', '.join(_SELECTIONS)} (default: proportional)",
    )
    for option, letter, least, default, meaning in (
        ("--population", "R", 1, 100, "its size"),
        ("--generations", "T", 0, 200, "how many to follow"),
        ("--replicates", "N", 1, 20, "simulated runs"),
        ("--seed", "S", 0, 0, "of those runs"),
    ):
        text = f"{meaning} (default: {default})"
        add(option, type=_count(least), default=default, metavar=letter, help=text)

    add = analyze.add_argument_group("reading a file").add_argument
    add("--fitness", metavar="COLUMNS", help="the column or row of fitness, or a,b,c to average")
    add("--genotype", metavar="COLUMNS", help="the genotype's column, or a,b,c for one per locus")
    add(
        "--where",
        type=_argument(_condition),
        action="append",
        metavar="COLUMN=VALUE",
        help="keep only such rows; may be repeated",
    )
    add("--average", action="store_const", const=True, help="take the mean of replicates")
    add("--transform", choices=_TRANSFORMS, help="a function to apply to the fitness")
    add(
        "--missing",
        type=_argument(lambda text: text if text == "lowest" else number_from(text)),
        metavar="F",
        help="the fitness of absent genotypes: a number, or lowest",
    )
    add("--sheet", metavar="NAME", help="the sheet of a workbook, or the file in a .zip")
    add("--encoding", help="the file's text encoding (default: utf-8)")
    return parser


def _landscape(options: argparse.Namespace) -> rhs.Landscape:
    given = {key: value for key in _FILE_OPTIONS if (value := getattr(options, key)) is not None}
    if os.path.exists(options.landscape):
        if options.transform:
            given["transform"] = _TRANSFORMS[options.transform]
        if options.where:
            given["where"] = dict(options.where)
        return rhs.read_landscape(options.landscape, **given)
    landscape = landscape_named(options.landscape)
    if landscape is None:
        raise ValueError(
            f"{options.landscape!r} is neither a file nor a built-in landscape such as onemax:12 "
            "(see rhs analyze --help)"
        )
    if given:
        raise ValueError(f"--{next(iter(given))} applies to files, not to built-in landscapes")
    return landscape


def _analyze(options: argparse.Namespace) -> str:
    from rhs_fast.report.study import Study
    from rhs_fast.report.summary import summarise
    from rhs_fast.report.text import as_text

    if options.plot is not None:
        from rhs_fast.plot.page import check_destination, draw_page

        check_destination(options.plot)
    landscape = _landscape(options)
    mutation = options.mutation
    if mutation is None:
        mutation = float(f"{_MUTATIONS_PER_CHILD / landscape.length:.2g}")
    proportional = isinstance(options.selection, rhs.Proportional)
    if proportional and landscape.knows_bounds and (lowest := landscape.bounds[0]) < 0:
        from_file = ", or --transform exp" if os.path.exists(options.landscape) else ""
        raise ValueError(
            f"proportional selection cannot use negative fitness (down to {lowest:.6g}): "
            f"give a selection by rank, such as --selection tournament:2{from_file}"
        )
    G = rhs.SGA(
        landscape, mutation=mutation, crossover=options.crossover, selection=options.selection
    )
    sizes = options.population, options.generations, options.replicates
    study = Study(G, *sizes, options.seed, options.patience)
    summary = summarise(study, os.path.basename(options.landscape))
    if options.plot is not None:
        draw_page(study, summary, options.plot)
    return json.dumps(summary, indent=2, allow_nan=False) if options.json else as_text(summary)


def _own_the_process() -> None:
    """Settings for the command as a whole, which a program that calls `main` does not get."""
    # Ctrl-C kills it, which is prompt and silent even in an import or inside LAPACK.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # collecting at exit would take an eighth of a short command


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line. An error is one line on standard error, and exit status 2."""
    if arguments is None:
        _own_the_process()
    try:
        print(_analyze(_parser().parse_args(arguments)), flush=True)
    except BrokenPipeError:  # such as a pipe into head
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, MemoryError, ImportError, rhs.ConvergenceError) as error:
        print(f"rhs: {printable(str(error) or 'out of memory')}", file=sys.stderr)
        return 2
    return 0
