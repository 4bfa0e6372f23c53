"""The landscape that a command names: a file, a built-in or a Python function."""

import argparse
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

import rhs_fast as rhs
from rhs_fast.landscapes.io.names import landscape_named

TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "exp": np.exp,
    "exp2": np.exp2,
    "exp10": lambda x: 10.0**x,
    "log": np.log,
    "negate": np.negative,
}
_OPTIONS = {
    "files": (
        "fitness",
        "genotype",
        "where",
        "average",
        "transform",
        "missing",
        "sheet",
        "encoding",
    ),
    "functions": ("length", "cardinality", "optimum", "minimize", "noisy"),
    "built-in landscapes": (),
}
_MODULE = "rhs_fitness"  # under its own name, a user's random.py would replace Python's


@contextmanager
def opened(options: argparse.Namespace) -> Iterator[rhs.Landscape]:
    """The landscape, for the length of a command."""
    text = options.landscape
    path, _, name = text.rpartition(":")
    if text.endswith(".py"):
        raise ValueError(f"name the function too, as in {text}:fitness")
    if os.path.exists(text):
        given = _given(options, "files")
        if options.transform:
            given["transform"] = TRANSFORMS[options.transform]
        if options.where:
            given["where"] = dict(options.where)
        yield rhs.read_landscape(text, **given)
    elif path.endswith(".py"):
        given = _given(options, "functions")
        if options.length is None:
            raise ValueError("give the function's number of loci, such as --length 100")
        with _users_code(path):
            yield rhs.Landscape.from_function(_function(path, name), **given)
    elif (landscape := landscape_named(text)) is not None:
        _given(options, "built-in landscapes")
        yield landscape
    else:
        raise ValueError(
            f"{text!r} is neither a file nor a built-in landscape such as onemax:12 "
            f"(see rhs {options.command} --help)"
        )


def _given(options: argparse.Namespace, kind: str) -> dict[str, Any]:
    """The options for this kind of landscape. One for another kind is an error."""
    for other, keys in _OPTIONS.items():
        for key in keys:
            if other != kind and getattr(options, key) is not None:
                raise ValueError(f"--{key} applies to {other}, not to {kind}")
    return {key: value for key in _OPTIONS[kind] if (value := getattr(options, key)) is not None}


@contextmanager
def _users_code(path: str) -> Iterator[None]:
    """The file finds its neighbours, prints to standard error, and fails in one line."""
    file = os.path.abspath(path)
    sys.path.append(folder := os.path.dirname(file))
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file]
        if not lines and not isinstance(error, SyntaxError):
            raise
        where = f"{path}, line {lines[-1]}" if lines else path
        raise ValueError(f"{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
        sys.modules.pop(_MODULE, None)


def _function(path: str, name: str) -> Any:
    if not os.path.isfile(path):
        raise ValueError(f"there is no file {path!r}")
    spec = importlib.util.spec_from_file_location(_MODULE, os.path.abspath(path))
    assert spec is not None and spec.loader is not None
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if name not in vars(module):
        own = [key for key, f in vars(module).items() if getattr(f, "__module__", "") == _MODULE]
        raise ValueError(f"{path} has no {name!r}" + f"; it defines {', '.join(own)}" * bool(own))
    return vars(module)[name]
