"""The command line: `rhs analyze` and `rhs tune`, also as `python -m rhs_fast`."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

import rhs_fast as rhs
from rhs_fast._util.text import printable
from rhs_fast.cli.commands import COMMANDS
from rhs_fast.cli.options import parser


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
        options = parser().parse_args(arguments)
        print(COMMANDS[options.command](options), flush=True)
    except BrokenPipeError:  # such as a pipe into head
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, MemoryError, ImportError, rhs.ConvergenceError) as error:
        print(f"rhs: {printable(str(error) or 'out of memory')}", file=sys.stderr)
        return 2
    return 0
