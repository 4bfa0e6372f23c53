"""The API reference, from the docstrings: python docs/write_reference.py > docs/reference.md"""

import functools
import inspect
import re

import rhs_fast as rhs

SECTIONS = {
    "landscapes": "Landscapes",
    "heuristics": "Heuristics",
    "populations": "Populations",
    "quotients": "Quotients",
    "simulation": "Runs",
    "chains": "Chains",
    "analysis": "Analysis",
    "plot": "Plots",
    "": "The rest",
}


def signature(function):
    """Without annotations, which the stubs and the source give."""
    try:
        full = inspect.signature(function)
    except ValueError:
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in full.parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def prose(thing):
    """A docstring as Markdown: its Args and Attributes become lists, its examples code."""
    text = inspect.getdoc(thing) or ""
    text = re.sub(r"^(Args|Attributes):$", r"\1:\n", text, flags=re.M)
    text = re.sub(r"^    ([\w, ]+): ", r"- `\1`: ", text, flags=re.M)
    return re.sub(r"^(>>> .*?)(?=\n\n|\Z)", r"```pycon\n\1\n```", text, flags=re.M | re.S)


def members(kind):
    """A class's own public members, with those of bases that have no entry themselves."""
    found = {}
    for base in kind.__mro__:
        if base is not kind and (base.__name__ in rhs.__all__ or "rhs_fast" not in base.__module__):
            break
        found = {**vars(base), **found}
    for name, member in sorted(found.items()):
        inherited = kind is not rhs.Heuristic and issubclass(kind, rhs.Heuristic)
        if name.startswith("_") or (inherited and hasattr(rhs.Heuristic, name)):
            continue
        member = getattr(member, "__func__", member)
        if isinstance(member, property | functools.cached_property):
            yield name, member
        elif inspect.isfunction(member):
            yield name + signature(member), member


def is_called_by_users(thing):
    """False for the classes of results and errors."""
    folder = [*thing.__module__.split("."), ""][1]
    builds = folder in ("landscapes", "heuristics", "populations") or thing is rhs.Chain
    return builds or not inspect.isclass(thing)


def entry(name, thing):
    print(f"\n### {name}\n")
    if is_called_by_users(thing):
        print(f"`{name}{signature(thing)}`\n")
    print(prose(thing))
    for title, member in members(thing) if inspect.isclass(thing) else ():
        print(f"\n**`.{title}`** {prose(member)}".rstrip())


def main():
    things = {name: getattr(rhs, name) for name in sorted(rhs.__all__, key=str.lower)}
    things |= {f"plot.{name}": getattr(rhs.plot, name) for name in rhs.plot.__all__}
    print("# API reference\n\nEvery public name, from its docstring. All are under `rhs_fast`.")
    for folder, title in SECTIONS.items():
        print(f"\n## {title}")
        for name, thing in things.items():
            home = "populations" if name == "sample" else [*thing.__module__.split("."), ""][1]
            if folder == (home if home in SECTIONS else ""):
                entry(name, thing)


if __name__ == "__main__":
    main()
