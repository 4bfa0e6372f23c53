"""The SGA's G and its differential."""

import tracemalloc

import numpy as np
import pytest

import rhs_fast as rhs
from cases import CHI, MU, beside_numpy, case, shape_text
from peers import operators
from peers.ffpopsim import ffpopsim
from peers.sga import numpy_by_rank, numpy_sga


@pytest.mark.parametrize(("length", "target"), [(8, 4), (12, 25), (16, 25), (20, 25)])
def test_one_point_beside_ffpopsim(compare, length, target):
    G, p, ours = case((2,) * length)
    with ffpopsim(G.fitness, p, MU, CHI) as (result, peer):
        np.testing.assert_allclose(case((2,) * length, mutation=0)[2](), result, rtol=1e-7)
        compare(
            f"`SGA`, `Proportional`, `OnePoint`, ℓ = {length}",
            ours,
            "FFPopSim",
            peer,
            target,
            self_timed=True,
        )


@pytest.mark.parametrize("length", [12, 16])
@pytest.mark.parametrize("switch", [0.5, 0.1])
def test_chains_beside_ffpopsim(compare, length, switch):
    G, p, _ = case((2,) * length)
    with ffpopsim(G.fitness, p, MU, 1, switch) as (result, peer):
        for exact, target in ((True, 12), (False, 100)):
            scheme = rhs.Uniform(1, exact=exact) if switch == 0.5 else rhs.GeneticMap(switch, exact)
            unmutated = case((2,) * length, mutation=0, crossover=scheme)[2]
            np.testing.assert_allclose(unmutated(), result, rtol=1e-7)
            ours = case((2,) * length, crossover=scheme)[2]
            job = f"G, `{type(scheme).__name__}`, exact={exact}, ℓ = {length}"
            compare(job, ours, "FFPopSim", peer, target, self_timed=True)


@pytest.mark.parametrize("length", [16, 18, 20, 22, 24])
def test_beside_one_transform(compare, length):
    fht = pytest.importorskip("fht_cpu").fht
    ours, x = case((2,) * length)[2], np.zeros(1 << length)
    compare(f"G, one-point, ℓ = {length}", ours, "one fht_cpu.fht", lambda: fht(x), 0.2)


SINGLES = [
    *(((2,) * length, 8) for length in (12, 16, 20)),
    *(((2,) * length, 2) for length in (2, 5, 13, 17)),
    *((sizes, 5) for sizes in ((3,) * 9, (4,) * 7, (20,) * 3, (2, 3, 3, 2, 2, 2, 3, 2, 3, 2))),
]


@pytest.mark.parametrize(("cardinality", "target"), SINGLES)
def test_one_vector(compare, cardinality, target):
    G, p, ours = case(cardinality)
    peer = numpy_sga(G.fitness, cardinality, MU, CHI)
    beside_numpy(compare, f"G, one-point, {shape_text(cardinality)}", ours, lambda: peer(p), target)


@pytest.mark.parametrize(
    "cardinality", [*((2,) * length for length in range(2, 7)), (3,) * 3, (4,) * 3, (20,) * 2]
)
def test_batch(compare, cardinality):
    rows = 100_000 if cardinality[0] < 20 else 10_000
    G, p, ours = case(cardinality, (rows,))
    peer = numpy_sga(G.fitness, cardinality, MU, CHI)
    beside_numpy(compare, f"G, {shape_text(cardinality, [rows])}", ours, lambda: peer(p), 5)


@pytest.mark.parametrize(
    ("selection", "share"),
    [
        (rhs.Tournament(4), lambda u: u**4),
        (rhs.Ranking(1.5), lambda u: (u + u * u) / 2),
        (rhs.Truncation(0.3), lambda u: np.maximum(u - 0.7, 0) / 0.3),
    ],
)
@pytest.mark.parametrize("cardinality", [(2,) * 15, (3,) * 7])
def test_selection_by_rank(compare, selection, share, cardinality):
    G, p, ours = case(cardinality, selection=selection)
    peer = numpy_sga(G.fitness, cardinality, MU, CHI, numpy_by_rank(G.fitness, share))
    beside_numpy(compare, f"G, `{selection}`, {shape_text(cardinality)}", ours, lambda: peer(p))


OTHER_OPERATORS = {
    "MaskCrossover": ("crossover", None, operators.halves),
    "TwoPoint": ("crossover", rhs.TwoPoint(1), operators.two_point),
    "GenePool": ("crossover", rhs.GenePool(1), operators.gene_pool),
    "OneFlip": ("mutation", rhs.OneFlip(), operators.one_flip),
    "MaskMutation": ("mutation", rhs.MaskMutation(operators.MASKS), operators.three_masks),
}


@pytest.mark.parametrize("name", OTHER_OPERATORS)
@pytest.mark.parametrize(
    ("cardinality", "rows"), [((2,) * 15, ()), ((20,) * 3, ()), ((3, 2, 4), (5000,))]
)
def test_other_operators(compare, name, cardinality, rows):
    role, operator, peer = OTHER_OPERATORS[name]
    operator = operator or rhs.MaskCrossover({0: 0.5, 2 ** (len(cardinality) // 2) - 1: 0.5})
    G, p, ours = case(cardinality, rows, **{"mutation": 0, "crossover": 0, role: operator})
    job, peer = f"G, `{name}`, {shape_text(cardinality, rows)}", peer(cardinality)
    beside_numpy(compare, job, ours, operators.after_selection(G.fitness, peer, p))


@pytest.mark.parametrize("cardinality", [(2,) * 15, (20,) * 3])
def test_mutation_by_matrices(compare, cardinality):
    matrix = np.random.default_rng(0).dirichlet(np.ones(cardinality[0]), cardinality[0])
    G, p, ours = case(cardinality, mutation=rhs.LocusMutation(matrix), crossover=0)
    peer = operators.after_selection(G.fitness, operators.each_locus(matrix, len(cardinality)), p)
    beside_numpy(compare, f"G, `LocusMutation`, {shape_text(cardinality)}", ours, peer)


FORMS = {
    "float32": lambda p: p.astype(np.float32),
    "strided": lambda p: p.repeat(2, axis=-1)[..., ::2],
    "counts": lambda p: np.ceil(3 * p.shape[-1] * p).astype(int),
    "mostly zero": lambda p: (np.arange(p.shape[-1]) % 97 == 0) * np.ones(p.shape),
    "subnormal": lambda p: np.eye(1, p.shape[-1])[0] + 1e-310 * p,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("cardinality", "rows"), [((2,) * 17, ()), ((5, 7), (5000,))])
def test_forms_of_input(compare, form, cardinality, rows):
    G, p, _ = case(cardinality, rows)
    p, peer = FORMS[form](p), numpy_sga(G.fitness, cardinality, MU, CHI)
    job = f"G, {form}, {shape_text(cardinality, rows)}"
    beside_numpy(compare, job, lambda: G(p, workers=1), lambda: peer(p))


@pytest.mark.parametrize(
    ("cardinality", "schemes"),
    [
        *(((2,) * length, {}) for length in (13, 16, 20)),
        ((3,) * 9, {}),
        *(((2,) * 14, {"selection": s}) for s in (rhs.Tournament(3), rhs.Truncation(0.3))),
        *(
            ((2,) * 12, {"crossover": c})
            for c in (rhs.TwoPoint(1), rhs.Uniform(1), rhs.GenePool(1))
        ),
        ((2,) * 14, {"mutation": rhs.OneFlip()}),
    ],
)
def test_differential(compare, cardinality, schemes):
    G, p, forward = case(cardinality, **schemes)
    J, v = G.differential(p), np.random.default_rng(1).normal(size=G.n)
    names = "".join(f", {type(operator).__name__}" for operator in schemes.values())
    for name, product in (("J v", J.matvec), ("Jᵀ u", J.rmatvec)):
        job = f"`Heuristic.differential`, {name}{names}, {shape_text(cardinality)}"
        compare(job, lambda product=product: product(v), "one G", forward, 1 / 3)


@pytest.mark.parametrize(("length", "rows"), [(6, (100_000,)), (22, ())])
def test_two_workers(compare, length, rows):
    G, p, alone = case((2,) * length, rows)
    out = np.empty_like(p)
    job = f"G, two workers, {shape_text((2,) * length, rows)}"
    compare(job, lambda: G(p, out, workers=2), "one worker", alone, 1.7 if rows else 1)


@pytest.mark.parametrize(("length", "scheme"), [(24, rhs.OnePoint(CHI)), (14, rhs.Uniform(CHI))])
def test_memory(report, length, scheme):
    _, p, ours = case((2,) * length, crossover=scheme)
    tracemalloc.start()
    ours()
    vectors = tracemalloc.get_traced_memory()[1] / p.nbytes
    tracemalloc.stop()
    job = f"G, {type(scheme).__name__}, ℓ = {length}: memory"
    report(
        job, ours, lambda _: f"{vectors:.2f} vectors more, its scaled copy of the fitness included"
    )
