"""The API reference, from the docstrings: python docs/write_reference.py > docs/reference.md"""

import functools
import inspect
import re

import rhs_fast as rhs

SECTIONS = {
    "landscapes": "Landscapes",
    "heuristics": "Heuristics",
    "algorithms": "Algorithms",
    "presets": "Presets",
    "populations": "Populations",
    "quotients": "Quotients",
    "simulation": "Runs",
    "chains": "Chains",
    "analysis": "Analysis",
    "plot": "Plots",
    "": "The rest",
}


def public_objects():
    """The functions and classes of `rhs_fast`, its presets and its plots, by name."""
    found = {name: getattr(rhs, name) for name in sorted(rhs.__all__, key=str.lower)}
    found |= {f"presets.{name}": getattr(rhs.presets, name) for name in rhs.presets.__all__}
    return found | {f"plot.{name}": getattr(rhs.plot, name) for name in rhs.plot.__all__}


def members(kind):
    """A class's public methods and properties, less those that a public base class documents.

    Names that begin with `rhs_` are the library's own interface to a heuristic, and not public.
    """
    if not inspect.isclass(kind):
        return {}
    bases = [base for base in kind.__mro__[1:] if getattr(rhs, base.__name__, None) is base]
    found = {}
    for name in dir(kind):
        owner = next(base for base in kind.__mro__ if name in vars(base))
        member = getattr(kind, name)
        if name.startswith(("_", "rhs_")) or any(hasattr(base, name) for base in bases):
            continue
        is_property = isinstance(member, property | functools.cached_property)
        if owner.__module__.startswith("rhs_fast") and (is_property or inspect.isroutine(member)):
            found[name] = member
    return found


def sections(thing):
    """The text under each heading of a NumPy-style docstring. "" has what precedes them."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing) or "", flags=re.M)
    return dict(zip(["", *parts[1::2]], parts[::2], strict=True))


def is_called(thing):
    """False for properties, errors and results, whose docstrings list attributes only."""
    if not inspect.isclass(thing):
        return not isinstance(thing, property | functools.cached_property)
    is_result = "Attributes" in sections(thing) and "Parameters" not in sections(thing)
    return not is_result and not issubclass(thing, BaseException)


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [p.replace(annotation=p.empty) for p in found if p.name != "self"]


def line(name, thing):
    """The signature, without annotations, and the first paragraph of the docstring."""
    signature = inspect.Signature(parameters(thing)) if is_called(thing) else ""
    summary = " ".join(sections(thing)[""].partition("\n\n")[0].split())
    return f"`{name}{signature}`: {summary}"


def main():
    print("# API reference\n\nEvery public name, with its summary. All are under `rhs_fast`.")
    print("`help(rhs.Chain.hitting_time)` and the like give the parameters and an example.")
    for folder, title in SECTIONS.items():
        entries = []
        for name, thing in public_objects().items():
            home = "populations" if name == "sample" else [*thing.__module__.split("."), ""][1]
            if folder == (home if home in SECTIONS else ""):
                entries.append(f"- {line(name, thing)}")
                entries += [f"  - {line(f'.{n}', member)}" for n, member in members(thing).items()]
        if entries:
            print(f"\n## {title}\n", *entries, sep="\n")


if __name__ == "__main__":
    main()
