"""Fixed points and cheapest paths by SciPy's solvers, around a G in NumPy."""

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
    """The name and a call of the quickest way to the answer, chosen with hindsight.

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
    name = f"{best[0] or 'plain iteration'}, after {best[1]:,} generations"
    return name, lambda: solved(G, start, *best)


def lbfgs_path(fitness, M, path, target):
    """L-BFGS in softmax coordinates from the straight line, until the cost is down to `target`.

    G is §3.3's quadratic forms as one matrix product, with its analytic gradient.
    """
    n, index = len(fitness), np.arange(len(fitness))
    T = np.array([M[np.ix_(index ^ k, index ^ k)] for k in index]).reshape(n * n, n).T.copy()

    def cost(u):
        inner = np.exp(u.reshape(-1, n))
        inner /= inner.sum(axis=1, keepdims=True)
        x = np.vstack([path[0], inner, path[-1]])
        mean = (x[:-1] @ fitness)[:, None]
        y = x[:-1] * fitness / mean
        half = (y @ T).reshape(-1, n, n)
        ratio = x[1:] / (half @ y[:, :, None])[..., 0]
        logs = np.log(ratio)
        pulled = 2 * fitness / mean * ((ratio[:, None] @ half)[:, 0] - 1)
        slope = logs[:-1] - pulled[1:]
        slope -= np.sum(inner * slope, axis=1, keepdims=True)
        return np.vdot(x[1:], logs), (inner * slope).ravel()

    def enough(intermediate_result):
        if intermediate_result.fun <= target:
            raise StopIteration

    line = np.linspace(path[0], path[-1], len(path))[1:-1]
    options = {"ftol": 1e-12, "gtol": 1e-9, "maxiter": 15_000}
    return optimize.minimize(
        cost, np.log(line).ravel(), jac=True, method="L-BFGS-B", callback=enough, options=options
    ).fun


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


def tensor(G):
    """T with G(x) ∝ T[:, i, j] x_i x_j, from §3.3's M."""
    M, index = G.mixing_matrix(), np.arange(G.n)
    return np.array([M[np.ix_(index ^ k, index ^ k)] for k in index]) * np.outer(*[G.fitness] * 2)


def newton_roots(T, x, simplex=True):
    """Newton's method on T(x, x) = x, whose roots are multiples of fixed points, on all rows."""
    n, roots = len(T), []
    flat = T.reshape(n * n, n).T
    x = x / np.einsum("mi,ij,mj->m", x, T.sum(axis=0), x)[:, None]
    with np.errstate(all="ignore"):
        for _ in range(40):
            half = (x @ flat).reshape(-1, n, n)
            error = half @ x[..., None] - x[..., None]
            x = x - np.linalg.solve(2 * half - (1 + 1e-9) * np.eye(n), error)[..., 0]
            done = abs(error).max(axis=(1, 2)) <= 1e-11 * abs(x).max(axis=1) ** 2 + 1e-30
            roots, x = [*roots, *x[done]], x[~done & (abs(x).max(axis=1) < 1e7)]
            if not len(x):
                break
    roots = np.array([x / x.sum() for x in roots if abs(x.sum()) > 1e-3])
    return distinct(roots[roots.min(axis=1) >= 0] if simplex else roots)


def random_starts(n, count, simplex=True):
    rng = np.random.default_rng(0)
    x = rng.dirichlet(np.full(n, 0.2), count)
    return x if simplex else x + rng.standard_normal((count, n, 2)) @ [1, 1j] / 2


def jacobians(T, x):
    half = (x @ T.reshape(-1, len(T)).T).reshape(len(x), len(T), len(T))
    total = np.einsum("mki,mi->m", half, x)[:, None, None]
    return 2 * (half - half @ x[..., None] / total * half.sum(axis=1, keepdims=True)) / total


def difference_jacobian(G, x):
    return ((G(x + 1e-7 * np.eye(len(x))) - G(x)) / 1e-7).T


def difference_newton(G, x):
    """Newton's method on G(x) = x, for too many types to hold T. None if it finds no population."""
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
