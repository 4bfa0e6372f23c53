"""Every operator beside its reference form, for given alphabets."""

import math

import numpy as np

import rhs_fast as rhs
from reference import genetic as ref

SELECTIONS = {
    "proportional": (rhs.Proportional(), ref.proportional),
    "tournament 2": (rhs.Tournament(2), ref.tournament(2)),
    "tournament 7": (rhs.Tournament(7), ref.tournament(7)),
    "ranking": (rhs.Ranking(1.6), ref.ranking(1.6)),
    "ranking 2": (rhs.Ranking(2), ref.ranking(2)),
    "truncation 0.3": (rhs.Truncation(0.3), ref.truncation(0.3)),
    "truncation 0.9": (rhs.Truncation(0.9), ref.truncation(0.9)),
    "truncation 1": (rhs.Truncation(1), ref.truncation(1)),
}


def mutations(cardinality, rng):
    """name -> (the operator, its matrix over strings)."""
    n = math.prod(cardinality)
    rates = rng.choice([0, 1e-20, 0.1, 0.6], len(cardinality))
    matrices = [rng.dirichlet(np.ones(c), c) for c in cardinality]
    mu = rng.dirichlet(np.ones(n)) * (rng.random(n) < 5 / n)
    mu[-1] = 1 - mu[:-1].sum()
    return {
        **{str(r): (r, ref.rate_mutation(r, cardinality)) for r in (0, 1e-25, 0.03, 0.5, 0.8, 1)},
        "per locus": (rates, ref.rate_mutation(rates, cardinality)),
        "matrices": (rhs.LocusMutation(matrices), ref.locus_mutation(matrices)),
        "masks": (rhs.MaskMutation(mu), ref.mask_mutation(mu, cardinality)),
        "one flip": (rhs.OneFlip(), ref.one_flip(cardinality)),
    }


def crossovers(cardinality, rng):
    """name -> (the operator, the law of a child given the law x of a parent)."""
    length = len(cardinality)

    def by(masks):
        return lambda x: ref.children(np.outer(x, x), masks, cardinality)

    switches = rng.choice([0, 1e-18, 0.2, 0.7, 1], length - 1)
    some = list({tuple(rng.integers(2, size=length).tolist()) for _ in range(4)})
    masks = dict(zip(some, rng.dirichlet(np.ones(len(some))), strict=True))
    texts = {"".join(map(str, mask)): chance for mask, chance in masks.items()}
    result = {
        "none": (0, lambda x: x),
        "one point": (0.7, by(ref.one_point(0.7, length))),
        "always one point": (rhs.OnePoint(1), by(ref.one_point(1, length))),
        "uniform": (rhs.Uniform(0.8), by(ref.uniform(0.8, 0.5, length))),
        "biased": (rhs.Uniform(1, bias=0.2), by(ref.uniform(1, 0.2, length))),
        "map": (rhs.GeneticMap(switches), by(ref.genetic_map(switches))),
        "masks": (rhs.MaskCrossover(texts), by(masks)),
        "gene pool": (rhs.GenePool(0.6), lambda x: ref.gene_pool(x, 0.6, cardinality)),
    }
    if length != 2:
        result["two point"] = (rhs.TwoPoint(0.9), by(ref.two_point(0.9, length)))
    return result
