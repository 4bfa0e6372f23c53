"""Good NumPy and SciPy for the jobs of a chain, and the models that they are timed on."""

import numpy as np
from scipy import linalg, sparse, stats
from scipy.special import gammaln

import rhs_fast as rhs


def model(n):
    fitness = 1 + np.random.default_rng(n).random(n)
    if n in (4, 8, 16):
        return rhs.SGA(fitness, mutation=0.02, crossover=0.7)
    return rhs.WrightFisher(1 + fitness / 1000, 1e-4)


class Dense:
    """exp(log G @ S.T + c) into a buffer. What depends on the lattice alone is made once."""

    def __init__(self, G, r):
        self.G, self.states = G, rhs.Lattice(G.n, r).states().astype(float)
        self.logs = gammaln(r + 1) - gammaln(self.states + 1).sum(axis=1)
        self.out = np.ones((len(self.states),) * 2)

    def __call__(self):
        np.matmul(np.log(self.G(self.states)), self.states.T, out=self.out)
        self.out += self.logs
        return np.exp(self.out, out=self.out)


def binomial_band(G, r, tol):
    """binom.pmf between each row's quantiles, as CSR."""
    g = G(rhs.Lattice(2, r).states())[:, 0]
    lo, hi = stats.binom.ppf(tol / 2, r, g).astype(int), stats.binom.isf(tol / 2, r, g).astype(int)
    offsets = np.append(0, (hi + 1 - lo).cumsum())
    rows = np.repeat(np.arange(r + 1), hi + 1 - lo)
    columns = np.arange(offsets[-1]) - offsets[rows] + lo[rows]
    return sparse.csr_array((stats.binom.pmf(columns, r, g[rows]), columns, offsets))


def fixation(G, r):
    """The probability and mean time of fixation from one copy, by binom.pmf and solve_banded."""
    Q = binomial_band(G, r, 1e-14)
    exits, inner = Q[1:r, [r]].toarray().ravel(), Q[1:r, 1:r].tocoo()
    below, above = (inner.row - inner.col).max(), (inner.col - inner.row).max()
    bands = np.zeros((below + above + 1, r - 1))
    bands[below + inner.col - inner.row, inner.row] = -inner.data
    bands[below] += 1
    visits = linalg.solve_banded((above, below), bands, np.eye(1, r - 1)[0], check_finite=False)
    twice = linalg.solve_banded((above, below), bands, visits, check_finite=False)
    return visits @ exits, twice @ exits / (visits @ exits)


def lu_stationary(Q):
    """By LU, with one equation replaced by the normalisation."""
    A = -Q
    A[np.diag_indices_from(A)] += 1
    A[:, -1] = 1
    factors = linalg.lu_factor(A.T, overwrite_a=True, check_finite=False)
    return linalg.lu_solve(factors, np.eye(1, len(Q), len(Q) - 1)[0])
