"""The private hooks that capabilities replace, until their last use is gone."""
# mypy: ignore-errors
# ruff: noqa

from rhs_fast.heuristics import capabilities as c
from rhs_fast.populations import types

SAME = "evaluate linearize support compile calls_user_code log_orbit orbit_chunks"
SAME = [*SAME.split(), "loses_range"]


class Late:
    def __init__(self, get):
        self.get = get

    def __get__(self, G, cls):
        return self if G is None else self.get(G)


FORWARD = {
    "rhs_types": {
        "_group": Late(lambda G: G.rhs_types.members_per_type),
        "_element_fitness": lambda G: G.rhs_types.element_fitness(),
        "_partition": lambda G, by: G.rhs_types.partition(by),
        "_admit": lambda G, r: G.rhs_types.check_population_size(r),
    },
    "rhs_algebra": {
        "_is_linear": Late(lambda G: G.rhs_algebra.is_linear),
        "_is_smooth": Late(lambda G: G.rhs_algebra.smoothness()),
        "_fertility": lambda G: G.rhs_algebra.linear_weights(),
        "_quadratic_form": lambda G: G.rhs_algebra.quadratic_form(),
        "_selection": lambda G: G.rhs_algebra.selection,
        "_stages": c.stages_of,
    },
    "rhs_kernel": {
        "_vertex_matrix": lambda G, t=None: G.rhs_kernel.matrix(t),
        "_vertex_logs": lambda G, t=None: G.rhs_kernel.logs(t),
        "_vertex_rows": lambda G, types, t=None: G.rhs_kernel.rows(types, t),
        "_landing": lambda G, partition: G.rhs_kernel.class_probabilities(partition),
        "_walk": c.member_walk,
    },
    "rhs_strings": {
        "_on_strings": lambda G: G.rhs_strings.breeding(),
        "_contest": lambda G: G.rhs_strings.survival(),
        "_closed_form": lambda G, partition: G.rhs_strings.closed_form(partition),
    },
}
BACK = {
    "rhs_types": lambda G: types.Types(
        G.n,
        G.landscape,
        G._element_fitness,
        G._group,
        G._admit,
        G._namer.rhs_types.log_uniform
        if hasattr(G, "_namer")
        else getattr(G, "_log_uniform", c.unknown),
        None if type(G)._partition is FORWARD["rhs_types"]["_partition"] else G._partition,
    ),
    "rhs_algebra": lambda G: c.Algebra(
        G._is_linear,
        lambda: G._is_smooth,
        G._fertility,
        G._quadratic_form,
        G._selection(),
        G._stages,
    ),
    "rhs_kernel": lambda G: c.MemberKernel(
        G._vertex_matrix, G._vertex_logs, G._vertex_rows, G._landing, G._walk
    ),
    "rhs_strings": lambda G: c.StringForms(G._on_strings, G._contest, G._closed_form),
}


def matrix_walk(G, t, steps):
    matrix = G._vertex_matrix(t if G.time_dependent else None)
    return None if matrix is None else c.MatrixWalk(matrix, t + 1 if G.time_dependent else 0)


def bridge(cls):
    own = dict(vars(cls))
    for name in SAME:
        for a, b in (("_" + name, "rhs_" + name), ("rhs_" + name, "_" + name)):
            if a in own and b not in own:
                setattr(cls, b, own[a])
    for record, old in FORWARD.items():
        if record in own:
            for name, value in old.items():
                if name not in own:
                    setattr(cls, name, value)


def install(cls):
    bridge(cls)
    for record, build in BACK.items():
        setattr(cls, record, property(build))
        for name in FORWARD[record].keys() - {"_partition"}:
            setattr(cls, name, c.unknown)
    cls._group, cls._is_linear, cls._is_smooth, cls._expansion = 1, False, None, c.unknown
    cls._element_fitness = lambda G: G.fitness
    cls._stages = lambda G: [G]
    cls._walk = matrix_walk
    cls._native = property(lambda G: G.rhs_step)
    cls._width, cls._one_population = types.vector_length, types.one_population
    cls._require_homogeneous = types.require_homogeneous
    cls._require_deterministic = types.require_deterministic
    cls._time = lambda G, t: types.required_time(t)
