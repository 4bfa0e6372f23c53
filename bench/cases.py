"""What the benchmarks of heuristics share."""

import math

import numpy as np

import rhs_fast as rhs

MU, CHI = 0.001, 0.7


def case(cardinality, rows=(), **operators):
    """A random landscape's SGA, a population or batch, and a call on one thread with `out=`."""
    rng, n = np.random.default_rng(0), math.prod(cardinality)
    landscape = rhs.Landscape(0.5 + rng.random(n), cardinality)
    G = rhs.SGA(landscape, **{"mutation": MU, "crossover": CHI, **operators})
    p = 0.1 + rng.random((*rows, n))
    p /= p.sum(axis=-1, keepdims=True)
    out = np.empty_like(p)
    return G, p, lambda: G(p, out, workers=1)


def shape_text(cardinality, rows=()):
    sizes = "/".join(map(str, sorted(set(cardinality))))
    text = f"ℓ = {len(cardinality)}" + ("" if sizes == "2" else f", c = {sizes}")
    return text + "".join(f", batch of {count:,}" for count in rows)


def beside_numpy(compare, job, ours, peer, target=2):
    np.testing.assert_allclose(ours(), peer(), rtol=1e-7)
    compare(job, ours, "NumPy", peer, target)
