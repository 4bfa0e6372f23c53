"""The spectrum of 20 copies, over θ, after a tenfold bottleneck and growth to twice the old size.

The growth takes r / 10 generations, and the new allele's fitness is 1 + γ / r.
"""

import numpy as np

import rhs_fast as rhs

RATE = 1e-14  # of mutation: so low that it hardly strikes a site twice


def by_chain(r, gamma):
    G = rhs.WrightFisher([1, 1 + gamma / r], [[1 - RATE, RATE], [0, 1]])
    before = rhs.Chain(G, r, workers=1).distribution(20 * r, start=0)
    chain = rhs.Chain(G, lambda t: round(r / 10 * 20 ** (10 * (t + 0.5) / r)), workers=1)
    after = chain.distribution(r // 10, before, t=0)
    return after.subsample(20).marginal(1)[1:-1] / (2 * r * RATE)


def by_moments(gamma, copies, step=0.02):
    import moments

    spectrum = moments.Spectrum(moments.LinearSystem_1D.steady_state_1D(copies, gamma=gamma))
    spectrum.integrate(lambda t: [0.1 * 20 ** (10 * t)], 0.1, gamma=gamma, dt_fac=step)
    return np.asarray(spectrum.project([20]))[1:-1]
