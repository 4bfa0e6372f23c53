"""Fixed points and basins by SciPy's solvers, around a G in NumPy."""

import time
import warnings

import numpy as np
from scipy import optimize
from scipy.sparse.linalg import LinearOperator, eigs

METHODS = ("krylov", "anderson", "df-sane", "broyden1", "broyden2", "hybr")


def solved(G, start, method, warm_up):
    """SciPy's root of G(x) / x - 1, scaled by x after some plain generations."""
    for _ in range(warm_up):
        start = G(start)
    if method is None:
        return start

    def residual(y):
        return G(np.abs(y) * start) / start - y

    options = {"fatol": 1e-14, "maxiter": 300}
    if method == "df-sane":
        options = {"fatol": 1e-14 * len(start) ** 0.5, "ftol": 0, "maxfev": 3000}
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options = {} if method == "hybr" else options
        return (
            optimize.root(residual, np.ones(len(start)), method=method, options=options).x * start
        )


def best_solver(G, start, answer, tolerance):
    """A call of the quickest way to the answer, chosen with hindsight.

    From a cold start SciPy's solvers mostly diverge or find another root, so each is also tried
    after more and more plain generations, and so is plain iteration alone.
    """
    methods = [None, *(method for method in METHODS if method != "hybr" or len(start) <= 256)]
    best, least, x, walked, walking = None, np.inf, start, 0, 0.0
    while walking < least:
        for method in methods:
            began = time.perf_counter()

            deadline = began + min(least - walking, 0.3)

            def hurried(p, deadline=deadline):
                if time.perf_counter() > deadline:
                    raise TimeoutError
                return G(p)

            try:
                error = np.abs(solved(hurried, x, method, 0) / answer - 1).max()
            except (TimeoutError, ValueError, ArithmeticError):
                continue
            if error < tolerance and (seconds := walking + time.perf_counter() - began) < least:
                best, least = (method, walked), seconds
        began, steps = time.perf_counter(), max(64, 2 * walked)
        x, walked = solved(G, x, None, steps), walked + steps
        walking += time.perf_counter() - began
    return lambda: solved(G, start, *best)


def distinct(points):
    kept = []
    while len(points):
        kept.append(points[0])
        points = points[abs(points - points[0]).max(axis=1) > 1e-6 * abs(points[0]).max()]
    return np.array(kept)


def flow_limits(G, x):
    """The flows from all the rows of x at once, each until no type changes relatively."""
    ends = []
    while len(x):
        for _ in range(15):
            x = G(x)
        x, before = G(x), x
        settled = (abs(x - before) <= 1e-14 * x).all(axis=1)
        ends, x = [*ends, *x[settled]], x[~settled]
    return distinct(np.array(ends))


def peak_starts(landscape, most):
    """The uniform population, and one beside each of the highest peaks."""
    peaks = landscape.peaks[np.argsort(-landscape.values[landscape.peaks])[:most]]
    starts = np.full((len(peaks) + 1, landscape.n), 1e-6)
    starts[np.arange(len(peaks)), peaks] = landscape.n
    return starts / starts.sum(axis=1, keepdims=True)


def difference_jacobian(G, x):
    return ((G(x + 1e-7 * np.eye(len(x))) - G(x)) / 1e-7).T


def difference_newton(G, x):
    """Newton's method on G(x) = x. None if it finds no population."""
    for _ in range(20):
        if abs(residual := G(x) - x).max() < 1e-13:
            return x if x.min() >= 0 else None
        x = x + np.linalg.solve(np.eye(len(x)) - difference_jacobian(G, x), residual)
    return None


def leading_eigenvalues(G, x, count):
    """ARPACK on the differential, by differences that are one G each."""
    image = G(x)
    J = LinearOperator((len(x),) * 2, lambda v: (G(x + 1e-8 * v) - image) * 1e8, dtype=float)
    return np.sort(abs(eigs(J, count, tol=1e-8, v0=np.cos(np.arange(len(x))))[0]))[::-1]


def basins(G, x, ends):
    """The index of the end that each flow comes within 0.01 of."""
    labels, pending = np.full(len(x), -1), np.arange(len(x))
    while len(pending):
        for _ in range(8):
            x = G(x)
        squares = (ends**2).sum(axis=1) - 2 * x @ ends.T
        caught = squares.min(axis=1) + (x * x).sum(axis=1) < 0.01**2
        labels[pending[caught]] = squares[caught].argmin(axis=1)
        pending, x = pending[~caught], x[~caught]
    return labels
